//! Making, asking about and freeing communicators.

use std::rc::Rc;

use tutti_error::{Result, ensure};
use tutti_objects::{Comm, Comparison, Group, Object, Request, SplitType};

use super::collective::barrier;
use super::info::{copy_of, with_legal_keys};
use crate::args::{Form, Lazy, Out, decoder};
use crate::entry::Call;
use crate::handle::{Handle, Hints, InfoCell};

pub(super) type CommOut = Out<Handle<Comm>>;

impl CommOut {
    /// Gives the user a new communicator, or `MPI_COMM_NULL` for none or on failure.
    pub fn give_new(self, cx: &Call, comm: Result<impl Into<Option<Comm>>>) -> Result {
        self.set(Handle::NULL)?;
        self.give(cx, comm?.into().map(|comm| comm.for_program(false)))
    }

    /// As [`Self::give_new`], for a constructor that takes hints.
    pub fn give_with_hints(self, cx: &Call, comm: Result<impl Into<Option<Comm>>>, info: Hints) -> Result {
        let comm: Result<Option<Comm>> = comm.map(Into::into);
        if let (Ok(Some(comm)), Some(info)) = (&comm, info) {
            comm.set_hints(&info.borrow());
        }
        self.give_new(cx, comm)
    }
}

#[inline(always)]
pub fn comm_rank(_: &Call, comm: Rc<Comm>, rank: Out<i32>) -> Result {
    rank.set(comm.rank as i32)
}

#[inline(always)]
pub fn comm_size(_: &Call, comm: Rc<Comm>, size: Out<i32>) -> Result {
    size.set(comm.size() as i32)
}

pub fn comm_group(cx: &Call, comm: Rc<Comm>, group: Out<Handle<Group>>) -> Result {
    group.give(cx, comm.group.clone())
}

pub fn comm_test_inter(_: &Call, comm: Rc<Comm>, flag: Out<i32>) -> Result {
    flag.set(comm.remote.is_some())
}

pub fn comm_remote_size(_: &Call, comm: Rc<Comm>, size: Out<i32>) -> Result {
    size.set(comm.require_remote()?.size() as i32)
}

pub fn comm_remote_group(cx: &Call, comm: Rc<Comm>, group: Out<Handle<Group>>) -> Result {
    group.give(cx, comm.require_remote()?.clone())
}

pub(super) fn comparison_code(comparison: Comparison) -> i32 {
    match comparison {
        Comparison::Ident => abi::MPI_IDENT,
        Comparison::Congruent => abi::MPI_CONGRUENT,
        Comparison::Similar => abi::MPI_SIMILAR,
        Comparison::Unequal => abi::MPI_UNEQUAL,
    }
}

pub fn comm_compare(_: &Call, comm1: Rc<Comm>, comm2: Rc<Comm>, result: Out<i32>) -> Result {
    result.set(comparison_code(comm1.compare(&comm2)))
}

pub fn comm_dup(cx: &Call, comm: Rc<Comm>, newcomm: CommOut) -> Result {
    newcomm.set(Handle::NULL)?;
    comm.barrier()?;
    duplicate(cx, &comm, None, false, newcomm)
}

pub fn comm_dup_with_info(cx: &Call, comm: Rc<Comm>, info: Hints, newcomm: CommOut) -> Result {
    newcomm.set(Handle::NULL)?;
    let by_tag = comm.agree_on_shards_by_tag(&copy_of(info.clone()))?;
    duplicate(cx, &comm, info, by_tag, newcomm)
}

fn duplicate(cx: &Call, comm: &Comm, info: Hints, by_tag: bool, newcomm: CommOut) -> Result {
    let duplicate = comm.dup().for_program(by_tag);
    info.inspect(|info| duplicate.set_hints(&info.borrow()));
    newcomm.give(cx, duplicate.clone())?;
    comm.metadata().copy_attributes(duplicate.metadata()).or_else(|error| newcomm.free(cx).and(Err(error)))
}

pub fn comm_idup(cx: &Call, comm: Rc<Comm>, newcomm: CommOut, request: Out<Handle<Request>>) -> Result {
    comm_idup_with_info(cx, comm, None, newcomm, request)
}

