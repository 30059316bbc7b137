//! A process's end of the fabric: sending, receiving, and the loop over completions.

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;
use std::{io, slice, thread};

use tutti_sys::monotonic_time;
use tutti_tcp::Address;
use tutti_transport::fabric::{Contact, Member};
use tutti_transport::{Frame, Header, Limits, Payload, Peer, PeerMap};

use crate::address;
use crate::backoff::Backoff;
use crate::batch::Batch;
use crate::endpoint::{BATCH, Completions, Endpoint, Local};
use crate::ffi::Opaque;
use crate::monitor::Monitor;
use crate::peer::{PeerState, Phase};
use crate::progress::Activity;
use crate::provider::Provider;
use crate::registrations::Registrations;
use crate::slots::{Operation, Slot, Slots};
use crate::stdio::Stdio;
use crate::wire::{self, Authenticator, CLOSE, ENVELOPE, Envelope, FINISHED, FRAME, HELLO};

/// The most receives that are posted for any message and for pulls, operations in flight, and slots that waiting frames keep.
const RECEIVES: usize = 64;
pub const PULLS: usize = 64;
const TRANSMITS: usize = 512;
const HELD_SLOTS: usize = 64;

/// The most reads of the completion queue in one round of progress, so that a flood does not keep the caller.
const BATCHES: usize = 16;

/// How long a provider gets to end the transfers with a peer that has died.
const CANCEL_TIME: Duration = Duration::from_millis(100);

pub struct Worker {
    // These three are dropped in this order.
    pub registrations: Registrations,
    pub endpoint: Endpoint,
    pub slots: Slots,

    pub member: Member,
    pub authenticator: Authenticator,
    pub peers: PeerMap<PeerState>,
    /// The peers that may have a frame waiting.
    pub ready: Vec<Peer>,
    /// The peers that have an ack or a piece to be posted.
    pub pending: Vec<Peer>,
    /// The tokens of gets, each with its peer.
    pub completed: VecDeque<(Peer, u32)>,
    pub monitor: Monitor,
    pub backoff: Backoff,
    pub activity: Arc<Activity>,
    pub batch: Batch,
    pub stdio: Stdio,
    /// Whether the last call has consumed a frame.
    has_consumed: bool,

    pub message_len: usize,
    /// How many slots are in each use.
    receives: usize,
    pub pulls: usize,
    pub transmits: usize,
    /// Those that the provider has kept for peers that have died. They count in no other use.
    written_off: usize,
    held_slots: usize,
}

// SAFETY: its pointers are to what it owns or may use, and `FI_THREAD_DOMAIN` allows any one thread at a time.
unsafe impl Send for Worker {}

impl Worker {
    pub fn open(
        member: Member,
        provider: Provider,
        ping_address: Address,
        link_timeout: Duration,
    ) -> io::Result<(Self, Option<OwnedFd>)> {
        let attributes = provider.attributes;
        let message_len = ENVELOPE + (attributes.fragment.min(attributes.longest - ENVELOPE) & !63);
        let slots = Slots::new(message_len);
        let (endpoint, descriptor) = Endpoint::open(provider, RECEIVES + PULLS + TRANSMITS)?;
        let mut worker = Self {
            registrations: Registrations::default(),
            endpoint,
            slots,
            member,
            authenticator: Authenticator::new(member),
            peers: PeerMap::default(),
            ready: Vec::new(),
            pending: Vec::new(),
            completed: VecDeque::new(),
            monitor: Monitor::new(link_timeout, ping_address),
            backoff: Backoff::default(),
            message_len,
            activity: Arc::default(),
            batch: Batch::default(),
            stdio: Stdio::new(attributes.uses_sockets),
            has_consumed: false,
            pulls: 0,
            receives: 0,
            transmits: 0,
            written_off: 0,
            held_slots: 0,
        };
        worker.post_receives()?;
        Ok((worker, descriptor))
    }

    pub fn address(&self) -> Vec<u8> {
        address::join(self.endpoint.address(), &self.monitor.ping_address)
    }

    pub fn limits(&self) -> Limits {
        let fragment = self.message_len - ENVELOPE;
        Limits { eager: tutti_transport::EAGER_LIMIT, fragment, long_fragment: fragment }
    }

