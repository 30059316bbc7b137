//! What comes of a peer that the fabric has lost.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tutti_bootstrap::RankId;
use tutti_transport::fabric::Loss;
use tutti_transport::{End, Peer};

use super::{Network, Route};
use crate::deaths::DeathReader;

/// When a rank dies, the launcher can best say why. It has this long to end the job before a rank does.
const GRACE: Duration = Duration::from_secs(5);

/// How long the launcher has to show that a rank which cannot be connected to had finished.
const ABSENCE: Duration = Duration::from_secs(1);

const DIED: &str = "the connection has ended, though that rank had not finalized";

/// A rank, why it is out of reach, and since when.
type Suspect = (Peer, String, Instant);

#[derive(Default)]
pub struct Losses {
    /// The ranks to which no connection could be made.
    absent: Vec<Suspect>,
    /// The ranks that the fabric has been told to watch.
    watched: HashSet<Peer>,
    first_death: Option<(Peer, Instant)>,
    /// Those that shards have lost. Only the main network can tell whether they had finished, so all share this list.
    in_shards: Arc<Mutex<Vec<Suspect>>>,
    /// In a fault-tolerant job, the peers that the launcher is asked to end, unless it soon tells that they have.
    to_expel: Vec<(Suspect, RankId)>,
}

impl Losses {
    pub fn for_shard(&self) -> Self {
        Self { in_shards: self.in_shards.clone(), ..Self::default() }
    }

    /// Whether frames may have been dropped for a peer of whose end the launcher is yet to tell.
    pub fn awaits_verdict(&self) -> bool {
        !self.to_expel.is_empty()
    }

    /// Whether some peer is out of reach, which will soon end it or the job.
    pub fn has_suspects(&self) -> bool {
        self.awaits_verdict()
            || self.first_death.is_some()
            || !self.absent.is_empty()
            || !self.in_shards.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    pub fn drop_suspicion(&mut self, peer: Peer) {
        self.to_expel.retain(|((other, ..), _)| *other != peer);
    }
}

impl Network {
    /// The peers of other jobs that have ended. The loss of one of this job's ranks ends the job, unless that
    /// is fault tolerant and so has `deaths`.
    pub fn take_ended(&mut self, deaths: Option<&DeathReader>) -> Vec<(Peer, End)> {
        let mut ended = Vec::new();
        for (peer, loss) in self.fabric.take_lost() {
            let end = if loss == Loss::Left { End::Clean } else { End::Aborted };
            let id = deaths.and_then(|deaths| deaths.rank_id(peer));
            match loss {
                _ if deaths.is_some_and(|deaths| deaths.has_reported(peer)) => continue,
                loss if let (Some(id), End::Aborted) = (id, end) => self.suspect(peer, id, loss),
                _ if peer.0 >= self.info.me.ranks => ended.push((peer, end)),
                Loss::Left => {}
                Loss::Died if self.info.is_shard() => self.report(peer, DIED.into()),
                Loss::Absent(cause) if self.info.is_shard() => {
                    self.fabric.forget(peer);
                    self.report(peer, cause);
                }
                Loss::Died => _ = self.losses.first_death.get_or_insert((peer, Instant::now())),
                Loss::Unreachable(cause) if !self.losses.watched.contains(&peer) => {
                    self.abort_job(peer, &cause)
                }
                // A rank may have exited just as it came to be watched.
                Loss::Absent(cause) | Loss::Unreachable(cause) => {
                    self.losses.absent.push((peer, cause, Instant::now()));
                    continue;
                }
            }
            // Atomics may take the fabric to a rank whose frames do not.
            if self.reaches(peer) {
                self.routes[peer.0 as usize] = Route::Ended(end);
            }
        }
        if !self.info.is_shard() {
            self.check_suspects();
        }
        self.expel_suspects();
        ended
    }

    fn suspect(&mut self, peer: Peer, id: RankId, loss: Loss) {
        let cause =
            if let Loss::Absent(cause) | Loss::Unreachable(cause) = loss { cause } else { DIED.into() };
        self.losses.to_expel.push(((peer, cause, Instant::now()), id));
    }

    /// A peer that lives but is out of reach must die, or its partners would wait for ever.
    fn expel_suspects(&mut self) {
        for ((_, cause, _), id) in
            self.losses.to_expel.extract_if(.., |((.., since), _)| since.elapsed() > GRACE)
        {
            tutti_bootstrap::deaths()
                .inspect(|it| it.expel(id, &format!("cannot reach it by {}: {cause}", self.kind)));
        }
    }

    /// Has the fabric look out for the death of a rank of this job, if it has been found. Returns `false` if it has finished.
    pub fn watch(&mut self, peer: Peer) -> bool {
        if self.routes[peer.0 as usize] != Route::Open {
            return false;
        }
        if !self.losses.watched.contains(&peer) && (self.fabric.knows(peer) || self.find(peer)) {
            if self.info.has_finished(peer) {
                return false;
            }
            self.losses.watched.insert(peer);
        }
        if self.losses.watched.contains(&peer) {
            self.fabric.connect(peer);
        }
        true
    }

    fn report(&mut self, peer: Peer, cause: String) {
        self.losses.in_shards.lock().unwrap_or_else(PoisonError::into_inner).push((
            peer,
            cause,
            Instant::now(),
        ));
    }

    fn check_suspects(&mut self) {
        for (peer, cause, since) in std::mem::take(&mut self.losses.absent) {
            if self.info.has_finished(peer) {
                self.forget(peer);
            } else if since.elapsed() > ABSENCE {
                self.abort_job(peer, &cause);
            } else {
                self.losses.absent.push((peer, cause, since));
            }
        }
        if let Some((peer, _)) = self.losses.first_death.filter(|(_, since)| since.elapsed() > GRACE) {
            self.abort_job(peer, DIED);
        }
        let in_shards = self.losses.in_shards.clone();
        let mut in_shards = in_shards.lock().unwrap_or_else(PoisonError::into_inner);
        in_shards.retain(|(peer, ..)| self.routes[peer.0 as usize] == Route::Open);
        if let Some((peer, cause, _)) = in_shards.first().filter(|(.., since)| since.elapsed() > GRACE) {
            self.abort_job(*peer, cause);
        }
    }
}
