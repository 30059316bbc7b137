//! The few symbols of `libmpi.so.12` that only MPICH's header declares.

use crate::makers::{duplicating_functions, unsupported_functions};

/// Constant addresses that a program reads from variables.
macro_rules! constants {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        static $name: usize = abi::$name as usize;
    )*};
}

constants!(MPI_UNWEIGHTED MPI_WEIGHTS_EMPTY MPI_T_PVAR_ALL_HANDLES);

duplicating_functions!(MPIR_Dup_fn);

// PETSc imports them, and calls them only when asked to.
unsupported_functions! {
    "Tutti does not have MPICH's extension for GPU streams; use the standard's function":
    MPIX_Irecv_enqueue MPIX_Isend_enqueue MPIX_Waitall_enqueue
}
