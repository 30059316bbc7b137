//! Statuses.

use std::cell::Cell;

use tutti_error::Result;
use tutti_objects::{Field, Status};

use super::{Argument, checker, decoder};

/// A null pointer is ignored under every ABI, also one that spells `MPI_STATUS_IGNORE` otherwise.
#[inline(always)]
fn or_ignore(raw: *mut abi::Status) -> *mut abi::Status {
    if raw.is_null() { StatusOut::IGNORE.0 } else { raw }
}

/// Where a status is to be written, unless it is `MPI_STATUS_IGNORE`.
#[derive(Clone, Copy)]
pub struct StatusOut(*mut abi::Status);

checker!([] *mut abi::Status => StatusOut, |raw, _| StatusOut(or_ignore(raw)));

impl StatusOut {
    pub const IGNORE: Self = Self(abi::MPI_STATUS_IGNORE as *mut _);

    #[inline(always)]
    fn change(self, change: impl FnOnce(*mut abi::Status)) {
        if self.0 != Self::IGNORE.0 {
            change(self.0);
        }
    }

    /// Writes all but `MPI_ERROR`, which most calls must leave alone.
    #[inline(always)]
    pub fn write(self, status: &Status) {
        let number = |field, any| match field {
            Field::Value(value) => value,
            Field::Any => any,
            Field::ProcNull => abi::MPI_PROC_NULL,
        };
        // SAFETY: the C caller vouches for the pointer.
        self.change(|out| unsafe {
            (*out).source = number(status.source, abi::MPI_ANY_SOURCE);
            (*out).tag = number(status.tag, abi::MPI_ANY_TAG);
            (*out).internal = abi::Internal::new(status.len, status.cancelled);
        });
    }

    /// Writes `MPI_ERROR`.
    pub fn write_error(self, code: i32) {
        // SAFETY: the C caller vouches for the pointer.
        self.change(|out| unsafe { (*out).error = code });
    }

    /// Writes the standard's empty status.
    pub fn write_empty(self) {
        self.write(&Status::EMPTY);
        self.write_error(abi::MPI_SUCCESS);
    }

    /// Writes a status, and gives its error.
    #[inline(always)]
    pub fn report(self, status: Status) -> Result {
        self.write(&status);
        status.error.map_or(Ok(()), Err)
    }
}

impl From<&mut abi::Status> for StatusOut {
    /// For use while the borrow lasts.
    fn from(status: &mut abi::Status) -> Self {
        Self(status)
    }
}

/// Where statuses are to be written, unless it is `MPI_STATUSES_IGNORE`.
#[derive(Clone, Copy)]
pub struct StatusesOut(*mut abi::Status);

checker!([] *mut abi::Status => StatusesOut, |raw, _| StatusesOut(or_ignore(raw)));

impl StatusesOut {
    #[inline(always)]
    pub fn is_ignored(self) -> bool {
        self.0 as usize == abi::MPI_STATUSES_IGNORE
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> StatusOut {
        if self.is_ignored() { StatusOut::IGNORE } else { StatusOut(self.0.wrapping_add(index)) }
    }

    /// Writes `MPI_SUCCESS` as the `MPI_ERROR` of the first `count`.
    #[inline(always)]
    pub fn write_successes(self, count: usize) {
        if !self.is_ignored() {
            (0..count).for_each(|index| self.at(index).write_error(abi::MPI_SUCCESS));
        }
    }
}

/// What a user's status says, `MPI_ERROR` aside.
pub fn read_status(status: &abi::Status) -> Status {
    Status {
        source: Field::Value(status.source),
        tag: Field::Value(status.tag),
        len: status.internal.bytes(),
        cancelled: status.internal.cancelled(),
        error: None,
    }
}

/// A status that must be there, to be read or changed.
pub type StatusCell<'a> = &'a Cell<abi::Status>;

fn status_cell<'a>(raw: *mut abi::Status, argument: &Argument) -> Result<StatusCell<'a>> {
    if raw == StatusOut::IGNORE.0 {
        return Err(argument.wrong("MPI_STATUS_IGNORE", "a status"));
    }
    // SAFETY: the C caller vouches for the pointer, and a cell is laid out as its contents.
    Ok(unsafe { &*argument.not_null(raw)?.cast() })
}

decoder!([] *mut abi::Status => Status, |_, raw, it| Ok(read_status(&status_cell(raw, it)?.get())));
decoder!(['a] *mut abi::Status => StatusCell<'a>, |_, raw, it| status_cell(raw, it));
// Fortran's array of integers.
decoder!(['a] *mut i32 => StatusCell<'a>, |_, raw, it| status_cell(raw.cast(), it));
