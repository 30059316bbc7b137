//! Services that move with a shard, such as the dispatcher of windows' commands. The library's lock guards one until its shard
//! opens, and that shard's lock from then on. Number 0 stands for a shard that never opens.
//!
//! A thread with only the shard's lock cannot use the main engine, through which a peer's messages go until it has switched. What needs
//! that is left to a thread with both locks.

use std::any::Any;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tutti_datatype::Buffer;
use tutti_engine::{Engine, Outcome, Pattern, Sending};
use tutti_router::Router;
use tutti_transport::Peer;

use super::{Shard, ShardState, ShardTask, Transfer};
use crate::process::shards_in;
use crate::{Activity, Process, lock};

/// State that sends and receives in the contexts of one shard.
pub trait ShardService: Any + Send {
    /// Does what it can without waiting, and runs no user's code. Returns whether there was anything.
    fn serve(&mut self, engines: &mut Engines) -> bool;
}

/// Where a shard's one service is kept.
pub type ServiceSlot = Option<Box<dyn ShardService>>;

/// A bit for each open shard that has a service.
static SERVED: AtomicU32 = AtomicU32::new(0);

/// Call when a shard has got a service, or has lost it.
pub(super) fn note_change(shard: u8) {
    SERVED.fetch_xor(1 << shard, Relaxed);
}

impl Shard {
    /// Lets other shards' services work, where no thread sees to them. A peer may be waiting for one while no call here is.
    #[inline]
    pub(super) fn serve_others(&self, now: u64) {
        for other in shards_in(SERVED.load(Relaxed) & !(1 << self.number)) {
            other.if_unattended(now, ShardState::progress);
        }
    }
}

/// A send or a receive of a service.
#[derive(Clone, Copy)]
pub struct ServiceTransfer {
    transfer: Transfer,
    is_in_shard: bool,
}

impl ServiceTransfer {
    /// It, for the holder of the library's lock to wait for or to cancel. Its service has this number.
    pub fn into_activity(self, shard: u8) -> Activity {
        match (Shard::get(shard).filter(|_| self.is_in_shard), self.transfer) {
            (Some(shard), transfer) => ShardTask::activity(shard, transfer),
            (None, Transfer::Send(sending)) => Activity::Send(sending),
            (None, transfer) => transfer.op().map_or(Activity::Done(None), Activity::Receive),
        }
    }
}

/// The engines that a thread has at hand for a service: the main one, the shard's, or both.
pub struct Engines<'a> {
    /// Present with the library's lock.
    process: Option<&'static Process>,
    /// Present once it is open.
    shard: Option<&'a mut ShardState>,
    misses_main: bool,
}

impl Engines<'_> {
    /// Whether messages to and from a peer can be started now. That stays so for as long as these are lent.
    #[inline]
    pub fn reach(&mut self, peer: Peer) -> bool {
        let Some(shard) = &mut self.shard else { return true };
        match self.process {
            Some(process) => (process.engine().switch(&mut shard.engine, peer), true).1,
            None => shard.engine.has_switched(peer) && !shard.engine.has_leftovers(),
        }
    }

    /// Whether a receive can be started now.
    #[inline]
    pub fn can_receive(&self) -> bool {
        self.process.is_some() || self.shard.as_ref().is_some_and(|it| !it.engine.has_leftovers())
    }

    /// Lends an engine, for what either can do.
    #[inline]
    pub fn with_any<R>(&mut self, work: impl FnOnce(&mut Engine<Router>) -> R) -> R {
        match &mut self.shard {
            Some(shard) => work(&mut shard.engine),
            None => work(&mut self.main().engine()),
        }
    }

    fn main(&self) -> &'static Process {
        self.process.expect("the shard alone does not reach the peer")
    }

    /// Has `start` start a send to a peer that they [reach](Self::reach).
    #[inline]
    pub fn send(&mut self, to: Peer, start: impl FnOnce(&mut Engine<Router>) -> Sending) -> ServiceTransfer {
        if let Some(shard) = &mut self.shard
            && shard.engine.has_switched(to)
        {
            let sending = start(&mut shard.engine);
            shard.note_send(to, &sending);
            return ServiceTransfer { transfer: Transfer::Send(sending), is_in_shard: true };
        }
        let sending = start(&mut self.main().engine());
        sending.op.inspect(|_| self.main().keep_sending(to));
        ServiceTransfer { transfer: Transfer::Send(sending), is_in_shard: false }
    }

    /// Starts a receive, if they [can](Self::can_receive).
    pub fn receive(&mut self, from: Option<Peer>, pattern: Pattern, room: Buffer) -> ServiceTransfer {
        let is_in_shard = match (&mut self.shard, self.process) {
            (Some(shard), Some(process)) => {
                let mut main = process.engine();
                // A send may have taken in messages since they were lent.
                while let Some(notice) = main.take_notice_for(shard.number) {
                    main.notify(&mut shard.engine, notice, Router::add_shard_peer);
                }
                !main.has_leftover(&mut shard.engine, pattern)
            }
            (shard, _) => shard.is_some(),
        };
        let start = |engine: &mut Engine<Router>| engine.receive(from, pattern, room.into());
        let op = if is_in_shard { self.with_any(start) } else { start(&mut self.main().engine()) };
        ServiceTransfer { transfer: Transfer::Receive(op), is_in_shard }
    }

    /// If a transfer is complete, and its engine is at hand, forgets it and tells how it ended.
    #[inline]
    pub fn finish(&mut self, it: ServiceTransfer) -> Option<Outcome> {
        let Some(op) = it.transfer.op() else { return Some(Outcome::default()) };
        if it.is_in_shard {
            return self.with_any(|engine| engine.finish(op));
        }
        self.await_main();
        self.process?.engine().finish(op)
    }

    /// Notes that what is being waited for depends on the main engine.
    #[inline]
    pub fn await_main(&mut self) {
        self.misses_main = true;
    }
}

