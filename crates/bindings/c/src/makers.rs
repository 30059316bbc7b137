//! What MPICH's and Open MPI's libraries both have beyond the standard ABI.

/// What `MPI_COMM_DUP_FN` and its like stand for.
macro_rules! duplicating_functions {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            _object: abi::RawHandle,
            _keyval: i32,
            _extra_state: usize,
            value: usize,
            copy: &mut usize,
            flag: &mut i32,
        ) -> i32 {
            (*copy, *flag) = (value, 1);
            abi::MPI_SUCCESS
        }
    )*};
}

/// Functions that programs import and seldom call. They ignore their arguments, which C's calling convention allows.
macro_rules! unsupported_functions {
    ($why:literal: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            use crate::entry::{Routine, enter};
            const ROUTINE: Routine = Routine { name: stringify!($name), large: false };
            let no_object = crate::c_types::MPI_Comm::default();
            enter(&ROUTINE, no_object, |_| Err(tutti_error::error!(UnsupportedOperation, $why)))
        }
    )*};
}

pub(crate) use {duplicating_functions, unsupported_functions};
