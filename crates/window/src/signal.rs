//! What ranks tell each other to synchronize, and what that does to the receiver's words.
//!
//! A signal takes effect after all that its sender has issued to the same target, and never waits.

use std::sync::atomic::Ordering::{Relaxed, Release};

use smallvec::SmallVec;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use crate::control::Control;
use crate::{LockType, Window};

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

type Ranks = SmallVec<[u32; 4]>;

impl Window {
    pub(crate) fn signal(&self, to: u32, signal: Signal) {
        self.deliver(self.comm.rank, to, signal);
    }

    /// `from` is this rank or, where all are near, a rank whose lock this one is passing on.
    pub(crate) fn deliver(&self, from: u32, to: u32, signal: Signal) {
        let Some(control) = self.targets[to as usize].control else { return self.send_signal(to, signal) };
        let (words, pair) = (control.words(), &control.pairs()[from as usize]);
        match signal {
            Signal::Posted => pair.posted.store(true, Release),
            Signal::Granted => pair.granted.store(true, Release),
            Signal::Completed => _ = words.completed.fetch_add(1, Release),
            Signal::LockShared | Signal::LockExclusive | Signal::Insist | Signal::Unlock => {
                let admitted = words.lock.latch.hold(|| control.work_lock(from, signal));
                return admitted.into_iter().for_each(|rank| self.deliver(to, rank, Signal::Granted));
            }
        }
        self.comm.process.engine().transport().ring(self.comm.group.peer(to));
    }
}

/// The lock, under its latch. A newcomer queues behind any waiter, so that a stream of shared locks cannot
/// starve an exclusive one.
impl Control {
    /// Gives the ranks that have got the lock.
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
