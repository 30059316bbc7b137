//! How links end: confirming that frames have arrived, saying farewell, and noticing silence.
//!
//! A datagram endpoint has no connection whose end would tell of a peer's. So a process that exits says so, and
//! one that has been silent for a while is asked for an answer, which its keeper gives if its program is busy.

use std::collections::VecDeque;
use std::time::Duration;
use std::{io, mem, thread};

use tutti_sys::monotonic_time;
use tutti_tcp::Responder;
use tutti_transport::Peer;
use tutti_transport::fabric::Loss;

use crate::link::{Link, Phase};
use crate::silence::{Due, Silence};
use crate::station::Station;
use crate::stream::Stream;
use crate::wire::{ASKS, FAREWELL};

/// The least time between two rounds over the links.
const ROUND: Duration = Duration::from_millis(20);

/// The most silence that one round counts, since the whole job may have been suspended.
const LONGEST_ROUND: Duration = Duration::from_millis(500);

/// The silence after which a peer that has finished is taken to have exited with no farewell.
const FINISHED_PATIENCE: Duration = Duration::from_secs(5);

/// How long farewells may hold up an exit.
const FAREWELL_LINGER: Duration = Duration::from_millis(200);

pub struct Watch {
    pub is_finished: bool,
    /// The provider's last complaint, which may be why a peer is silent.
    pub last_error: Option<String>,
    pub responder: Responder,
    link_timeout: Duration,
    /// How many links are being probed.
    probes: usize,
    /// The links that have been used, until they are done with.
    peers: Vec<Peer>,
    last_round: Duration,
    lost: Vec<(Peer, Loss)>,
}

impl Watch {
    pub fn new(link_timeout: Duration, responder: Responder) -> Self {
        Self {
            is_finished: false,
            last_error: None,
            responder,
            link_timeout,
            probes: 0,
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

    /// Notes a hello in either direction. The peer's silence counts from the first.
    pub fn note_hello(&mut self, peer: Peer, link: &mut Link) {
        self.include(peer, link);
        if mem::take(&mut link.is_untried) {
            link.silence = Silence::default();
        }
    }

    /// Counts a link's silence, and gives any verdict.
    fn judge(&self, link: &mut Link, elapsed: Duration) -> Option<Loss> {
        let is_finished = link.stream.is_peer_finished();
        let patience = if is_finished { self.link_timeout.min(FINISHED_PATIENCE) } else { self.link_timeout };
        if mem::take(&mut link.stream.is_heard) {
            link.silence = Silence::default();
        }
        let loss = match &link.phase {
            Phase::Closed => return None,
            _ if link.stream.has_peer_gone() => Loss::Died,
            Phase::Broken(reason) => Loss::Unreachable(reason.clone()),
            Phase::Open => match link.silence.pass(
                elapsed,
                patience,
                link.responder.as_ref(),
                link.is_untried,
                self.probes,
            ) {
                Due::Nothing => return None,
                Due::Question => {
                    link.stream.owe(ASKS);
                    return None;
                }
                Due::Verdict => {
                    let hint =
                        self.last_error.as_ref().map_or_else(String::new, |error| format!(" ({error})"));
                    Loss::Unreachable(format!("it has not answered over libfabric for {patience:?}{hint}"))
                }
            },
        };
        Some(if is_finished { Loss::Left } else { loss })
    }
}

impl Station {
    /// Does something to each link in use, and sends what it then owes.
    fn for_each_link(&mut self, mut act: impl FnMut(&mut Link)) {
        for index in 0..self.watch.peers.len() {
            let peer = self.watch.peers[index];
            if let Some(link) = self.links.get(peer).filter(|link| !link.is_untried) {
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
        let is_probing = |&&peer: &&Peer| self.links.get(peer).is_some_and(|link| link.silence.is_probing());
        self.watch.probes = peers.iter().filter(is_probing).count();
        peers.retain(|&peer| self.look_at(peer, elapsed));
        self.watch.peers = peers;
    }

    /// Tells whether the link needs further watching.
    fn look_at(&mut self, peer: Peer, elapsed: Duration) -> bool {
        let Some(link) = self.links.get(peer) else { return false };
        let was_probing = link.silence.is_probing();
        if let Some(loss) = self.watch.judge(link, elapsed) {
            link.phase = Phase::Closed;
            self.watch.lost.push((peer, loss));
        }
        self.watch.probes += usize::from(link.silence.is_probing() && !was_probing);
        let is_in_use = link.phase != Phase::Closed;
        if !is_in_use {
            link.silence = Silence::default();
        }
        self.serve(peer);
        is_in_use
    }

    /// The link stays, closed, or the peer's next message would open a new one.
    pub fn forget(&mut self, peer: Peer) {
        let Some(link) = self.links.get(peer) else { return };
        assert_eq!(
            link.reads, 0,
            "only ranks of one job read from each other, and none is forgotten meanwhile"
        );
        link.phase = Phase::Closed;
        link.fetches = VecDeque::new();
        while self.peek(peer).is_some() {
            self.consume(peer);
        }
        if let Some(link) = self.links.get(peer) {
            link.stream = Stream::default();
        }
    }

    /// Removes a closed link, unless a completion is still to name its peer. That process is then a stranger.
    pub fn recycle(&mut self, peer: Peer) -> bool {
        if self.links.get(peer).is_some_and(|link| link.sends > 0) {
            return false;
        }
        self.links.remove(peer);
        self.gate.revoke(peer);
        for list in [&mut self.watch.peers, &mut self.ready, &mut self.pending] {
            list.retain(|&other| other != peer);
        }
        self.watch.lost.retain(|&(other, _)| other != peer);
        true
    }

    /// Tells the peers that this process is gone.
    pub fn say_farewell(&mut self) {
        self.for_each_link(|link| {
            link.fetches.clear();
            link.stream.owe(FAREWELL);
        });
        let end = monotonic_time() + FAREWELL_LINGER;
        while !self.has_said_farewell() && monotonic_time() < end {
            if !self.drive() {
                thread::sleep(Duration::from_micros(100));
            }
        }
    }

    fn has_said_farewell(&mut self) -> bool {
        let mut is_said = true;
        self.for_each_link(|link| {
            is_said &= !link.is_open() && link.sends == 0 || link.stream.has_peer_gone()
        });
        is_said
    }
}
