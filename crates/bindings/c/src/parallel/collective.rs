//! Collectives. They have no functions of their own here: the general body runs under the shard's lock, on the shard's
//! copies of the objects. If it fails, it has done nothing.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::rc::Rc;

use tutti_coll::{Collective, Neighbors};
use tutti_datatype::Buffer;
use tutti_engine::{Areas, Reducer};
use tutti_error::{Error, Result, error};
use tutti_objects::{Collectives, Comm, CommCopy, Datatype, Key, Op, Shard, ShardState};
use tutti_transport::Peer;

use super::objects::predefined;
use super::p2p::give;
use super::{DONE, shard_for, wait_for};
use crate::args::{Argument, Decode, Form, StatusOut};
use crate::calls::{Caller, Communicator};
use crate::entry::Routine;
use crate::fast_path::PredefinedTables;
use crate::handle::Handle;
use crate::state::Mpi;

/// One call of a collective, with a shard's lock held.
pub struct ShardCall<'a> {
    state: RefCell<&'a mut ShardState>,
    comm: Handle<Comm>,
    predefined: &'static PredefinedTables,
    next: Cell<Option<Next>>,
}

/// What is left to do once the lock is released.
enum Next {
    Wait(Key),
    /// The shard must be told of an object, and the body then be tried again.
    IntroduceComm,
    Introduce(Handle<Datatype>),
    IntroduceOp(Handle<Op>),
    /// The plan has partners whose messages do not go through the shard yet.
    Switch(Vec<Peer>),
}

impl ShardCall<'_> {
    #[cold]
    fn decline(&self, next: Option<Next>) -> Error {
        self.next.set(next);
        error!(Other, "the call is left to the general path")
    }
}

impl Communicator for Rc<CommCopy> {
    #[inline(always)]
    fn collectives(&self) -> &Collectives {
        &self.collectives
    }

    fn neighbors(&self) -> Result<Rc<Neighbors>> {
        self.neighbors.clone().ok_or_else(|| error!(Topology, "comm has no topology"))
    }
}

impl Caller for ShardCall<'_> {
    type Comm = Rc<CommCopy>;

    fn datatype(&self, handle: Handle<Datatype>, _: &str) -> Result<Rc<Datatype>> {
        let known = self.state.borrow_mut().datatype(handle.bits());
        known.ok_or_else(|| self.decline(Some(Next::Introduce(handle))))
    }

    #[inline(never)]
    fn run(
        &self,
        comm: Self::Comm,
        form: Form,
        collective: Collective,
        send: Areas,
        receive: Areas,
        reducer: Option<Reducer>,
    ) -> Result {
        if tutti_gpu::is_loaded() && send.iter().chain(&receive).any(Buffer::is_on_device) {
            return Err(self.decline(None));
        }
        let (mut state, comm) = (self.state.borrow_mut(), &comm.collectives);
        state.admit(comm, &collective).map_err(|partners| self.decline(Some(Next::Switch(partners))))?;
        let run = state.start_run(&comm.schedule(&collective, send, receive, reducer, form.series()));
        let mut add_request = || state.add_request(self.comm.bits(), run);
        match form {
            Form::Blocking(_) => self.next.set(run.op().map(|_| Next::Wait(add_request()))),
            Form::Immediate(request) => _ = give(request, add_request()),
            Form::Persistent(_) => unreachable!("the general path makes persistent requests"),
        }
        Ok(())
    }
}

impl Decode<Handle<Comm>, ShardCall<'_>> for Rc<CommCopy> {
    unsafe fn decode(cx: &ShardCall, raw: Handle<Comm>, _: &'static Argument) -> Result<Self> {
        cx.state.borrow_mut().comm(raw.bits()).ok_or_else(|| cx.decline(Some(Next::IntroduceComm)))
    }
}

impl Decode<Handle<Datatype>, ShardCall<'_>> for Rc<Datatype> {
    unsafe fn decode(cx: &ShardCall, raw: Handle<Datatype>, argument: &'static Argument) -> Result<Self> {
        cx.datatype(raw, argument.name)
    }
}

impl Decode<Handle<Op>, ShardCall<'_>> for Rc<Op> {
    unsafe fn decode(cx: &ShardCall, raw: Handle<Op>, _: &'static Argument) -> Result<Self> {
        let mut state = cx.state.borrow_mut();
        match cx.predefined.operation(raw) {
            Some(operation) => Ok(state.op(operation)),
            None => state.user_op(raw.bits()).ok_or_else(|| cx.decline(Some(Next::IntroduceOp(raw)))),
        }
    }
}

/// Runs the body of a collective in its communicator's shard. One with a buffer on a GPU is left to the general path.
pub fn collective(
    routine: &'static Routine,
    comm: Handle<Comm>,
    body: &dyn Fn(&ShardCall) -> Result,
) -> Option<c_int> {
    let (shard, predefined) = (shard_for(comm, Some(0))?, predefined());
    loop {
        let (has_begun, next) = shard.with(|state| {
            let call = ShardCall { state: RefCell::new(state), comm, predefined, next: Cell::new(None) };
            (body(&call).is_ok(), call.next.take())
        });
        match next {
            None => return DONE.filter(|_| has_begun),
            Some(Next::Wait(key)) => return wait_for(routine, shard, &[key], StatusOut::IGNORE),
            Some(next) => prepare(shard, comm, next)?,
        }
    }
}

/// Gives `None` unless another try is worthwhile.
#[cold]
fn prepare(shard: &Shard, handle: Handle<Comm>, next: Next) -> Option<()> {
    Mpi::with(|mpi| {
        let comm = mpi.live(handle)?;
        match next {
            Next::IntroduceComm => comm.introduce_collectives(shard, handle.bits()),
            Next::Introduce(datatype) => {
                comm.introduce(shard, &[mpi.live(datatype).filter(|it| it.is_committed())?]);
            }
            Next::IntroduceOp(op) => comm.process.introduce_op(shard, op.bits(), &*mpi.live(op)?),
            Next::Switch(partners) => return (comm.process.switch_all(shard, partners), None).1,
            Next::Wait(_) => unreachable!("the call has begun"),
        }
        Some(())
    })
}
