//! Revoking, shrinking and agreeing on a communicator whose members may die.

use std::cell::OnceCell;
use std::rc::Rc;

use tutti_error::{Result, ensure, error};
use tutti_objects::{Activity, Agreement, Awaited, Comm, Group, Request, Status, Task};

use super::comm::CommOut;
use crate::args::Out;
use crate::entry::Call;
use crate::handle::Handle;

type GroupOut = Out<Handle<Group>>;
type RequestOut = Out<Handle<Request>>;

pub fn comm_revoke(_: &Call, comm: Rc<Comm>) -> Result {
    comm.revoke();
    Ok(())
}

pub fn comm_is_revoked(_: &Call, comm: Rc<Comm>, flag: Out<i32>) -> Result {
    comm.process.notice_faults();
    flag.set(comm.is_revoked())
}

pub fn comm_get_failed(cx: &Call, comm: Rc<Comm>, failedgrp: GroupOut) -> Result {
    failedgrp.give_group(cx, comm.failed())
}

pub fn comm_ack_failed(_: &Call, comm: Rc<Comm>, num_to_ack: i32, num_acked: Out<i32>) -> Result {
    ensure!(num_to_ack >= 0, Arg, "num_to_ack is {num_to_ack}, but must be 0 or more");
    num_acked.set(comm.acknowledge(num_to_ack as usize) as i32)
}

pub fn comm_failure_ack(_: &Call, comm: Rc<Comm>) -> Result {
    comm.acknowledge(usize::MAX);
    Ok(())
}

pub fn comm_failure_get_acked(cx: &Call, comm: Rc<Comm>, failedgrp: GroupOut) -> Result {
    failedgrp.give_group(cx, comm.acknowledged())
}

pub fn comm_agree(_: &Call, comm: Rc<Comm>, flag: Out<i32>) -> Result {
    let (agreed, result) = comm.agree_on_flag(flag.get() as u32);
    flag.set(agreed as i32).and(result)
}

pub fn comm_iagree(cx: &Call, comm: Rc<Comm>, flag: Out<i32>, request: RequestOut) -> Result {
    let agreement = comm.start_agreement(flag.get() as u32);
    let deliver = move |agreement: &Agreement| flag.set(agreement.flag() as i32).and(agreement.result());
    request.give_active(cx, comm, Agreeing::activity(agreement, deliver))
}

pub fn comm_shrink(cx: &Call, comm: Rc<Comm>, newcomm: CommOut) -> Result {
    newcomm.give_new(cx, Ok(comm.shrink()))
}

/// The handle is given at once, as by `MPI_Comm_idup`: other languages convert it when this call returns.
pub fn comm_ishrink(cx: &Call, comm: Rc<Comm>, newcomm: CommOut, request: RequestOut) -> Result {
    let placeholder = Rc::new(comm.placeholder());
    newcomm.give(cx, placeholder.clone())?;
    let (mpi, parent) = (cx.mpi, comm.clone());
    let deliver = move |agreement: &Agreement| {
        let shrunk = parent
            .survivors(agreement)
            .ok_or_else(|| error!(ProcFailed, "all of the other group have died"))?;
        mpi.replace_comm(&placeholder, shrunk.for_program(false));
        Ok(())
    };
    request.give_active(cx, comm.clone(), Agreeing::activity(comm.start_shrink(), deliver))
}

type Deliver = Box<dyn Fn(&Agreement) -> Result>;

/// A nonblocking agreement, and what gives the program its decision.
struct Agreeing {
    agreement: Agreement,
    deliver: Deliver,
    delivered: OnceCell<Result>,
}

impl Agreeing {
    fn activity(agreement: Agreement, deliver: impl Fn(&Agreement) -> Result + 'static) -> Activity {
        Activity::Task(Rc::new(Self { agreement, deliver: Box::new(deliver), delivered: OnceCell::new() }))
    }
}

impl Task for Agreeing {
    fn is_done(&self) -> bool {
        self.agreement.is_decided()
    }

    fn awaited(&self) -> Vec<Awaited> {
        self.agreement.awaited()
    }

    fn status(&self) -> Status {
        let result = self.delivered.get_or_init(|| (self.deliver)(&self.agreement));
        Status { error: result.clone().err(), ..Status::EMPTY }
    }
}
