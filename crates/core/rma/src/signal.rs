//! What ranks tell each other to synchronize, and what that does to the receiver's words.
//!
//! A signal takes effect after all that its sender has issued to the same target, and never waits.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use smallvec::SmallVec;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use crate::control::{Control, LockType};
use crate::sync::{AtomicBool, fence};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Immutable, IntoBytes, TryFromBytes)]
#[repr(u8)]
pub enum Signal {
    Posted,
    Completed,
    LockShared,
    LockExclusive,
    /// The sender has waited long for a shared lock, and no longer gives way to ranks that merely wait.
    Insist,
    Granted,
    Unlock,
}

impl Signal {
    /// Whether its receiver may be asleep, waiting for it.
    pub fn is_awaited(self) -> bool {
        matches!(self, Self::Posted | Self::Granted | Self::Completed)
    }
}

pub type Ranks = SmallVec<[u32; 4]>;

/// Orders all earlier loads and stores in near memory, the program's own too, before all later ones. Every call that
/// synchronizes has one, as on MPICH and Open MPI: a release would not keep a later get behind an earlier put or accumulate.
#[inline(always)]
pub fn memory_barrier() {
    fence(SeqCst);
}

/// Lowers a flag that only this process lowers, if it is raised.
fn take(flag: &AtomicBool) -> bool {
    let raised = flag.load(Acquire);
    if raised {
        flag.store(false, Relaxed);
    }
    raised
}

impl Control {
    /// Lets a signal take effect. Gives the ranks that have thereby got the lock, and must each be told.
    pub fn apply(&self, from: u32, signal: Signal) -> Ranks {
        let (words, pair) = (self.words(), &self.pairs()[from as usize]);
        match signal {
            Signal::Posted => pair.posted.store(true, Release),
            Signal::Granted => pair.granted.store(true, Release),
            Signal::Completed => _ = words.completed.fetch_add(1, Release),
            Signal::LockShared | Signal::LockExclusive | Signal::Insist | Signal::Unlock => {
                return words.lock.latch.hold(|| self.work_lock(from, signal));
            }
        }
        Ranks::new()
    }

    /// Uses up a target's [`Signal::Posted`], if it has come.
    pub fn take_post(&self, target: u32) -> bool {
        take(&self.pairs()[target as usize].posted)
    }

    /// Whether a target's [`Signal::Granted`] has come.
    pub fn has_grant(&self, target: u32) -> bool {
        self.pairs()[target as usize].granted.load(Relaxed)
    }

    /// Uses it up, if so.
    pub fn take_grant(&self, target: u32) -> bool {
        take(&self.pairs()[target as usize].granted)
    }

    /// Uses up the [`Signal::Completed`] of so many origins, if all have come.
    pub fn take_completions(&self, origins: u32) -> bool {
        let completed = &self.words().completed;
        (completed.load(Acquire) >= origins).then(|| completed.fetch_sub(origins, Relaxed)).is_some()
    }

    /// The lock, under its latch. A newcomer queues behind any waiter, so that a stream of shared locks cannot
    /// starve an exclusive one.
    fn work_lock(&self, from: u32, signal: Signal) -> Ranks {
        let (lock, ranks) = (&self.words().lock, self.pairs().len() as u32);
        let add_waiters =
            |more| lock.waiters.store(lock.waiters.load(Relaxed).wrapping_add_signed(more), Relaxed);
        let admit = |&rank: &u32| {
            let (wants, holders) = (&self.pairs()[rank as usize].wants, lock.holders.load(Relaxed));
            match wants.load(Relaxed) {
                it if it == LockType::Shared as u8 && holders >= 0 => {
                    lock.holders.store(holders + 1, Relaxed)
                }
                it if it == LockType::Exclusive as u8 && holders == 0 => lock.holders.store(-1, Relaxed),
                _ => return false,
            }
            wants.store(0, Relaxed);
            add_waiters(-1);
            true
        };
        let ask = |lock_type: LockType| {
            self.pairs()[from as usize].wants.store(lock_type as u8, Relaxed);
            add_waiters(1);
            (lock.waiters.load(Relaxed) == 1).then_some(from).into_iter().filter(admit).collect()
        };
        match signal {
            Signal::LockShared => ask(LockType::Shared),
            Signal::LockExclusive => ask(LockType::Exclusive),
            Signal::Insist => [from].into_iter().filter(admit).collect(),
            _ => {
                let holders = (lock.holders.load(Relaxed) - 1).max(0);
                lock.holders.store(holders, Relaxed);
                if holders > 0 || lock.waiters.load(Relaxed) == 0 {
                    return Ranks::new();
                }
                // The turn goes round the ranks.
                (from..ranks).chain(0..from).filter(admit).collect()
            }
        }
    }
}
