//! The common blocks whose members stand for `MPI_IN_PLACE` and its like. The standard ABI has MPICH's.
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
    ($($block:ident $capitals:literal { $($member:ident: $of:ty $(= $f08:literal)?),* })*) => {$(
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

            $(
                /// MPICH's `mpi_f08` has a variable of its own in the member's place.
                #[cfg(mpich)]
                #[unsafe(export_name = $f08)]
                pub static mut F08: std::mem::MaybeUninit<$of> = std::mem::MaybeUninit::zeroed();
            )?

            /// Whether this is its address, under any spelling.
            #[inline(always)]
            pub fn is<T>(address: *mut T) -> bool {
                #[cfg(mpich)]
                if address.cast() == &raw mut F08 {
                    return true;
                }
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

#[cfg(not(openmpi))]
common! {
    mpipriv1 "MPIPRIV1" {
        bottom: i32 = "MPIR_F08_MPI_BOTTOM",
        in_place: i32 = "MPIR_F08_MPI_IN_PLACE",
        status_ignore: abi::Status = "MPIR_F08_MPI_STATUS_IGNORE_OBJ"
    }
    mpipriv2 "MPIPRIV2" {
        statuses_ignore: abi::Status = "MPIR_F08_MPI_STATUSES_IGNORE_OBJ",
        errcodes_ignore: i32 = "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore"
    }
    mpiprivc "MPIPRIVC" {
        argvs_null: u8 = "__mpi_f08_link_constants_MOD_mpi_argvs_null",
        argv_null: u8 = "__mpi_f08_link_constants_MOD_mpi_argv_null"
    }
    mpifcmb5 "MPIFCMB5" { unweighted: i32 = "__mpi_f08_link_constants_MOD_mpi_unweighted" }
    mpifcmb9 "MPIFCMB9" { weights_empty: i32 = "__mpi_f08_link_constants_MOD_mpi_weights_empty" }
    mpifcmba "MPIFCMBA" { buffer_automatic: i32 = "__mpi_f08_link_constants_MOD_mpi_buffer_automatic" }
}

#[cfg(openmpi)]
common! {
    mpi_fortran_bottom "MPI_FORTRAN_BOTTOM" { bottom: i32 }
    mpi_fortran_in_place "MPI_FORTRAN_IN_PLACE" { in_place: i32 }
    mpi_fortran_status_ignore "MPI_FORTRAN_STATUS_IGNORE" { status_ignore: abi::Status }
    mpi_fortran_statuses_ignore "MPI_FORTRAN_STATUSES_IGNORE" { statuses_ignore: abi::Status }
    mpi_fortran_errcodes_ignore "MPI_FORTRAN_ERRCODES_IGNORE" { errcodes_ignore: i32 }
    mpi_fortran_argvs_null "MPI_FORTRAN_ARGVS_NULL" { argvs_null: u8 }
    mpi_fortran_argv_null "MPI_FORTRAN_ARGV_NULL" { argv_null: u8 }
    mpi_fortran_unweighted "MPI_FORTRAN_UNWEIGHTED" { unweighted: i32 }
    mpi_fortran_weights_empty "MPI_FORTRAN_WEIGHTS_EMPTY" { weights_empty: i32 }
    mpi_fortran_buffer_automatic "MPI_FORTRAN_BUFFER_AUTOMATIC" { buffer_automatic: i32 }
}
