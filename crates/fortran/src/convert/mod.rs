//! The conversions that `forms.txt` names.
//!
//! Each gives C's value, or something that holds it: its `c` lends the value, and dropping it writes results back.

mod attribute;
mod buffer;
mod callback;
mod handle;
mod integer;
mod introduction;
mod peers;
mod pending;
mod scratch;
mod text;

pub use attribute::*;
pub use buffer::*;
pub use callback::*;
pub use handle::*;
pub use integer::*;
pub use introduction::*;
pub use peers::*;
pub use pending::*;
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

/// The address, unless it is one of the sentinels, which are given with what C has for each.
fn unless<T, const N: usize>(address: *mut T, sentinels: [(usize, usize); N]) -> *mut T {
    let found = sentinels.into_iter().find(|&(fortran, _)| fortran == address.addr());
    found.map_or(address, |(_, c)| c as *mut T)
}
