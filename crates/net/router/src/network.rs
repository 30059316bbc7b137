//! The peers that are reached through the fabric.

mod address;
mod losses;
mod overflow;

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use address::Address;
use losses::Losses;
use overflow::Overflow;
use tutti_bootstrap::{Job, abort};
use tutti_error::{Result, ensure, error};
use tutti_settings::{FabricKind, Settings};
use tutti_shm::OwnDoorbell;
use tutti_sim_rank::Simulated;
use tutti_sys::host;
use tutti_transport::fabric::{Contact, Fabric, Member};
use tutti_transport::{
    Doorbell, End, Frame, Header, Payload, Peer, Policy, ProcessId, RemoteMemory, RemoteWindows,
};

use crate::choice;

/// What a rank publishes: how to reach it, and that it has finished.
const ADDRESS: &str = "address";
const FINISHED: &str = "finished";

/// The launcher is asked again for a missing address after a tenth of the time that it has been missed, but no
/// later than this.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// The longest sleep of a process that would not be woken for what it awaits.
const SHORT_SLEEP: Duration = Duration::from_millis(1);

/// A look at the fabric costs as much as ten at shared memory. So once it has been quiet for so many, a process
/// with local peers looks only now and then.
const QUIET: u32 = 32;
const QUIET_INTERVAL: u32 = 4;

/// What it takes to open the fabric, which a job on one host does only if it meets a job elsewhere.
#[derive(Clone)]
pub struct JobInfo {
    pub me: Member,
    /// A shard has none.
    job: Option<Rc<RefCell<Job>>>,
    pub settings: Settings,
    /// The CPUs of this host's ranks, up to this one, once libfabric is to choose a device by them.
    pub homes: Vec<u32>,
    /// The ranks that have not published an address, each with when it was first asked for, and when it will be next.
    missing: HashMap<Peer, (Instant, Instant)>,
}

impl JobInfo {
    pub fn new(me: Member, job: Rc<RefCell<Job>>, settings: Settings) -> Self {
        Self { me, job: Some(job), settings, homes: Vec::new(), missing: HashMap::new() }
    }

    pub fn for_shard(&self, me: Member) -> Self {
        Self { me, job: None, missing: HashMap::new(), ..self.clone() }
    }

    fn is_shard(&self) -> bool {
        self.job.is_none()
    }

    pub fn job(&self) -> RefMut<'_, Job> {
        self.job.as_ref().expect("a shard does not talk to the launcher").borrow_mut()
    }

    fn has_finished(&self, peer: Peer) -> bool {
        matches!(self.job().find(peer.0, &self.key(FINISHED)), Ok(Some(_)))
    }

    /// The job's id keeps a key apart from those of a script's earlier programs, and of others in a name service.
    fn key(&self, what: &str) -> String {
        format!("{what}{}", self.me.id.job)
    }

    /// The address of a rank of this job, if it has published one by now or a moment ago.
    pub fn look_up(&mut self, peer: Peer) -> Result<Option<Address>> {
        let now = Instant::now();
        let (since, next) = self.missing.entry(peer).or_insert((now, now));
        if now < *next || self.job.is_none() {
            return Ok(None);
        }
        *next = now + LONGEST_PAUSE.min((now - *since) / 10);
        let Some(text) = self.job().find(peer.0, &self.key(ADDRESS))? else { return Ok(None) };
        self.missing.remove(&peer);
        Address::parse(&text)
            .map(Some)
            .ok_or_else(|| error!(Other, "rank {} does not use this version of Tutti", peer.0))
    }

    pub fn is_forced(&self) -> bool {
        self.settings.transport.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Local,
    Open,
    Ended(End),
}

/// Whether the launcher is told that this rank has finished.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Finish {
    #[default]
    Needless,
    Due,
    Posted,
}

pub struct Network {
    pub fabric: Box<dyn Fabric>,
    pub kind: FabricKind,
    pub overflow: Overflow,
    info: JobInfo,
    doorbell: OwnDoorbell,
    routes: Vec<Route>,
    /// For each route, how many frames have been sent and received, which tells whether any is under way.
    /// A simulation knows that anyway, and has no memory to spare.
    frames: Vec<[u64; 2]>,
    pub losses: Losses,
    /// How many shards have an endpoint beside this one.
    pub shards: u32,
    /// Whether any other rank is reached through shared memory.
    pub has_local_peers: bool,
    /// Whether some of those cannot wake this process while it sleeps on the fabric, from their network namespaces.
    pub misses_doorbells: bool,
    /// Whether the job's other ranks can find its address.
    pub is_known: bool,
    finish: Finish,
    /// Whether the last frame found no room.
    has_refused: bool,
    /// The rounds since the fabric was last used.
    quiet: u32,
}

