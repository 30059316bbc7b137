//! A transport in memory that does all that a transport may: it delays, fills up, and refuses direct copies.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use slab::Slab;
use tutti_engine::Engine;
use tutti_transport::{
    Claim, Doorbell, End, Frame, Frames, GetRequest, GetStatus, Header, Label, Limits, Payload, Peer,
    Placement, Policy, Publication, RemoteKey, RemoteMemory, Slots, Stamp, Transport,
};

#[derive(Default)]
struct Pipe {
    frames: VecDeque<(Header, Vec<u8>)>,
    /// Whether the receiver has seen the first frame, which then cannot vanish again.
    seen: bool,
    /// The frames that it holds beyond its slots.
    overflow: usize,
}

/// A publication with its bytes, and the readers that have not released it.
type Published = (Label, Vec<u8>, Vec<Peer>);

pub struct Network {
    seed: u64,
    rng: Rng,
    /// Indexed by sender, then receiver.
    pipes: Vec<Vec<Pipe>>,
    /// The frames that a pipe holds.
    pub slots: usize,
    /// How often in a hundred a frame is still on its way, or room has not yet come back.
    pub delays: u32,
    /// How often in a hundred a direct copy works.
    pub copies: u32,
    /// The registrations that have not been deregistered, by number.
    registrations: Slab<*const u8>,
    /// The ranks that have ended, in that order.
    pub ended: Vec<Peer>,
    /// Those that have finalized and exited.
    pub left: Vec<Peer>,
    /// If so, each rank hears of each death after its own delay.
    pub is_fault_tolerant: bool,
    /// The writers and contexts whose slots may have been written again.
    reclaimed: Vec<(Peer, u64)>,
    contexts: HashMap<(Peer, Stamp), u64>,
    /// How often in a hundred a full pipe is given more room, when that is not urgent. With 0 it never is.
    pub growth: u32,
    /// How often in a hundred a publication finds no slot.
    pub refusals: u32,
    pub publications: HashMap<(Peer, Stamp), Published>,
    clock: Duration,
}

