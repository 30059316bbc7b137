//! The transport between processes on one host: a ring in shared memory for each ordered pair.
//!
//! This crate knows no launcher, and does not number peers: the router tells it both.

mod affinity;
mod attach;
mod bounce;
mod channel;
mod connection;
mod cores;
mod doorbell;
mod fd_server;
mod free_list;
mod home;
mod jobs;
mod overflow;
mod region;
mod ring;
mod segment;
mod shared_copy;
mod single_copy;
mod stores;
mod sync;
mod wake_socket;

use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

pub use attach::Config;
use channel::{Inbound, LONG_FRAGMENT, Outbound};
use connection::{Connection, Route};
pub use fd_server::FdServerAddress;
pub use home::Home;
use home::Homes;
use jobs::Jobs;
pub use region::Region;
use segment::{Inbox, Segment};

use tutti_transport::{
    Doorbell, EAGER_LIMIT, End, Exposure, Frame, Header, Payload, Peer, PeerMap, Policy, ProcessId, SHORT,
    Transport,
};

/// This process's end of the shared-memory transport.
pub struct SharedMemory {
    me: ProcessId,
    home: Rc<Segment>,
    inbox: &'static Inbox,
    policy: Policy,
    /// How many times to look before yielding, when there are cores enough.
    spins: u32,
    jobs: Jobs,
    homes: Box<Homes>,
    connections: PeerMap<Connection>,
    /// The peers that have opened a channel to this process. Only these are polled.
    sources: Vec<Peer>,
    /// The channels from jobs that have not been attached yet.
    early_channels: Vec<(ProcessId, Inbound)>,
    newest_channel: u64,
    single_copy: bool,
    /// From this length on, a message is read even if its sender could stream it.
    single_copy_from: usize,
    fd_server: Option<FdServerAddress>,
}

/// With more ranks than cores, spinning only keeps the awaited rank from running.
fn policy(oversubscribed: bool, spins: u32) -> Policy {
    let (spins, yields) = if oversubscribed { (0, 64) } else { (spins, 4000) };
    Policy { short: SHORT, spins, yields }
}

/// As [`Config::abort`].
static ABORT: OnceLock<fn(&str) -> !> = OnceLock::new();

/// Running out of mappings or memory in the middle of a message leaves no way to go on.
fn or_abort<T>(result: std::io::Result<T>) -> T {
    result.unwrap_or_else(|cause| ABORT.wait()(&format!("cannot map a message ring: {cause}")))
}

impl SharedMemory {
    fn inbox_of(&self, peer: Peer) -> Option<&Inbox> {
        self.jobs.locate(peer).map(|(segment, rank)| segment.inbox(rank))
    }

    #[cold]
    fn open_route(&mut self, to: Peer) -> Option<&mut Connection> {
        let (segment, rank) = self.jobs.locate(to).map(|(segment, rank)| (segment.clone(), rank))?;
        let outbound = or_abort(Outbound::open(&segment, rank, self.me));
        let connection = self.connections.get_or_insert_with(to, Connection::default);
        connection.open(outbound, segment, rank);
        Some(connection)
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
            let (inbound, label) = or_abort(Inbound::accept(&self.home, self.me.rank, offset));
            self.add_channel(label.sender(), inbound);
            offset = label.older;
        }
        self.newest_channel = newest;
    }

    fn add_channel(&mut self, sender: ProcessId, inbound: Inbound) {
        let Some(peer) = self.jobs.peer(sender) else { return self.early_channels.push((sender, inbound)) };
        self.connections.get_or_insert_with(peer, Connection::default).inbound = Some(inbound);
        self.sources.push(peer);
    }

    /// Whether the kernel copies between this process and a peer. If so, the peer can most likely read here too.
    pub fn can_copy_with(&mut self, peer: Peer) -> bool {
        self.reach(peer).is_some()
    }

    fn reach(&mut self, peer: Peer) -> Option<u32> {
        if let Some(known) = self.connections.get(peer).and_then(|connection| connection.reach) {
            return known;
        }
        let pid = Some(self.inbox_of(peer)?).filter(|_| self.single_copy).and_then(single_copy::probe);
        *self.connections.get_or_insert_with(peer, Connection::default).reach.insert(pid)
    }
}

