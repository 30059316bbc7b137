//! All of a process's connections, under one `epoll`.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use slab::Slab;
use tutti_sys::limits::{self, Resource};
use tutti_sys::poll::{Epoll, EventFlags};
use tutti_sys::socket::{is_hang_up, tcp};
use tutti_transport::fabric::{Contact, Fabric, Loss, Member};
use tutti_transport::{
    EAGER_LIMIT, Frame, Frames, GetRequest, GetStatus, Header, Limits, Payload, Peer, PeerMap, ProcessId,
    RemoteKey, RemoteMemory, Secret,
};

use crate::connection::{Connection, Item, MAX_FRAME, RECORD, Record, SendQueue, Socket, Span};
use crate::flusher::Flusher;
use crate::pending::PendingWriters;
use crate::{Address, ConnectionManager};

/// Frames are coalesced until there are this many bytes.
const BATCH: usize = 16 << 10;

/// A send queue that holds this much takes no more frames.
const BACKLOG: usize = 64 << 10;

/// The reads from one socket before the next has its turn.
const READS: usize = 8;

/// How often connections are checked for a timeout, and idle ones give their buffers back.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// What `epoll` calls the manager. Connections go by their peers' numbers.
const MANAGER: u64 = u64::MAX;

/// To how many processes of other jobs a check connects. Only a connection tells of such a process's death.
const CONNECTS_PER_CHECK: usize = 64;

/// A peer that has been introduced.
struct Unconnected {
    id: ProcessId,
    /// Until the manager is asked to connect.
    contact: Option<(Secret, Address)>,
    has_frames: bool,
}

impl Unconnected {
    fn connect(&mut self, manager: &ConnectionManager) {
        if let Some((secret, address)) = self.contact.take() {
            manager.connect(self.id, secret, address);
        }
    }
}

/// This process's end of the TCP fabric.
pub struct Tcp {
    me: Member,
    address: String,
    timeout: Duration,
    manager: ConnectionManager,
    flusher: Flusher,
    pending: PendingWriters,
    epoll: Epoll,
    unconnected: HashMap<Peer, Unconnected>,
    other_jobs: HashMap<ProcessId, Peer>,
    /// Processes of other jobs that have connected before their introduction here.
    unintroduced: HashMap<ProcessId, Arc<TcpStream>>,
    /// The ranks of this job that have been forgotten. A connection of theirs may still be on its way.
    forgotten: HashSet<Peer>,
    connections: PeerMap<Connection>,
    open: Vec<Peer>,
    /// The peers that may have frames in their buffers.
    ready: Vec<Peer>,
    /// The peers whose frames are held back.
    coalescing: Vec<Peer>,
    /// Counts the rounds of progress.
    round: u64,
    registrations: Slab<(Peer, Span)>,
    completed: VecDeque<u32>,
    lost: Vec<(Peer, Loss)>,
    has_finished: bool,
    next_check: Instant,
}

impl Tcp {
    /// Listens, on all interfaces or on the one named. A peer that is silent for `timeout` is lost.
    pub fn open(me: Member, interface: Option<&str>, timeout: Duration) -> io::Result<Self> {
        allow_descriptors(me.ranks.into());
        let flusher = Flusher::start()?;
        let pending = PendingWriters::new(flusher.clone());
        let writers = pending.clone();
        let hook = move |process, stream: &_| writers.connect(process, stream);
        let (manager, address) = ConnectionManager::listening(me.id, me.secret, interface, timeout, hook)?;
        let epoll = Epoll::new()?;
        epoll.add(&manager, MANAGER, EventFlags::IN)?;
        Ok(Self {
            me,
            address: address.to_string(),
            timeout,
            manager,
            flusher,
            pending,
            epoll,
            unconnected: HashMap::new(),
            other_jobs: HashMap::new(),
            unintroduced: HashMap::new(),
            forgotten: HashSet::new(),
            connections: PeerMap::default(),
            open: Vec::new(),
            ready: Vec::new(),
            coalescing: Vec::new(),
            round: 0,
            registrations: Slab::new(),
            completed: VecDeque::new(),
            lost: Vec::new(),
            has_finished: false,
            next_check: Instant::now() + CHECK_INTERVAL,
        })
    }

    /// Attends to the sockets that are ready.
    fn progress(&mut self) {
        self.begin_round();
        for (token, flags) in self.epoll.ready(&mut [MaybeUninit::uninit(); 64]) {
            if token == MANAGER {
                self.take_events();
                continue;
            }
            let peer = Peer(token as u32);
            if flags.contains(EventFlags::OUT) {
                self.write(peer, SendQueue::flush);
            }
            if flags != EventFlags::OUT {
                self.receive(peer, READS);
            }
        }
    }

