//! A rank's membership of its job.

use std::collections::HashMap;
use std::env;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use tutti_error::{Result, error};
use tutti_pmi::{Launch, Program, mapping};
use tutti_sys::poll::{self, PollFd, PollFlags};
use tutti_sys::socket::unix::is_from_another_network;
use tutti_sys::{StdioGuard, host};

use crate::connection::Connection;
use crate::identity::{Identity, Launcher};
use crate::store::Place;
use crate::watch::{Watch, hydra};
use crate::{deaths, exit, other_mpi, pmix, store};

/// The job that this process is a rank of.
pub struct Job {
    rank: u32,
    size: u32,
    appnum: Option<u32>,
    universe_size: Option<u32>,
    spawned: bool,
    pub(crate) name: String,
    /// Empty only while joining, if the launcher does not say.
    hosts: Vec<u32>,
    backend: Backend,
    pub(crate) watch: Option<Watch>,
}

/// What serves the job's key-value store.
enum Backend {
    Singleton { values: HashMap<String, String> },
    Pmi(Connection),
    Pmix(&'static pmix::Client),
}

/// The means to sleep during a fence. It is used without the [`Job`], which other threads may hold.
#[derive(Clone, Copy)]
pub struct Fence(Option<BorrowedFd<'static>>);

impl Fence {
    /// Sleeps until the fence may have ended, or for the time limit.
    pub fn sleep(self, limit: Duration) {
        match self.0 {
            Some(socket) => _ = poll::sleep(&mut [PollFd::new(&socket, PollFlags::IN)], Some(limit)),
            None => pmix::sleep_in_fence(limit),
        }
    }
}

impl Job {
    /// Joins the launcher's job, or starts a job of one rank if there is no launcher. It waits for no other rank,
    /// unless the launcher does not say where the ranks are.
    pub fn join() -> Result<Self> {
        other_mpi::refuse()?;
        let mut job = match Launcher::claim()? {
            Launcher::Absent => Self::alone(),
            Launcher::Pmi(identity) => Self::by_pmi(identity)?,
            Launcher::Pmix => Self::by_pmix(pmix::Client::connect()?)?,
        };
        if job.hosts.is_empty() {
            job.hosts = job.compare_host_names()?;
        }
        Ok(job)
    }

    fn alone() -> Self {
        let backend = Backend::Singleton { values: HashMap::new() };
        let (appnum, universe_size, spawned, name) = Default::default();
        Self { rank: 0, size: 1, appnum, universe_size, spawned, name, hosts: vec![0], backend, watch: None }
    }

    fn by_pmi(Identity { socket, rank, size, spawned, native }: Identity) -> Result<Self> {
        let mut connection = Connection::new(socket);
        let [appnum, universe] = connection.open(native)?;
        if connection.is_fault_tolerant {
            deaths::subscribe(&mut connection, rank)?;
        }
        let text = connection.get(mapping::KEY)?;
        Ok(Self {
            rank,
            size,
            // Launchers answer -1 for what they do not know.
            appnum: appnum.require("appnum").ok(),
            universe_size: universe.require("size").ok(),
            spawned,
            name: connection.store.clone(),
            hosts: text.and_then(|text| mapping::decode(&text, size)).unwrap_or_default(),
            backend: Backend::Pmi(connection),
            watch: None,
        })
    }

    fn by_pmix(client: &'static pmix::Client) -> Result<Self> {
        let size = client.size()?;
        Ok(Self {
            rank: client.rank(),
            size,
            appnum: client.appnum(),
            universe_size: client.universe_size(),
            spawned: false,
            name: client.namespace(),
            hosts: mapping::numbered(client.hosts(size)?.unwrap_or_default()),
            backend: Backend::Pmix(client),
            watch: None,
        })
    }

    /// For a launcher that does not say where the ranks are.
    fn compare_host_names(&mut self) -> Result<Vec<u32>> {
        const KEY: &str = "tutti-host";
        self.put(KEY, &host())?;
        self.begin_watch(Duration::MAX)?;
        self.fence()?;
        self.end_watch();
        let names = (0..self.size).map(|rank| self.get(rank, KEY));
        Ok(mapping::numbered(names.collect::<Result<Vec<_>>>()?))
    }

    /// This process's rank.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// What the launcher calls the job. After [`Job::share`], it also tells apart the programs that a script runs.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of each rank's host. Hosts count from 0, in the order of their first ranks.
    pub fn hosts(&self) -> &[u32] {
        &self.hosts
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
    /// Each rank has its own keys, and puts each once. A key may have 48 letters and digits; most other bytes count as three.
    pub fn put(&mut self, key: &str, value: &str) -> Result {
        match &mut self.backend {
            Backend::Singleton { values } => {
                values.insert(key.to_owned(), value.to_owned());
                Ok(())
            }
            Backend::Pmi(connection) => store::put(connection, Place::Store, self.rank, key, value),
            Backend::Pmix(client) => client.put(key, value),
        }
    }

    /// As [`Job::put`], but for [`Job::find`], which needs no fence. It costs the launcher more. The key must be
    /// unlike those of other jobs.
    pub fn post(&mut self, key: &str, value: &str) -> Result {
        match &mut self.backend {
            Backend::Singleton { .. } => self.put(key, value),
            Backend::Pmi(connection) => {
                let place = if connection.native { Place::Posts } else { Place::Names };
                store::put(connection, place, self.rank, key, value)
            }
            Backend::Pmix(client) => client.put(key, value).and_then(|()| client.commit()),
        }
    }

    /// A value that `rank` has posted, or put before the last fence. It does not wait for one.
    pub fn find(&mut self, rank: u32, key: &str) -> Result<Option<String>> {
        match (self.get(rank, key)?, &mut self.backend) {
            (None, Backend::Pmi(connection)) if !connection.native => {
                store::get(connection, Place::Names, Some(rank), key)
            }
            (None, Backend::Pmix(client)) => client.prefetch(rank, key).map(|()| None),
            (value, _) => Ok(value),
        }
    }

    /// Whether this process has left its launcher's network namespace.
    pub fn has_own_network() -> bool {
        matches!(Launcher::peek(), Launcher::Pmi(identity) if is_from_another_network(identity.socket))
    }

    /// Waits until every rank has entered a fence, or has died in a fault-tolerant job.
    pub fn fence(&mut self) -> Result {
        let fence = self.enter_fence()?;
        while !self.has_passed_fence()? {
            fence.sleep(Duration::MAX);
        }
        Ok(())
    }

    /// Begins a fence. Other requests may be made while it lasts.
    pub fn enter_fence(&mut self) -> Result<Fence> {
        match &mut self.backend {
            Backend::Singleton { .. } => Ok(Fence(None)),
            Backend::Pmi(connection) => connection.enter_fence().map(|()| Fence(Some(connection.socket))),
            Backend::Pmix(client) => client.enter_fence().map(|()| Fence(None)),
        }
    }

    /// Whether every rank has entered the fence that this one began last.
    pub fn has_passed_fence(&mut self) -> Result<bool> {
        match &mut self.backend {
            Backend::Singleton { .. } => Ok(true),
            Backend::Pmi(connection) => connection.has_passed_fence(),
            Backend::Pmix(client) => client.has_passed_fence(),
        }
    }

    /// A value that `rank` put before the last fence. It stays until this process exits.
    pub fn get(&mut self, rank: u32, key: &str) -> Result<Option<String>> {
        match &mut self.backend {
            Backend::Singleton { values } => Ok(values.get(key).cloned()),
            Backend::Pmi(connection) => store::get(connection, Place::Store, Some(rank), key),
            Backend::Pmix(client) => client.get(rank, key),
        }
    }

    /// A value that the parent job gave.
    pub fn inherited(&mut self, key: &str) -> Result<Option<String>> {
        match &mut self.backend {
            Backend::Singleton { .. } | Backend::Pmix(_) => Ok(None),
            Backend::Pmi(connection) => store::get(connection, Place::Store, None, key),
        }
    }

    /// Whether the launcher looks for deadlocks.
    pub fn detects_deadlocks(&self) -> bool {
        matches!(&self.backend, Backend::Pmi(connection) if connection.detects_deadlocks)
    }

    /// Whether the job goes on when a rank dies. [`deaths`](crate::deaths()) then tells who has.
    pub fn is_fault_tolerant(&self) -> bool {
        matches!(&self.backend, Backend::Pmi(connection) if connection.is_fault_tolerant)
    }

    /// Whether the launcher is another maker's.
    pub fn has_foreign_launcher(&self) -> bool {
        matches!(&self.backend, Backend::Pmi(Connection { native: false, .. }) | Backend::Pmix(_))
    }

    /// Whether the death of a rank on another host may leave the job running, even after that rank has joined.
    pub fn needs_remote_watch(&self) -> bool {
        matches!(&self.backend, Backend::Pmi(Connection { native: false, .. }))
            && !hydra::is_intels(&self.name)
    }

    /// Whether [`Job::post`] is safe once all ranks of a host may have exited. Intel's Hydra then fails, as it sends each
    /// answer of its name service to every host.
    pub fn can_post_late(&self) -> bool {
        !hydra::is_intels(&self.name)
    }

    pub(crate) fn own_launcher(&mut self) -> Option<&mut Connection> {
        match &mut self.backend {
            Backend::Pmi(connection) if connection.native => Some(connection),
            _ => None,
        }
    }

    /// Tells the launcher that exiting is now clean.
    pub fn finish(&mut self) -> Result {
        exit::set_clean(true);
        match &mut self.backend {
            Backend::Singleton { .. } => {}
            Backend::Pmi(connection) if connection.native => connection.finalize()?,
            // Other launchers hang up after `finalize`, but a new MPI session may begin until the process ends.
            Backend::Pmi(_) | Backend::Pmix(_) => exit::register(),
        }
        Ok(())
    }

    /// Undoes [`Job::finish`], because another MPI session has begun.
    pub fn resume(&mut self) -> Result {
        exit::set_clean(false);
        self.own_launcher().map_or(Ok(()), Connection::init)
    }

    /// Starts a job, whose ranks find the pairs of `preput` [`Job::inherited`]. They inherit this process's
    /// variables and working directory. After an error nothing runs, and this job can go on.
    ///
    /// Tutti's `mpiexec` gives the new job a number. Without it this process owns the new job: a failure of either ends both, and
    /// an exit after [`Job::finish`] waits for it.
    pub fn spawn(&mut self, programs: &[Program], preput: &[(&str, &str)]) -> Result<Option<u32>> {
        let preput = preput.iter().map(|(key, value)| store::entries(None, key, value));
        let launch = Launch {
            programs: programs.to_vec(),
            env: env::vars_os().collect(),
            directory: env::current_dir().map_err(|cause| error!(Spawn, "no working directory: {cause}"))?,
            preput: preput.collect::<Result<Vec<_>>>()?.concat(),
        };
        let _guard = StdioGuard::hold();
        match self.own_launcher() {
            Some(launcher) => launcher.spawn(&launch),
            None => tutti_launch::spawn(&launch, exit::end_alone).map(exit::join_at_exit).map(|()| None),
        }
    }
}