    pub fn knows(&mut self, peer: Peer) -> bool {
        self.peers.get(peer).is_some_and(|state| state.address.is_some() || !state.is_open())
    }

    pub fn introduce(&mut self, peer: Peer, contact: &Contact) -> io::Result<()> {
        self.endpoint.name_in(address::split(&contact.address).0)?;
        self.authenticator.allow(contact.id, peer);
        let signature = wire::signature(contact.secret, self.member.id, contact.id);
        let state = self.peers.get_or_insert_with(peer, PeerState::default);
        state.signature = signature;
        state.set_address(&contact.address);
        // No launcher tells of its death.
        if peer.0 >= self.member.ranks {
            self.monitor.include(peer, state);
        }
        Ok(())
    }

    #[inline]
    pub fn send_alone(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        self.send_frames(to, FRAME, header, payload)
    }

    /// Frames for a peer that is gone are taken and dropped: its loss is reported apart.
    pub fn send_frames(&mut self, to: Peer, flags: u16, header: Header, payload: &dyn Payload) -> bool {
        assert!(payload.size() <= self.message_len - ENVELOPE, "a frame is longer than a fragment");
        let Some(state) = self.peers.get(to) else { return false };
        if !state.is_open() {
            return true;
        }
        state.stream.has_credit() && self.send_hello(to) && self.post(to, flags, header, payload)
    }

    /// Sends the hello that goes before all else, and tells whether it has gone.
    #[inline]
    pub fn send_hello(&mut self, to: Peer) -> bool {
        let Some(state) = self.peers.get(to).filter(|state| state.stream.is_new()) else { return true };
        self.monitor.note_hello(to, state);
        let (address, header) = (self.address(), self.authenticator.hello(to));
        self.post(to, HELLO, header, &address.as_slice())
    }

    /// Sends one message, and tells whether it has gone.
    pub fn post(&mut self, to: Peer, flags: u16, header: Header, payload: &dyn Payload) -> bool {
        let len = ENVELOPE + payload.size();
        // A close's completion is waited for.
        let is_injected = len <= self.endpoint.attributes().inject && flags & CLOSE == 0;
        let flags = flags | if self.monitor.is_finished { FINISHED } else { 0 };
        let rank = self.member.id.rank;
        self.transmit(to, |endpoint, state, local| {
            let Some(destination) = state.destination(endpoint)? else { return Ok(Posted::Later) };
            let envelope =
                Envelope { signature: state.signature, rank, ..state.stream.envelope(flags, header) };
            // SAFETY: a slot is aligned, has room for a message, and is not reused before its completion.
            let is_taken = unsafe {
                local.bytes.cast::<Envelope>().write(envelope);
                payload.write(local.bytes.add(ENVELOPE));
                if is_injected {
                    endpoint.inject(destination, local, len)?
                } else {
                    endpoint.send(destination, local, len)?
                }
            };
            if !is_taken {
                return Ok(Posted::Later);
            }
            state.stream.has_sent(&envelope);
            if flags & CLOSE != 0 {
                state.phase = Phase::Closed;
            }
            state.sends += u16::from(!is_injected);
            Ok(if is_injected { Posted::Injected } else { Posted::InFlight(Operation::Send(to)) })
        })
    }

    /// Takes a slot to start an operation with, and tells whether it has started. An error fails the peer.
    #[inline]
    pub fn transmit(
        &mut self,
        to: Peer,
        start: impl FnOnce(&mut Endpoint, &mut PeerState, Local) -> io::Result<Posted>,
    ) -> bool {
        let has_room = self.transmits < self.endpoint.attributes().transmits.min(TRANSMITS);
        let Some(state) = self.peers.get(to).filter(|state| has_room && state.is_open()) else {
            return false;
        };
        // The first message connects.
        let _guard = state.stream.is_new().then(|| self.stdio.guard());
        let Ok(slot) = self.slots.take(&mut self.endpoint).inspect_err(|error| state.fail(error)) else {
            return false;
        };
        match start(&mut self.endpoint, state, self.slots.local(slot)).inspect_err(|error| state.fail(error))
        {
            Ok(Posted::InFlight(operation)) => {
                *self.count_of(&operation) += 1;
                self.slots.posted(slot, operation);
            }
            Ok(Posted::Injected) => self.slots.release(slot),
            Ok(Posted::Later) | Err(_) => {
                self.slots.release(slot);
                self.backoff.has_deferred = true;
                return false;
            }
        }
        self.backoff.idle = Duration::ZERO;
        true
    }

