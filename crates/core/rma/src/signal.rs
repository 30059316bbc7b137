//! What ranks tell each other to synchronize, and what that does to the receiver's control words.
//!
//! A signal takes effect after all that its sender has issued to the same target, and never waits.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use smallvec::SmallVec;
use zerocopy::{FromZeros, Immutable, IntoBytes};

use crate::control::{Control, LockType, PeerWords};
use crate::sync::{AtomicBool, fence};

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromZeros, Immutable, IntoBytes)]
#[repr(u8)]
pub enum Signal {
    Posted,
    Completed,
    LockShared,
    LockExclusive,
    /// The sender has waited long for a shared lock, and no longer gives way to ranks that merely wait.
    Overtake,
    Granted,
    Unlock,
    /// It is given in the name of a rank that has died, which then neither holds the lock nor waits for it.
    Died,
}

impl Signal {
    /// Whether its receiver may be asleep, waiting for it.
    pub fn is_awaited(self) -> bool {
        matches!(self, Self::Posted | Self::Granted | Self::Completed)
    }
}

pub type Ranks = SmallVec<[u32; 4]>;

/// Orders all earlier loads and stores in mapped memory, the program's own too, before all later ones. Every call that
/// synchronizes has one, as on MPICH and Open MPI: a release would not keep a later get behind an earlier put or accumulate.
#[inline(always)]
pub fn memory_barrier() {
    fence(SeqCst);
}

/// Clears a flag that only this process clears, and tells whether it was set.
fn take(flag: &AtomicBool) -> bool {
    let is_set = flag.load(Acquire);
    if is_set {
        flag.store(false, Relaxed);
    }
    is_set
}

impl Control {
    /// Lets a signal take effect. Gives the ranks that have thereby got the lock, and must each be told.
    #[inline(always)]
    pub fn apply(&self, from: u32, signal: Signal) -> Ranks {
        let (words, peer) = (self.words(), &self.peers()[from as usize]);
        match signal {
            Signal::Posted => peer.posted.store(true, Release),
            Signal::Granted => peer.granted.store(true, Release),
            Signal::Completed => _ = words.completed.fetch_add(1, Release),
            Signal::LockShared | Signal::LockExclusive | Signal::Overtake | Signal::Unlock | Signal::Died => {
                return words
                    .lock
                    .spin_lock
                    .hold_or_repair(|| self.recount(), || self.update_lock(from, signal));
            }
        }
        Ranks::new()
    }

    /// Uses up a target's [`Signal::Posted`], if it has come.
    pub fn take_post(&self, target: u32) -> bool {
        take(&self.peers()[target as usize].posted)
    }

    /// Whether a target's [`Signal::Granted`] has come.
    pub fn has_grant(&self, target: u32) -> bool {
        self.peers()[target as usize].granted.load(Relaxed)
    }

    /// Uses it up, if so.
    pub fn take_grant(&self, target: u32) -> bool {
        take(&self.peers()[target as usize].granted)
    }

    /// Uses up the [`Signal::Completed`] of so many origins, if all have come.
    pub fn take_completions(&self, origins: u32) -> bool {
        let completed = &self.words().completed;
        (completed.load(Acquire) >= origins).then(|| completed.fetch_sub(origins, Relaxed)).is_some()
    }

    /// Whether a rank has been given the lock.
    pub fn is_held_by(&self, rank: u32) -> bool {
        self.peers()[rank as usize].holds.load(Acquire) != 0
    }

    /// Makes the lock's counts agree with each rank's words, which a death under the spin lock may have changed by half.
    #[cold]
    fn recount(&self) {
        let (mut holders, mut waiters) = (0, 0);
        for peer in self.peers() {
            match peer.holds.load(Relaxed) {
                0 => waiters += u32::from(peer.wants.load(Relaxed) != 0),
                holds => {
                    holders += if holds == LockType::Shared as u8 { 1 } else { -1 };
                    peer.wants.store(0, Relaxed);
                }
            }
        }
        self.words().lock.holders.store(holders, Relaxed);
        self.words().lock.waiters.store(waiters, Relaxed);
    }

    /// The lock, under its spin lock. A newcomer queues behind any waiter, so that a stream of shared locks cannot
    /// starve an exclusive one.
    #[inline(always)]
    fn update_lock(&self, from: u32, signal: Signal) -> Ranks {
        let (lock, ranks) = (&self.words().lock, self.peers().len() as u32);
        let add_waiters =
            |more| lock.waiters.store(lock.waiters.load(Relaxed).wrapping_add_signed(more), Relaxed);
        let grant = |&rank: &u32| {
            let (PeerWords { wants, holds, .. }, holders) =
                (&self.peers()[rank as usize], lock.holders.load(Relaxed));
            let lock_type = wants.load(Relaxed);
            match lock_type {
                it if it == LockType::Shared as u8 && holders >= 0 => {
                    lock.holders.store(holders + 1, Relaxed)
                }
                it if it == LockType::Exclusive as u8 && holders == 0 => lock.holders.store(-1, Relaxed),
                _ => return false,
            }
            holds.store(lock_type, Release);
            wants.store(0, Relaxed);
            add_waiters(-1);
            true
        };
        let request = |lock_type: LockType| {
            self.peers()[from as usize].wants.store(lock_type as u8, Relaxed);
            add_waiters(1);
            (lock.waiters.load(Relaxed) == 1).then_some(from).into_iter().filter(grant).collect()
        };
        match signal {
            Signal::LockShared => request(LockType::Shared),
            Signal::LockExclusive => request(LockType::Exclusive),
            Signal::Overtake => [from].into_iter().filter(grant).collect(),
            Signal::Died => {
                let peer = &self.peers()[from as usize];
                [&peer.wants, &peer.holds].into_iter().for_each(|word| word.store(0, Relaxed));
                self.recount();
                (from..ranks).chain(0..from).filter(grant).collect()
            }
            _ => {
                self.peers()[from as usize].holds.store(0, Relaxed);
                let holders = (lock.holders.load(Relaxed) - 1).max(0);
                lock.holders.store(holders, Relaxed);
                if holders > 0 || lock.waiters.load(Relaxed) == 0 {
                    return Ranks::new();
                }
                // The lock goes round-robin.
                (from..ranks).chain(0..from).filter(grant).collect()
            }
        }
    }
}
