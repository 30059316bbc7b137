//! The one place where a process waits: it spins, then yields, then sleeps on its doorbell.

use std::hint;
use std::num::NonZeroU64;
use std::time::Duration;

use tutti_transport::{Doorbell, Frames, Policy, Transport};

use crate::Engine;

/// A sender may just miss a doorbell as it is armed, so the first sleep on each ticket is short.
const FIRST_SLEEP: Duration = Duration::from_millis(1);

/// Later sleeps end only to look for peers that have died.
const LATER_SLEEP: Duration = Duration::from_millis(100);

/// A yield that lasts longer than this has gone to a process that computes.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// Passing the lock to another thread takes about as long as so many spins.
const SPINS_PER_PASS: u32 = 32;

/// The owner of an engine, and of the lock around it.
pub trait EngineOwner {
    /// The engine's transport.
    type Transport: Transport;

    /// Lends the engine.
    fn with_engine<R>(&self, work: impl FnOnce(&mut Engine<Self::Transport>) -> R) -> R;

    /// Runs something with the lock released. The engine is not lent meanwhile.
    fn unlocked<R>(&self, work: impl FnOnce() -> R + Send) -> R;

    /// Lets in any other thread that wants the lock. Returns whether one has had it.
    fn pass_lock(&self) -> bool;

    /// Does the work that layers above the engine have in the background. Returns whether there was any.
    fn serve(&self) -> bool;

    /// Looks at whatever else rings the doorbell, which has just been armed. Tells how long a sleep may last, or gives
    /// `None` if something has happened.
    fn before_sleep(&self) -> Option<Duration> {
        Some(Duration::MAX)
    }
}

/// Does whatever can be done now, users' operations included. Returns whether there was anything.
#[inline]
pub fn progress(owner: &impl EngineOwner) -> bool {
    let mut moved = owner.with_engine(Engine::progress);
    while let Some(call) = owner.with_engine(Engine::take_user_op_call) {
        owner.unlocked(|| call.perform());
        owner.with_engine(|engine| engine.finish_user_op_call(call));
        moved = true;
    }
    owner.serve() | moved
}

/// Makes progress once, for a call that must not wait, and asks `ready`. Programs call such a thing in a loop,
/// so where ranks share cores a fruitless look gives the core away.
#[inline]
pub fn test<R>(owner: &impl EngineOwner, mut ready: impl FnMut() -> Option<R>) -> Option<R> {
    let moved = progress(owner);
    let value = ready();
    if value.is_none() && !moved {
        let (doorbell, spins) = owner.with_engine(|engine| {
            engine.notice_ends_sometimes();
            (engine.transport.doorbell(), engine.transport.policy().spins)
        });
        if spins == 0 {
            owner.unlocked(|| doorbell.yield_now());
        }
    }
    value
}

/// Makes progress until `ready` gives a value.
///
/// `on_idle` is called before each sleep, when nothing has been found to do, with the time since which that has been so.
/// If it returns `true`, the wait looks again instead.
#[inline]
pub fn wait<O: EngineOwner, R>(
    owner: &O,
    mut ready: impl FnMut() -> Option<R>,
    on_idle: impl Fn(Duration) -> bool + Copy,
) -> R {
    if let Some(value) = ready() {
        return value;
    }
    let (doorbell, policy) =
        owner.with_engine(|engine| (engine.transport.doorbell(), *engine.transport.policy()));
    let mut idle = Idle::default();
    loop {
        let moved = progress(owner);
        if let Some(value) = ready() {
            return value;
        }
        if moved {
            idle = Idle::default();
            owner.with_engine(Engine::notice_ends_sometimes);
            owner.pass_lock();
        } else {
            idle.pause(owner, doorbell, &policy, on_idle);
        }
    }
}

/// How long nothing has happened.
#[derive(Default)]
struct Idle {
    rounds: u32,
    /// With the longest sleep that the owner allows.
    ticket: Option<(u32, Duration)>,
    /// The ticket of the last sleep.
    slept_on: Option<u32>,
    /// When the first sleep began, in nanoseconds.
    since: Option<NonZeroU64>,
}

