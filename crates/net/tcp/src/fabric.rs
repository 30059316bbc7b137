//! All of a process's links, under one `epoll`.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use slab::Slab;
use tutti_transport::fabric::{Contact, Fabric, Loss, Member};
use tutti_transport::trust::Secret;
use tutti_transport::{EAGER_LIMIT, Exposure, Frame, Header, Limits, Payload, Peer, PeerMap, ProcessId};

use crate::early::Early;
use crate::flusher::Flusher;
use crate::link::{Item, Link, Loan, MAX_FRAME, Outbox, RECORD, Record};
use crate::socket::{Socket, silence};
use crate::{Address, Gate};

/// Frames wait for company until there are this many bytes.
const BATCH: usize = 16 << 10;

/// An outbox that holds this much takes no more frames.
const BACKLOG: usize = 64 << 10;

/// The reads from one socket before the next has its turn.
const READS: usize = 8;

/// How often links are checked for silence, and idle ones give their buffers back.
const SURVEYS: Duration = Duration::from_secs(1);

/// What `epoll` calls the gate. Links go by their peers' numbers.
const GATE: u64 = u64::MAX;

/// How many processes of other jobs a survey calls. Only a connection tells of such a process's death.
const CALLS_PER_SURVEY: usize = 64;

/// A peer that has been introduced.
struct Unlinked {
    id: ProcessId,
    /// Until it is called.
    way: Option<(Secret, Address)>,
    has_frames: bool,
}

impl Unlinked {
    fn call(&mut self, gate: &Gate) {
        if let Some((secret, address)) = self.way.take() {
            gate.dial(self.id, secret, address);
        }
    }
}

/// This process's end of the TCP fabric.
pub struct Tcp {
    me: Member,
    address: String,
    timeout: Duration,
    gate: Gate,
    flusher: Flusher,
    early: Early,
    epoll: OwnedFd,
    unlinked: HashMap<Peer, Unlinked>,
    foreigners: HashMap<ProcessId, Peer>,
    /// Processes of other jobs that have called before their introduction here.
    unintroduced: HashMap<ProcessId, Arc<TcpStream>>,
    links: PeerMap<Link>,
    open: Vec<Peer>,
    /// The peers that may have frames in their inboxes.
    listed: Vec<Peer>,
    /// The peers whose frames wait for company.
    gathering: Vec<Peer>,
    /// Counts the looks at the network.
    round: u64,
    exposures: Slab<(Peer, Loan)>,
    fetched: VecDeque<u32>,
    lost: Vec<(Peer, Loss)>,
    has_finished: bool,
    next_survey: Instant,
}

impl Tcp {
    /// Listens, on all interfaces or on the one named. A peer that is silent for `timeout` is lost.
    pub fn open(me: Member, interface: Option<&str>, timeout: Duration) -> io::Result<Self> {
        allow_descriptors(me.ranks.into());
        let flusher = Flusher::start()?;
        let early = Early::new(flusher.clone());
        let gates = early.clone();
        let hook =
            move |process, stream: &Arc<TcpStream>| gates.connect(process, Socket::new(stream.clone()));
        let (gate, address) = Gate::listening(me.id, me.secret, interface, timeout, hook)?;
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        epoll::add(&epoll, &gate, EventData::new_u64(GATE), EventFlags::IN)?;
        let (unlinked, foreigners, links, open, listed, gathering, exposures, fetched, lost) =
            Default::default();
        Ok(Self {
            me,
            address: address.to_string(),
            timeout,
            gate,
            flusher,
            early,
            epoll,
            unlinked,
            foreigners,
            unintroduced: HashMap::new(),
            links,
            open,
            listed,
            gathering,
            round: 0,
            exposures,
            fetched,
            lost,
            has_finished: false,
            next_survey: Instant::now() + SURVEYS,
        })
    }

    /// Attends to the sockets that are ready.
    fn drive(&mut self) {
        self.begin_round();
        let mut room = [MaybeUninit::uninit(); 64];
        let Ok((events, _)) = epoll::wait(&self.epoll, &mut room, Some(&Timespec::default())) else { return };
        for &mut epoll::Event { flags, data } in events {
            if data.u64() == GATE {
                self.take_news();
                continue;
            }
            let peer = Peer(data.u64() as u32);
            if flags.contains(EventFlags::OUT) {
                self.write(peer, Outbox::flush);
            }
            if flags != EventFlags::OUT {
                self.look(peer, READS);
            }
        }
    }

