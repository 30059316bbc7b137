//! Handles as integers, the same for every kind.

pub use self::{
    from_int as comm_fromint, from_int as comm_f2c, from_int as errhandler_fromint,
    from_int as errhandler_f2c, from_int as file_fromint, from_int as file_f2c, from_int as group_fromint,
    from_int as group_f2c, from_int as info_fromint, from_int as info_f2c, from_int as message_fromint,
    from_int as message_f2c, from_int as op_fromint, from_int as op_f2c, from_int as request_fromint,
    from_int as request_f2c, from_int as session_fromint, from_int as session_f2c, from_int as type_fromint,
    from_int as type_f2c, from_int as win_fromint, from_int as win_f2c, to_int as comm_toint,
    to_int as comm_c2f, to_int as errhandler_toint, to_int as errhandler_c2f, to_int as file_toint,
    to_int as file_c2f, to_int as group_toint, to_int as group_c2f, to_int as info_toint, to_int as info_c2f,
    to_int as message_toint, to_int as message_c2f, to_int as op_toint, to_int as op_c2f,
    to_int as request_toint, to_int as request_c2f, to_int as session_toint, to_int as session_c2f,
    to_int as type_toint, to_int as type_c2f, to_int as win_toint, to_int as win_c2f,
};
use crate::handle::{Handle, Kind};

/// Every valid handle fits an `int`, which is also what Fortran holds.
pub fn to_int<K: Kind>(handle: Handle<K>) -> i32 {
    abi::fortran_integer(handle.bits())
}

pub fn from_int<K: Kind>(number: i32) -> Handle<K> {
    Handle::new(abi::from_fortran_integer(number, K::NULL))
}
