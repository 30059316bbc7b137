//! The transport between processes on one host: a ring in shared memory for each ordered pair.

mod bell;
mod channel;
mod cores;
mod cross_memory;
mod directory;
mod ends;
mod jobs;
mod knocker;
mod memory;
mod porter;
mod region;
mod ring;
mod segment;
mod stores;
mod sync;
mod vacancies;

use std::hint;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use channel::{Inbound, LONG_FRAGMENT, Outbound};
use directory::Directory;
use ends::Ends;
pub use jobs::Newcomer;
pub use porter::PorterAddress;
pub use region::Region;
use segment::{Inbox, Segment};
use stores::Stores;

use crate::{
    Doorbell, EAGER_LIMIT, End, Exposure, Frame, Header, Limits, Payload, Peer, PeerMap, Policy, ProcessId,
    SHORT, Transport, arch,
};

/// This process's end of the shared-memory transport.
pub struct SharedMemory {
    me: ProcessId,
    home: Rc<Segment>,
    inbox: &'static Inbox,
    policy: Policy,
    /// How many times to look before yielding, when there are cores enough.
    spins: u32,
    directory: Directory,
    links: PeerMap<Link>,
    /// The peers that have opened a channel to this process. Only these are polled.
    sources: Vec<Peer>,
    newest_channel: u64,
    single_copy: bool,
    porter: Option<PorterAddress>,
    ends: Ends,
}

#[derive(Default)]
struct Link {
    route: Option<Route>,
    inbound: Option<Inbound>,
    /// The peer's process id if its memory can be reached, once that has been tried.
    reach: Option<Option<libc::pid_t>>,
}

impl Link {
    #[inline]
    fn has_frame(&self) -> bool {
        self.inbound.as_ref().is_some_and(|inbound| inbound.ring.ready().is_some())
    }
}

/// All that a send needs.
struct Route {
    outbound: Outbound,
    stores: Stores,
    inbox: *const Inbox,
    _segment: Rc<Segment>,
}

/// With more ranks than cores, spinning only keeps the awaited rank from running.
fn policy(crowded: bool, spins: u32) -> Policy {
    let (spins, yields) = if crowded { (0, 64) } else { (spins, 4000) };
    Policy { short: SHORT, spins, yields }
}

/// Running out of mappings or memory in the middle of a message leaves no way to go on.
fn or_abort<T>(result: std::io::Result<T>) -> T {
    result.unwrap_or_else(|cause| tutti_bootstrap::abort(1, &format!("cannot map a message ring: {cause}")))
}

impl SharedMemory {
    fn inbox_of(&self, peer: Peer) -> Option<&Inbox> {
        let (job, rank) = self.directory.locate(peer);
        Some(job.segment.as_ref()?.inbox(rank))
    }

    #[cold]
    fn open_route(&mut self, to: Peer) -> Option<&mut Route> {
        let (job, rank) = self.directory.locate(to);
        let segment = job.segment.clone()?;
        let outbound = or_abort(Outbound::open(&segment, rank, self.me, self.home.ranks()));
        let route =
            Route { outbound, stores: Stores::default(), inbox: segment.inbox(rank), _segment: segment };
        Some(self.links.get_or_insert_with(to, Link::default).route.insert(route))
    }

    #[inline]
    fn accept_channels(&mut self) {
        let newest = self.inbox.newest_channel.load(Acquire);
        if newest != self.newest_channel {
            self.accept_channels_from(newest);
        }
    }

    #[cold]
    fn accept_channels_from(&mut self, newest: u64) {
        let mut offset = newest;
        while offset != self.newest_channel {
            let (inbound, label) = or_abort(Inbound::accept(&self.home, offset));
            let sender = label.sender();
            let peer = Peer(self.directory.intern(sender.job, label.ranks).peers.start + sender.rank);
            self.links.get_or_insert_with(peer, Link::default).inbound = Some(inbound);
            self.sources.push(peer);
            offset = label.older;
        }
        self.newest_channel = newest;
    }

    fn reach(&mut self, peer: Peer) -> Option<libc::pid_t> {
        if let Some(known) = self.links.get(peer).and_then(|link| link.reach) {
            return known;
        }
        let pid = Some(self.inbox_of(peer)?).filter(|_| self.single_copy).and_then(cross_memory::probe);
        *self.links.get_or_insert_with(peer, Link::default).reach.insert(pid)
    }
}

