//! The synchronization calls. A `rank` of `None` is `MPI_PROC_NULL`.

use std::ops::Range;
use std::time::Duration;

use tutti_engine::RankMap;
use tutti_error::{Error, Result, bail, ensure, error};
use tutti_objects::NeedKind;
use tutti_transport::Peer;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use crate::message::Completion;
use crate::signal::{Signal, memory_barrier};
use crate::targets::Notify;
use crate::{ByMessages, Flavor, LockType, Targets, Window, blame_death};

/// How long a shared lock gives way to waiting exclusive ones. It cannot for ever: the standard promises it
/// whenever no conflicting lock is *held*.
pub(crate) const SHARED_LOCK_DEFERRAL: Duration = Duration::from_millis(20);

/// The access epoch that a process is in.
#[derive(Clone, Copy, PartialEq, Eq, IntoBytes, TryFromBytes, Immutable)]
#[repr(u8)]
pub enum Epoch {
    Closed,
    /// A fence has come last. That opens an epoch only if something is then issued.
    Fence,
    Start,
    /// Some targets are locked one by one.
    Locks,
    LockAll,
}

/// What an epoch other than a fence's has made of one target.
#[derive(Clone, Copy, PartialEq, Eq, IntoBytes, TryFromBytes, Immutable)]
#[repr(u8)]
pub enum TargetEpoch {
    Closed,
    Started,
    /// Locked under `MPI_MODE_NOCHECK`, so the target does not know of it.
    Unchecked,
    Locked,
}

impl TargetEpoch {
    fn locked(no_check: bool) -> Self {
        if no_check { Self::Unchecked } else { Self::Locked }
    }

    #[inline(always)]
    pub fn is_passive(self) -> bool {
        matches!(self, Self::Unchecked | Self::Locked)
    }
}

#[cold]
fn not_locked(rank: u32) -> Error {
    error!(RmaSync, "rank {rank} is not locked; call MPI_Win_lock or MPI_Win_lock_all first")
}

/// What the synchronization calls need of the rest of the process. A [`Window`] has that with the library's lock. Threads can do
/// without the lock, for [targets that admit them](Targets::has_threads).
pub trait Synchronizer {
    /// The window's ranks.
    fn targets(&self) -> &Targets;

    /// The window, if any rank is reached by messages.
    fn by_messages(&self) -> Option<ByMessages<'_>>;

    /// The window, if its job is fault tolerant.
    #[inline(always)]
    fn fallible(&self) -> Option<&Window> {
        None
    }

    /// The rank that a process has in the window.
    fn rank_of(&self, peer: Peer) -> Option<u32>;

    /// Wakes a rank of this host.
    fn ring(&self, rank: u32);

    /// Waits for all ranks.
    fn barrier(&self) -> Result;

    /// The same, and adds up a value of each.
    fn sum(&self, value: i64) -> Result<i64>;

    /// Makes progress until `ready` holds. A report on a deadlock says that this needs something of some `ranks`.
    fn wait_for(&self, need: NeedKind, ranks: impl Fn() -> Vec<u32> + Copy, ready: impl FnMut() -> bool);

    /// The same, for a limited time.
    fn wait_at_most(&self, limit: Duration, ready: impl FnMut() -> bool);

    /// Makes progress once, and asks `ready`.
    fn test_for(&self, ready: impl FnMut() -> bool) -> bool;

    /// A loop that watches a window may call nothing that waits. So now and then this makes progress, and gives
    /// the core away if ranks are oversubscribed.
    fn poll(&self);
}

impl<T: Synchronizer> Epochs for T {}

/// The synchronization calls.
pub trait Epochs: Synchronizer + Sized {
    /// `MPI_Win_fence`
    fn fence(&self, no_succeed: bool) -> Result {
        if self.targets().epoch.get() != Epoch::Fence {
            self.targets().require_no_access()?;
        }
        self.targets().require_no_exposure()?;
        let completed = complete_all(self, Completion::Remote);
        let passed = match self.by_messages() {
            Some(window) if self.targets().messaging().shares_words => {
                window.finish_counted_commands(&|it| self.sum(it))
            }
            _ => self.barrier(),
        };
        memory_barrier();
        self.targets().issued.set(false);
        self.targets().epoch.set(if no_succeed || passed.is_err() { Epoch::Closed } else { Epoch::Fence });
        unless_faulty(self, passed.and(completed), |_| Ok(()))
    }

