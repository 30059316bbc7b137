//! A rank's membership of its job.

use std::collections::HashMap;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, process};

use tutti_error::Result;
use tutti_pmi::{Message, variable};

use crate::connection::Connection;
use crate::identity::Identity;
use crate::store;

/// The job that this process is a rank of.
pub struct Job {
    rank: u32,
    size: u32,
    appnum: Option<u32>,
    universe_size: Option<u32>,
    spawned: bool,
    link: Link,
}

enum Link {
    Singleton { values: HashMap<String, String> },
    Launcher { connection: Connection, store: String, native: bool },
}

impl Job {
    /// Joins the launcher's job, or starts a job of one rank if there is no launcher.
    pub fn join() -> Result<Self> {
        let Some(Identity { socket, rank, size, native }) = Identity::claim()? else {
            let link = Link::Singleton { values: HashMap::new() };
            return Ok(Self { rank: 0, size: 1, appnum: None, universe_size: None, spawned: false, link });
        };
        let mut connection = Connection::new(socket);
        let [store, appnum, universe] = connection.greet(native)?;
        Ok(Self {
            rank,
            size,
            // Launchers answer -1 for what they do not know.
            appnum: appnum.require("appnum").ok(),
            universe_size: universe.require("size").ok(),
            spawned: env::var_os(variable::SPAWNED).is_some_and(|value| value == "1"),
            link: Link::Launcher { connection, store: store.require("kvsname")?, native },
        })
    }

    /// This process's rank.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Which of the job's programs this is, for `MPI_APPNUM`.
    pub fn appnum(&self) -> Option<u32> {
        self.appnum
    }

    /// How many processes can usefully run, for `MPI_UNIVERSE_SIZE`.
    pub fn universe_size(&self) -> Option<u32> {
        self.universe_size
    }

    /// Whether another job started this one.
    pub fn was_spawned(&self) -> bool {
        self.spawned
    }

    /// Publishes a value of up to 1 MiB, which all ranks can get after the next fence.
    /// The key may have 56 letters and digits; most other bytes count as three.
    pub fn put(&mut self, key: &str, value: &str) -> Result {
        match &mut self.link {
            Link::Singleton { values } => {
                values.insert(key.to_owned(), value.to_owned());
                Ok(())
            }
            Link::Launcher { connection, store, .. } => store::put(connection, store, key, value),
        }
    }

    /// Waits until every rank has called it.
    pub fn fence(&mut self) -> Result {
        match &mut self.link {
            Link::Singleton { .. } => Ok(()),
            Link::Launcher { connection, .. } => {
                connection.demand(&Message::new("barrier_in"), "barrier_out")
            }
        }
    }

    /// A value that was put before the last fence, or that the parent job gave.
    pub fn get(&mut self, key: &str) -> Result<Option<String>> {
        match &mut self.link {
            Link::Singleton { values } => Ok(values.get(key).cloned()),
            Link::Launcher { connection, store, .. } => store::get(connection, store, key),
        }
    }

    /// Tells the launcher that exiting is now clean.
    pub fn finish(&mut self) -> Result {
        match &mut self.link {
            Link::Singleton { .. } => {}
            Link::Launcher { connection, native: true, .. } => connection.finalize()?,
            Link::Launcher { native: false, .. } => finalize_at_exit(),
        }
        Ok(())
    }

    /// Undoes [`Job::finish`], because another MPI session has begun.
    pub fn resume(&mut self) -> Result {
        match &mut self.link {
            Link::Singleton { .. } => {}
            Link::Launcher { connection, native: true, .. } => connection.init()?,
            Link::Launcher { native: false, .. } => FINISHED_PROCESS.store(0, Ordering::Relaxed),
        }
        Ok(())
    }
}

/// The process that owes its launcher a `finalize`, or 0. Its forks run its exit handlers too.
static FINISHED_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Hydra and Slurm hang up after `finalize`, but a new MPI session may begin until the process ends.
fn finalize_at_exit() {
    extern "C" fn finalize() {
        if FINISHED_PROCESS.load(Ordering::Relaxed) == process::id()
            && let Ok(Some(identity)) = Identity::peek()
        {
            // A launcher that is gone needs no farewell.
            _ = Connection::new(identity.socket).finalize();
        }
    }
    static REGISTER: Once = Once::new();
    FINISHED_PROCESS.store(process::id(), Ordering::Relaxed);
    // SAFETY: the handler only uses statics that are never dropped.
    REGISTER.call_once(|| _ = unsafe { libc::atexit(finalize) });
}