impl Network {
    /// Opens the fabric, as the way to those ranks of this job that need it.
    pub fn open(
        info: JobInfo,
        kind: FabricKind,
        doorbell: OwnDoorbell,
        is_remote: impl Fn(Peer) -> bool,
    ) -> Result<Self> {
        let fabric = choice::open(kind, &info)?;
        if let Some(descriptor) = fabric.descriptor() {
            doorbell
                .watch(descriptor)
                .map_err(|cause| error!(Other, "cannot wait for the network: {cause}"))?;
        }
        let route =
            |rank| if rank != info.me.id.rank && is_remote(Peer(rank)) { Route::Open } else { Route::Local };
        let routes = (0..info.me.ranks).map(route).collect();
        let frames = vec![[0; 2]; info.me.ranks as usize];
        Ok(Self { frames, ..Self::new(fabric, kind, info, doorbell, routes) })
    }

    fn new(
        fabric: Box<dyn Fabric>,
        kind: FabricKind,
        info: JobInfo,
        doorbell: OwnDoorbell,
        routes: Vec<Route>,
    ) -> Self {
        let has_local_peers = routes.iter().filter(|&&route| route == Route::Local).count() > 1;
        let is_known = routes.iter().all(|&route| route == Route::Local);
        let (frames, losses, finish, misses_doorbells, has_refused, quiet) = Default::default();
        Self {
            fabric,
            kind,
            overflow: Overflow::default(),
            info,
            doorbell,
            routes,
            frames,
            misses_doorbells,
            is_known,
            losses,
            shards: 0,
            finish,
            has_local_peers,
            has_refused,
            quiet,
        }
    }

    /// Makes a simulated network the way to every rank, this one included. It meets no other job, so its kind
    /// is never asked.
    pub fn simulated(info: JobInfo, fabric: Simulated, doorbell: OwnDoorbell) -> Self {
        let routes = vec![Route::Open; info.me.ranks as usize];
        Self::new(Box::new(fabric), FabricKind::Tcp, info, doorbell, routes)
    }

    fn address(&self) -> String {
        let (kind, secret) = (self.kind, self.info.me.secret);
        Address { kind, secret, bytes: self.fabric.address().into(), host: host() }.to_string()
    }

    /// Lets the job's other ranks find this one after the next fence.
    pub fn put_address(&self) -> Result {
        self.info.job().put(&self.info.key(ADDRESS), &self.address())
    }

    /// Lets them find it now.
    pub fn post_address(&mut self) -> Result {
        if std::mem::replace(&mut self.is_known, true) {
            return Ok(());
        }
        self.info.job().post(&self.info.key(ADDRESS), &self.address())
    }

    pub fn set_finished(&mut self, finished: bool) {
        self.fabric.set_finished(finished);
        if finished && self.finish == Finish::Due {
            self.finish = Finish::Posted;
            // Without this, only a connection that comes too late ends the job.
            _ = self.info.job().post(&self.info.key(FINISHED), "");
        }
    }

    /// Notes that others may connect to this rank after it has exited, which only a session's communicator allows.
    pub fn expect_late_connections(&mut self) {
        if self.info.job().can_post_late() {
            self.finish = self.finish.max(Finish::Due);
        }
    }

    /// Makes the fabric the way to a peer.
    pub fn introduce(&mut self, peer: Peer, contact: &Contact) -> Result {
        self.fabric.introduce(peer, contact).map_err(|cause| error!(Other, "{cause}"))?;
        self.routes.resize(self.routes.len().max(peer.0 as usize + 1), Route::Local);
        self.frames.resize(self.routes.len(), [0; 2]);
        self.routes[peer.0 as usize] = Route::Open;
        Ok(())
    }

    /// Finds a rank of this job on first use, if the fabric needs that. Returns whether it did.
    #[cold]
    fn find(&mut self, peer: Peer) -> bool {
        if self.routes[peer.0 as usize] != Route::Open || self.fabric.knows(peer) {
            return false;
        }
        self.try_find(peer).unwrap_or_else(|cause| self.abort_job(peer, &cause.to_string()))
    }

    fn try_find(&mut self, peer: Peer) -> Result<bool> {
        let Some(Address { kind, secret, bytes, .. }) = self.info.look_up(peer)? else { return Ok(false) };
        ensure!(kind == self.kind, Other, "it uses {kind}; set TUTTI_TRANSPORT alike for all ranks");
        let contact = Contact { id: ProcessId { rank: peer.0, ..self.info.me.id }, secret, address: bytes };
        self.fabric.introduce(peer, &contact).map(|()| true).map_err(|cause| error!(Other, "{cause}"))
    }

    /// The fabric's means to access the window of a rank of this job, once it has found that rank. The rank's frames may
    /// well take another way.
    pub fn windows(&mut self, peer: Peer) -> Option<&mut dyn RemoteWindows> {
        self.quiet = 0;
        let is_known = self.fabric.knows(peer)
            || self.try_find(peer).unwrap_or_else(|cause| self.abort_job(peer, &cause.to_string()));
        self.fabric.windows().filter(|_| is_known)
    }

    /// A job cannot go on without one of its ranks.
    pub fn abort_job(&mut self, peer: Peer, cause: &str) -> ! {
        let host =
            self.info.look_up(peer).ok().flatten().map_or_else(String::new, |it| format!(" on {}", it.host));
        abort(1, &format!("cannot reach rank {}{host} by {}: {cause}", peer.0, self.kind))
    }

