//! How peers end: confirming that frames have arrived, sending a close, and timing out.
//!
//! A datagram endpoint has no connection whose end would tell of a peer's. So a process that exits says so, and
//! one that has been silent for a while is asked for an ack, which its progress thread sends if its program is busy.

use std::time::Duration;
use std::{io, mem, thread};

use tutti_sys::monotonic_time;
use tutti_tcp::Address;
use tutti_transport::Peer;
use tutti_transport::fabric::Loss;

use crate::peer::{PeerState, Phase};
use crate::stream::Stream;
use crate::timeout::{Due, PeerTimer};
use crate::wire::{ACK_REQUEST, CLOSE};
use crate::worker::Worker;

/// The least time between two checks of the peers.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// The most silence that one check counts, since the whole job may have been suspended.
const LONGEST_INTERVAL: Duration = Duration::from_millis(500);

/// The silence after which a peer that has finished is taken to have exited with no close.
const FINISHED_TIMEOUT: Duration = Duration::from_secs(5);

/// How long closes may hold up an exit.
const LINGER: Duration = Duration::from_millis(200);

pub struct Monitor {
    pub is_finished: bool,
    /// The provider's last error, which may be why a peer is silent.
    pub last_error: Option<String>,
    /// Where this process is pinged.
    pub ping_address: Address,
    link_timeout: Duration,
    /// How many peers are being pinged.
    pings: usize,
    /// The peers that have been used, until they are done with.
    peers: Vec<Peer>,
    last_check: Duration,
    lost: Vec<(Peer, Loss)>,
}

impl Monitor {
    pub fn new(link_timeout: Duration, ping_address: Address) -> Self {
        Self {
            is_finished: false,
            last_error: None,
            ping_address,
            link_timeout,
            pings: 0,
            peers: Vec::new(),
            last_check: monotonic_time(),
            lost: Vec::new(),
        }
    }

    pub fn include(&mut self, peer: Peer, state: &mut PeerState) {
        if !mem::replace(&mut state.is_monitored, true) {
            self.peers.push(peer);
        }
    }

    /// Notes a hello in either direction. The peer's silence counts from the first.
    pub fn note_hello(&mut self, peer: Peer, state: &mut PeerState) {
        self.include(peer, state);
        if !mem::replace(&mut state.has_hello, true) {
            state.timer = PeerTimer::default();
        }
    }

    /// Counts a peer's silence, and tells whether it is lost.
    fn check(&self, state: &mut PeerState, elapsed: Duration) -> Option<Loss> {
        let is_finished = state.stream.is_peer_finished();
        let timeout = if is_finished { self.link_timeout.min(FINISHED_TIMEOUT) } else { self.link_timeout };
        if mem::take(&mut state.stream.has_received) {
            state.timer = PeerTimer::default();
        }
        let loss = match &state.phase {
            Phase::Closed => return None,
            _ if state.stream.has_peer_gone() => Loss::Died,
            Phase::Broken(reason) => Loss::Unreachable(reason.clone()),
            Phase::Open => match state.timer.advance(
                elapsed,
                timeout,
                state.ping_address.as_ref(),
                state.has_hello,
                self.pings,
            ) {
                Due::Nothing => return None,
                Due::AckRequest => {
                    state.stream.schedule_ack(ACK_REQUEST);
                    return None;
                }
                Due::Timeout => {
                    let hint =
                        self.last_error.as_ref().map_or_else(String::new, |error| format!(" ({error})"));
                    Loss::Unreachable(format!("it has not answered over libfabric for {timeout:?}{hint}"))
                }
            },
        };
        Some(if is_finished { Loss::Left } else { loss })
    }
}

impl Worker {
    /// Does something to each peer in use, and sends the ack that is then due.
    fn for_each_peer(&mut self, mut act: impl FnMut(&mut PeerState)) {
        for index in 0..self.monitor.peers.len() {
            let peer = self.monitor.peers[index];
            if let Some(state) = self.peers.get(peer).filter(|state| state.has_hello) {
                act(state);
                self.flush_peer(peer);
            }
        }
    }

    pub fn fail_peers(&mut self, error: &io::Error) {
        self.for_each_peer(|state| state.fail(error));
    }

    pub fn set_finished(&mut self, is_finished: bool) {
        if mem::replace(&mut self.monitor.is_finished, is_finished) != is_finished {
            self.for_each_peer(|state| state.stream.require_ack());
        }
    }