impl Transport for SharedMemory {
    type Doorbell = OwnDoorbell;

    #[inline]
    fn policy(&self) -> &Policy {
        &self.policy
    }

    #[inline(always)]
    fn send<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool {
        let connection = match self.connections.get(to) {
            Some(connection @ Connection { route: Some(_), .. }) => connection,
            _ => match self.open_route(to) {
                Some(connection) => connection,
                None => return false,
            },
        };
        connection.send(header, payload)
    }

    fn make_room(&mut self, to: Peer, limit: usize, is_urgent: bool) -> bool {
        self.connections
            .get(to)
            .and_then(|connection| connection.route.as_mut())
            .is_some_and(|route| route.make_room(limit, is_urgent))
    }

    fn has_stalled(&mut self, to: Peer) -> bool {
        self.connections
            .get(to)
            .and_then(|connection| connection.route.as_ref())
            .is_some_and(Route::has_stalled)
    }

    #[inline]
    fn fragment(&mut self, to: Peer, len: usize, is_gathered: bool) -> usize {
        let route = self.connections.get(to).and_then(|connection| connection.route.as_ref());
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
            if self.connections.get(peer).is_some_and(|connection| connection.has_frame()) {
                return Some(peer);
            }
        }
        None
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Frame> {
        match self.connections.get(from) {
            Some(connection @ Connection { inbound: Some(_), .. }) => connection.peek(),
            _ => {
                self.accept_channels();
                None
            }
        }
    }

    #[inline(always)]
    fn consume(&mut self, from: Peer) {
        if let Some(connection) = self.connections.get(from)
            && connection.consume()
            && let Some(inbox) = self.inbox_of(from)
        {
            inbox.ring();
        }
    }

    #[inline]
    fn doorbell(&self) -> OwnDoorbell {
        OwnDoorbell(self.inbox)
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        self.has_ended_cleanly(peer)
    }

    fn take_ended(&mut self) -> Vec<(Peer, End)> {
        self.survey()
    }

    unsafe fn expose(&mut self, _: Peer, bytes: *const u8, _: usize) -> Option<Exposure> {
        Some(Exposure([bytes as u64, 0]))
    }

    unsafe fn read(
        &mut self,
        from: Peer,
        what: Exposure,
        into: *mut u8,
        len: usize,
        loan: Option<Exposure>,
    ) -> bool {
        let Some(pid) = self.reach(from) else { return false };
        // SAFETY: passed on from the caller.
        unsafe {
            match loan.zip(self.inbox_of(from)) {
                Some((loan, sender)) => {
                    single_copy::read_with_help(self.inbox, loan, (pid, sender), what.0[0], len)
                }
                None => tutti_sys::memory::remote::read(pid, what.0[0], into, len),
            }
        }
    }

    fn prefers_read(&mut self, from: Peer, len: usize) -> bool {
        self.policy.spins == 0 || from == Peer(self.me.rank) || len >= self.single_copy_from
    }

    fn can_read_in_turn(&mut self, peer: Peer) -> bool {
        self.policy.spins == 0 && self.reach(peer).is_some()
    }

    unsafe fn lend(&mut self, to: Peer, room: *mut u8, len: usize) -> Option<Exposure> {
        (self.policy.spins > 0 && to != Peer(self.me.rank) && self.reach(to).is_some())
            .then(|| single_copy::lend(self.inbox, room, len))
    }

    unsafe fn help(&mut self, lender: Peer, room: Exposure, bytes: *const u8, len: usize) {
        if let (Some(pid), Some(inbox)) = (self.reach(lender), self.inbox_of(lender)) {
            // SAFETY: passed on from the caller.
            unsafe { single_copy::help((pid, inbox), room, bytes, len) }
        }
    }
}

/// The doorbell in this process's own inbox.
#[derive(Clone, Copy)]
pub struct OwnDoorbell(&'static Inbox);

impl Doorbell for OwnDoorbell {
    fn yield_now(self) {
        affinity::yield_now();
    }

    fn arm(self) -> u32 {
        self.0.doorbell.arm()
    }

    fn sleep(self, ticket: u32, limit: Duration) {
        self.0.sleep(ticket, limit);
    }

    fn ring(self) {
        self.0.ring();
    }
}