    #[inline]
    pub fn reaches(&self, peer: Peer) -> bool {
        self.routes.get(peer.0 as usize).is_some_and(|&route| route != Route::Local)
    }

    /// What is sent to a peer that has ended is dropped.
    #[inline(always)]
    fn send_directly(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        self.routes[to.0 as usize] != Route::Open
            || self.fabric.send(to, header, payload)
            || self.find(to) && self.fabric.send(to, header, payload)
    }

    #[inline(never)]
    pub fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        self.quiet = 0;
        let is_taken = match self.overflow.is_in_use() {
            true => self.send_after_queue(to, header, payload),
            false => self.send_directly(to, header, payload),
        };
        if let Some([sent, _]) = self.frames.get_mut(to.0 as usize) {
            *sent += u64::from(is_taken);
        }
        if std::mem::replace(&mut self.has_refused, !is_taken) && is_taken {
            self.note_progress();
        }
        is_taken
    }

    #[inline(never)]
    pub fn poll(&mut self, cursor: &mut usize, policy: &Policy) -> Option<Peer> {
        if *cursor == 0 && self.overflow.has_frames() {
            self.flush_overflow();
        }
        if *cursor == 0 && self.has_local_peers && policy.spins > 0 {
            self.quiet = if self.quiet < QUIET + QUIET_INTERVAL { self.quiet + 1 } else { QUIET + 1 };
            if self.quiet > QUIET + 1 {
                return None;
            }
        }
        self.fabric.poll(cursor)
    }

    /// A look may empty a socket that another thread sleeps on, whatever becomes of the frames.
    #[inline(never)]
    pub fn peek(&mut self, from: Peer) -> Option<Frame> {
        let frame = self.fabric.peek(from);
        self.doorbell.ring();
        frame
    }

    /// # Safety
    /// As for [`tutti_transport::Frames::receive_in_place`].
    pub unsafe fn receive_in_place(&mut self, from: Peer, to: Option<(*mut u8, u32)>) {
        // SAFETY: passed on from the caller.
        unsafe { self.fabric.receive_in_place(from, to) };
        if to.is_some() { self.note_received(from) } else { self.note_progress() }
    }

    #[inline(never)]
    pub fn consume(&mut self, from: Peer) {
        self.fabric.consume(from);
        self.note_received(from);
    }

    fn note_received(&mut self, from: Peer) {
        if let Some([_, received]) = self.frames.get_mut(from.0 as usize) {
            *received += 1;
        }
        self.note_progress();
    }

    pub fn remote_memory(&mut self, peer: Peer) -> Option<&mut dyn RemoteMemory> {
        self.find(peer);
        self.quiet = 0;
        self.fabric.remote_memory(peer)
    }

    pub fn take_completed(&mut self) -> Option<u32> {
        self.fabric.take_completed().inspect(|_| self.note_progress())
    }

    /// What one thread finds in the fabric, a frame or room, may be what another sleeps for, and would now never see.
    fn note_progress(&mut self) {
        self.quiet = 0;
        self.doorbell.ring();
    }

    pub fn before_sleep(&mut self) -> Duration {
        self.quiet = 0;
        self.fabric.before_sleep().min(if self.misses_doorbells { SHORT_SLEEP } else { Duration::MAX })
    }

    pub fn frames(&self) -> impl Iterator<Item = (Peer, [u64; 2])> {
        let all = (0..).map(Peer).zip(self.frames.iter().copied());
        all.filter(|&(peer, frames)| frames != [0; 2] && self.routes[peer.0 as usize] == Route::Open)
    }

    pub fn has_left(&self, peer: Peer) -> bool {
        self.routes[peer.0 as usize] == Route::Ended(End::Clean)
    }

    pub fn forget(&mut self, peer: Peer) {
        self.losses.drop_suspicion(peer);
        self.fabric.forget(peer);
        self.routes[peer.0 as usize] = Route::Ended(End::Clean);
    }

    /// Lets go of a peer that the launcher has called dead. Atomics may have taken the fabric even to one on this host.
    pub fn forget_dead(&mut self, peer: Peer) {
        self.losses.drop_suspicion(peer);
        self.overflow.remove(peer);
        if self.reaches(peer) {
            self.routes[peer.0 as usize] = Route::Ended(End::Aborted);
        }
        if self.reaches(peer) || peer.0 < self.info.me.ranks {
            self.fabric.forget(peer);
        }
    }

    /// Whether the fabric has no more use for a peer's number. It lets go of one that has ended.
    pub fn recycle(&mut self, peer: Peer) -> bool {
        match self.routes.get(peer.0 as usize) {
            Some(Route::Open) => false,
            Some(Route::Ended(_)) => self.fabric.recycle(peer),
            Some(Route::Local) | None => true,
        }
    }

    /// Readies a [recycled](Self::recycle) number for another process.
    pub fn reset(&mut self, peer: Peer) {
        if self.reaches(peer) {
            self.overflow.remove(peer);
            self.losses.drop_suspicion(peer);
            (self.routes[peer.0 as usize], self.frames[peer.0 as usize]) = (Route::Local, [0; 2]);
        }
    }
}
