//! Wire-up: how a rank comes to reach the others of its job, which opening a session does not do. Also its other peers.

use std::time::Duration;

use tutti_error::Result;
use tutti_shm::Home;
use tutti_transport::{JobRef, Peer};

use crate::{Process, lock};

/// How long `MPI_Init` sleeps at a time, while other sessions are open that may need progress, and otherwise.
const SHORT_SLEEP: Duration = Duration::from_millis(1);
const LONG_SLEEP: Duration = Duration::from_millis(100);

impl Process {
    /// Waits until every rank of the job is in `MPI_Init` and can be reached, or has died in a fault-tolerant job.
    pub(crate) fn wire_up(&self) -> Result {
        if self.is_simulated {
            return Ok(());
        }
        self.job.borrow_mut().begin_watch(self.settings.link_timeout)?;
        if self.engine().transport().needs_fabric() {
            for chooser in 0..self.size {
                self.engine().transport().choose_fabric(chooser)?;
                self.fence()?;
                if self.engine().transport().open_chosen_fabric(chooser)? {
                    break;
                }
            }
            self.job.borrow_mut().note_started()?;
        }
        self.fence()?;
        self.count_cores();
        self.engine().transport().note_all_present()
    }

    /// The count grows as the host's ranks come.
    fn count_cores(&self) {
        lock::set_cores(self.engine().transport().shm().cores_per_rank());
    }

    fn fence(&self) -> Result {
        let fence = self.job.borrow_mut().enter_fence()?;
        while !self.job.borrow_mut().has_passed_fence()? {
            let has_others = self.open_sessions() > 1;
            if has_others {
                self.progress();
            }
            lock::unlocked(|| fence.sleep(if has_others { SHORT_SLEEP } else { LONG_SLEEP }));
        }
        Ok(())
    }

    /// Connects to those members of a new communicator that are of this job. They all call this.
    pub(crate) fn reach(&self, members: impl IntoIterator<Item = Peer>) -> Result {
        let ranks: Vec<Peer> = members.into_iter().filter(|peer| peer.0 < self.size).collect();
        self.count_cores();
        if self.is_simulated || ranks.len() < 2 {
            return Ok(());
        }
        self.engine().transport().watch_group(&ranks);
        self.wait(|| {
            self.engine().transport().reach(&ranks).map(|is_ready| is_ready.then_some(())).transpose()
        })
    }

    /// Keeps the numbers of a peer's job from being used again.
    pub(crate) fn job_ref(&self, peer: Peer) -> JobRef {
        self.engine().transport().job_ref(peer)
    }

    /// Frees the peer numbers of the jobs that have ended, and that nothing refers to.
    pub(crate) fn recycle_peers(&self) {
        let mut engine = self.engine();
        // A server that is never idle has had no other occasion to notice.
        engine.notice_ends();
        let in_use = engine.peers_in_use();
        for peer in engine.transport().recycle_peers(|peer| !in_use.contains(&peer)) {
            engine.reset_peer(peer);
        }
    }

    /// The home of a peer that is of this job and on this host, on which all ranks agree. A simulated rank has none.
    pub fn home_of(&self, peer: Peer) -> Option<Home> {
        (!self.is_simulated).then(|| self.engine().transport().shm().home_of(peer))?
    }

    /// Whether its job has more ranks on this host than cores. The first rank to ask decides for all.
    pub(crate) fn is_oversubscribed(&self) -> bool {
        !self.is_simulated && self.engine().transport().shm().is_oversubscribed()
    }
}