impl Idle {
    #[inline]
    fn pause<O: EngineOwner>(
        &mut self,
        owner: &O,
        doorbell: <O::Transport as Transport>::Doorbell,
        policy: &Policy,
        on_idle: impl Fn(Duration) -> bool + Copy,
    ) {
        if self.rounds < policy.spins {
            hint::spin_loop();
            self.rounds += if owner.pass_lock() { SPINS_PER_PASS } else { 1 };
        } else if self.rounds < policy.spins + policy.yields {
            self.rounds += 1;
            if owner.with_engine(Engine::notice_deaths) {
                return;
            }
            // Where ranks are oversubscribed, those that keep the core are the job's own, and soon wait again.
            if policy.spins == 0 {
                owner.unlocked(|| doorbell.yield_now());
            } else if !try_yield(owner, doorbell) {
                self.rounds = u32::MAX;
            }
        } else {
            // Only a copy has its address taken, so that the original can stay in registers.
            self.sleep(owner, doorbell, &{ on_idle });
        }
    }

    /// Arms the doorbell on one call and sleeps on the next, so that the caller looks once more in between.
    #[cold]
    fn sleep<O: EngineOwner>(
        &mut self,
        owner: &O,
        doorbell: <O::Transport as Transport>::Doorbell,
        on_idle: &dyn Fn(Duration) -> bool,
    ) {
        if owner.with_engine(Engine::is_at_standstill) {
            on_idle(Duration::ZERO);
        }
        if owner.with_engine(Engine::sleep_virtually) {
            return;
        }
        let Some((ticket, allowed)) = self.ticket.take() else {
            if self.slept_on.is_some() && owner.with_engine(Engine::notice_ends) {
                self.since = None;
            } else {
                let ticket = doorbell.arm();
                match owner.before_sleep().filter(|_| !owner.with_engine(Engine::notice_deaths)) {
                    Some(allowed) => self.ticket = Some((ticket, allowed)),
                    None => *self = Self::default(),
                }
            }
            return;
        };
        if self.since.is_some_and(|since| on_idle(Duration::from_nanos(since.get()))) {
            return;
        }
        let limit = if self.slept_on.replace(ticket) == Some(ticket) { LATER_SLEEP } else { FIRST_SLEEP };
        let (since, longest) = owner.with_engine(|it| (it.transport.now(), it.transport.before_sleep()));
        self.since = self.since.or(NonZeroU64::new(since.as_nanos() as u64));
        owner.unlocked(|| doorbell.sleep(ticket, limit.min(longest).min(allowed)));
        owner.with_engine(|engine| engine.note_sleep(since));
    }
}

/// Whether yields have lately meant losing the core to a process that keeps it. A yielder then waits out whole time
/// slices, whereas a sleeper is let back in as soon as it is woken.
#[derive(Default)]
pub struct YieldHistory {
    no_yields_until: Duration,
    /// How many of the last yields in a row lost a time slice.
    long_yields: u8,
}

impl YieldHistory {
    /// Whether a waiter should yield at this time, and not sleep.
    pub fn allows(&self, now: Duration) -> bool {
        now >= self.no_yields_until
    }

    /// Notes when a yield began and ended. One long yield may be chance, so the pause grows only while they keep coming.
    pub fn note(&mut self, before: Duration, after: Duration) {
        self.long_yields = if after - before > TIME_SLICE { self.long_yields.saturating_add(1) } else { 0 };
        self.no_yields_until = after + LATER_SLEEP.min(TIME_SLICE * u32::from(self.long_yields).pow(2));
    }
}

/// Yields, if its history allows that.
fn try_yield<O: EngineOwner>(owner: &O, doorbell: <O::Transport as Transport>::Doorbell) -> bool {
    let before = owner.with_engine(|it| Some(it.transport.now()).filter(|&now| it.yields.allows(now)));
    let Some(before) = before else { return false };
    owner.unlocked(|| doorbell.yield_now());
    owner.with_engine(|engine| engine.yields.note(before, engine.transport.now()));
    true
}
