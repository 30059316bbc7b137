//! The objects that calls make and free, and the sessions that they come from.

use std::rc::Rc;

use tutti_io::File;
use tutti_journal::routine::{Form, Kind, Name, Row};
use tutti_journal::{Fault, ObjectKind, Record};
use tutti_objects::{Comm, Datatype, Errhandler, Group, Op, Request, Session};
use tutti_rma::Window;

use super::{Arguments, RecordedCall, Recorder};
use crate::handle::{Handle, InfoCell};

/// The handles that calls may give out, but that nobody need free.
const PREDEFINED: [u32; 4] =
    [abi::MPI_GROUP_EMPTY, abi::MPI_ERRORS_ARE_FATAL, abi::MPI_ERRORS_ABORT, abi::MPI_ERRORS_RETURN];

/// What a call that has succeeded gives the program to free, in one parameter.
fn made(args: &Arguments, kind: Kind, name: Name) -> Option<(ObjectKind, u32)> {
    let is_derived =
        |&handle: &u32| args.mpi.find::<Datatype>(Handle::new(handle)).is_some_and(|it| !it.is_predefined());
    let (kind, handle) = match kind {
        // The library has made it.
        Kind::CommOut if args.row() == Row::CommGetParent => return None,
        Kind::CommOut => (ObjectKind::Communicator, args.pointee::<Comm>(name)?),
        Kind::DatatypeOut => (ObjectKind::Datatype, args.pointee::<Datatype>(name).filter(is_derived)?),
        Kind::ErrhandlerOut => (ObjectKind::ErrorHandler, args.pointee::<Errhandler>(name)?),
        Kind::FileOut => (ObjectKind::File, args.pointee::<File>(name)?),
        Kind::GroupOut => (ObjectKind::Group, args.pointee::<Group>(name)?),
        Kind::InfoOut => (ObjectKind::Info, args.pointee::<InfoCell>(name)?),
        Kind::KeyvalOut => (ObjectKind::Keyval, args.element(name, 0)?),
        Kind::OpOut => (ObjectKind::Operation, args.pointee::<Op>(name)?),
        Kind::RequestOut if args.form() == Form::Persistent => {
            (ObjectKind::PersistentRequest, args.pointee::<Request>(name)?)
        }
        Kind::SessionOut => (ObjectKind::Session, args.pointee::<Session>(name)?),
        Kind::WinOut => (ObjectKind::Window, args.pointee::<Window>(name)?),
        _ => return None,
    };
    (!PREDEFINED.contains(&handle)).then_some((kind, handle))
}

#[rustfmt::skip]
fn frees(row: Row) -> bool {
    use Row::*;
    matches!(
        row,
        CommFree | CommDisconnect | TypeFree | ErrhandlerFree | FileClose | GroupFree | InfoFree | OpFree
        | CommFreeKeyval | TypeFreeKeyval | WinFreeKeyval | KeyvalFree | RequestFree | SessionFinalize | WinFree
    )
}

/// The session of the object in one parameter.
fn session(args: &Arguments, kind: Kind, name: Name) -> Option<Rc<Session>> {
    match kind {
        // Only the leader's counts, and the others may pass anything.
        Kind::Comm if name == Name::PeerComm && !is_leader(args) => None,
        Kind::Group if name == Name::RemoteGroup && !is_leader(args) => None,
        Kind::Comm => Some(args.object::<Comm>(name)?.session.clone()),
        Kind::Group => args.object::<Group>(name)?.session.clone(),
        Kind::Win => Some(args.object::<Window>(name)?.comm.session.clone()),
        Kind::File => Some(args.object::<File>(name)?.comm.session.clone()),
        _ => None,
    }
}

fn is_leader(args: &Arguments) -> bool {
    let in_comm = args.object::<Comm>(Name::LocalComm).map(|comm| comm.rank);
    let rank = in_comm.or_else(|| args.object::<Group>(Name::LocalGroup)?.rank());
    rank == args.non_negative(Name::LocalLeader)
}

/// The session of the communicator, window or file that a request was started on.
fn session_of_request(args: &Arguments, request: u32) -> Option<Rc<Session>> {
    let owner = args.mpi.requests.borrow().get(request)?.owner.as_ref()?.metadata().handle.get();
    let of_comm = || Some(args.mpi.find::<Comm>(Handle::new(owner))?.session.clone());
    let of_window = || Some(args.mpi.find::<Window>(Handle::new(owner))?.comm.session.clone());
    let of_file = || Some(args.mpi.find::<File>(Handle::new(owner))?.comm.session.clone());
    of_comm().or_else(of_window).or_else(of_file)
}

impl Recorder {
    /// Comes after a call that has succeeded.
    pub(super) fn note_objects(&mut self, call: &mut RecordedCall) {
        let (args, is_checked) = (call.args, self.output.recording.check);
        if args.row() == Row::CommSetName {
            self.output.invalidate(args.handle::<Comm>(Name::Comm).bits());
        }
        if let Some(&handle) = call.handles.first().filter(|_| frees(args.row())) {
            self.output.forget(handle);
            is_checked.then(|| self.output.write(&Record::Released(handle)));
        }
        let parameters = args.parameters().filter(|_| is_checked);
        for (kind, handle) in parameters.filter_map(|(kind, name)| made(&args, kind, name)) {
            let at = self.output.locate(&mut call.at);
            self.output.write(&Record::Made(at, kind, handle));
        }
    }

    pub(super) fn check_sessions(&mut self, call: &mut RecordedCall) {
        if self.process.open_sessions() < 2 {
            return;
        }
        let args = call.args;
        let requests = call.handles.iter().filter_map(|&request| session_of_request(&args, request));
        let sessions = args.parameters().filter_map(|(kind, name)| session(&args, kind, name));
        let sessions = Vec::from_iter(sessions.chain(requests));
        if let Some(other) = sessions.iter().find(|it| !Rc::ptr_eq(it, &sessions[0])) {
            let is_world = |session| {
                args.mpi.world.borrow().as_ref().is_some_and(|world| Rc::ptr_eq(&world.session, session))
            };
            let has_world = is_world(&sessions[0]) || is_world(other);
            let at = self.output.locate(&mut call.at);
            self.output.write(&Record::Fault(at, Fault::TwoSessions { has_world }));
        }
    }
}
