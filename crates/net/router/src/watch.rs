//! Finding the dead ranks that the launcher does not mind, for a rank that waits.
//!
//! A rank of sessions may exit at any time, so its end alone proves nothing. Shared memory tells whether a rank on this
//! host had finished, whatever its PID namespace. For other hosts the fabric does, once there is a connection. So in each
//! communicator that is made from a group, a rank connects to the next member on another host that has not finished.

use std::collections::{BTreeSet, HashSet};
use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use tutti_bootstrap::abort;
use tutti_transport::Peer;

use crate::Router;

/// The time between two looks, and before the first.
const INTERVAL: Duration = Duration::from_secs(1);

/// The launcher can best say why a rank has died, and has so many looks to end the job itself.
const GRACE: u32 = 5;

pub struct Watch {
    next_look: Instant,
    /// How many looks in a row have found a dead rank on this host.
    deaths_seen: u32,
    /// The hashes of the groups that have been added.
    known: HashSet<u64>,
    /// For each group, the members that the fabric reaches and that may not have finished. The next one is last.
    remote: Vec<Vec<Peer>>,
    /// The members on this host that have yet to start MPI.
    late: BTreeSet<u32>,
}

impl Watch {
    pub fn new() -> Box<Self> {
        let (deaths_seen, known, remote, late) = Default::default();
        Box::new(Self { next_look: Instant::now() + INTERVAL, deaths_seen, known, remote, late })
    }
}

impl Router {
    /// Notes the ranks of this job that are about to make a communicator with this one.
    pub fn watch_group(&mut self, members: &[Peer]) {
        let Some(mut watch) = self.watch.take() else { return };
        let (me, mut members) = (Peer(self.info.me.id.rank), members.to_vec());
        members.sort_unstable_by_key(|&peer| std::cmp::Reverse((peer < me, peer)));
        if watch.known.insert(watch.known.hasher().hash_one(&members)) {
            let (local, remote): (Vec<_>, _) =
                members.into_iter().partition(|&peer| self.host_of(peer) == self.host_of(me));
            watch.late.extend(local.iter().map(|peer| peer.0));
            watch.remote.extend(self.info.job().needs_remote_watch().then_some(remote));
        }
        self.watch = Some(watch);
    }

    /// Ends the job if a rank on this host has died, and has the fabric look out for the others.
    pub(crate) fn look_for_dead_ranks(&mut self) {
        let Some(watch) = self.watch.as_mut().filter(|watch| watch.next_look <= Instant::now()) else {
            return;
        };
        watch.late.retain(|&rank| !self.shm.has_come(rank));
        match self.shm.dead_rank().or_else(|| self.info.job().first_gone(&watch.late)) {
            None => watch.deaths_seen = 0,
            Some(_) if watch.deaths_seen < GRACE => watch.deaths_seen += 1,
            Some(rank) => abort(1, &format!("rank {rank} has ended without finalizing MPI")),
        }
        if let Some(network) = &mut self.network {
            for members in &mut watch.remote {
                while members.pop_if(|&mut next| !network.watch(next)).is_some() {}
            }
        }
        watch.next_look = Instant::now() + INTERVAL;
    }
}