impl Transport for SharedMemory {
    type Doorbell = OwnBell;

    #[inline]
    fn policy(&self) -> &Policy {
        &self.policy
    }

    #[inline(always)]
    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool {
        let route = match self.links.get(to) {
            Some(Link { route: Some(route), .. }) => route,
            _ => match self.open_route(to) {
                Some(route) => route,
                None => return false,
            },
        };
        let len = payload.size();
        // SAFETY: the ring lends room for `len` bytes, aligned to a line unless they are few.
        let sent = route.outbound.ring.push(header, len, |room| unsafe {
            if len < stores::WORTH_CHOOSING { payload.write(room) } else { route.stores.write(payload, room) }
        });
        if sent {
            // SAFETY: the route keeps the inbox's segment mapped.
            unsafe { &*route.inbox }.ring();
            // Taking lines back from the reader now keeps that out of the next send's way.
            route.outbound.ring.look_ahead(len, arch::prefetch_for_write);
        }
        sent
    }

    #[inline]
    fn limits(&mut self, to: Peer) -> Limits {
        let route = self.links.get(to).and_then(|link| link.route.as_ref());
        let comfortable = route.map_or(SHORT, |route| route.outbound.ring.comfortable_len());
        // Fragments are small so that the reader starts soon after the writer.
        Limits { eager: EAGER_LIMIT, fragment: SHORT, long_fragment: comfortable.clamp(SHORT, LONG_FRAGMENT) }
    }

    #[inline]
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        self.accept_channels();
        while let Some(&peer) = self.sources.get(*cursor) {
            *cursor += 1;
            if self.links.get(peer).is_some_and(|link| link.has_frame()) {
                return Some(peer);
            }
        }
        None
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Frame> {
        match self.links.get(from) {
            Some(Link { inbound: Some(inbound), .. }) => inbound.ring.peek(),
            _ => {
                self.accept_channels();
                None
            }
        }
    }

    #[inline(always)]
    fn consume(&mut self, from: Peer) {
        if let Some(Link { inbound: Some(inbound), .. }) = self.links.get(from)
            && inbound.ring.pop()
            && let Some(inbox) = self.inbox_of(from)
        {
            inbox.ring();
        }
    }

    #[inline]
    fn doorbell(&self) -> OwnBell {
        OwnBell(self.inbox)
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        self.inbox_of(peer).is_none_or(|inbox| inbox.finished.load(Acquire) && ends::end_of(inbox).is_some())
    }

    fn take_ended(&mut self) -> Vec<(Peer, End)> {
        self.survey()
    }

    unsafe fn expose(&mut self, _: Peer, bytes: *const u8, _: usize) -> Option<Exposure> {
        Some(Exposure([bytes as u64, 0]))
    }

    unsafe fn read(&mut self, from: Peer, what: Exposure, offset: usize, into: *mut u8, len: usize) -> bool {
        let remote = what.0[0] + offset as u64;
        // SAFETY: passed on from the caller.
        self.reach(from).is_some_and(|pid| unsafe { cross_memory::read(pid, remote, into, len) })
    }

    fn is_attentive(&mut self, peer: Peer) -> bool {
        // A peer that has just sent is usually on its way into a wait, so it is given a microsecond or two.
        let soon =
            |inbox: &Inbox| (0..64).inspect(|_| hint::spin_loop()).any(|_| inbox.attentive.0.load(Relaxed));
        self.policy.spins > 0 && peer != Peer(self.me.rank) && self.inbox_of(peer).is_some_and(soon)
    }
}

/// The doorbell in this process's own inbox.
#[derive(Clone, Copy)]
pub struct OwnBell(&'static Inbox);

impl Doorbell for OwnBell {
    #[inline]
    fn set_attentive(self, attentive: bool) {
        self.0.attentive.0.store(attentive, Relaxed);
    }

    fn yield_now(self) {
        std::thread::yield_now();
    }

    fn arm(self) -> u32 {
        self.0.bell.arm()
    }

    fn sleep(self, ticket: u32, limit: Duration) {
        self.0.sleep(ticket, limit);
    }

    fn ring(self) {
        self.0.ring();
    }
}