    /// No completion says that a message no longer needs its sender, so the receiver is asked.
    pub fn is_flushed(&mut self) -> bool {
        self.foreground_progress();
        self.check_peers();
        let mut is_flushed = self.batch.is_empty();
        self.for_each_peer(|state| {
            is_flushed &= !state.is_open() || state.stream.confirm() && state.transfers.is_empty()
        });
        is_flushed
    }

    pub fn take_lost(&mut self) -> Vec<(Peer, Loss)> {
        self.foreground_progress();
        self.check_peers();
        mem::take(&mut self.monitor.lost)
    }

    fn check_peers(&mut self) {
        let now = monotonic_time();
        let elapsed = (now - self.monitor.last_check).min(LONGEST_INTERVAL);
        if elapsed < CHECK_INTERVAL {
            return;
        }
        self.monitor.last_check = now;
        let mut peers = mem::take(&mut self.monitor.peers);
        let is_pinging = |&&peer: &&Peer| self.peers.get(peer).is_some_and(|state| state.timer.is_pinging());
        self.monitor.pings = peers.iter().filter(is_pinging).count();
        peers.retain(|&peer| self.check_peer(peer, elapsed));
        self.monitor.peers = peers;
    }

    /// Tells whether the peer needs further monitoring.
    fn check_peer(&mut self, peer: Peer, elapsed: Duration) -> bool {
        let Some(state) = self.peers.get(peer) else { return false };
        let was_pinging = state.timer.is_pinging();
        if let Some(loss) = self.monitor.check(state, elapsed) {
            state.phase = Phase::Closed;
            self.monitor.lost.push((peer, loss));
        }
        self.monitor.pings += usize::from(state.timer.is_pinging() && !was_pinging);
        let is_in_use = state.phase != Phase::Closed;
        if !is_in_use {
            state.timer = PeerTimer::default();
        }
        self.flush_peer(peer);
        is_in_use
    }

    /// The peer's state stays, closed, or its next message would make a new one.
    pub fn forget(&mut self, peer: Peer) {
        let state = self.peers.get_or_insert_with(peer, PeerState::default);
        state.transfers.abandon();
        // A peer that has not sent its close may still send, so its entry of the address vector stays.
        state.destination = state.destination.filter(|_| state.stream.has_peer_gone());
        state.phase = Phase::Closed;
        // Since the peer is closed, this drops what is held back for it.
        self.send_batch();
        while self.peers.get(peer).is_some_and(|state| state.stream.has_frame()) {
            self.consume(peer);
        }
        if let Some(state) = self.peers.get(peer) {
            state.stream = Stream::default();
        }
        self.completed.retain(|&(other, _)| other != peer);
        self.cancel_operations(peer);
    }

    /// Removes a forgotten peer, unless a completion is still to name it. That process is then a stranger.
    pub fn recycle(&mut self, peer: Peer) -> bool {
        if self.peers.get(peer).is_some_and(|state| state.sends > 0) {
            return false;
        }
        self.send_batch();
        self.authenticator.revoke(peer);
        if let Some(PeerState { address, destination: Some(entry), .. }) = self.peers.remove(peer).as_deref()
        {
            // A later process may have the same address, and would lose its connection.
            let shares = |other| self.peers.get(other).is_some_and(|state| state.address == *address);
            if !self.authenticator.peers().any(shares) {
                self.endpoint.remove(*entry);
            }
        }
        for list in [&mut self.monitor.peers, &mut self.ready, &mut self.pending] {
            list.retain(|&other| other != peer);
        }
        self.monitor.lost.retain(|&(other, _)| other != peer);
        true
    }

    /// Tells the peers that this process is gone.
    pub fn send_closes(&mut self) {
        self.send_batch();
        self.for_each_peer(|state| {
            state.transfers.abandon();
            state.stream.schedule_ack(CLOSE);
        });
        let end = monotonic_time() + LINGER;
        while !self.has_sent_closes() && monotonic_time() < end {
            if !self.progress() {
                thread::sleep(Duration::from_micros(100));
            }
        }
    }

    fn has_sent_closes(&mut self) -> bool {
        let mut is_sent = true;
        self.for_each_peer(|state| {
            is_sent &= !state.is_open() && state.sends == 0 || state.stream.has_peer_gone()
        });
        is_sent
    }
}
