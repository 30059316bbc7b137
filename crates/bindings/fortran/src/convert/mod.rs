//! The conversions that `forms.txt` names.
//!
//! Each gives C's value, or an [`Argument`] that holds it.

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

use std::ffi::c_void;
use std::ptr;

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

/// What C is given the address of. Dropping it, after the call, writes the results back to Fortran.
pub trait Argument<T> {
    fn c(&mut self) -> *mut T;
}

fn argument<V, T>(value: V, address: impl Fn(&mut V) -> *mut T, write_back: impl Fn(&V)) -> impl Argument<T> {
    struct Parts<V, A, W: Fn(&V)>(V, A, W);

    impl<T, V, A: Fn(&mut V) -> *mut T, W: Fn(&V)> Argument<T> for Parts<V, A, W> {
        fn c(&mut self) -> *mut T {
            (self.1)(&mut self.0)
        }
    }

    impl<V, A, W: Fn(&V)> Drop for Parts<V, A, W> {
        fn drop(&mut self) {
            (self.2)(&self.0);
        }
    }

    Parts(value, address, write_back)
}

/// An argument whose address C gets as it is.
fn direct<T>(address: *mut T, after_call: impl Fn()) -> impl Argument<T> {
    argument((), move |()| address, move |()| after_call())
}

/// An argument in which C returns an address.
fn address_out(write_back: impl Fn(usize)) -> impl Argument<c_void> {
    argument(0, |address| ptr::from_mut(address).cast(), move |&address| write_back(address))
}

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