    /// `MPI_Win_post`
    fn post(&self, group: &RankMap, no_check: bool) -> Result {
        self.targets().require_no_exposure()?;
        let origins = ranks_of(self, group)?;
        memory_barrier();
        if !no_check {
            origins.iter().for_each(|&origin| signal(self, origin, Signal::Posted));
        }
        self.targets().with_open(|open| open.origins = Some(origins));
        Ok(())
    }

    /// `MPI_Win_start`
    fn start(&self, group: &RankMap, no_check: bool) -> Result {
        self.targets().require_no_access()?;
        let (targets, control) = (ranks_of(self, group)?, self.targets().control());
        self.targets().epoch.set(Epoch::Start);
        for &rank in &targets {
            wait_for_all(self, NeedKind::Post, move || vec![rank], || no_check || control.take_post(rank))
                .inspect_err(|_| self.targets().epoch.set(Epoch::Closed))?;
        }
        targets.iter().for_each(|&rank| self.targets()[rank as usize].access.set(TargetEpoch::Started));
        self.targets().with_open(|open| open.started = targets);
        memory_barrier();
        Ok(())
    }

    /// `MPI_Win_complete`
    fn complete(&self) -> Result {
        ensure!(
            self.targets().epoch.get() == Epoch::Start,
            RmaSync,
            "MPI_Win_start has not opened an access epoch"
        );
        for rank in self.targets().with_open(|open| std::mem::take(&mut open.started)) {
            self.targets()[rank as usize].access.set(TargetEpoch::Closed);
            match self.by_messages().filter(|it| it.has_commands_for(rank)) {
                Some(window) => window.send_signal(rank, Signal::Completed),
                None => signal(self, rank, Signal::Completed),
            }
        }
        self.targets().epoch.set(Epoch::Closed);
        // Only its target knows whether an access to a dynamic window was in range.
        let is_dynamic = self.by_messages().is_some_and(|it| it.targets.flavor == Flavor::Dynamic);
        complete_all(self, if is_dynamic { Completion::Remote } else { Completion::Local })
    }

    /// `MPI_Win_wait`
    fn wait(&self) -> Result {
        let origins = self.targets().require_exposure()?;
        let ranks = || self.targets().with_open(|open| open.origins.clone()).unwrap_or_default();
        wait_for_all(self, NeedKind::Complete, ranks, || self.targets().end_exposure(origins))
            .inspect_err(|_| self.targets().with_open(|open| open.origins = None))
    }

    /// `MPI_Win_test`
    fn test(&self) -> Result<bool> {
        let origins = self.targets().require_exposure()?;
        let has_ended = self.test_for(|| self.targets().end_exposure(origins));
        unless_faulty(self, Ok(()), Window::require_all)
            .inspect_err(|_| self.targets().with_open(|open| open.origins = None))?;
        Ok(has_ended)
    }

    /// `MPI_Win_lock`
    fn lock(&self, lock_type: LockType, rank: Option<u32>, no_check: bool) -> Result {
        let Some(rank) = rank else { return Ok(()) };
        let (targets, target) = (self.targets(), self.targets().of(rank)?);
        targets.with_open(|open| {
            if targets.epoch.get() != Epoch::Locks {
                targets.require_no_access()?;
            }
            ensure!(
                target.access.get() == TargetEpoch::Closed,
                RmaSync,
                "this process has already locked rank {rank}"
            );
            targets.epoch.set(Epoch::Locks);
            target.access.set(TargetEpoch::locked(no_check));
            open.locks += 1;
            Ok(())
        })?;
        acquire(self, lock_type, rank, no_check).inspect_err(|_| _ = self.unlock(Some(rank)))?;
        memory_barrier();
        Ok(())
    }

