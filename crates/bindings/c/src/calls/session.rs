//! MPI sessions, process sets, and communicators from groups.
//!
//! A call that takes an error handler raises its own errors there too: see `Errhandler::error_object`.

use std::rc::Rc;

use bstr::BStr;
use tutti_error::{Result, ensure, error};
use tutti_objects::{Comm, Errhandler, Group, ObjectKind, Session};

use super::comm::CommOut;
use super::info::copy_of;
use crate::args::{Lazy, Out, TextOut};
use crate::entry::{Call, Hooks};
use crate::handle::{Handle, Hints, InfoCell};

type InfoOut = Out<Handle<InfoCell>>;

impl Call {
    /// The communicators of a session that have not been freed.
    pub(super) fn comms_of(&self, session: &Rc<Session>) -> Vec<Rc<Comm>> {
        self.comms.borrow().values().filter(|comm| Rc::ptr_eq(&comm.session, session)).cloned().collect()
    }
}

pub fn session_init(
    cx: &Call,
    info: Hints,
    errhandler: Rc<Errhandler>,
    session: Out<Handle<Session>>,
    hooks: &'static dyn Hooks,
) -> Result {
    session.set(Handle::NULL)?;
    errhandler.require_kind(ObjectKind::Session)?;
    let hints = copy_of(info);
    session.give(cx, Session::open(cx.mpi.join(hooks)?, &hints, Some(errhandler))?)
}

pub fn session_finalize(cx: &Call, session: Out<Handle<Session>>) -> Result {
    let object = cx.get(session.get(), "session")?;
    object.finalize(&cx.comms_of(&object))?;
    session.free(cx)
}

pub fn session_get_info(cx: &Call, session: Rc<Session>, info_used: InfoOut) -> Result {
    info_used.give(cx, Rc::new(session.hints().into()))
}

pub fn session_get_num_psets(_: &Call, _: Rc<Session>, _: Hints, npset_names: Out<i32>) -> Result {
    npset_names.set(Session::PROCESS_SETS.len() as i32)
}

pub fn session_get_nth_pset(
    _: &Call,
    _: Rc<Session>,
    _: Hints,
    n: usize,
    pset_len: Out<i32>,
    pset_name: TextOut,
) -> Result {
    let (count, room) = (Session::PROCESS_SETS.len(), pset_len.get());
    let name = Session::PROCESS_SETS.get(n);
    let name = name.ok_or_else(|| error!(Arg, "n is {n}, but there are only {count} process sets"))?;
    ensure!(room >= 0, Arg, "pset_len is {room}, but must be 0 or more");
    pset_name.write(name, room)?;
    pset_len.set(name.len() as i32 + 1)
}

pub fn session_get_pset_info(cx: &Call, session: Rc<Session>, pset_name: &BStr, info: InfoOut) -> Result {
    let size = session.process_set(pset_name)?.size().to_string();
    info.give(cx, Rc::new(InfoCell::new([("mpi_size", size)].into_iter().collect())))
}

pub fn group_from_session_pset(
    cx: &Call,
    session: Rc<Session>,
    pset_name: &BStr,
    newgroup: Out<Handle<Group>>,
) -> Result {
    newgroup.set(Handle::NULL)?;
    newgroup.give(cx, session.process_set(pset_name)?)
}

/// What the two constructors share. With an empty group there is no communicator, and nobody to talk to.
fn from_groups(
    is_empty: bool,
    stringtag: &BStr,
    errhandler: Rc<Errhandler>,
    make: impl FnOnce(Rc<Errhandler>) -> Result<Comm>,
) -> Result<Option<Comm>> {
    let (len, limit) = (stringtag.len(), abi::MPI_MAX_STRINGTAG_LEN as usize);
    ensure!(len < limit, Arg, "stringtag has {len} bytes, but must have fewer than {limit}");
    errhandler.require_kind(ObjectKind::Comm)?;
    (!is_empty).then(|| make(errhandler)).transpose()
}

pub fn comm_create_from_group(
    cx: &Call,
    group: Rc<Group>,
    stringtag: &BStr,
    info: Hints,
    errhandler: Rc<Errhandler>,
    newcomm: CommOut,
) -> Result {
    let make = |errhandler| Comm::from_group(&group, stringtag, errhandler);
    newcomm.give_with_hints(cx, from_groups(group.size() == 0, stringtag, errhandler, make), info)
}

pub fn intercomm_create_from_groups(
    cx: &Call,
    local_group: Rc<Group>,
    local_leader: u32,
    remote_group: Lazy<Rc<Group>>,
    remote_leader: Lazy<u32>,
    stringtag: &BStr,
    info: Hints,
    errhandler: Rc<Errhandler>,
    newintercomm: CommOut,
) -> Result {
    let remote = || Ok((remote_group()?, remote_leader()?));
    let make =
        |errhandler| Comm::inter_from_groups((&local_group, local_leader), remote, stringtag, errhandler);
    let is_empty = local_group.size() == 0 || remote_group().is_ok_and(|group| group.size() == 0);
    newintercomm.give_with_hints(cx, from_groups(is_empty, stringtag, errhandler, make), info)
}