    /// A pull waits for its peer to transmit, so it must not use up the room for that here.
    fn count_of(&mut self, operation: &Operation) -> &mut usize {
        match operation {
            Operation::Receive => &mut self.receives,
            operation if operation.is_pull() => &mut self.pulls,
            Operation::Send(_) | Operation::Piece(..) => &mut self.transmits,
            Operation::WrittenOff { .. } => &mut self.written_off,
        }
    }

    /// Ends the operations with a peer that has died, so that the provider is done with the program's buffers. A provider
    /// fails them once it finds the connection broken. What it keeps for longer, as it does after a cut link, can move no bytes.
    pub fn cancel_operations(&mut self, peer: Peer) {
        for (slot, _) in self.slots.in_use_for(peer).filter(|(_, it)| it.is_pull()) {
            self.endpoint.cancel(self.slots.local(slot).context);
        }
        let end = monotonic_time() + CANCEL_TIME;
        self.progress();
        while self.slots.in_use_for(peer).any(|(_, it)| matches!(it, Operation::Piece(..)))
            && monotonic_time() < end
        {
            if !self.progress() {
                thread::yield_now();
            }
        }
        for slot in Vec::from_iter(self.slots.in_use_for(peer).map(|(slot, _)| slot)) {
            let operation = self.slots.write_off(slot);
            *self.count_of(&operation) -= 1;
            self.written_off += 1;
        }
    }

    /// Sends a peer's ack and posts its pieces, now or in a later round of progress.
    pub fn flush_peer(&mut self, peer: Peer) {
        let Some(state) = self.peers.get(peer).filter(|state| state.is_open()) else { return };
        let has_acked = match state.stream.ack_due() {
            Some(flags) => {
                self.send_hello(peer) && self.post(peer, flags, Header::default(), &[0u8; 0].as_slice())
            }
            None => true,
        };
        let has_posted = self.answer_pulls(peer) & self.post_pieces(peer);
        if let Some(state) = self.peers.get(peer).filter(|_| !(has_acked && has_posted))
            && !mem::replace(&mut state.is_pending, true)
        {
            self.pending.push(peer);
        }
    }

