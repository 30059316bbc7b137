//! The conversions that `forms.txt` names.
//!
//! Each gives C's value, or something that holds it: its `c` lends the value, and dropping it writes results back.

mod abi_info;
mod attribute;
mod buffer;
mod callback;
mod generalized;
mod handle;
mod integer;
mod lengths;
mod scratch;
mod text;

pub use abi_info::*;
pub use attribute::*;
pub use buffer::*;
pub use callback::*;
pub use generalized::*;
pub use handle::*;
pub use integer::*;
pub use lengths::*;
pub use scratch::Scratch;
pub use text::*;

use crate::reference::Ref;

/// `ierror` is optional in `mpi_f08`.
pub fn report(code: i32, ierror: Ref<i32>) {
    if !ierror.is_absent() {
        ierror.set(code);
    }
}

/// For what only C has: `argc` and `argv`.
pub fn absent<T: Default>() -> T {
    T::default()
}