    /// `MPI_Win_lock_all`
    fn lock_all(&self, no_check: bool) -> Result {
        self.targets().require_no_access()?;
        self.targets().epoch.set(Epoch::LockAll);
        // In the order of ranks, so that a program whose own locks keep that order cannot deadlock with this.
        for (target, rank) in self.targets().iter().zip(0..) {
            target.access.set(TargetEpoch::locked(no_check));
            // The epoch opens without the dead, so that its locks are given back as ever.
            acquire(self, LockType::Shared, rank, no_check).or_else(|error| match self.fallible() {
                Some(window) if window.has_died(rank) => Ok(()),
                _ => self.unlock_all().and(Err(error)),
            })?;
        }
        memory_barrier();
        Ok(())
    }

    /// Gives a rank a signal, in this rank's name or that of one which has died.
    fn deliver(&self, from: u32, to: u32, signal: Signal) {
        self.targets().deliver(from, to, signal, &mut |rank, notify| match notify {
            Notify::Send(signal) => {
                self.by_messages().expect("only messages reach unmapped words").send_signal(rank, signal)
            }
            Notify::Ring => self.ring(rank),
        });
    }

    /// `MPI_Win_unlock`
    fn unlock(&self, rank: Option<u32>) -> Result {
        let Some(rank) = rank else { return Ok(()) };
        let (targets, target) = (self.targets(), self.targets().of(rank)?);
        targets.with_open(|open| {
            match (target.access.get().is_passive(), targets.epoch.get()) {
                (true, Epoch::Locks) => open.locks -= 1,
                (true, _) => {
                    bail!(RmaSync, "rank {rank} was locked by MPI_Win_lock_all; call MPI_Win_unlock_all")
                }
                (false, _) => return Err(not_locked(rank)),
            }
            if open.locks == 0 {
                targets.epoch.set(Epoch::Closed);
            }
            Ok(())
        })?;
        release(self, rank..rank + 1, || complete_at(self, rank, Completion::Remote))
    }

    /// `MPI_Win_unlock_all`
    fn unlock_all(&self) -> Result {
        ensure!(
            self.targets().epoch.get() == Epoch::LockAll,
            RmaSync,
            "MPI_Win_lock_all has not opened an access epoch"
        );
        self.targets().epoch.set(Epoch::Closed);
        release(self, 0..self.targets().len() as u32, || complete_all(self, Completion::Remote))
    }

    /// `MPI_Win_flush` or `MPI_Win_flush_local`
    #[inline(never)]
    fn flush(&self, rank: Option<u32>, completion: Completion) -> Result {
        let Some(rank) = rank else { return Ok(()) };
        if !self.targets().of(rank)?.access.get().is_passive() {
            return Err(not_locked(rank));
        }
        complete_at(self, rank, completion)
    }

    /// `MPI_Win_flush_all` or `MPI_Win_flush_local_all`
    fn flush_all(&self, completion: Completion) -> Result {
        ensure!(
            self.targets().has_locked_any(),
            RmaSync,
            "no rank is locked; call MPI_Win_lock or MPI_Win_lock_all first"
        );
        complete_all(self, completion)
    }

    /// `MPI_Win_sync`, which is also all that it takes to complete the accesses to a mapped target.
    fn sync(&self) {
        self.poll();
        memory_barrier();
    }
}

/// Gives a call's result, unless the job is fault tolerant and `check` fails.
#[inline(always)]
fn unless_faulty(window: &impl Epochs, result: Result, check: impl FnOnce(&Window) -> Result) -> Result {
    match window.fallible() {
        Some(window) => result.and_then(|()| check(window)).map_err(|error| blame_death(&window.comm, error)),
        None => result,
    }
}

/// Waits in an epoch of active targets. After any rank's death, a partner that lives may never come.
fn wait_for_all(
    window: &impl Epochs,
    need: NeedKind,
    ranks: impl Fn() -> Vec<u32> + Copy,
    mut ready: impl FnMut() -> bool,
) -> Result {
    window.wait_for(need, ranks, || ready() || window.fallible().is_some_and(|it| it.require_all().is_err()));
    unless_faulty(window, Ok(()), Window::require_all)
}