    /// The caller has stopped sending, so nothing is gained by holding frames back.
    #[inline]
    fn begin_round(&mut self) {
        self.round += 1;
        while let Some(peer) = self.coalescing.pop() {
            self.write(peer, SendQueue::flush);
        }
    }

    fn take_events(&mut self) {
        while let Some((process, stream)) = self.manager.take_event() {
            let is_ours = process.job == self.me.id.job && process.rank < self.me.ranks;
            let peer =
                if is_ours { Some(Peer(process.rank)) } else { self.other_jobs.get(&process).copied() };
            match (peer, stream) {
                (Some(peer), _) if self.forgotten.contains(&peer) => _ = self.pending.take(process),
                (Some(peer), Ok(stream)) => self.add_connection(peer, process, stream),
                (Some(peer), Err(cause)) => self.lost.push((peer, Loss::Absent(cause))),
                (None, stream) => self.unintroduced.extend(stream.map(|stream| (process, stream))),
            }
        }
    }

    fn add_connection(&mut self, peer: Peer, process: ProcessId, stream: Arc<TcpStream>) {
        let (socket, Some(writer)) = (Socket(stream), self.pending.take(process)) else { return };
        if let Err(cause) = self.epoll.add(&socket, peer.0.into(), EventFlags::IN) {
            return self.lost.push((peer, Loss::Unreachable(cause.to_string())));
        }
        self.connections.get_or_insert_with(peer, || Connection::new(socket, writer));
        self.unconnected.remove(&peer);
        self.open.push(peer);
        if self.has_finished {
            self.write_record(peer, Record::Finished(true));
        }
        self.write(peer, SendQueue::flush);
    }

    /// Writes to a peer, and arranges for whatever is left over to follow.
    #[inline]
    fn write(&mut self, to: Peer, work: impl FnOnce(&mut SendQueue, &mut Socket) -> io::Result<()>) {
        let Some(connection) = self.connections.get(to) else { return };
        let mut writer = connection.writer.lock();
        writer.write(work);
        self.flusher.schedule(&connection.writer, &mut writer);
        let is_blocked = !writer.queue.is_empty();
        connection.is_in_use = true;
        if is_blocked != std::mem::replace(&mut connection.is_blocked, is_blocked) {
            let events = if is_blocked { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
            self.epoll.modify(&connection.socket, to.0.into(), events);
        }
    }

    fn write_record(&mut self, to: Peer, record: Record) {
        self.write(to, |queue, socket| {
            queue.push(record);
            queue.flush(socket)
        });
    }

    /// Acts on what a peer has sent, up to its next frame or that frame's header. Reads at most so many times.
    #[inline]
    fn receive(&mut self, from: Peer, reads: usize) -> Option<Item> {
        self.try_receive(from, reads).unwrap_or_else(|cause| {
            self.close(from, cause);
            None
        })
    }

    #[inline]
    fn try_receive(&mut self, from: Peer, mut reads: usize) -> io::Result<Option<Item>> {
        while let Some(connection) = self.connections.get(from) {
            match connection.received.next()? {
                item @ Some(Item::Frame(_) | Item::Header(..)) => {
                    if !std::mem::replace(&mut connection.is_ready, true) {
                        self.ready.push(from);
                    }
                    connection.is_in_use = true;
                    return Ok(item);
                }
                Some(Item::Get { key, len }) => self.answer_get(from, key, len)?,
                Some(Item::GetDone(token)) => {
                    self.completed.push_back(token);
                    // Someone is waiting for this, and another read would most likely be in vain.
                    reads = 0;
                }
                Some(Item::Finished(finished)) => connection.peer_has_finished = finished,
                None if reads > 0
                    && !connection.is_closed
                    && connection.received.fill(&mut connection.socket)? =>
                {
                    reads -= 1
                }
                None => break,
            }
        }
        Ok(None)
    }

    fn answer_get(&mut self, to: Peer, key: u64, len: u64) -> io::Result<()> {
        let registered = self.registrations.get(key as usize);
        let allowed =
            registered.filter(|(reader, span)| *reader == to && (1..=span.len as u64).contains(&len));
        let &(_, span) =
            allowed.ok_or_else(|| io::Error::other("it has asked for what was not registered"))?;
        self.write(to, |queue, socket| {
            // SAFETY: the registration lasts until the peer has had these bytes, or the connection is closed.
            unsafe { queue.push_span(Span { len: len as usize, ..span }) };
            queue.flush(socket)
        });
        Ok(())
    }

    #[cold]
    fn close(&mut self, peer: Peer, cause: io::Error) {
        let Some(connection @ Connection { is_closed: false, .. }) = self.connections.get(peer) else {
            return;
        };
        connection.is_closed = true;
        self.epoll.remove(&connection.socket);
        self.open.retain(|&other| other != peer);
        // The kernel tells the true cause once, to whichever call comes first.
        let mut writer = connection.writer.lock();
        writer.fail(cause);
        let cause = writer.failure.as_ref().expect("it has just failed");
        let loss = match cause {
            _ if connection.peer_has_finished => Loss::Left,
            cause if is_hang_up(cause) => Loss::Died,
            cause => Loss::Unreachable(cause.to_string()),
        };
        self.lost.push((peer, loss));
    }

    fn check_connections(&mut self) {
        let waiting =
            self.unconnected.values_mut().filter(|it| it.id.job != self.me.id.job && it.contact.is_some());
        waiting.take(CONNECTS_PER_CHECK).for_each(|peer| peer.connect(&self.manager));
        for peer in self.open.clone() {
            let connection = self.connections.get(peer).expect("it is open");
            if tcp::unanswered_for(&connection.socket.0) > self.timeout {
                self.close(peer, io::Error::other(format!("no answer in {:?}", self.timeout)));
            } else if !std::mem::take(&mut connection.is_in_use) {
                connection.received.shrink();
                let queue = &mut connection.writer.lock().queue;
                if queue.is_empty() {
                    *queue = SendQueue::default();
                }
            }
        }
    }
}

/// Lets this process have so many descriptors beside the program's, and tells whether it may. The usual limit of 1,024
/// is too low for a rank that talks to everyone in a large job.
pub fn allow_descriptors(count: u64) -> bool {
    let (limit, is_enough) = (limits::soft(Resource::Nofile), |limit| count <= limit / 2);
    if !is_enough(limit) {
        // If this fails, a connection that finds no descriptor will say so.
        _ = limits::set_soft(Resource::Nofile, (limit + count).max(2 * count));
    }
    is_enough(limits::soft(Resource::Nofile))
}

impl Fabric for Tcp {
    fn address(&self) -> &[u8] {
        self.address.as_bytes()
    }

