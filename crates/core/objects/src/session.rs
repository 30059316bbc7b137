//! MPI sessions. The world model is one of them, which the user never sees.

use std::cell::RefCell;
use std::rc::Rc;

use bstr::BStr;
use rustc_hash::FxHashSet;
use tutti_error::{Result, bail};
use tutti_transport::simulated::Alarm;

use crate::comm::buffered::BufferedSends;
use crate::comm::disconnect::Connection;
use crate::{
    Awaited, BufferSlot, Comm, Errhandler, Group, Info, Metadata, NeedKind, Object, ObjectKind, Process,
    memory_kinds,
};

/// What a program may do with threads. The library is safe at any level, but the search for deadlocks
/// depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

impl ThreadLevel {
    /// Such as `MPI_THREAD_SINGLE`.
    pub fn name(self) -> String {
        format!("MPI_THREAD_{self:?}").to_uppercase()
    }

    fn named(name: &str) -> Option<Self> {
        let levels = [Self::Single, Self::Funneled, Self::Serialized, Self::Multiple];
        levels.into_iter().find(|level| level.name().eq_ignore_ascii_case(name))
    }
}

/// One independent use of MPI.
pub struct Session {
    metadata: Metadata,
    /// The process that it is in.
    pub process: &'static Process,
    /// The level that it was granted.
    pub thread_level: ThreadLevel,
    /// The `mpi_memory_alloc_kinds` that it reports, as do its communicators, windows and files.
    pub memory_kinds: String,
    /// Its buffer for buffered sends.
    pub buffer: BufferSlot,
    /// The buffered sends on its communicators, whichever buffer they use.
    pub(crate) buffered: BufferedSends,
    /// The processes of other jobs in communicators that were freed, but not disconnected.
    pub(crate) freed_connections: RefCell<FxHashSet<Connection>>,
}

impl Session {
    /// The names of the process sets.
    pub const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

    /// Opens the world model's session, which has no error handler, and waits until all ranks have.
    pub fn for_world(process: &'static Process, thread_level: ThreadLevel) -> Result<Rc<Self>> {
        let session =
            Self::open(process, &[("thread_level", thread_level.name())].into_iter().collect(), None)?;
        process.wire_up().map(|()| session)
    }

    /// `MPI_Session_init`. Where the hints are silent, what the launcher was told counts.
    pub fn open(
        process: &'static Process,
        hints: &Info,
        errhandler: Option<Rc<Errhandler>>,
    ) -> Result<Rc<Self>> {
        let launched: Info = tutti_bootstrap::environment().into_iter().collect();
        let requested = |key| hints.hint::<String>(key).or_else(|| launched.hint(key)).unwrap_or_default();
        process.session_opened()?;
        crate::shard::take_own_name();
        let thread_level = ThreadLevel::named(&requested("thread_level")).unwrap_or(ThreadLevel::Multiple);
        process.deadlock.has_granted_threads.update(|has| has || thread_level == ThreadLevel::Multiple);
        Ok(Rc::new(Self {
            metadata: Metadata::new(ObjectKind::Session, errhandler),
            process,
            thread_level,
            memory_kinds: memory_kinds::grant(&requested(memory_kinds::SUPPORTED)),
            buffer: BufferSlot::default(),
            buffered: BufferedSends::default(),
            freed_connections: RefCell::default(),
        }))
    }

    /// The hints that are in force.
    pub fn hints(&self) -> Info {
        let level = self.thread_level.name();
        [("thread_level", &level), (memory_kinds::SUPPORTED, &self.memory_kinds)].into_iter().collect()
    }

    /// The members of a process set. Its name is a URI's scheme and host, so letter case does not count.
    pub fn process_set(self: &Rc<Self>, name: &BStr) -> Result<Rc<Group>> {
        let [world, own] = Self::PROCESS_SETS;
        match name {
            _ if name.eq_ignore_ascii_case(world.as_bytes()) => Ok(self.world()),
            _ if name.eq_ignore_ascii_case(own.as_bytes()) => Ok(self.own()),
            _ => bail!(Arg, "pset_name is {name:?}, but must be {world} or {own}"),
        }
    }

    /// All ranks of the job.
    pub fn world(self: &Rc<Self>) -> Rc<Group> {
        Group::range(self, 0, self.process.size)
    }

    /// This process alone.
    pub fn own(self: &Rc<Self>) -> Rc<Group> {
        Group::range(self, self.process.rank, 1)
    }

    /// Ends it, once its freed receives are complete. `comms` are its communicators that have not been freed. The
    /// process may exit once no session is open.
    pub fn finalize(self: &Rc<Self>, comms: &[Rc<Comm>]) -> Result {
        let flushed = self.buffered.flush(self.process);
        self.send_closes(comms);
        let freed = self.freed_requests(comms);
        self.process.wait_until(|| !freed.has_receives());
        self.process.session_closed().and(flushed)
    }

    /// Ends the world model's session. Until all of `world` is here, a rank may still need this one.
    pub fn finalize_with(self: &Rc<Self>, world: &Comm, comms: &[Rc<Comm>]) -> Result {
        let flushed = self.buffered.flush(self.process);
        if self.process.open_sessions() == 1 {
            self.process.flush();
        }
        self.disconnect_other_jobs(comms);
        let barrier = if self.process.is_simulated {
            // A barrier's messages would be in the way of the ranks that are not here yet.
            self.process.await_alarm_for(Alarm::Together, &|| Awaited::plain(NeedKind::Finalize));
            Ok(())
        } else {
            self.process.job.borrow().note_finalizing();
            if self.process.is_fault_tolerant() {
                (world.final_agreement(), Ok(())).1
            } else {
                world.final_barrier()
            }
        };
        self.process.job.borrow_mut().end_watch();
        let (freed, closed) = (self.freed_requests(comms), self.process.session_closed());
        // All has been sent by now, so a freed receive waits only for what is on its way.
        let is_idle = || {
            !self.process.any_engine(|engine| !engine.transport().has_received_all())
                && !(tutti_engine::progress(self.process) | self.process.sweep_shards())
        };
        self.process.wait_until(|| !freed.has_receives() || is_idle());
        flushed.and(barrier).and(closed)
    }
}

impl Object for Session {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}