fn acquire(window: &impl Epochs, lock_type: LockType, rank: u32, no_check: bool) -> Result {
    if no_check {
        return unless_faulty(window, Ok(()), |it| it.require_target(rank));
    }
    let (control, shared) = (window.targets().control(), lock_type == LockType::Shared);
    signal(window, rank, if shared { Signal::LockShared } else { Signal::LockExclusive });
    if window.fallible().is_some() {
        return unless_faulty(window, Ok(()), |it| it.await_lock(lock_type, rank));
    }
    if shared && !control.has_grant(rank) {
        window.wait_at_most(SHARED_LOCK_DEFERRAL, || control.has_grant(rank));
        if !control.has_grant(rank) {
            signal(window, rank, Signal::Overtake);
        }
    }
    window.wait_for(NeedKind::Lock, move || vec![rank], || control.take_grant(rank));
    Ok(())
}

/// Gives locks back, and completes the accesses under them. Shared words would let that overtake the commands.
fn release(window: &impl Epochs, ranks: Range<u32>, complete: impl Fn() -> Result) -> Result {
    let is_first = window.by_messages().is_some_and(|it| it.targets.messaging().shares_words);
    let completed = is_first.then(&complete);
    for rank in ranks {
        let access = &window.targets()[rank as usize].access;
        let was_locked = access.get() == TargetEpoch::Locked;
        access.set(TargetEpoch::Closed);
        if was_locked {
            signal(window, rank, Signal::Unlock);
        }
    }
    completed.unwrap_or_else(complete)
}

fn signal(window: &impl Epochs, to: u32, signal: Signal) {
    window.deliver(window.targets().me, to, signal);
}

#[inline(always)]
fn complete_at(window: &impl Epochs, rank: u32, completion: Completion) -> Result {
    window.sync();
    let completed = window.by_messages().map_or(Ok(()), |it| it.complete_messages(&[rank], completion));
    unless_faulty(window, completed, |it| it.require_target(rank))
}

fn complete_all(window: &impl Epochs, completion: Completion) -> Result {
    window.sync();
    let completed =
        window.by_messages().map_or(Ok(()), |it| it.complete_messages(&it.busy_targets(), completion));
    unless_faulty(window, completed, Window::require_all)
}

fn ranks_of(window: &impl Epochs, group: &RankMap) -> Result<Vec<u32>> {
    let rank = |(place, peer)| {
        window
            .rank_of(peer)
            .ok_or_else(|| error!(Group, "rank {place} of group is not in the window's group"))
    };
    group.peers().enumerate().map(rank).collect()
}

impl Targets {
    fn end_exposure(&self, origins: u32) -> bool {
        let has_ended = self.control().take_completions(origins);
        if has_ended {
            memory_barrier();
            self.with_open(|open| open.origins = None);
        }
        has_ended
    }

    pub(crate) fn require_no_access(&self) -> Result {
        let closing_call = match self.epoch.get() {
            Epoch::Fence if self.issued.get() => "MPI_Win_fence",
            Epoch::Closed | Epoch::Fence => return Ok(()),
            Epoch::Start => "MPI_Win_complete",
            Epoch::Locks => "MPI_Win_unlock",
            Epoch::LockAll => "MPI_Win_unlock_all",
        };
        bail!(RmaSync, "an access epoch is still open; close it with {closing_call} first")
    }

    pub(crate) fn require_no_exposure(&self) -> Result {
        let closed = self.with_open(|open| open.origins.is_none());
        ensure!(closed, RmaSync, "an exposure epoch is still open; close it with MPI_Win_wait first");
        Ok(())
    }

    /// Gives the number of origins.
    fn require_exposure(&self) -> Result<u32> {
        let origins = self.with_open(|open| open.origins.as_ref().map(|origins| origins.len() as u32));
        origins.ok_or_else(|| error!(RmaSync, "MPI_Win_post has not opened an exposure epoch"))
    }
}
