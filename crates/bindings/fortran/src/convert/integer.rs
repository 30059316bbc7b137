//! Integers and statuses. Most are the same bytes in both languages, and so are logicals, which are 0 or 1.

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
pub struct Index(Ref<i32>);

pub fn index(index: Ref<i32>) -> Index {
    index.set(abi::MPI_UNDEFINED);
    Index(index)
}

impl Index {
    pub fn c(&mut self) -> *mut i32 {
        self.0.cast()
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        if self.0.get() != abi::MPI_UNDEFINED {
            self.0.set(self.0.get() + 1);
        }
    }
}

pub struct Indices {
    indices: Ref<i32>,
    count: Ref<i32>,
}

pub fn indices(indices: Ref<i32>, count: Ref<i32>) -> Indices {
    count.set(0);
    Indices { indices, count }
}

impl Indices {
    pub fn c(&mut self) -> *mut i32 {
        self.indices.cast()
    }
}

impl Drop for Indices {
    fn drop(&mut self) {
        self.indices.elements(self.count.get()).iter().for_each(|index| index.update(|index| index + 1));
    }
}
