//! Passing the launcher's word of each death on to the engine, in a fault-tolerant job.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use tutti_bootstrap::{Deaths, Fate, RankId};
use tutti_error::{Result, error};
use tutti_shm::OwnDoorbell;
use tutti_transport::{Doorbell, End, Peer};

use crate::Router;

/// The connection to a peer that has left mostly tells of that itself, after its last frame. It has this long to.
const LAST_FRAMES: Duration = Duration::from_millis(50);

/// What one router has made of the launcher's log.
pub struct DeathReader {
    deaths: &'static Deaths,
    /// A simulated network tells of deaths itself, in virtual time.
    ignores_log: bool,
    /// How many of its entries have been read.
    read: u32,
    /// The peer numbers of each job of the launch that is known, by its number there.
    jobs: HashMap<u32, Range<u32>>,
    /// Those that had died when their job became known.
    unreported: Vec<Peer>,
    reported: HashSet<Peer>,
    /// Those that have left, each with when that was read, until it is reported.
    leaving: Vec<(Peer, Instant)>,
    left: HashSet<Peer>,
}

impl DeathReader {
    /// There is none unless the job, which has so many ranks, is fault tolerant.
    pub fn new(ranks: u32) -> Option<Box<Self>> {
        let (deaths, (unreported, reported, leaving, left)) =
            (tutti_bootstrap::deaths()?, Default::default());
        Some(Box::new(Self {
            deaths,
            ignores_log: false,
            read: 0,
            jobs: [(deaths.me.job, 0..ranks)].into(),
            unreported,
            reported,
            leaving,
            left,
        }))
    }

    pub fn ignore_log(&mut self) {
        self.ignores_log = true;
    }

    /// Starts the thread that wakes this process at each death.
    pub fn ring_at_deaths(&self, doorbell: OwnDoorbell) -> Result {
        let log = &self.deaths.log;
        let work = move || {
            loop {
                let count = log.count();
                doorbell.ring();
                log.await_more(count);
            }
        };
        tutti_sys::thread::spawn("tutti-deaths", work)
            .map(drop)
            .map_err(|cause| error!(Other, "cannot start the thread that tells of deaths: {cause}"))
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        self.deaths.log.count() != self.read && !self.ignores_log || !self.unreported.is_empty()
    }

    fn read_log(&mut self) {
        for (id, fate) in self.deaths.log.since(self.read) {
            self.read += 1;
            let peer = self.jobs.get(&id.job).and_then(|peers| peers.clone().nth(id.rank as usize)).map(Peer);
            match fate {
                Fate::Died => self.unreported.extend(peer),
                Fate::Left => self.leaving.extend(peer.map(|peer| (peer, Instant::now()))),
            }
        }
    }

    /// Whether a peer that the engine forgets has died. The engine may have heard of that from another survivor first.
    pub fn note_forgotten(&mut self, peer: Peer) -> bool {
        if self.rank_id(peer).is_some() && !self.left.contains(&peer) {
            self.reported.insert(peer);
        }
        self.has_reported(peer)
    }

    pub fn has_reported(&self, peer: Peer) -> bool {
        self.reported.contains(&peer)
    }

    pub fn has_left(&self, peer: Peer) -> bool {
        self.left.contains(&peer)
    }

    pub fn reported(&self) -> impl Iterator<Item = Peer> {
        self.reported.iter().copied()
    }

    /// Notes the peer numbers of another job, if it is of this launch.
    pub fn add_job(&mut self, launch: u64, job: u32, peers: Range<u32>) {
        if launch == self.deaths.launch && self.jobs.insert(job, peers.clone()) != Some(peers.clone()) {
            let dead = self.deaths.log.since(0).take(self.read as usize);
            let dead = dead.filter_map(|(id, fate)| (id.job == job && fate == Fate::Died).then_some(id));
            self.unreported.extend(dead.map(|id| Peer(peers.start + id.rank)));
        }
    }

    /// Frees a peer's number for another process.
    pub fn recycle(&mut self, peer: Peer) {
        self.jobs.retain(|_, peers| !peers.contains(&peer.0));
        self.unreported.retain(|&other| other != peer);
        self.leaving.retain(|&(other, _)| other != peer);
        self.reported.remove(&peer);
        self.left.remove(&peer);
    }

    /// How the launcher knows a peer, if it has started it.
    pub fn rank_id(&self, Peer(peer): Peer) -> Option<RankId> {
        let (&job, peers) = self.jobs.iter().find(|(_, peers)| peers.contains(&peer))?;
        Some(RankId { job, rank: peer - peers.start })
    }
}

impl Router {
    /// Adds the launcher's word to what the transports tell of `ended` peers. Of the death of one that it has started only
    /// the launcher tells, so that all survivors learn the same.
    pub(crate) fn add_logged_ends(&mut self, ended: &mut Vec<(Peer, End)>) {
        let Some(deaths) = &mut self.deaths else { return };
        ended.retain(|&(peer, end)| {
            deaths.rank_id(peer).is_none() || end == End::Clean && !deaths.has_reported(peer)
        });
        if deaths.ignores_log {
            return ended.clear();
        }
        deaths.read_log();
        for (peer, _) in deaths.leaving.extract_if(.., |(_, since)| since.elapsed() > LAST_FRAMES) {
            if self.network.as_ref().is_some_and(|network| network.reaches(peer) && !network.has_left(peer)) {
                ended.push((peer, End::Clean));
            }
        }
        deaths.left.extend(ended.iter().map(|&(peer, _)| peer));
        deaths.reported.extend(&deaths.unreported);
        ended.extend(deaths.unreported.drain(..).map(|peer| (peer, End::Aborted)));
    }

    /// How the launcher of a fault-tolerant job knows a peer, if it has started it.
    pub fn rank_id(&self, peer: Peer) -> Option<RankId> {
        self.deaths.as_ref()?.rank_id(peer)
    }

    /// Whether the launcher has said that a rank of this job has died, though the engine may not have heard yet.
    pub(crate) fn is_dead(&self, rank: u32) -> bool {
        self.deaths.as_ref().is_some_and(|reader| reader.deaths.includes(rank))
    }
}
