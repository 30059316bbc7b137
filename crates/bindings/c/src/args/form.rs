//! The three forms of an operation, which share one body.

use std::rc::Rc;

use tutti_error::Result;
use tutti_objects::{Activity, Object, Request, Series};

use super::{Out, StatusOut};
use crate::handle::{Handle, InfoCell};
use crate::state::Mpi;

#[derive(Clone, Copy)]
pub enum Form {
    Blocking(StatusOut),
    Immediate(Out<Handle<Request>>),
    Persistent(Out<Handle<Request>>),
}

impl Form {
    pub fn blocking() -> Self {
        Self::Blocking(StatusOut::IGNORE)
    }

    /// The series that a collective of this form is counted in.
    #[inline(always)]
    pub fn series(self) -> Series {
        match self {
            Self::Blocking(_) => Series::Blocking,
            Self::Immediate(_) => Series::Immediate,
            Self::Persistent(_) => Series::Persistent,
        }
    }

    /// No hint changes a persistent collective.
    pub fn persistent_with_info(_: Option<Rc<InfoCell>>, request: Out<Handle<Request>>) -> Self {
        Self::Persistent(request)
    }
}

impl Out<Handle<Request>> {
    /// Gives the user a handle for a request.
    #[inline(always)]
    pub fn give_request(self, mpi: &Mpi, request: Request) -> Result {
        self.set(Handle::new(mpi.requests.borrow_mut().insert_with(|_| request)?))
    }

    /// Gives the user a request for an operation that has started.
    #[inline(always)]
    pub fn give_active(self, mpi: &Mpi, owner: Rc<dyn Object>, activity: Activity) -> Result {
        self.give_request(mpi, Request::active(activity, owner))
    }

    /// Gives the user a persistent request.
    pub fn give_persistent(
        self,
        mpi: &Mpi,
        owner: Rc<dyn Object>,
        start: impl Fn() -> Result<Activity> + 'static,
    ) -> Result {
        self.give_request(mpi, Request::inactive(Rc::new(start), owner))
    }
}
