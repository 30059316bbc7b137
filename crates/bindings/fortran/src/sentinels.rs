//! The common blocks whose members stand for `MPI_IN_PLACE` and its like. They have MPICH's layout in both ABIs.
//!
//! A program has copies of its own, which the dynamic linker puts in place of these. Each block is here under the
//! four spellings that compilers give a name, and the parts of one program may use several.

/// The first of a block's spellings that lies outside this library, or else gfortran's default.
fn in_use(spellings: [usize; 4]) -> usize {
    // The linker marks the start of the library and the end of its data with these.
    unsafe extern "C" {
        static __ehdr_start: u8;
        static _edata: u8;
    }
    let own = (&raw const __ehdr_start).addr()..(&raw const _edata).addr();
    spellings.into_iter().find(|block| !own.contains(block)).unwrap_or(spellings[0])
}

macro_rules! spelled {
    ($block:ident: $($static:ident = $name:expr),*) => {$(
        #[unsafe(export_name = $name)]
        #[unsafe(link_section = concat!(".data.", $name))]
        pub static mut $static: MaybeUninit<$block> = MaybeUninit::zeroed();

        // The linker warns unless it is as aligned as a compiler may ask, and `repr(align)` would change its size.
        global_asm!(concat!(".pushsection .data.", $name, ",\"aw\"\n.balign 64\n.popsection"));
    )*};
}

macro_rules! common {
    ($($block:ident $capitals:literal { $($member:ident: $of:ty),* })*) => {$(
        mod $block {
            use std::arch::global_asm;
            use std::mem::MaybeUninit;

            #[repr(C)]
            pub struct Block {
                $(pub $member: $of,)*
            }

            spelled!(Block:
                USUAL = concat!(stringify!($block), "_"),
                BARE = stringify!($block),
                DOUBLED = concat!(stringify!($block), "__"),
                CAPITALS = $capitals
            );
        }

        $(pub mod $member {
            use super::$block::{BARE, Block, CAPITALS, DOUBLED, USUAL};

            const OFFSET: usize = std::mem::offset_of!(Block, $member);

            /// Whether this is its address, under any spelling.
            #[inline(always)]
            pub fn is<T>(address: *mut T) -> bool {
                let block = address.wrapping_byte_sub(OFFSET).cast();
                block == &raw mut USUAL
                    || block == &raw mut BARE
                    || block == &raw mut DOUBLED
                    || block == &raw mut CAPITALS
            }

            /// Its address under the spelling that the program has.
            #[allow(dead_code, reason = "only a few are ever handed out")]
            pub fn address() -> usize {
                let blocks = [&raw const USUAL, &raw const BARE, &raw const DOUBLED, &raw const CAPITALS];
                super::in_use(blocks.map(|block| block.addr())) + OFFSET
            }
        })*
    )*};
}

common! {
    mpipriv1 "MPIPRIV1" { bottom: i32, in_place: i32, status_ignore: abi::Status }
    mpipriv2 "MPIPRIV2" { statuses_ignore: abi::Status, errcodes_ignore: i32 }
    mpiprivc "MPIPRIVC" { argvs_null: u8, argv_null: u8 }
    mpifcmb5 "MPIFCMB5" { unweighted: i32 }
    mpifcmb9 "MPIFCMB9" { weights_empty: i32 }
    mpifcmba "MPIFCMBA" { buffer_automatic: i32 }
}
