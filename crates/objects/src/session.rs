//! MPI sessions. The world model is one of them, which the user never sees.

use std::rc::Rc;

use tutti_error::Result;

use crate::{Errhandler, Group, Identity, Object, ObjectKind, Process};

/// What a program may do with threads. The library is safe at any level, so this is only ever reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

/// One independent use of MPI.
pub struct Session {
    identity: Identity,
    /// The process that it is in.
    pub process: &'static Process,
    /// The level that it was granted.
    pub thread_level: ThreadLevel,
}

impl Session {
    /// Opens a session. The world model's has no error handler.
    pub fn open(
        process: &'static Process,
        thread_level: ThreadLevel,
        errhandler: Option<Rc<Errhandler>>,
    ) -> Result<Rc<Self>> {
        process.session_opened()?;
        Ok(Rc::new(Self { identity: Identity::new(ObjectKind::Session, errhandler), process, thread_level }))
    }

    /// All ranks of the job.
    pub fn world(self: &Rc<Self>) -> Rc<Group> {
        Group::range(self, 0, self.process.size)
    }

    /// This process alone.
    pub fn own(self: &Rc<Self>) -> Rc<Group> {
        Group::range(self, self.process.rank, 1)
    }

    /// Ends it. The process may exit once no session is open.
    pub fn finalize(&self) -> Result {
        self.process.flush();
        self.process.session_closed()
    }
}

impl Object for Session {
    fn identity(&self) -> &Identity {
        &self.identity
    }
}
