//! How links end: confirming that frames have arrived, saying farewell, and noticing silence.
//!
//! A datagram endpoint has no connection whose end would tell of a peer's. So a process that exits says so, and
//! one that has been silent for a while is asked for an answer, which its keeper gives if its program is busy.

use std::collections::VecDeque;
use std::time::Duration;
use std::{io, mem, thread};

use tutti_transport::fabric::Loss;
use tutti_transport::{Peer, monotonic_time};

use crate::link::{Link, Phase};
use crate::station::Station;
use crate::stream::Stream;
use crate::wire::{ASKS, FAREWELL};

/// The least time between two rounds over the links.
const ROUND: Duration = Duration::from_millis(20);

/// The most silence that one round counts, since the whole job may have been suspended.
const LONGEST_ROUND: Duration = Duration::from_millis(500);

/// The silence after which a peer that has finished is taken to have exited with no farewell.
const FINISHED_PATIENCE: Duration = Duration::from_secs(5);

/// How long farewells may hold up an exit, and reads in flight the forgetting of their peer.
const FAREWELL_LINGER: Duration = Duration::from_millis(200);
const READ_LINGER: Duration = Duration::from_secs(5);

pub struct Watch {
    pub is_finished: bool,
    /// The provider's last complaint, which may be why a peer is silent.
    pub last_error: Option<String>,
    link_timeout: Duration,
    /// The links that have been used, until they are done with.
    peers: Vec<Peer>,
    last_round: Duration,
    lost: Vec<(Peer, Loss)>,
}

impl Watch {
    pub fn new(link_timeout: Duration) -> Self {
        Self {
            is_finished: false,
            last_error: None,
            link_timeout,
            peers: Vec::new(),
            last_round: monotonic_time(),
            lost: Vec::new(),
        }
    }

    pub fn include(&mut self, peer: Peer, link: &mut Link) {
        if !mem::replace(&mut link.is_watched, true) {
            self.peers.push(peer);
        }
    }

    /// Counts a link's silence, has the peer asked once a quarter of the patience is gone, and gives any verdict.
    fn judge(&self, link: &mut Link, elapsed: Duration) -> Option<Loss> {
        let is_finished = link.stream.is_peer_finished();
        let patience = if is_finished { self.link_timeout.min(FINISHED_PATIENCE) } else { self.link_timeout };
        let before = if mem::take(&mut link.stream.is_heard) { None } else { Some(link.silence) };
        link.silence = before.map_or(Duration::ZERO, |before| before + elapsed.min(patience / 4));
        let loss = match &link.phase {
            Phase::Closed => return None,
            _ if link.stream.has_peer_gone() => Loss::Died,
            Phase::Broken(reason) => Loss::Unreachable(reason.clone()),
            Phase::Open if link.silence > patience => {
                let hint = self.last_error.as_ref().map_or_else(String::new, |error| format!(" ({error})"));
                Loss::Unreachable(format!("it has not answered over libfabric for {patience:?}{hint}"))
            }
            Phase::Open => {
                if before.is_some_and(|before| before < patience / 4) && link.silence >= patience / 4 {
                    link.stream.owe(ASKS);
                }
                return None;
            }
        };
        Some(if is_finished { Loss::Left } else { loss })
    }
}

impl Station {
    /// Does something to each link in use, and sends what it then owes.
    fn for_each_link(&mut self, mut act: impl FnMut(&mut Link)) {
        for index in 0..self.watch.peers.len() {
            let peer = self.watch.peers[index];
            if let Some(link) = self.links.get(peer) {
                act(link);
                self.serve(peer);
            }
        }
    }

    pub fn break_links(&mut self, error: &io::Error) {
        self.for_each_link(|link| link.fail(error));
    }

    pub fn set_finished(&mut self, is_finished: bool) {
        if mem::replace(&mut self.watch.is_finished, is_finished) != is_finished {
            self.for_each_link(|link| link.stream.announce());
        }
    }

    /// No completion says that a message no longer needs its sender, so the receiver is asked.
    pub fn is_flushed(&mut self) -> bool {
        self.attend();
        self.make_round();
        let mut is_flushed = true;
        self.for_each_link(|link| is_flushed &= !link.is_open() || link.stream.confirm());
        is_flushed
    }

    pub fn take_lost(&mut self) -> Vec<(Peer, Loss)> {
        self.attend();
        self.make_round();
        mem::take(&mut self.watch.lost)
    }

    fn make_round(&mut self) {
        let now = monotonic_time();
        let elapsed = (now - self.watch.last_round).min(LONGEST_ROUND);
        if elapsed < ROUND {
            return;
        }
        self.watch.last_round = now;
        let mut peers = mem::take(&mut self.watch.peers);
        peers.retain(|&peer| self.look_at(peer, elapsed));
        self.watch.peers = peers;
    }

    /// Tells whether the link needs further watching.
    fn look_at(&mut self, peer: Peer, elapsed: Duration) -> bool {
        let Some(link) = self.links.get(peer) else { return false };
        if let Some(loss) = self.watch.judge(link, elapsed) {
            link.phase = Phase::Closed;
            self.watch.lost.push((peer, loss));
        }
        let is_in_use = link.phase != Phase::Closed;
        self.serve(peer);
        is_in_use
    }

    /// The link stays, closed, or the peer's next message would open a new one.
    pub fn forget(&mut self, peer: Peer) {
        let Some(link) = self.links.get(peer) else { return };
        link.phase = Phase::Closed;
        link.fetches = VecDeque::new();
        while self.peek(peer).is_some() {
            self.consume(peer);
        }
        if let Some(link) = self.links.get(peer) {
            link.stream = Stream::default();
        }
        // A read cannot be cancelled, and would write into the caller's buffer if the peer came back.
        let is_idle = |station: &mut Self| station.links.get(peer).is_none_or(|link| link.reads == 0);
        self.linger(READ_LINGER, is_idle);
        assert!(
            is_idle(self),
            "a process of a connected job was lost, and libfabric will not end a read from it"
        );
    }

    /// Tells the peers that this process is gone.
    pub fn say_farewell(&mut self) {
        self.for_each_link(|link| {
            link.fetches.clear();
            link.stream.owe(FAREWELL);
        });
        self.linger(FAREWELL_LINGER, |station| {
            let mut is_said = true;
            station.for_each_link(|link| {
                is_said &= !link.is_open() && link.sends == 0 || link.stream.has_peer_gone()
            });
            is_said
        });
    }

    fn linger(&mut self, limit: Duration, mut is_done: impl FnMut(&mut Self) -> bool) {
        let end = monotonic_time() + limit;
        while !is_done(self) && monotonic_time() < end {
            if !self.drive() {
                thread::sleep(Duration::from_micros(100));
            }
        }
    }
}
