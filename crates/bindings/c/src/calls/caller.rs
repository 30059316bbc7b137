//! What the body of a collective runs in: a [`Call`] with the library's lock, or a call in a shard.

use std::rc::Rc;

use tutti_coll::{Collective, Neighbors};
use tutti_engine::{Areas, Reducer};
use tutti_error::Result;
use tutti_objects::{Collectives, Comm, Datatype, PersistentCollective, Request};

use crate::args::Form;
use crate::entry::Call;
use crate::handle::Handle;

pub trait Caller {
    type Comm: Communicator;

    /// The datatype behind the handle in an argument.
    fn datatype(&self, handle: Handle<Datatype>, argument: &str) -> Result<Rc<Datatype>>;

    /// Runs, starts or prepares a collective. It is the body's last step, and its only effect.
    fn run(
        &self,
        comm: Self::Comm,
        form: Form,
        collective: Collective,
        send: Areas,
        receive: Areas,
        reducer: Option<Reducer>,
    ) -> Result;
}

/// A communicator, or a shard's copy of one.
pub trait Communicator {
    fn collectives(&self) -> &Collectives;

    fn neighbors(&self) -> Result<Rc<Neighbors>>;

    #[inline(always)]
    fn rank(&self) -> u32 {
        self.collectives().rank
    }

    #[inline(always)]
    fn size(&self) -> u32 {
        self.collectives().size
    }

    #[inline(always)]
    fn peer_count(&self) -> u32 {
        self.collectives().peer_count
    }

    #[inline(always)]
    fn is_inter(&self) -> bool {
        self.collectives().is_inter
    }
}

impl Communicator for Rc<Comm> {
    #[inline(always)]
    fn collectives(&self) -> &Collectives {
        &self.collectives
    }

    #[inline(always)]
    fn neighbors(&self) -> Result<Rc<Neighbors>> {
        Comm::neighbors(self)
    }
}

impl Caller for Call {
    type Comm = Rc<Comm>;

    #[inline(always)]
    fn datatype(&self, handle: Handle<Datatype>, argument: &str) -> Result<Rc<Datatype>> {
        self.get(handle, argument)
    }

    #[inline(always)]
    fn run(
        &self,
        comm: Rc<Comm>,
        form: Form,
        collective: Collective,
        send: Areas,
        receive: Areas,
        reducer: Option<Reducer>,
    ) -> Result {
        let schedule = comm.collectives.schedule(&collective, send, receive, reducer, form.series());
        match form {
            Form::Blocking(_) => comm.run_schedule(&collective, &schedule),
            Form::Immediate(request) => {
                let activity = comm.process.start(&schedule);
                request.give_active(self, comm, activity)
            }
            Form::Persistent(request) => {
                let persistent = PersistentCollective::new(comm.clone(), schedule);
                request.give_request(self, Request::inactive(persistent, comm))
            }
        }
    }
}
