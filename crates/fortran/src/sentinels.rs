//! The common blocks whose members stand for `MPI_IN_PLACE` and its like. They have MPICH's layout in both ABIs.
//!
//! A program has copies of its own, which the dynamic linker puts in place of these.

#![allow(non_upper_case_globals, non_camel_case_types)]

use std::arch::global_asm;
use std::mem::MaybeUninit;

macro_rules! common {
    ($($block:ident { $($member:ident: $of:ty),* })*) => {$(
        #[repr(C)]
        pub struct $block {
            $($member: MaybeUninit<$of>,)*
        }

        #[unsafe(no_mangle)]
        #[unsafe(link_section = concat!(".data.", stringify!($block)))]
        static mut $block: $block = $block { $($member: MaybeUninit::zeroed(),)* };

        // The linker warns unless it is as aligned as a compiler may ask, and `repr(align)` would change its size.
        global_asm!(concat!(".pushsection .data.", stringify!($block), ",\"aw\"\n.balign 64\n.popsection"));

        $(pub fn $member() -> usize {
            // SAFETY: only the address is taken.
            unsafe { (&raw const $block.$member).addr() }
        })*
    )*};
}

common! {
    mpipriv1_ { bottom: i32, in_place: i32, status_ignore: abi::Status }
    mpipriv2_ { statuses_ignore: abi::Status, errcodes_ignore: i32 }
    mpiprivc_ { argvs_null: u8, argv_null: u8 }
    mpifcmb5_ { unweighted: i32 }
    mpifcmb9_ { weights_empty: i32 }
    mpifcmba_ { buffer_automatic: i32 }
}