    fn limits(&self) -> Limits {
        Limits { eager: EAGER_LIMIT, fragment: MAX_FRAME, long_fragment: MAX_FRAME }
    }

    fn knows(&mut self, peer: Peer) -> bool {
        self.connections.get(peer).is_some() || self.unconnected.contains_key(&peer)
    }

    fn introduce(&mut self, peer: Peer, contact: &Contact) -> io::Result<()> {
        let address = str::from_utf8(&contact.address).ok().and_then(Address::parse);
        let address = address.ok_or_else(|| io::Error::other("its address is not one for TCP"))?;
        if contact.id.job != self.me.id.job {
            self.other_jobs.insert(contact.id, peer);
            allow_descriptors(u64::from(self.me.ranks) + self.other_jobs.len() as u64);
        }
        if let Some(stream) = self.unintroduced.remove(&contact.id) {
            self.add_connection(peer, contact.id, stream);
        }
        if !self.knows(peer) {
            self.unconnected.insert(
                peer,
                Unconnected { id: contact.id, contact: Some((contact.secret, address)), has_frames: false },
            );
        }
        Ok(())
    }

    fn connect(&mut self, peer: Peer) {
        if let Some(peer) = self.unconnected.get_mut(&peer) {
            peer.connect(&self.manager);
        }
    }

    fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        let Some(connection) = self.connections.get(to) else {
            let Some(peer) = self.unconnected.get_mut(&to) else { return false };
            peer.connect(&self.manager);
            peer.has_frames = true;
            return self.pending.send(peer.id, header, payload);
        };
        let mut writer = connection.writer.lock();
        let held = writer.queue.buffered();
        if connection.is_blocked && held >= BACKLOG {
            return false;
        }
        if (connection.is_blocked
            || connection.coalescer.should_hold(self.round) && held + payload.size() < BATCH)
            && writer.failure.is_none()
        {
            writer.queue.push_frame(header, payload);
            self.flusher.schedule(&connection.writer, &mut writer);
            if held == 0 {
                self.coalescing.push(to);
            }
            return true;
        }
        drop(writer);
        self.write(to, |queue, socket| queue.write_frame(socket, header, payload));
        self.connections.get(to).expect("it has just been used").coalescer.note_write();
        true
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.epoll.as_fd())
    }

    fn set_finished(&mut self, finished: bool) {
        self.manager.set_preamble(&Record::Finished(finished).encode());
        self.take_events();
        self.has_finished = finished;
        for peer in self.open.clone() {
            self.write_record(peer, Record::Finished(finished));
        }
    }

    fn has_received_all(&mut self) -> bool {
        self.take_events();
        let mut ranks = self.open.iter().filter(|peer| peer.0 < self.me.ranks);
        ranks.all(|&peer| self.connections.get(peer).is_some_and(|connection| connection.peer_has_finished))
    }

    fn take_lost(&mut self) -> Vec<(Peer, Loss)> {
        if Instant::now() >= self.next_check {
            self.check_connections();
            self.next_check = Instant::now() + CHECK_INTERVAL;
        }
        std::mem::take(&mut self.lost)
    }
}

