//! The transport between processes on one host: a ring in shared memory for each ordered pair.

mod bell;
mod channel;
mod cores;
mod cross_memory;
mod directory;
mod ends;
mod jobs;
mod knocker;
mod link;
mod memory;
mod porter;
mod region;
mod ring;
mod seat;
mod segment;
mod shuttles;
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
use link::Link;
pub use porter::PorterAddress;
pub use region::Region;
use segment::{Inbox, Segment};

use crate::{
    Doorbell, EAGER_LIMIT, End, Exposure, Frame, Header, Payload, Peer, PeerMap, Policy, ProcessId, SHORT,
    Transport,
};

/// Room that was lent longer ago is not written to: its owner may have died, and its process id be another's.
const LOAN: Duration = Duration::from_millis(10);

/// This process's end of the shared-memory transport.
pub struct SharedMemory {
    me: ProcessId,
    /// Its place among its job's ranks on this host.
    resident: u32,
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
    fn open_route(&mut self, to: Peer) -> Option<&mut Link> {
        let (job, rank) = self.directory.locate(to);
        let segment = job.segment.clone()?;
        let outbound = or_abort(Outbound::open(&segment, rank, self.me, self.home.ranks()));
        let link = self.links.get_or_insert_with(to, Link::default);
        link.open(outbound, segment, rank);
        Some(link)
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
        let link = match self.links.get(to) {
            Some(link @ Link { route: Some(_), .. }) => link,
            _ => match self.open_route(to) {
                Some(link) => link,
                None => return false,
            },
        };
        link.send(header, payload)
    }

    #[inline]
    fn fragment(&mut self, to: Peer, len: usize, is_gathered: bool) -> usize {
        let route = self.links.get(to).and_then(|link| link.route.as_ref());
        let comfortable = route.map_or(SHORT, |route| route.outbound.ring.comfortable_len());
        // A reader with a core of its own starts on the first fragment while the next is written. Gathering is slow
        // enough to pay for more of them.
        let wanted = match (self.policy.spins, is_gathered) {
            (0, _) => len,
            (_, false) => (len / 4).max(SHORT),
            (_, true) => (len / 16).max(SHORT / 2),
        };
        wanted.next_power_of_two().min(comfortable.clamp(SHORT, LONG_FRAGMENT))
    }

    #[inline]
    fn eager_limit(&mut self, _: Peer) -> usize {
        EAGER_LIMIT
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
            Some(link @ Link { inbound: Some(_), .. }) => link.peek(),
            _ => {
                self.accept_channels();
                None
            }
        }
    }

    #[inline(always)]
    fn consume(&mut self, from: Peer) {
        if let Some(link) = self.links.get(from)
            && link.consume()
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

    fn can_read_in_turn(&mut self, peer: Peer) -> bool {
        self.policy.spins == 0 && self.reach(peer).is_some()
    }

    fn can_share_copies(&mut self, peer: Peer) -> bool {
        self.policy.spins > 0 && peer != Peer(self.me.rank) && self.reach(peer).is_some()
    }

    unsafe fn lend(&mut self, room: *mut u8, len: usize) -> Exposure {
        tutti_arch::declare_written(room, len);
        Exposure([room as u64, self.now().as_nanos() as u64])
    }

    unsafe fn write(
        &mut self,
        to: Peer,
        Exposure([room, since]): Exposure,
        bytes: *const u8,
        len: usize,
    ) -> bool {
        let is_fresh = self.now().abs_diff(Duration::from_nanos(since)) < LOAN;
        // SAFETY: passed on from the caller.
        is_fresh && self.reach(to).is_some_and(|pid| unsafe { cross_memory::write(pid, room, bytes, len) })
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
        seat::yield_now();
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