pub fn comm_idup_with_info(
    cx: &Call,
    comm: Rc<Comm>,
    info: Hints,
    newcomm: CommOut,
    request: Out<Handle<Request>>,
) -> Result {
    duplicate(cx, &comm, info, false, newcomm)?;
    barrier(cx, comm, Form::Immediate(request))
}

pub fn comm_create(cx: &Call, comm: Rc<Comm>, group: Rc<Group>, newcomm: CommOut) -> Result {
    newcomm.give_new(cx, comm.create(&group))
}

pub fn comm_create_group(cx: &Call, comm: Rc<Comm>, group: Rc<Group>, tag: u32, newcomm: CommOut) -> Result {
    newcomm.give_new(cx, comm.create_group(&group, tag))
}

pub fn comm_split(cx: &Call, comm: Rc<Comm>, color: i32, key: i32, newcomm: CommOut) -> Result {
    ensure!(
        color >= 0 || color == abi::MPI_UNDEFINED,
        Arg,
        "color is {color}, but must be 0 or more, or MPI_UNDEFINED"
    );
    newcomm.give_new(cx, comm.split(color.try_into().ok(), key))
}

decoder!([] i32 => SplitType, |_, raw, it| match raw {
    abi::MPI_UNDEFINED => Ok(SplitType::Undefined),
    abi::MPI_COMM_TYPE_SHARED => Ok(SplitType::Shared),
    abi::MPI_COMM_TYPE_HW_GUIDED => Ok(SplitType::HardwareGuided),
    abi::MPI_COMM_TYPE_HW_UNGUIDED => Ok(SplitType::HardwareUnguided),
    abi::MPI_COMM_TYPE_RESOURCE_GUIDED => Ok(SplitType::ResourceGuided),
    #[cfg(openmpi)]
    _ if let Some(&(_, level)) = abi::SPLIT_LEVELS.iter().find(|(known, _)| *known == raw) => Ok(SplitType::Level(level)),
    _ => Err(it.wrong(raw, "one of the MPI_COMM_TYPE_ constants or MPI_UNDEFINED")),
});

pub fn comm_split_type(
    cx: &Call,
    comm: Rc<Comm>,
    split_type: SplitType,
    key: i32,
    info: Hints,
    newcomm: CommOut,
) -> Result {
    let mut copy = copy_of(info.clone());
    newcomm.give_new(cx, comm.split_type(split_type, key, &mut copy))?;
    let is_writable =
        |info: &Rc<InfoCell>| cx.find(Handle::new(abi::MPI_INFO_ENV)).is_none_or(|it| !Rc::ptr_eq(&it, info));
    if let (Some(info), SplitType::HardwareUnguided) = (info.filter(is_writable), split_type) {
        info.replace(copy);
    }
    Ok(())
}

pub fn intercomm_create(
    cx: &Call,
    local_comm: Rc<Comm>,
    local_leader: u32,
    peer_comm: Lazy<Rc<Comm>>,
    remote_leader: Lazy<u32>,
    tag: Lazy<u32>,
    newintercomm: CommOut,
) -> Result {
    newintercomm
        .give_new(cx, local_comm.create_inter(local_leader, || Ok((peer_comm()?, remote_leader()?, tag()?))))
}

pub fn intercomm_merge(cx: &Call, intercomm: Rc<Comm>, high: bool, newintracomm: CommOut) -> Result {
    newintracomm.give_new(cx, intercomm.merge(high))
}

pub fn comm_free(cx: &Call, comm: CommOut) -> Result {
    let object = cx.get_freeable(comm.get(), "comm")?;
    object.metadata().delete_attributes()?;
    object.buffer.close(object.process)?;
    object.note_freed();
    comm.free(cx)
}

pub fn comm_set_info(_: &Call, comm: Rc<Comm>, info: Hints) -> Result {
    info.inspect(|info| comm.set_hints(&info.borrow()));
    Ok(())
}

pub fn comm_get_info(cx: &Call, comm: Rc<Comm>, info_used: Out<Handle<InfoCell>>) -> Result {
    info_used.give(cx, Rc::new(with_legal_keys(&comm.hints()).into()))
}