    pub fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        if *cursor == 0 {
            self.has_consumed = false;
            self.foreground_progress();
            self.ready.retain(|&peer| {
                self.peers.get(peer).is_some_and(|state| {
                    state.is_ready = state.stream.has_frame();
                    state.is_ready
                })
            });
        }
        while let Some(&peer) = self.ready.get(*cursor) {
            *cursor += 1;
            if self.peers.get(peer).is_some_and(|state| state.stream.has_frame()) {
                return Some(peer);
            }
        }
        None
    }

    /// The look that follows a frame does not drive the provider, since the caller may have all that it waits for.
    #[inline]
    pub fn peek(&mut self, from: Peer) -> Option<Frame> {
        let has_frame = self.peers.get(from).is_some_and(|state| state.stream.has_frame());
        if !mem::take(&mut self.has_consumed) && !has_frame {
            self.foreground_progress();
        }
        self.peers.get(from)?.stream.peek()
    }

    #[inline]
    pub fn consume(&mut self, from: Peer) {
        self.has_consumed = true;
        let Some(state) = self.peers.get(from) else { return };
        if let Some(slot) = state.stream.consume() {
            self.held_slots -= 1;
            self.slots.release(slot);
        }
        if state.stream.ack_due().is_some() {
            self.flush_peer(from);
        }
    }

    /// Handles completions and retries what was deferred. Tells whether anything completed.
    pub fn progress(&mut self) -> bool {
        let _guard = self.stdio.guard();
        let has_completed = self.take_completions().unwrap_or_else(|error| {
            self.fail_peers(&error);
            false
        });
        if has_completed {
            (self.backoff.has_completions, self.backoff.idle) = (true, Duration::ZERO);
        }
        if !self.pending.is_empty() {
            for peer in mem::take(&mut self.pending) {
                if let Some(state) = self.peers.get(peer) {
                    state.is_pending = false;
                    self.flush_peer(peer);
                }
            }
        }
        has_completed
    }

    fn take_completions(&mut self) -> io::Result<bool> {
        let mut room = [const { MaybeUninit::uninit() }; BATCH];
        for batch in 0..BATCHES {
            self.post_receives()?;
            match self.endpoint.completions(&mut room)? {
                Completions::Done(entries) => {
                    for entry in entries {
                        self.complete(entry.op_context, Ok(entry.len));
                    }
                    if entries.len() < BATCH {
                        return Ok(batch > 0 || !entries.is_empty());
                    }
                }
                Completions::Failed(context, error) => self.complete(context, Err(error)),
            }
        }
        Ok(true)
    }

    fn post_receives(&mut self) -> io::Result<()> {
        while self.receives < self.endpoint.attributes().receives.min(RECEIVES) {
            let slot = self.slots.take(&mut self.endpoint)?;
            // SAFETY: a slot has room for a message, and is not reused before its completion.
            let outcome = unsafe { self.endpoint.receive(self.slots.local(slot), self.message_len) };
            if !matches!(outcome, Ok(true)) {
                self.slots.release(slot);
                return outcome.map(drop);
            }
            self.slots.posted(slot, Operation::Receive);
            self.receives += 1;
        }
        Ok(())
    }

    fn complete(&mut self, context: Opaque, outcome: io::Result<usize>) {
        // An injected message that fails names no peer. That peer falls silent, which the monitor notices.
        if let Err(error) = &outcome {
            self.monitor.last_error = Some(error.to_string());
        }
        let Some((slot, operation)) = self.slots.completed(context) else { return };
        *self.count_of(&operation) -= 1;
        match (operation, outcome) {
            // A receive that fails, as a message that is too long makes it, has no sender that could be trusted.
            (Operation::Receive, outcome) => {
                if !outcome.is_ok_and(|len| self.arrive(slot, len)) {
                    self.slots.release(slot);
                }
            }
            (Operation::WrittenOff { send_to: None }, _) => self.slots.release(slot),
            (Operation::Send(peer) | Operation::WrittenOff { send_to: Some(peer) }, outcome) => {
                self.slots.release(slot);
                let Some(state) = self.peers.get(peer) else { return };
                state.sends -= 1;
                outcome.err().inspect(|error| state.fail(error));
            }
            (Operation::Piece(peer, piece), Ok(_)) => {
                // SAFETY: it is that slot.
                unsafe { self.end_piece(peer, piece, self.slots.local(slot).bytes) };
                self.slots.release(slot);
                self.flush_peer(peer);
            }
            (Operation::Piece(peer, _), Err(error)) => {
                self.slots.release(slot);
                self.peers.get(peer).into_iter().for_each(|state| state.fail(&error));
            }
        }
    }

    /// Hands a message to its sender's stream, and tells whether that keeps the slot.
    fn arrive(&mut self, slot: Slot, len: usize) -> bool {
        if len > self.message_len {
            return false;
        }
        // SAFETY: the provider has written so many bytes there, and is done with the slot.
        let message = unsafe { slice::from_raw_parts(self.slots.local(slot).bytes, len) };
        let Some((peer, envelope, payload)) = self.authenticator.admit(message) else { return false };
        // Nothing is sent to a rank that has not been introduced until its hello has come.
        let state = self.peers.get_or_insert_with(peer, PeerState::default);
        if let (None, Some(signature)) = (&state.address, envelope.reply_signature()) {
            state.signature = signature;
        }
        if state.phase == Phase::Closed {
            return false;
        }
        let is_kept = state.stream.arrive(envelope, payload, (self.held_slots < HELD_SLOTS).then_some(slot));
        self.held_slots += usize::from(is_kept);
        if let Some(address) = state.stream.hello.take() {
            state.set_address(&address);
            self.monitor.note_hello(peer, state);
        }
        if state.stream.has_frame() && !mem::replace(&mut state.is_ready, true) {
            self.ready.push(peer);
        }
        if state.stream.ack_due().is_some() || !state.stream.pulls.is_empty() {
            self.flush_peer(peer);
        }
        is_kept
    }
}

/// What has become of an operation.
pub enum Posted {
    /// The provider cannot take it yet.
    Later,
    /// It has no completion.
    Injected,
    /// Its slot is in use until it completes.
    InFlight(Operation),
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.slots.deregister_pieces();
    }
}