impl Network {
    /// Roomy, prompt and without direct copies, until its fields are changed.
    pub fn new(ranks: u32, seed: u64) -> Rc<RefCell<Self>> {
        let pipes = (0..ranks).map(|_| (0..ranks).map(|_| Pipe::default()).collect()).collect();
        let rng = Rng::with_seed(seed);
        Rc::new(RefCell::new(Self {
            seed,
            rng,
            pipes,
            slots: usize::MAX,
            delays: 0,
            copies: 0,
            registrations: Slab::new(),
            ended: Vec::new(),
            left: Vec::new(),
            is_fault_tolerant: false,
            reclaimed: Vec::new(),
            contexts: HashMap::new(),
            growth: 0,
            refusals: 0,
            publications: HashMap::new(),
            clock: Duration::ZERO,
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.pipes.iter().flatten().all(|pipe| pipe.frames.is_empty())
    }

    /// Ends a rank. What it has sent last to other hosts may be lost.
    pub fn kill(&mut self, victim: Peer) {
        self.ended.push(victim);
        for to in (0..self.pipes.len() as u32).map(Peer) {
            let Pipe { frames, seen, .. } = self.pipe(victim, to);
            let range = usize::from(*seen)..=frames.len();
            if self.is_remote(victim, to) {
                let kept = self.rng.usize(range);
                self.pipe(victim, to).frames.truncate(kept);
            }
        }
    }

    fn pipe(&mut self, from: Peer, to: Peer) -> &mut Pipe {
        &mut self.pipes[from.0 as usize][to.0 as usize]
    }

    /// A third of the pairs are on different hosts.
    fn is_remote(&self, one: Peer, other: Peer) -> bool {
        (self.seed / 3 + u64::from(one.0 + other.0)).is_multiple_of(3)
    }

    fn copy(&self, GetRequest { key: RemoteKey([offset, number]), into, len, .. }: GetRequest) {
        // SAFETY: all ranks share this address space, the bytes are still registered, and the room is still lent.
        unsafe { into.copy_from(self.registrations[number as usize].add(offset as usize), len) };
    }

    fn is_delayed(&mut self) -> bool {
        self.rng.u32(..100) < self.delays
    }
}

pub struct Port {
    me: Peer,
    network: Rc<RefCell<Network>>,
    policy: Policy,
    limits: Limits,
    gets: Vec<(Peer, GetRequest)>,
    in_place: Vec<(Peer, Vec<u8>, *mut u8, u32)>,
    losses_told: Vec<Peer>,
    forgotten: Vec<Peer>,
    claimed: Vec<u8>,
    /// The port of the same rank's other engine, for its slots.
    pub other: Option<Box<Self>>,
}

/// An engine for each rank of a network.
pub fn engines(
    network: &Rc<RefCell<Network>>,
    limits: Limits,
    spins: u32,
    buffer_limit: usize,
) -> Vec<Engine<Port>> {
    ports(network, limits, spins).into_iter().map(|port| Engine::new(port, buffer_limit)).collect()
}

pub fn ports(network: &Rc<RefCell<Network>>, limits: Limits, spins: u32) -> Vec<Port> {
    let policy = Policy { short: limits.fragment.min(limits.eager), spins, yields: 0 };
    let port = |rank| Port {
        me: Peer(rank),
        network: network.clone(),
        policy,
        limits,
        gets: Vec::new(),
        in_place: Vec::new(),
        losses_told: Vec::new(),
        forgotten: Vec::new(),
        claimed: Vec::new(),
        other: None,
    };
    let ranks = network.borrow().pipes.len() as u32;
    (0..ranks).map(port).collect()
}

impl Transport for Port {
    type Doorbell = NoDoorbell;
    type Slots = Self;

    fn slots(&mut self) -> &mut Self {
        self
    }

    fn policy(&self) -> &Policy {
        &self.policy
    }

    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool {
        assert!(payload.size() <= self.limits.long_fragment);
        let network = &mut *self.network.borrow_mut();
        if self.forgotten.contains(&to) {
            return true;
        }
        let pipe = network.pipe(self.me, to);
        if pipe.frames.len().saturating_sub(pipe.overflow) >= network.slots || network.is_delayed() {
            return false;
        }
        let mut bytes = vec![0; payload.size()];
        // SAFETY: the vector is as long as the payload.
        unsafe { payload.write(bytes.as_mut_ptr()) };
        network.pipe(self.me, to).frames.push_back((header, bytes));
        true
    }

    fn make_room(&mut self, to: Peer, _: usize, is_urgent: bool) -> bool {
        let network = &mut *self.network.borrow_mut();
        let grows = network.growth > 0 && (is_urgent || network.rng.u32(..100) < network.growth);
        network.pipe(self.me, to).overflow += usize::from(grows);
        grows
    }

    fn path(&mut self, peer: Peer) -> (Placement, Limits) {
        let network = &mut *self.network.borrow_mut();
        let placement = match self.policy.spins {
            _ if network.is_remote(self.me, peer) => Placement::Network,
            _ if peer == self.me => Placement::OwnProcess,
            0 => Placement::SharedCore { single_copy_from: if network.rng.bool() { 0 } else { usize::MAX } },
            _ => Placement::OwnCore {
                single_copy_from: if network.rng.bool() { 0 } else { usize::MAX },
                pipeline_depth: 4,
            },
        };
        (placement, self.limits)
    }

    fn doorbell(&self) -> NoDoorbell {
        NoDoorbell
    }

    fn take_ended(&mut self) -> Vec<(Peer, End)> {
        let Network { ended, rng, is_fault_tolerant, .. } = &mut *self.network.borrow_mut();
        let is_due =
            |peer: &Peer| !self.losses_told.contains(peer) && (!*is_fault_tolerant || rng.u32(..3) == 0);
        let due = Vec::from_iter(ended.iter().copied().filter(is_due));
        self.losses_told.extend(&due);
        due.into_iter().map(|peer| (peer, End::Aborted)).collect()
    }

    fn is_fault_tolerant(&self) -> bool {
        self.network.borrow().is_fault_tolerant
    }

    /// All of its frames have come by then.
    fn has_left(&mut self, peer: Peer) -> bool {
        let network = &mut *self.network.borrow_mut();
        network.left.contains(&peer) && network.pipe(peer, self.me).frames.is_empty()
    }

    fn reclaim_slots(&mut self, context: u64) {
        self.network.borrow_mut().reclaimed.push((self.me, context));
    }

    /// Each look moves it on, by a random step.
    fn now(&self) -> Duration {
        let network = &mut *self.network.borrow_mut();
        network.clock += Duration::from_micros(network.rng.u64(..100));
        network.clock
    }
}

impl Frames for Port {
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        while *cursor < self.network.borrow().pipes.len() {
            let peer = Peer(*cursor as u32);
            *cursor += 1;
            if self.peek(peer).is_some() {
                return Some(peer);
            }
        }
        None
    }

    fn peek(&mut self, from: Peer) -> Option<Frame> {
        let network = &mut *self.network.borrow_mut();
        let delayed = network.is_delayed() && (from != self.me || network.is_remote(from, from));
        let pipe = network.pipe(from, self.me);
        let (header, bytes) = pipe.frames.front()?;
        pipe.seen |= !delayed;
        pipe.seen.then_some(Frame { header: *header, payload: bytes.as_ptr(), len: bytes.len() })
    }

    fn consume(&mut self, from: Peer) {
        let network = &mut *self.network.borrow_mut();
        let pipe = network.pipe(from, self.me);
        assert!(std::mem::take(&mut pipe.seen), "only a frame that was peeked at is consumed");
        pipe.frames.pop_front();
        pipe.overflow = pipe.overflow.saturating_sub(1);
    }

    fn forget(&mut self, peer: Peer) {
        self.forgotten.push(peer);
        self.gets.retain(|&(from, _)| from != peer);
        self.in_place.retain(|&(from, ..)| from != peer);
    }

    fn peek_header(&mut self, from: Peer) -> Option<(Header, usize)> {
        let network = &mut *self.network.borrow_mut();
        let shows = network.rng.u32(..100) < network.copies;
        let (header, bytes) = network.pipe(from, self.me).frames.front()?;
        (shows && bytes.len() > size_of::<[u64; 4]>()).then_some((*header, bytes.len()))
    }

    unsafe fn receive_in_place(&mut self, from: Peer, to: Option<(*mut u8, u32)>) {
        let Some((into, token)) = to else { return };
        let (_, bytes) = self.network.borrow_mut().pipe(from, self.me).frames.pop_front().unwrap();
        self.in_place.push((from, bytes, into, token));
    }

    fn take_completed(&mut self) -> Option<u32> {
        let network = &mut *self.network.borrow_mut();
        if let Some((_, bytes, into, token)) = self.in_place.pop_if(|_| !network.is_delayed()) {
            // SAFETY: the room is still lent.
            unsafe { into.copy_from(bytes.as_ptr(), bytes.len()) };
            return Some(token);
        }
        let place = self.gets.iter().position(|_| !network.is_delayed())?;
        let (_, request) = self.gets.remove(place);
        network.copy(request);
        Some(request.token)
    }

    fn remote_memory(&mut self, _: Peer) -> Option<&mut dyn RemoteMemory> {
        Some(self)
    }
}

impl Slots for Port {
    fn claim(&mut self, _: Stamp, len: usize) -> Claim {
        let network = &mut *self.network.borrow_mut();
        self.claimed = vec![0; len];
        match network.rng.u32(..100) < network.refusals {
            _ if network.is_delayed() => Claim::Wait,
            true => Claim::Refused,
            false => Claim::Room(self.claimed.as_mut_ptr()),
        }
    }

    fn prefers_streaming(&mut self, reader: Peer, _: usize) -> bool {
        self.network.borrow().is_remote(self.me, reader)
    }

    fn publish(&mut self, stamp: Stamp, context: u64, label: Label, readers: impl Iterator<Item = Peer>) {
        self.network.borrow_mut().contexts.insert((self.me, stamp), context);
        let publication = (label, std::mem::take(&mut self.claimed), readers.collect());
        assert!(self.network.borrow_mut().publications.insert((self.me, stamp), publication).is_none());
    }

    fn is_published(&mut self, writer: Peer, stamp: Stamp) -> bool {
        self.network.borrow().publications.contains_key(&(writer, stamp))
    }

    fn read(&mut self, writer: Peer, stamp: Stamp) -> Publication {
        let network = self.network.borrow();
        let (label, bytes, readers) = &network.publications[&(writer, stamp)];
        assert!(
            readers.contains(&self.me)
                && !network.reclaimed.contains(&(writer, network.contexts[&(writer, stamp)]))
        );
        Publication { label: *label, bytes: bytes.as_ptr(), len: bytes.len() }
    }

    fn release(&mut self, writer: Peer, stamp: Stamp) {
        let publications = &mut self.network.borrow_mut().publications;
        let (.., readers) = publications.get_mut(&(writer, stamp)).unwrap();
        readers.remove(readers.iter().position(|&reader| reader == self.me).unwrap());
        if readers.is_empty() {
            publications.remove(&(writer, stamp));
        }
    }

    fn of_engine(&mut self, _: u8) -> &mut Self {
        self.other.as_mut().expect("it has two engines")
    }

    fn release_as_guest(&mut self, writer: Peer, stamp: Stamp) {
        self.release(writer, stamp);
    }

    fn abandon(&mut self) {
        panic!("all ranks have the same plan");
    }
}

impl RemoteMemory for Port {
    unsafe fn register(&mut self, _: Peer, bytes: *const u8, _: usize) -> Option<RemoteKey> {
        Some(RemoteKey([0, self.network.borrow_mut().registrations.insert(bytes) as u64]))
    }

    fn expect_put(&mut self, into: *mut u8, _: usize) -> Option<RemoteKey> {
        Some(RemoteKey([into as u64, 0]))
    }

    unsafe fn put(&mut self, to: Peer, key: RemoteKey, from: *const u8, len: usize) -> bool {
        let network = &mut *self.network.borrow_mut();
        if network.ended.contains(&to) {
            return false;
        }
        let copied = if network.rng.u32(..100) < network.copies { len } else { network.rng.usize(..len) };
        // SAFETY: all ranks share this address space, and the receiver waits for these bytes.
        unsafe { from.copy_to(key.0[0] as *mut u8, copied) };
        copied == len
    }

    fn deregister(&mut self, what: RemoteKey) {
        self.network.borrow_mut().registrations.remove(what.0[1] as usize);
    }

    unsafe fn get(&mut self, from: Peer, request: GetRequest) -> GetStatus {
        let network = &mut *self.network.borrow_mut();
        if network.ended.contains(&from) || network.rng.u32(..100) >= network.copies {
            // Like the kernel's, a copy that fails may have done a part.
            let len = network.rng.usize(..=request.len);
            network.copy(GetRequest { len, ..request });
            GetStatus::Refused
        } else if network.is_remote(self.me, from) {
            self.gets.push((from, request));
            GetStatus::Started
        } else {
            network.copy(request);
            GetStatus::Done
        }
    }
}

/// With one thread there is nobody to wake, and nothing to sleep for.
#[derive(Clone, Copy)]
pub struct NoDoorbell;

impl Doorbell for NoDoorbell {
    fn yield_now(self) {}

    fn arm(self) -> u32 {
        0
    }

    fn sleep(self, _: u32, _: Duration) {}

    fn ring(self) {}
}
