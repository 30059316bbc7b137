//! Integers and statuses. Most are the same bytes in both languages, and so are logicals, which are 0 or 1.

use super::{Argument, direct};
use crate::reference::Ref;
use crate::sentinels;

pub fn status(status: Ref<i32>) -> *mut abi::Status {
    match status.cast() {
        status if sentinels::status_ignore::is(status) => abi::MPI_STATUS_IGNORE as _,
        status if sentinels::statuses_ignore::is(status) => abi::MPI_STATUSES_IGNORE as _,
        status => status,
    }
}

pub fn weights(weights: Ref<i32>) -> *mut i32 {
    match weights.cast() {
        weights if sentinels::unweighted::is(weights) => abi::MPI_UNWEIGHTED as _,
        weights if sentinels::weights_empty::is(weights) => abi::MPI_WEIGHTS_EMPTY as _,
        weights => weights,
    }
}

pub fn error_codes(codes: Ref<i32>) -> *mut i32 {
    match codes.cast() {
        codes if sentinels::errcodes_ignore::is(codes) => abi::MPI_ERRCODES_IGNORE as _,
        codes => codes,
    }
}

/// A place in an array, which Fortran counts from 1.
pub fn index(index: Ref<i32>) -> impl Argument<i32> {
    index.set(abi::MPI_UNDEFINED);
    direct(index.cast(), move || {
        if index.get() != abi::MPI_UNDEFINED {
            index.set(index.get() + 1);
        }
    })
}

pub fn indices(indices: Ref<i32>, count: Ref<i32>) -> impl Argument<i32> {
    count.set(0);
    direct(indices.cast(), move || indices.elements(count.get()).iter().for_each(|it| it.set(it.get() + 1)))
}
