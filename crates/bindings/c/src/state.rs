//! The library's one piece of global state.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use tutti_datatype::{Bound, Constructor, Operation, Predefined};
use tutti_error::{Error, Result, error};
use tutti_io::{Datareps, File};
use tutti_objects::{Comm, Datatype, Errhandler, Group, Message, Op, Process, Request, Session, lock};
use tutti_rma::{Heap, Window};

use crate::calls::Tools;
use crate::calls::{CommAttributes, Keyvals, NullFile, UserErrors, World, environment_info};
use crate::entry::Hooks;
use crate::fast_path::PredefinedTables;
use crate::handle::{Handle, InfoCell};
use crate::table::Table;

type Shared<T> = RefCell<Table<Rc<T>>>;

pub struct Mpi {
    /// What `MPI_Alloc_mem` has given out, by address.
    pub heap: RefCell<Heap>,
    pub comm_attributes: CommAttributes,
    pub datareps: Datareps,
    pub null_file: Rc<NullFile>,
    pub predefined: PredefinedTables,
    pub keyvals: RefCell<Keyvals>,
    /// The predefined datatypes that have no name, by the arguments that asked for them.
    pub unnamed_datatypes: RefCell<HashMap<Constructor<u32>, Handle<Datatype>>>,
    pub user_errors: RefCell<UserErrors>,
    pub comms: Shared<Comm>,
    pub datatypes: Shared<Datatype>,
    pub errhandlers: Shared<Errhandler>,
    pub files: Shared<File>,
    pub groups: Shared<Group>,
    pub infos: Shared<InfoCell>,
    pub messages: RefCell<Table<Message>>,
    pub ops: Shared<Op>,
    pub requests: RefCell<Table<Request>>,
    pub sessions: Shared<Session>,
    pub windows: Shared<Window>,
    process: Cell<Option<&'static Process>>,
    /// The intercommunicator to the job that spawned this one.
    pub parent: RefCell<Weak<Comm>>,
    pub tools: Tools,
    /// Present once the process has joined its job.
    pub hooks: Cell<Option<&'static dyn Hooks>>,
    pub world: RefCell<Option<World>>,
}

/// A value that only the lock's holder can reach.
pub struct Guarded<T>(T);

// SAFETY: it is reached only under the lock: in this file, or by showing the `Mpi`, which is lent with the lock.
unsafe impl<T> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, _: &'a Mpi) -> &'a T {
        &self.0
    }
}

static MPI: Guarded<OnceCell<Mpi>> = Guarded::new(OnceCell::new());

impl Mpi {
    /// Takes the lock, and lends the state. The first call of the process creates it.
    #[inline(always)]
    pub fn with<R>(work: impl FnOnce(&'static Self) -> R) -> R {
        lock::locked(
            #[inline(always)]
            || work(MPI.0.get_or_init(Self::new)),
        )
    }

    /// As [`Self::with`], for work that is no part of the program, and takes no virtual time.
    #[inline(always)]
    pub fn aside<R>(work: impl FnOnce(&'static Self) -> R) -> R {
        lock::locked_aside(
            #[inline(always)]
            || work(MPI.0.get_or_init(Self::new)),
        )
    }

    /// As [`Self::with`], if threads share the lock and none has it just now.
    pub fn if_free(work: impl FnOnce(&'static Self)) {
        lock::if_free(|| work(MPI.0.get_or_init(Self::new)));
    }

    /// Tries a fast path, if the lock can be had for nothing. Returns whether it was taken.
    #[inline(always)]
    pub fn try_fast_path(fast_path: impl FnOnce(&Self) -> Option<()>) -> bool {
        lock::if_owned(
            #[inline(always)]
            || fast_path(MPI.0.get()?),
        )
        .is_some()
    }

    /// Whether threads share the lock, so that the export could not try its fast path.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        lock::is_shared()
    }

    #[cold]
    fn new() -> Self {
        std::panic::set_hook(Box::new(|panic| tutti_bootstrap::abort(70, &format!("Tutti {panic}"))));
        let mut mpi = Self {
            heap: RefCell::default(),
            comm_attributes: CommAttributes::default(),
            datareps: Datareps::default(),
            null_file: Rc::default(),
            predefined: PredefinedTables::new(),
            keyvals: Keyvals(Table::new(15)).into(),
            unnamed_datatypes: RefCell::default(),
            user_errors: RefCell::default(),
            comms: Table::new(1).into(),
            datatypes: Table::new(2).into(),
            errhandlers: Table::new(3).into(),
            files: Table::new(11).into(),
            groups: Table::new(4).into(),
            infos: Table::new(5).into(),
            messages: Table::new(6).into(),
            ops: Table::new(7).into(),
            requests: Table::new(8).into(),
            sessions: Table::new(9).into(),
            windows: Table::new(10).into(),
            process: Cell::new(None),
            parent: RefCell::default(),
            tools: Tools::default(),
            hooks: Cell::new(None),
            world: RefCell::default(),
        };
        for constant in abi::constants().filter(|constant| constant.is_handle()).chain(abi::WIDE_PAIRS) {
            let handle = constant.value as u32;
            if let Some(predefined) = Predefined::from_name(constant.name) {
                mpi.define(handle, Datatype::named(predefined));
                mpi.predefined.add_type(handle, predefined);
            } else if let Some(&operation) = Operation::ALL.iter().find(|it| it.name() == constant.name) {
                mpi.define(handle, Rc::new(Op::Predefined(operation)));
                mpi.predefined.add_operation(handle, operation);
            } else if let Some(&bound) = Bound::ALL.iter().find(|it| it.name() == constant.name) {
                mpi.define(handle, Datatype::marker(bound));
            }
        }
        mpi.define(abi::MPI_ERRORS_ARE_FATAL, Rc::new(Errhandler::Fatal));
        mpi.define(abi::MPI_ERRORS_ABORT, Rc::new(Errhandler::Abort));
        mpi.define(abi::MPI_ERRORS_RETURN, Rc::new(Errhandler::Return));
        mpi.define(abi::MPI_GROUP_EMPTY, Group::empty());
        mpi.define(abi::MPI_INFO_ENV, Rc::new(InfoCell::new(environment_info())));
        mpi
    }

    /// The process, which joins its job now if no session has made it do so.
    pub fn join(&'static self, hooks: &'static dyn Hooks) -> Result<&'static Process> {
        if let Some(process) = self.process.get() {
            return Ok(process);
        }
        let _guard = tutti_sys::StdioGuard::hold();
        let process = Process::join(self.tools.settings()?)?;
        self.process.set(Some(process));
        process.set_handles(self);
        self.tools.events.connect(process);
        self.hooks.set(Some(hooks));
        hooks.joined(self, process)?;
        Ok(process)
    }

    /// The process, once it has joined its job.
    #[inline(always)]
    pub fn joined(&self) -> Option<&'static Process> {
        self.process.get()
    }

    /// As [`Self::joined`], for a call that cannot do without it.
    #[inline(always)]
    pub fn process(&self) -> Result<&'static Process> {
        self.joined().ok_or_else(not_initialized)
    }
}

#[cold]
fn not_initialized() -> Error {
    // The program may have initialized another ABI's library.
    tutti_bootstrap::refuse_second_abi();
    error!(Other, "MPI is not initialized; call MPI_Init or MPI_Session_init first")
}
