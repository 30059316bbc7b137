//! Error handlers.

use std::cell::Cell;

use tutti_error::{Result, bail};

use crate::ObjectKind;

/// What to do about an error.
pub enum Errhandler {
    /// `MPI_ERRORS_ARE_FATAL`
    Fatal,
    /// `MPI_ERRORS_ABORT`
    Abort,
    /// `MPI_ERRORS_RETURN`
    Return,
    /// A user's function.
    User {
        /// What it may be attached to.
        kind: ObjectKind,
        /// Takes an object's handle and an error code, and gives the code to return. Call it with the lock
        /// released.
        function: Box<dyn Fn(u32, i32) -> i32 + Sync>,
        /// The number that the user knows it by. The C interface sets it.
        handle: Cell<u32>,
    },
}

impl Errhandler {
    /// Fails if it was made for another kind of object.
    pub fn require_kind(&self, wanted: ObjectKind) -> Result {
        match self {
            Self::User { kind, .. } if *kind != wanted => {
                bail!(Errhandler, "errhandler was made for a {kind}, but must be for a {wanted}")
            }
            _ => Ok(()),
        }
    }
}
