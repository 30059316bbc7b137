//! A process's end of the fabric: sending, receiving, and the loop over completions.

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::time::Duration;
use std::{io, slice};

use tutti_sys::StdioGuard;
use tutti_tcp::Responder;
use tutti_transport::fabric::{Contact, Member};
use tutti_transport::{Frame, Header, Limits, Payload, Peer, PeerMap, ProcessId};

use crate::address;
use crate::endpoint::{BATCH, Completions, Endpoint, Local};
use crate::link::{Link, Phase, Route};
use crate::pace::Pace;
use crate::provider::Provider;
use crate::reads::Exposures;
use crate::slots::{Purpose, Slot, Slots};
use crate::sys::Opaque;
use crate::watch::Watch;
use crate::wire::{self, ENVELOPE, Envelope, FAREWELL, FINISHED, FRAME, Gate, HELLO, Proof};

/// The longest message. Providers send longer ones by a rendezvous of their own.
const MESSAGE: usize = 16 << 10;

/// The most receives that are posted, sends and reads in flight, and slots that waiting frames keep.
const RECEIVES: usize = 64;
const TRANSMITS: usize = 512;
const LOANS: usize = 64;

/// The most batches of completions in one drive, so that a flood does not keep the caller.
const BATCHES: usize = 16;

pub struct Station {
    // These three are dropped in this order.
    pub exposures: Exposures,
    pub endpoint: Endpoint,
    pub slots: Slots,

    pub member: Member,
    pub gate: Gate,
    pub links: PeerMap<Link>,
    /// The peers that may have a frame waiting.
    pub ready: Vec<Peer>,
    /// The peers that are owed a note, or have a read to be posted.
    pub pending: Vec<Peer>,
    pub fetched: VecDeque<u32>,
    pub watch: Watch,
    pub pace: Pace,

    pub message_len: usize,
    /// Whether any call of the provider may make or accept a connection, which takes a descriptor.
    pub opens_sockets: bool,
    /// How many slots are in each use.
    receives: usize,
    pub transmits: usize,
    loans: usize,
}

// SAFETY: its pointers are to what it owns or is lent, and `FI_THREAD_DOMAIN` allows any one thread at a time.
unsafe impl Send for Station {}

impl Station {
    pub fn open(
        member: Member,
        provider: Provider,
        ip: Option<IpAddr>,
        link_timeout: Duration,
    ) -> io::Result<(Self, Option<OwnedFd>)> {
        let opens_sockets = !provider.is_hardware;
        let message_len = provider.rules.longest.min(MESSAGE) & !63;
        let slots = Slots::new(RECEIVES + TRANSMITS + LOANS, message_len);
        let (endpoint, descriptor) = Endpoint::open(provider, RECEIVES + TRANSMITS)?;
        let mut station = Self {
            exposures: Exposures::default(),
            endpoint,
            slots,
            member,
            gate: Gate::new(member),
            links: PeerMap::default(),
            ready: Vec::new(),
            pending: Vec::new(),
            fetched: VecDeque::new(),
            watch: Watch::new(link_timeout, Responder::listen(ip)?),
            pace: Pace::default(),
            message_len,
            opens_sockets,
            receives: 0,
            transmits: 0,
            loans: 0,
        };
        station.post_receives()?;
        Ok((station, descriptor))
    }

    pub fn address(&self) -> Vec<u8> {
        address::join(self.endpoint.address(), &self.watch.responder.address)
    }

    pub fn limits(&self) -> Limits {
        let fragment = self.message_len - ENVELOPE;
        Limits { eager: tutti_transport::EAGER_LIMIT, fragment, long_fragment: fragment }
    }

    pub fn knows(&mut self, peer: Peer) -> bool {
        self.links.get(peer).is_some_and(|link| !matches!(link.route, Route::Unknown) || !link.is_open())
    }

    pub fn introduce(&mut self, peer: Peer, contact: &Contact) -> io::Result<()> {
        self.endpoint.name_in(address::split(&contact.address).0)?;
        self.gate.invite(contact.id, peer);
        let proof = wire::proof(contact.secret, self.member.id, contact.id);
        let link = self.links.get_or_insert_with(peer, || Link::new(proof));
        link.proof = proof;
        link.learn(&contact.address);
        // No launcher tells of its death.
        if peer.0 >= self.member.ranks {
            self.watch.include(peer, link);
        }
        Ok(())
    }

