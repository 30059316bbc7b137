//! What only programs that were built with MPICH's headers and modules look for.

use crate::sentinels;

/// `mpi.h` gives C two of Fortran's addresses, in variables that are set when this library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static SET_STATUS_IGNORE: extern "C" fn() = {
    unsafe extern "C" {
        static mut MPI_F_STATUS_IGNORE: usize;
        static mut MPI_F_STATUSES_IGNORE: usize;
    }
    extern "C" fn set_status_ignore() {
        let addresses = (sentinels::status_ignore::address(), sentinels::statuses_ignore::address());
        // SAFETY: nothing reads them while the library is being loaded.
        unsafe { (MPI_F_STATUS_IGNORE, MPI_F_STATUSES_IGNORE) = addresses };
    }
    set_status_ignore
};

/// The module's `MPI_SIZEOF` has a procedure for each type, and one for its vectors.
macro_rules! sizes {
    ($($size:literal: $($of:ident)*,)*) => {$($(
        sizes!($size, stringify!($of));
        sizes!($size, concat!(stringify!($of), "v"));
    )*)*};
    ($size:literal, $suffix:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!("__mpi_sizeofs_MOD_mpi_sizeof_", $suffix))]
            extern "C" fn sizeof(_: *const u8, size: &mut i32, ierror: &mut i32) {
                (*size, *ierror) = ($size, abi::MPI_SUCCESS);
            }
        };
    };
}

// The names without a size are those of MPICH 4.0.
sizes! {
    1: ch ch1 i1,
    2: i2,
    4: i i4 l l4 r r4,
    8: cx cx8 d i8 r8,
    16: cx16,
}

/// The module's operators for the types of handles.
macro_rules! comparisons {
    ($($of:ident)*) => {$(
        comparisons!($of, "eq", ==);
        comparisons!($of, "neq", !=);
    )*};
    ($of:ident, $word:literal, $operator:tt) => {
        const _: () = {
            #[unsafe(export_name = concat!("__mpi_constants_MOD_", stringify!($of), $word))]
            extern "C" fn compare(a: &i32, b: &i32) -> i32 {
                (a $operator b).into()
            }
        };
    };
}

comparisons!(comm datatype errhandler file group info message op request session win);