    /// The caller has stopped sending, so nothing is gained by holding frames back.
    #[inline]
    fn begin_round(&mut self) {
        self.round += 1;
        while let Some(peer) = self.gathering.pop() {
            self.write(peer, Outbox::flush);
        }
    }

    fn take_news(&mut self) {
        while let Some((process, stream)) = self.gate.take_news() {
            let is_ours = process.job == self.me.id.job && process.rank < self.me.ranks;
            let peer =
                if is_ours { Some(Peer(process.rank)) } else { self.foreigners.get(&process).copied() };
            match (peer, stream) {
                (Some(peer), Ok(stream)) => self.adopt(peer, process, stream),
                (Some(peer), Err(cause)) => self.lost.push((peer, Loss::Absent(cause))),
                (None, stream) => self.unintroduced.extend(stream.map(|stream| (process, stream))),
            }
        }
    }

    fn adopt(&mut self, peer: Peer, process: ProcessId, stream: Arc<TcpStream>) {
        let (socket, Some(writer)) = (Socket::new(stream), self.early.take(process)) else { return };
        if let Err(cause) =
            epoll::add(&self.epoll, &socket, EventData::new_u64(peer.0.into()), EventFlags::IN)
        {
            return self.lost.push((peer, Loss::Unreachable(cause.to_string())));
        }
        self.links.get_or_insert_with(peer, || Link::new(socket, writer));
        self.unlinked.remove(&peer);
        self.open.push(peer);
        if self.has_finished {
            self.write_record(peer, Record::Finished(true));
        }
        self.write(peer, Outbox::flush);
    }