impl ShardState {
    /// While the service is lent, progress in the shard leaves it out.
    fn lend_service<R>(
        &mut self,
        process: Option<&'static Process>,
        work: impl FnOnce(&mut ServiceSlot, &mut Engines) -> R,
    ) -> R {
        let mut service = self.service.take();
        let had_one = service.is_some();
        let result = work(&mut service, &mut Engines { process, shard: Some(self), misses_main: false });
        if service.is_some() != had_one {
            note_change(self.number);
        }
        self.service = service;
        result
    }

    /// Lets its service work. Returns whether there was anything.
    #[inline(never)]
    pub(crate) fn serve(&mut self, process: Option<&'static Process>) -> bool {
        let moved = self.lend_service(process, serve);
        self.has_moved |= moved;
        moved
    }
}

#[inline]
fn serve(service: &mut ServiceSlot, engines: &mut Engines) -> bool {
    service.as_mut().is_some_and(|it| it.serve(engines))
}

impl Process {
    /// Lets the service with a shard's number work, unless other threads see to that. Returns whether there was anything.
    #[inline]
    pub fn serve_in(&'static self, number: u8) -> bool {
        match Shard::get(number) {
            Some(shard) => self.advance_if_unattended(shard),
            None => ServiceAccess::Locked(self, number).lend(None, serve),
        }
    }
}

/// How a thread gets at a service.
#[derive(Clone, Copy)]
pub enum ServiceAccess {
    /// It holds the library's lock. The shard has this number, and may not be open.
    Locked(&'static Process, u8),
    /// It holds no lock.
    Unlocked(&'static Shard),
}

impl ServiceAccess {
    /// Lends the service, with engines that reach a peer. Where the shard's does not, that takes the library's lock.
    #[inline]
    pub fn lend<R>(self, peer: Option<Peer>, work: impl FnOnce(&mut ServiceSlot, &mut Engines) -> R) -> R {
        if let Self::Locked(process, number) = self
            && Shard::get(number).is_none()
        {
            let engines = &mut Engines { process: Some(process), shard: None, misses_main: false };
            return work(&mut process.shards.services[usize::from(number)].borrow_mut(), engines);
        }
        let (mut work, mut result) = (Some(work), None);
        self.lend_in_shard(peer, &mut |service, engines| {
            result = work.take().map(|work| work(service, engines))
        });
        result.expect("it has been lent")
    }

    fn lend_in_shard(self, peer: Option<Peer>, work: &mut dyn FnMut(&mut ServiceSlot, &mut Engines)) {
        let mut attempt = |service: &mut ServiceSlot, engines: &mut Engines| {
            peer.is_none_or(|peer| engines.reach(peer)).then(|| work(service, engines)).is_some()
        };
        let (process, shard) = match self {
            Self::Locked(process, number) => (process, Shard::get(number).expect("it is open")),
            Self::Unlocked(shard) => {
                if !shard.with(|state| state.lend_service(None, &mut attempt)) {
                    lock::locked(|| {
                        Self::Locked(shard.process.get(), shard.number).lend_in_shard(peer, work)
                    });
                }
                return;
            }
        };
        if peer.is_some_and(|peer| !shard.with_locked(|state| state.engine.has_switched(peer))) {
            // A thread that only sends would never hear that it has been invited.
            process.engine().progress();
        }
        process.pass_notices();
        shard.with_locked(|state| state.lend_service(Some(process), &mut attempt));
    }

    /// Makes progress until `ready` holds.
    pub fn wait_until(self, ready: &mut dyn FnMut(&mut ServiceSlot, &mut Engines) -> bool) {
        match self {
            Self::Locked(process, _) => process.wait_until(|| {
                self.lend(None, |service, engines| {
                    // The wait itself leaves a shard to the threads that attend to it, which may have gone.
                    engines.shard.iter_mut().for_each(|shard| _ = shard.progress());
                    ready(service, engines)
                })
            }),
            Self::Unlocked(shard) => {
                let mut look = |service: &mut ServiceSlot, engines: &mut Engines| {
                    ready(service, engines).then_some(true).or_else(|| engines.misses_main.then_some(false))
                };
                if shard.wait(|state| state.lend_service(None, &mut look)) != Some(true) {
                    lock::locked(|| Self::Locked(shard.process.get(), shard.number).wait_until(ready));
                }
            }
        }
    }

    /// Does whatever can be done now.
    pub fn progress(self) {
        match self {
            Self::Locked(process, _) => process.progress(),
            Self::Unlocked(shard) => _ = shard.test(|state| Some(state.progress())),
        }
    }
}