impl Frames for Tcp {
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        // A frame that is about to be received in place goes before the other sockets.
        if *cursor == 0 && self.ready.last().copied().and_then(|peer| self.peek_header(peer)).is_none() {
            self.progress();
        }
        while let Some(&peer) = self.ready.get(*cursor) {
            if self.receive(peer, 0).is_some() {
                *cursor += 1;
                return Some(peer);
            }
            self.ready.swap_remove(*cursor);
            if let Some(connection) = self.connections.get(peer) {
                connection.is_ready = false;
            }
        }
        None
    }

    fn peek(&mut self, from: Peer) -> Option<Frame> {
        let item = self.receive(from, 0).or_else(|| {
            if self.connections.get(from).is_some() {
                self.begin_round()
            } else {
                self.progress()
            }
            self.receive(from, READS)
        });
        if let Item::Frame(frame) = item? { Some(frame) } else { None }
    }

    fn peek_header(&mut self, from: Peer) -> Option<(Header, usize)> {
        if let Item::Header(header, len) = self.receive(from, 0)? { Some((header, len)) } else { None }
    }

    unsafe fn receive_in_place(&mut self, from: Peer, to: Option<(*mut u8, u32)>) {
        let received = &mut self.connections.get(from).expect("it has a frame").received;
        match to {
            // SAFETY: passed on from the caller.
            Some((into, token)) => unsafe { received.receive_in_place(into, token) },
            None => received.buffer_frame(),
        }
        self.receive(from, READS);
    }

    fn consume(&mut self, from: Peer) {
        self.connections.get(from).expect("it has a frame").received.consume();
    }

    fn take_completed(&mut self) -> Option<u32> {
        self.completed.pop_front()
    }

    fn before_sleep(&mut self) -> Duration {
        self.begin_round();
        // No event tells of the acknowledgements that a finished process waits for.
        if self.has_finished { Duration::from_millis(1) } else { Duration::MAX }
    }

    fn is_flushed(&mut self) -> bool {
        // A socket that is closed with bytes unread drops those that it has not delivered. Only the last record
        // need not be waited for, which spares the pause before an acknowledgement.
        self.unconnected.values().all(|peer| !peer.has_frames)
            && self.open.iter().all(|&peer| {
                let connection = self.connections.get(peer).expect("it is open");
                connection.writer.lock().queue.is_empty()
                    && !(self.has_finished && tcp::unacknowledged(&connection.socket.0) > RECORD)
            })
    }

    fn forget(&mut self, peer: Peer) {
        self.close(peer, ErrorKind::UnexpectedEof.into());
        self.lost.retain(|&(other, _)| other != peer);
        self.connections.remove(peer);
        self.unconnected.remove(&peer);
        if peer.0 < self.me.ranks {
            self.forgotten.insert(peer);
            self.pending.take(ProcessId { rank: peer.0, ..self.me.id });
        }
        for (process, _) in self.other_jobs.extract_if(|_, other| *other == peer) {
            self.manager.forget(process);
            self.pending.take(process);
        }
    }

    fn remote_memory(&mut self, _: Peer) -> Option<&mut dyn RemoteMemory> {
        Some(self)
    }
}

impl RemoteMemory for Tcp {
    unsafe fn register(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<RemoteKey> {
        Some(RemoteKey([self.registrations.insert((to, Span { bytes, len })) as u64, 0]))
    }

    fn deregister(&mut self, key: RemoteKey) {
        self.registrations.remove(key.0[0] as usize);
    }

    unsafe fn get(&mut self, from: Peer, GetRequest { key, into, len, token, .. }: GetRequest) -> GetStatus {
        // With no connection, the peer has been forgotten since its RTS.
        if let Some(connection) = self.connections.get(from) {
            // SAFETY: passed on from the caller.
            unsafe { connection.received.expect_get(into, len, token) };
            self.write_record(from, Record::Get { key: key.0[0], len: len as u64 });
        }
        GetStatus::Started
    }
}