    /// Writes to a link, and arranges for whatever is left over to follow.
    #[inline]
    fn write(&mut self, to: Peer, work: impl FnOnce(&mut Outbox, &mut Socket) -> io::Result<()>) {
        let Some(link) = self.links.get(to) else { return };
        let mut writer = link.writer.lock();
        writer.write(work);
        self.flusher.entrust(&link.writer, &mut writer);
        let is_blocked = !writer.outbox.is_empty();
        link.is_in_use = true;
        if is_blocked != std::mem::replace(&mut link.is_blocked, is_blocked) {
            let events = if is_blocked { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
            // This fails only for a link that has been closed.
            let _ = epoll::modify(&self.epoll, &link.socket, EventData::new_u64(to.0.into()), events);
        }
    }

    fn write_record(&mut self, to: Peer, record: Record) {
        self.write(to, |outbox, socket| {
            outbox.push(record);
            outbox.flush(socket)
        });
    }

    /// Acts on what a peer has sent, up to its next frame or a glimpse of that. Reads at most so many times.
    #[inline]
    fn look(&mut self, from: Peer, reads: usize) -> Option<Item> {
        self.try_look(from, reads).unwrap_or_else(|cause| {
            self.close(from, cause);
            None
        })
    }

    #[inline]
    fn try_look(&mut self, from: Peer, mut reads: usize) -> io::Result<Option<Item>> {
        while let Some(link) = self.links.get(from) {
            match link.inbox.next()? {
                item @ Some(Item::Frame(_) | Item::Glimpse(..)) => {
                    if !std::mem::replace(&mut link.is_listed, true) {
                        self.listed.push(from);
                    }
                    link.is_in_use = true;
                    return Ok(item);
                }
                Some(Item::Fetch { key, len }) => self.serve(from, key, len)?,
                Some(Item::Fetched(token)) => {
                    self.fetched.push_back(token);
                    // Someone is waiting for this, and another read would most likely be in vain.
                    reads = 0;
                }
                Some(Item::Finished(finished)) => link.peer_has_finished = finished,
                None if reads > 0 && !link.is_closed && link.inbox.fill(&mut link.socket)? => reads -= 1,
                None => break,
            }
        }
        Ok(None)
    }

    fn serve(&mut self, to: Peer, key: u64, len: u64) -> io::Result<()> {
        let exposed = self.exposures.get(key as usize);
        let allowed = exposed.filter(|(reader, loan)| *reader == to && (1..=loan.len as u64).contains(&len));
        let &(_, loan) = allowed.ok_or_else(|| io::Error::other("it has asked for what was not offered"))?;
        self.write(to, |outbox, socket| {
            // SAFETY: the exposure lasts until the peer has had these bytes, or the link is closed.
            unsafe { outbox.lend(Loan { len: len as usize, ..loan }) };
            outbox.flush(socket)
        });
        Ok(())
    }

    #[cold]
    fn close(&mut self, peer: Peer, cause: io::Error) {
        let Some(link @ Link { is_closed: false, .. }) = self.links.get(peer) else { return };
        link.is_closed = true;
        let _ = epoll::delete(&self.epoll, &link.socket);
        self.open.retain(|&other| other != peer);
        // The kernel tells the true cause once, to whichever call comes first.
        let mut writer = link.writer.lock();
        writer.fail(cause);
        let cause = writer.failure.as_ref().expect("it has just failed");
        self.lost.push((
            peer,
            match cause.kind() {
                _ if link.peer_has_finished => Loss::Left,
                ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Loss::Died,
                _ => Loss::Unreachable(cause.to_string()),
            },
        ));
    }

    fn survey(&mut self) {
        let uncalled =
            self.unlinked.values_mut().filter(|it| it.id.job != self.me.id.job && it.way.is_some());
        uncalled.take(CALLS_PER_SURVEY).for_each(|peer| peer.call(&self.gate));
        for peer in self.open.clone() {
            let link = self.links.get(peer).expect("it is open");
            if silence(&link.socket) > self.timeout {
                self.close(peer, io::Error::other(format!("no answer in {:?}", self.timeout)));
            } else if !std::mem::take(&mut link.is_in_use) {
                link.inbox.shrink();
                let outbox = &mut link.writer.lock().outbox;
                if outbox.is_empty() {
                    *outbox = Outbox::default();
                }
            }
        }
    }
}

/// The usual limit of 1,024 is too low for a rank that talks to everyone in a large job.
fn allow_descriptors(ranks: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if let Some(current) = current.filter(|&current| ranks > current / 2) {
        let current = Some((current + ranks).min(maximum.unwrap_or(u64::MAX)));
        // If this fails, a call that finds no descriptor will say so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}

impl Fabric for Tcp {
    fn address(&self) -> &[u8] {
        self.address.as_bytes()
    }

    fn limits(&self) -> Limits {
        Limits { eager: EAGER_LIMIT, fragment: MAX_FRAME, long_fragment: MAX_FRAME }
    }

    fn knows(&mut self, peer: Peer) -> bool {
        self.links.get(peer).is_some() || self.unlinked.contains_key(&peer)
    }

    fn introduce(&mut self, peer: Peer, contact: &Contact) -> io::Result<()> {
        let address = str::from_utf8(&contact.address).ok().and_then(Address::parse);
        let address = address.ok_or_else(|| io::Error::other("its address is not one for TCP"))?;
        if contact.id.job != self.me.id.job {
            self.foreigners.insert(contact.id, peer);
            allow_descriptors(u64::from(self.me.ranks) + self.foreigners.len() as u64);
        }
        if let Some(stream) = self.unintroduced.remove(&contact.id) {
            self.adopt(peer, contact.id, stream);
        }
        if !self.knows(peer) {
            self.unlinked.insert(
                peer,
                Unlinked { id: contact.id, way: Some((contact.secret, address)), has_frames: false },
            );
        }
        Ok(())
    }

    fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        let Some(link) = self.links.get(to) else {
            let Some(peer) = self.unlinked.get_mut(&to) else { return false };
            peer.call(&self.gate);
            peer.has_frames = true;
            return self.early.send(peer.id, header, payload);
        };
        let mut writer = link.writer.lock();
        let held = writer.outbox.held();
        if link.is_blocked && held >= BACKLOG {
            return false;
        }
        if (link.is_blocked || link.burst.extends(self.round) && held + payload.size() < BATCH)
            && writer.failure.is_none()
        {
            writer.outbox.push_frame(header, payload);
            self.flusher.entrust(&link.writer, &mut writer);
            if held == 0 {
                self.gathering.push(to);
            }
            return true;
        }
        drop(writer);
        self.write(to, |outbox, socket| outbox.write_frame(socket, header, payload));
        self.links.get(to).expect("it has just been used").burst.note_write();
        true
    }

    fn poll(&mut self, cursor: &mut usize) -> Option<Peer> {
        // A frame that has been glimpsed is worth more than news of others.
        if *cursor == 0 && self.listed.last().copied().and_then(|peer| self.glimpse(peer)).is_none() {
            self.drive();
        }
        while let Some(&peer) = self.listed.get(*cursor) {
            if self.look(peer, 0).is_some() {
                *cursor += 1;
                return Some(peer);
            }
            self.listed.swap_remove(*cursor);
            if let Some(link) = self.links.get(peer) {
                link.is_listed = false;
            }
        }
        None
    }

    fn peek(&mut self, from: Peer) -> Option<Frame> {
        let item = self.look(from, 0).or_else(|| {
            if self.links.get(from).is_some() {
                self.begin_round()
            } else {
                self.drive()
            }
            self.look(from, READS)
        });
        if let Item::Frame(frame) = item? { Some(frame) } else { None }
    }

    fn glimpse(&mut self, from: Peer) -> Option<(Header, usize)> {
        if let Item::Glimpse(header, len) = self.look(from, 0)? { Some((header, len)) } else { None }
    }

    unsafe fn divert(&mut self, from: Peer, to: Option<(*mut u8, u32)>) {
        let inbox = &mut self.links.get(from).expect("it has a frame").inbox;
        match to {
            // SAFETY: passed on from the caller.
            Some((into, token)) => unsafe { inbox.divert(into, token) },
            None => inbox.let_pass(),
        }
        self.look(from, READS);
    }

    fn consume(&mut self, from: Peer) {
        self.links.get(from).expect("it has a frame").inbox.consume();
    }

    unsafe fn expose(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<Exposure> {
        Some(Exposure([self.exposures.insert((to, Loan { bytes, len })) as u64, 0]))
    }

    fn conceal(&mut self, exposure: Exposure) {
        self.exposures.remove(exposure.0[0] as usize);
    }

    unsafe fn fetch(&mut self, from: Peer, exposure: Exposure, into: *mut u8, len: usize, token: u32) {
        // With no link, the peer has been forgotten since it made its offer.
        if let Some(link) = self.links.get(from) {
            // SAFETY: passed on from the caller.
            unsafe { link.inbox.expect(into, len, token) };
            self.write_record(from, Record::Fetch { key: exposure.0[0], len: len as u64 });
        }
    }

    fn take_fetched(&mut self) -> Option<u32> {
        self.fetched.pop_front()
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.epoll.as_fd())
    }

    fn before_sleep(&mut self) -> Duration {
        self.begin_round();
        // No event tells of the acknowledgements that a finished process waits for.
        if self.has_finished { Duration::from_millis(1) } else { Duration::MAX }
    }

    fn set_finished(&mut self, finished: bool) {
        self.gate.set_postscript(&Record::Finished(finished).encode());
        self.take_news();
        self.has_finished = finished;
        for peer in self.open.clone() {
            self.write_record(peer, Record::Finished(finished));
        }
    }

    fn is_flushed(&mut self) -> bool {
        // A socket that is closed with bytes unread drops those that it has not delivered. Only the last record
        // need not be waited for, which spares the pause before an acknowledgement.
        self.unlinked.values().all(|peer| !peer.has_frames)
            && self.open.iter().all(|&peer| {
                let link = self.links.get(peer).expect("it is open");
                link.writer.lock().outbox.is_empty()
                    && !(self.has_finished && link.socket.unacknowledged() > RECORD)
            })
    }

    fn has_heard_all(&mut self) -> bool {
        self.take_news();
        let mut ranks = self.open.iter().filter(|peer| peer.0 < self.me.ranks);
        ranks.all(|&peer| self.links.get(peer).is_some_and(|link| link.peer_has_finished))
    }

    fn take_lost(&mut self) -> Vec<(Peer, Loss)> {
        if Instant::now() >= self.next_survey {
            self.survey();
            self.next_survey = Instant::now() + SURVEYS;
        }
        std::mem::take(&mut self.lost)
    }

    fn forget(&mut self, peer: Peer) {
        self.close(peer, ErrorKind::UnexpectedEof.into());
        self.lost.retain(|&(other, _)| other != peer);
        self.links.remove(peer);
        self.unlinked.remove(&peer);
        for (process, _) in self.foreigners.extract_if(|_, other| *other == peer) {
            self.gate.forget(process);
            self.early.take(process);
        }
    }
}
