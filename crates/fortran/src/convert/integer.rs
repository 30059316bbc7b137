//! Integers and statuses. Most are the same bytes in both languages, and so are logicals, which are 0 or 1.

use super::unless;
use crate::reference::Ref;
use crate::sentinels;

pub fn status(status: Ref<i32>) -> *mut abi::Status {
    let one = (sentinels::status_ignore(), abi::MPI_STATUS_IGNORE);
    unless(status.cast(), [one, (sentinels::statuses_ignore(), abi::MPI_STATUSES_IGNORE)])
}

pub fn weights(weights: Ref<i32>) -> *mut i32 {
    let (unweighted, empty) = (abi::MPI_UNWEIGHTED, abi::MPI_WEIGHTS_EMPTY);
    unless(weights.cast(), [(sentinels::unweighted(), unweighted), (sentinels::weights_empty(), empty)])
}

pub fn error_codes(codes: Ref<i32>) -> *mut i32 {
    unless(codes.cast(), [(sentinels::errcodes_ignore(), abi::MPI_ERRCODES_IGNORE)])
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
