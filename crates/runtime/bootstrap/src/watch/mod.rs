//! Ending the job when a rank has died and the launcher lets the others run on, as `srun` does by default.
//!
//! From the start of `MPI_Init` until the barrier in `MPI_Finalize`, no rank may end. So a thread only has to see that
//! one is gone, whether or not it ever came to MPI:
//!
//! | What is gone | Who sees it |
//! |---|---|
//! | Some of a host's ranks | The others there, among the [`siblings`] of their processes |
//! | All of them | The first rank of the host before it, when its connection in the [`ring`] of hosts ends |
//! | All of them, before there is such a connection | That rank too, by asking [`slurm`] or by looking at [`hydra`] |
//!
//! In that barrier a rank may be gone because it has passed sooner, so only the ring still counts. The router has a
//! watch of its own for the ranks that wait there, and for those that use sessions.

pub(crate) mod hydra;
mod ring;
mod siblings;
mod slurm;

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use ring::{Callers, Ring};
use siblings::Siblings;
use slurm::Step;
use tutti_error::Result;

use crate::{Job, abort};

/// The key of the address at which a host's first rank listens.
const ADDRESS: &str = "tutti-watch";

/// How often the thread looks. It counts time in looks, so none passes while the job is suspended.
const TICK: Duration = Duration::from_secs(1);

/// The launcher can best say why a rank has died, and has so many ticks to end the job itself.
const GRACE: u32 = 3;

/// How long start-up waits for the connection to the next host, which a firewall may hold up.
const CONNECT_WAIT: Duration = Duration::from_millis(500);

enum News {
    /// All ranks are in `MPI_Init`. The next host has this address, if this rank is to watch that. The sender is
    /// dropped once it does.
    Started(Option<String>, Sender<()>),
    Finalizing,
}

/// The thread runs until this is dropped.
pub(crate) struct Watch {
    news: Sender<News>,
    /// The first rank of the next host, if this rank is the first of its own.
    next: Option<u32>,
    callers: Option<Callers>,
}

impl Job {
    /// Begins to watch for dead ranks, under a launcher that needs it. All ranks call this, and then pass a fence.
    ///
    /// A host on which Slurm shows no task counts as lost after `link_timeout`, unless a prolog may hold it up.
    pub fn begin_watch(&mut self, link_timeout: Duration) -> Result {
        // While the hosts are unknown, only this one is watched.
        let host = self.hosts().get(self.rank() as usize).copied().unwrap_or(0);
        let own_step = Step::id_of_job(self.name());
        if self.size() == 1 || own_step.is_none() && !hydra::is_hydras(self.name()) {
            return Ok(());
        }
        let first_of =
            |host| (0..).zip(self.hosts()).find(|&(_, &other)| other == host).map(|(rank, _)| rank);
        let next =
            first_of(host + 1).or((host > 0).then_some(0)).filter(|_| first_of(host) == Some(self.rank()));
        let ring = next.and_then(|next| Ring::listen(self.name(), next));
        if let Some(address) = ring.as_ref().and_then(Ring::address) {
            self.put(ADDRESS, &address)?;
        }
        let (news, receiver) = mpsc::channel();
        let callers = ring.as_ref().map(|ring| ring.callers.clone());
        let hosts = self.hosts().iter().max().map_or(0, |&last| last as usize + 1);
        let watcher = Watcher {
            siblings: Siblings::find(own_step.is_some()),
            ring,
            proxies: next.and_then(|_| Siblings::of_proxy(hosts)),
            step: next
                .and_then(|_| own_step.or_else(Step::id_of_proxies))
                .map(|id| Step::new(id, host, link_timeout)),
        };
        // Without the thread, a job only ends less surely.
        _ = tutti_sys::thread::spawn("tutti-watch", move || watcher.run(&receiver));
        self.watch = Some(Watch { news, next, callers });
        Ok(())
    }

    /// Comes between two fences if the job has several hosts, so that the ring is closed before any rank leaves `MPI_Init`.
    pub fn note_started(&mut self) -> Result {
        let next = self.watch.as_ref().and_then(|watch| watch.next);
        let address = next.map(|next| self.get(next, ADDRESS)).transpose()?.flatten();
        if next.is_some() {
            let (connecting, connected) = mpsc::channel();
            self.tell_watch(News::Started(address, connecting));
            _ = connected.recv_timeout(CONNECT_WAIT);
        }
        Ok(())
    }

    /// Comes before a barrier of all ranks, after which they may exit.
    pub fn note_finalizing(&self) {
        self.tell_watch(News::Finalizing);
    }

    /// Follows that barrier.
    pub fn end_watch(&mut self) {
        self.watch.take().and_then(|watch| watch.callers).inspect(Callers::dismiss);
    }

    /// The first of these ranks of this host whose process has ended, as far as that can be seen.
    pub fn first_gone(&self, ranks: &BTreeSet<u32>) -> Option<u32> {
        ranks.first()?;
        let running = Siblings::find(Step::id_of_job(self.name()).is_some())?.running_ranks()?;
        ranks.difference(&running).next().copied().filter(|_| running.contains(&self.rank()))
    }

    fn tell_watch(&self, news: News) {
        _ = self.watch.as_ref().map(|watch| watch.news.send(news));
    }
}

#[derive(Default)]
struct Watcher {
    siblings: Option<Siblings>,
    ring: Option<Ring>,
    proxies: Option<Siblings>,
    step: Option<Step>,
}

impl Watcher {
    fn run(mut self, news: &Receiver<News>) {
        let (mut loss, mut waited) = (None, 0);
        loop {
            match news.recv_timeout(TICK) {
                Ok(News::Started(address, _connecting)) => {
                    self.step.iter_mut().for_each(Step::note_started);
                    self.ring.iter_mut().zip(address).for_each(|(ring, address)| ring.connect(&address));
                }
                Ok(News::Finalizing) => {
                    self = Self { ring: self.ring, ..Self::default() };
                    (loss, waited) = (None, 0);
                }
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => match &loss {
                    None => loss = self.look(),
                    Some(_) if waited < GRACE => waited += 1,
                    Some(who) => abort(1, &format!("{who} has ended without finalizing MPI")),
                },
            }
        }
    }

    /// Who is gone, if anyone.
    fn look(&mut self) -> Option<String> {
        if self.siblings.as_mut().is_some_and(Siblings::has_lost_one) {
            return Some("another rank on this host".into());
        }
        if let Some(ring) = &mut self.ring {
            if ring.has_lost_next() {
                return Some(format!("rank {}", ring.next));
            }
            if ring.is_connected() {
                return None;
            }
        }
        let has_lost_a_host = self.proxies.as_mut().is_some_and(Siblings::has_lost_one)
            || self.step.as_mut().is_some_and(Step::has_lost_a_node);
        has_lost_a_host.then(|| "every rank of another host".into())
    }
}