    /// A frame for a peer that is gone is taken and dropped: its loss is reported apart.
    pub fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        assert!(payload.size() <= self.message_len - ENVELOPE, "a frame is longer than a fragment");
        let Some(link) = self.links.get(to) else { return false };
        if !link.is_open() {
            return true;
        }
        link.stream.has_credit() && self.greet(to) && self.post(to, FRAME, header, payload)
    }

    /// Sends the hello that goes before all else, and tells whether it has gone.
    fn greet(&mut self, to: Peer) -> bool {
        let Some(link) = self.links.get(to).filter(|link| link.stream.is_new()) else { return true };
        self.watch.note_hello(to, link);
        let (address, header) = (self.address(), self.gate.hello(to));
        self.post(to, HELLO, header, &address.as_slice())
    }

    /// Sends one message, and tells whether it has gone.
    fn post(&mut self, to: Peer, flags: u16, header: Header, payload: &dyn Payload) -> bool {
        let len = ENVELOPE + payload.size();
        // A farewell's completion is waited for.
        let is_injected = len <= self.endpoint.rules().inject && flags & FAREWELL == 0;
        let flags = flags | if self.watch.is_finished { FINISHED } else { 0 };
        let ProcessId { job, rank } = self.member.id;
        self.transmit(to, |endpoint, link, local| {
            let Some(destination) = link.destination(endpoint)? else { return Ok(Transmitted::Not) };
            let envelope =
                Envelope { proof: link.proof, job: job.0, rank, ..link.stream.envelope(flags, header) };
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
                return Ok(Transmitted::Not);
            }
            link.stream.has_sent(&envelope);
            if flags & FAREWELL != 0 {
                link.phase = Phase::Closed;
            }
            link.sends += u16::from(!is_injected);
            Ok(if is_injected { Transmitted::Wholly } else { Transmitted::Until(Purpose::Send(to)) })
        })
    }

    /// Lends a slot to start a send or a read with, and tells whether it has started. An error breaks the link.
    #[inline]
    pub fn transmit(
        &mut self,
        to: Peer,
        start: impl FnOnce(&mut Endpoint, &mut Link, Local) -> io::Result<Transmitted>,
    ) -> bool {
        let _guard = self.opens_sockets.then(StdioGuard::hold);
        let has_room = self.transmits < self.endpoint.rules().transmits.min(TRANSMITS);
        let Some(link) = self.links.get(to).filter(|link| has_room && link.is_open()) else { return false };
        let Ok(slot) = self.slots.take(&mut self.endpoint).inspect_err(|error| link.fail(error)) else {
            return false;
        };
        match start(&mut self.endpoint, link, self.slots.local(slot)).inspect_err(|error| link.fail(error)) {
            Ok(Transmitted::Until(purpose)) => {
                self.transmits += 1;
                self.slots.posted(slot, purpose);
            }
            Ok(Transmitted::Wholly) => self.slots.give_back(slot),
            Ok(Transmitted::Not) | Err(_) => {
                self.slots.give_back(slot);
                self.pace.is_put_off = true;
                return false;
            }
        }
        self.pace.idle = Duration::ZERO;
        true
    }

    /// Sends the note that a peer is owed and posts its reads, now or in a later drive.
    pub fn serve(&mut self, peer: Peer) {
        let Some(link) = self.links.get(peer).filter(|link| link.is_open()) else { return };
        let has_told = match link.stream.owed() {
            Some(flags) => {
                self.greet(peer) && self.post(peer, flags, Header::default(), &[0u8; 0].as_slice())
            }
            None => true,
        };
        let has_posted = self.post_reads(peer);
        if let Some(link) = self.links.get(peer).filter(|_| !(has_told && has_posted))
            && !mem::replace(&mut link.is_pending, true)
        {
            self.pending.push(peer);
        }
    }

    pub fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        if *cursor == 0 {
            self.attend();
            self.ready.retain(|&peer| {
                self.links.get(peer).is_some_and(|link| {
                    link.is_ready = link.stream.peek().is_some();
                    link.is_ready
                })
            });
        }
        while let Some(&peer) = self.ready.get(*cursor) {
            *cursor += 1;
            if self.oldest(peer).is_some() {
                return Some(peer);
            }
        }
        None
    }

    fn oldest(&mut self, from: Peer) -> Option<Frame> {
        self.links.get(from)?.stream.peek()
    }

    pub fn peek(&mut self, from: Peer) -> Option<Frame> {
        self.oldest(from).or_else(|| {
            self.attend();
            self.oldest(from)
        })
    }

    pub fn consume(&mut self, from: Peer) {
        let Some(link) = self.links.get(from) else { return };
        if let Some(slot) = link.stream.consume() {
            self.loans -= 1;
            self.slots.give_back(slot);
        }
        if link.stream.owed().is_some() {
            self.serve(from);
        }
    }

    /// Handles completions and retries what was put off. Tells whether anything completed.
    pub fn drive(&mut self) -> bool {
        let _guard = self.opens_sockets.then(StdioGuard::hold);
        let has_completed = self.take_completions().unwrap_or_else(|error| {
            self.break_links(&error);
            false
        });
        if has_completed {
            (self.pace.has_news, self.pace.idle) = (true, Duration::ZERO);
        }
        if !self.pending.is_empty() {
            for peer in mem::take(&mut self.pending) {
                if let Some(link) = self.links.get(peer) {
                    link.is_pending = false;
                    self.serve(peer);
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
        while self.receives < self.endpoint.rules().receives.min(RECEIVES) {
            let slot = self.slots.take(&mut self.endpoint)?;
            // SAFETY: a slot has room for a message, and is not reused before its completion.
            let outcome = unsafe { self.endpoint.receive(self.slots.local(slot), self.message_len) };
            if !matches!(outcome, Ok(true)) {
                self.slots.give_back(slot);
                return outcome.map(drop);
            }
            self.slots.posted(slot, Purpose::Receive);
            self.receives += 1;
        }
        Ok(())
    }

    fn complete(&mut self, context: Opaque, outcome: io::Result<usize>) {
        // An injected message that fails names no peer. That peer falls silent, which the watch notices.
        if let Err(error) = &outcome {
            self.watch.last_error = Some(error.to_string());
        }
        let Some((slot, purpose)) = self.slots.completed(context) else { return };
        let (peer, token) = match purpose {
            Purpose::Receive => {
                self.receives -= 1;
                // A receive that fails, as a message that is too long makes it, has no sender that could be trusted.
                if !outcome.is_ok_and(|len| self.arrive(slot, len)) {
                    self.slots.give_back(slot);
                }
                return;
            }
            Purpose::Send(peer) => (peer, None),
            Purpose::Read(peer, token, _region) => (peer, Some(token)),
            Purpose::Bounce(peer, token, into, len) => {
                if outcome.is_ok() && self.is_fetching(peer, token) {
                    // SAFETY: so many bytes were read into the slot, and the room is still lent.
                    unsafe { into.copy_from_nonoverlapping(self.slots.local(slot).bytes, len) };
                }
                (peer, Some(token))
            }
        };
        self.transmits -= 1;
        self.slots.give_back(slot);
        let Some(link) = self.links.get(peer) else { return };
        *if token.is_some() { &mut link.reads } else { &mut link.sends } -= 1;
        match (outcome, token) {
            (Err(error), _) => link.fail(&error),
            (Ok(_), Some(token)) => self.has_read(peer, token),
            (Ok(_), None) => {}
        }
    }

    /// Hands a message to its sender's stream, and tells whether that keeps the slot.
    fn arrive(&mut self, slot: Slot, len: usize) -> bool {
        if len > self.message_len {
            return false;
        }
        // SAFETY: the provider has written so many bytes there, and is done with the slot.
        let message = unsafe { slice::from_raw_parts(self.slots.local(slot).bytes, len) };
        let Some((peer, envelope, payload)) = self.gate.admit(message) else { return false };
        // Nothing is sent to a rank that has not been introduced until its hello has come.
        let link = self.links.get_or_insert_with(peer, || Link::new(Proof::default()));
        if let (Route::Unknown, Some(proof)) = (&link.route, envelope.reply_proof()) {
            link.proof = proof;
        }
        if link.phase == Phase::Closed {
            return false;
        }
        let is_kept = link.stream.arrive(envelope, payload, (self.loans < LOANS).then_some(slot));
        self.loans += usize::from(is_kept);
        if let Some(address) = link.stream.hello.take() {
            link.learn(&address);
            self.watch.note_hello(peer, link);
        }
        if link.stream.peek().is_some() && !mem::replace(&mut link.is_ready, true) {
            self.ready.push(peer);
        }
        if link.stream.owed().is_some() {
            self.serve(peer);
        }
        is_kept
    }
}

/// What has become of a send or a read.
pub enum Transmitted {
    /// The provider cannot take it yet.
    Not,
    /// It has no completion.
    Wholly,
    /// Its slot is in use until it completes.
    Until(Purpose),
}

impl Drop for Station {
    fn drop(&mut self) {
        self.slots.unregister_reads();
    }
}
