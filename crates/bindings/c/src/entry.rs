//! Entering the library, and raising errors on the way out.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ops::Deref;
use std::rc::Rc;

use tutti_bootstrap::{Deaths, RankId};
use tutti_error::{Class, Error, Result};
use tutti_io::File;
use tutti_objects::{Comm, Errhandler, Object, ObjectKind, Process, lock};
use tutti_rma::Window;

use crate::calls::ToolResult;
use crate::handle::{Handle, Kind};
use crate::state::Mpi;

/// A C function.
pub struct Routine {
    /// Such as `MPI_Send`.
    pub name: &'static str,
    /// Whether it is a large-count twin.
    pub large: bool,
}

/// One call of a C function, with the lock held.
pub struct Call {
    pub mpi: &'static Mpi,
    pub routine: &'static Routine,
    raised_on: Cell<Option<Rc<dyn Object>>>,
}

impl Deref for Call {
    type Target = Mpi;

    #[inline(always)]
    fn deref(&self) -> &Mpi {
        self.mpi
    }
}

/// What the checker and the profiler must hear from within a call. The exports that may join the job hand it to their
/// bodies, so that nothing else here need know of those tools.
pub trait Hooks {
    /// The process has just joined its job.
    fn joined(&self, mpi: &Mpi, process: &'static Process) -> Result;

    /// This call has started the world model.
    fn initialized(&self, cx: &Call);

    /// This call has failed, and its error handler may end the job next.
    fn failed(&self, cx: &Call, error: &Error);
}

thread_local! {
    /// The code and message of this thread's last error. Codes are bare classes, since programs compare them
    /// with those, so this is how `MPI_Error_string` can still tell the cause.
    pub static LAST_ERROR: RefCell<(c_int, String)> = RefCell::default();
}

/// Runs the body of a C function. If it fails, the error is raised on `error_object`, or on `MPI_COMM_SELF`.
#[inline(always)]
pub fn enter<K: Kind>(
    routine: &'static Routine,
    error_object: Handle<K>,
    body: impl FnOnce(&Call) -> Result,
) -> c_int {
    Mpi::with(
        #[inline(always)]
        |mpi| {
            let call = Call { mpi, routine, raised_on: Cell::new(None) };
            match body(&call) {
                Ok(()) => abi::MPI_SUCCESS,
                Err(error) => call.raise(&error, K::error_object(mpi, error_object)),
            }
        },
    )
}

/// Runs the body of a function of the tool information interface, whose failures no error handler hears of.
pub fn enter_tool(routine: &'static Routine, body: impl FnOnce(&Call) -> ToolResult) -> c_int {
    Mpi::with(|mpi| {
        let call = Call { mpi, routine, raised_on: Cell::new(None) };
        mpi.tools
            .require_initialized(routine)
            .and_then(|()| body(&call))
            .map_or_else(|code| code.0, |()| abi::MPI_SUCCESS)
    })
}

/// The ABI's number for a class.
pub fn class_code(class: Class) -> c_int {
    let constant = abi::constants().find(|constant| constant.name == class.name());
    constant.map_or(abi::MPI_ERR_OTHER, |constant| constant.value as c_int)
}

/// The code that a user gets for an error.
pub fn error_code(error: &Error) -> c_int {
    error.user_code().unwrap_or_else(|| class_code(error.class()))
}

impl Call {
    /// Names the object to raise this call's error on, where no argument does so directly.
    pub fn raise_on(&self, object: Option<Rc<dyn Object>>) {
        self.raised_on.set(object);
    }

    #[cold]
    fn raise(&self, error: &Error, error_object: Option<Rc<dyn Object>>) -> c_int {
        self.hooks.get().inspect(|hooks| hooks.failed(self, error));
        if let (true, Ok(process)) = (error.class().is_fault(), self.process()) {
            // Such a call may fail at once. A loop of them must still hear of a revocation, and answer agreements.
            process.notice_faults();
        }
        let (code, message) = (error_code(error), format!("{}: {error}", self.routine.name));
        // A thread that is exiting has nowhere to keep it.
        let _ = LAST_ERROR.try_with(|last| last.replace((code, message.clone())));
        let has_handler = |object: &Rc<dyn Object>| object.metadata().errhandler.borrow().is_some();
        let object = self
            .raised_on
            .take()
            .or(error_object)
            .filter(has_handler)
            .or_else(|| self.default_error_object());
        self.call_errhandler(object.as_deref(), code, &format!("{message} ({})", error.class().name()))
    }

    /// Where an error that belongs to no object is raised: on `MPI_COMM_SELF`, unless that still has the fatal
    /// handler which the job began with. Then it is `MPI_COMM_WORLD`, as programs for MPI 3 expect.
    fn default_error_object(&self) -> Option<Rc<dyn Object>> {
        let own = Comm::error_object(self, Handle::new(abi::MPI_COMM_SELF))?;
        let handler = own.metadata().errhandler.borrow().clone()?;
        let chosen = self.find(Handle::<Errhandler>::new(abi::MPI_ERRORS_ARE_FATAL))?;
        let is_default = matches!(*handler, Errhandler::Fatal) && !Rc::ptr_eq(&handler, &chosen);
        if is_default { Comm::error_object(self, Handle::new(abi::MPI_COMM_WORLD)) } else { Some(own) }
    }

    /// Calls an object's error handler or, with no object, the initial one. Gives the code to return, which a
    /// user's handler may have changed.
    pub fn call_errhandler(&self, object: Option<&dyn Object>, code: c_int, message: &str) -> c_int {
        let handler = object.and_then(|object| object.metadata().errhandler.borrow().clone());
        match &*handler.unwrap_or_else(|| self.initial_errhandler()) {
            Errhandler::Return => code,
            Errhandler::Abort if let Some((deaths, others)) = self.group_to_abort(object) => {
                deaths.abort(&others, code, message)
            }
            Errhandler::Fatal | Errhandler::Abort => tutti_bootstrap::abort(code, message),
            Errhandler::User { function, .. } => {
                let handle = object.map_or(0, |object| object.metadata().handle.get());
                lock::unlocked(|| function(handle, code))
            }
        }
    }

    /// In a fault-tolerant job, who ends with this process by `MPI_ERRORS_ABORT` on an object, unless all do.
    fn group_to_abort(&self, object: Option<&dyn Object>) -> Option<(&'static Deaths, Vec<RankId>)> {
        let (deaths, metadata) = (tutti_bootstrap::deaths()?, object?.metadata());
        let bits = metadata.handle.get();
        let others = match metadata.kind {
            ObjectKind::Comm if bits == abi::MPI_COMM_WORLD => return None,
            ObjectKind::Comm => self.find(Handle::<Comm>::new(bits))?.other_rank_ids(),
            ObjectKind::Win => self.find(Handle::<Window>::new(bits))?.comm.other_rank_ids(),
            ObjectKind::File => self.find(Handle::<File>::new(bits))?.comm.other_rank_ids(),
            _ => Vec::new(),
        };
        Some((deaths, others))
    }

    /// The error handler that the job was started with.
    pub fn initial_errhandler(&self) -> Rc<Errhandler> {
        let chosen =
            tutti_bootstrap::environment().into_iter().find(|(key, _)| key == "mpi_initial_errhandler");
        Rc::new(match chosen.map(|(_, name)| name.to_lowercase()).as_deref() {
            Some("mpi_errors_return") => Errhandler::Return,
            Some("mpi_errors_abort") => Errhandler::Abort,
            _ => Errhandler::Fatal,
        })
    }
}
