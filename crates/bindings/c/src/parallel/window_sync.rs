//! The synchronization calls of a window. They wait in its shard, and take the library's lock only to sleep, or for a
//! rank whose messages do not go through the shard yet.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Duration;

use tutti_datatype::Operation;
use tutti_error::Result;
use tutti_objects::{Group, NeedKind, Poll, ServiceAccess, Shard};
use tutti_rma::{ByMessages, Completion, Epochs, POLLS_PER_PROGRESS, Synchronizer, Targets, Window};
use tutti_transport::Peer;

use super::objects::{members, targets};
use super::{DONE, open};
use crate::args::{Dest, Out};
use crate::calls::{asserts, lock_type_of};
use crate::entry::{Routine, enter};
use crate::fast_path::Win;
use crate::handle::Handle;
use crate::state::Mpi;

/// A window, for a thread that holds no lock.
pub(super) struct Unlocked<'a> {
    pub targets: &'a Targets,
    win: Win,
}

impl Unlocked<'_> {
    /// For a call that neither waits nor changes an epoch, and so needs a shard only for messages.
    #[inline(always)]
    pub fn new(win: Win) -> Option<Self> {
        let window = Self { targets: targets(win)?, win };
        if window.targets.has_messages() { window.in_shard() } else { Some(window) }
    }

    /// For any other.
    #[inline(always)]
    fn in_shard(self) -> Option<Self> {
        if !self.targets.has_threads() {
            let shard = self.targets.shard.and_then(|number| Shard::get(number).or_else(|| open(number)))?;
            Mpi::with(|mpi| mpi.live(self.win).map(|window| window.admit_threads(shard, self.win.bits())))?;
        }
        Some(self)
    }

    /// The return code of a call.
    #[inline(always)]
    pub fn end(&self, routine: &'static Routine, result: Result) -> Option<c_int> {
        result.map_or_else(|error| Some(enter(routine, self.win, |_| Err(error))), |()| DONE)
    }

    fn shard(&self) -> &'static Shard {
        self.targets.shard.and_then(Shard::get).expect("it admits threads")
    }

    #[cold]
    fn locked<R>(&self, work: impl FnOnce(&Window) -> R) -> R {
        Mpi::with(|mpi| work(&mpi.find(self.win).expect("a window is not freed during a call on it")))
    }

    /// Whether `ready` comes to hold before it is time to sleep.
    fn spin(&self, mut ready: impl FnMut() -> bool) -> bool {
        ready() || self.shard().wait(|_| ready().then_some(())).is_some()
    }
}

impl Synchronizer for Unlocked<'_> {
    #[inline(always)]
    fn targets(&self) -> &Targets {
        self.targets
    }

    #[inline(always)]
    fn by_messages(&self) -> Option<ByMessages<'_>> {
        self.targets.by_messages(|_| ServiceAccess::Unlocked(self.shard()))
    }

    fn rank_of(&self, peer: Peer) -> Option<u32> {
        (0..self.targets.len() as u32).find(|&rank| self.targets.peer(rank) == peer)
    }

    fn ring(&self, rank: u32) {
        self.shard().ring(self.targets.peer(rank));
    }

    fn barrier(&self) -> Result {
        self.shard().barrier(self.win.bits()).unwrap_or_else(|| self.locked(Window::barrier))
    }

    fn sum(&self, value: i64) -> Result<i64> {
        let mut sum = [value];
        match self.shard().allreduce(self.win.bits(), &mut sum, Operation::Sum) {
            Some(result) => result.map(|()| sum[0]),
            None => self.locked(|window| window.sum(value)),
        }
    }

    fn wait_for(&self, need: NeedKind, ranks: impl Fn() -> Vec<u32> + Copy, mut ready: impl FnMut() -> bool) {
        if !self.spin(&mut ready) {
            self.locked(|window| window.wait_for(need, ranks, ready));
        }
    }

    /// A wait in the shard goes on for as long as other threads keep that busy, so it must look at the clock.
    fn wait_at_most(&self, limit: Duration, mut ready: impl FnMut() -> bool) {
        let end = tutti_sys::monotonic_time() + limit;
        let left = || end.saturating_sub(tutti_sys::monotonic_time());
        if !self.spin(|| ready() || left().is_zero()) {
            self.locked(|window| window.wait_at_most(left(), ready));
        }
    }

    fn test_for(&self, mut ready: impl FnMut() -> bool) -> bool {
        self.shard().test(|_| ready().then_some(())).is_some()
    }

    #[inline(always)]
    fn poll(&self) {
        thread_local!(static POLLS: Cell<u8> = const { Cell::new(0) });
        POLLS.set(POLLS.get().wrapping_add(1));
        if POLLS.get().is_multiple_of(POLLS_PER_PROGRESS) {
            Mpi::if_free(|mpi| _ = mpi.joined().map(|process| process.test(Poll::Window, || None::<()>)));
        }
    }
}

#[inline(always)]
fn call(routine: &'static Routine, win: Win, body: impl FnOnce(&Unlocked) -> Result) -> Option<c_int> {
    let window = Unlocked::new(win)?;
    window.end(routine, body(&window))
}

#[inline(always)]
fn call_in_shard(
    routine: &'static Routine,
    win: Win,
    body: impl FnOnce(&Unlocked) -> Result,
) -> Option<c_int> {
    let window = Unlocked::new(win)?.in_shard()?;
    window.end(routine, body(&window))
}

fn no_check(assert: i32) -> Result<bool> {
    asserts(assert, abi::MPI_MODE_NOCHECK)
}

pub fn win_fence(routine: &'static Routine, assert: i32, win: Win) -> Option<c_int> {
    call_in_shard(routine, win, |it| it.fence(asserts(assert, abi::MPI_MODE_NOSUCCEED)?))
}

pub fn win_post(routine: &'static Routine, group: Handle<Group>, assert: i32, win: Win) -> Option<c_int> {
    let group = targets(win).and_then(|_| members(group))?;
    call_in_shard(routine, win, |it| it.post(group, no_check(assert)?))
}

pub fn win_start(routine: &'static Routine, group: Handle<Group>, assert: i32, win: Win) -> Option<c_int> {
    let group = targets(win).and_then(|_| members(group))?;
    call_in_shard(routine, win, |it| it.start(group, no_check(assert)?))
}

pub fn win_complete(routine: &'static Routine, win: Win) -> Option<c_int> {
    call_in_shard(routine, win, |it| it.complete())
}

pub fn win_wait(routine: &'static Routine, win: Win) -> Option<c_int> {
    call_in_shard(routine, win, |it| it.wait())
}

pub fn win_test(routine: &'static Routine, win: Win, flag: Out<i32>) -> Option<c_int> {
    call_in_shard(routine, win, |it| flag.set(it.test()?))
}

pub fn win_lock(
    routine: &'static Routine,
    lock_type: i32,
    Dest(rank): Dest,
    assert: i32,
    win: Win,
) -> Option<c_int> {
    call_in_shard(routine, win, |it| it.lock(lock_type_of(lock_type)?, rank, no_check(assert)?))
}

pub fn win_lock_all(routine: &'static Routine, assert: i32, win: Win) -> Option<c_int> {
    call_in_shard(routine, win, |it| it.lock_all(no_check(assert)?))
}

pub fn win_unlock(routine: &'static Routine, Dest(rank): Dest, win: Win) -> Option<c_int> {
    call_in_shard(routine, win, |it| it.unlock(rank))
}

pub fn win_unlock_all(routine: &'static Routine, win: Win) -> Option<c_int> {
    call_in_shard(routine, win, |it| it.unlock_all())
}

pub fn win_flush(routine: &'static Routine, Dest(rank): Dest, win: Win) -> Option<c_int> {
    call(routine, win, |it| it.flush(rank, Completion::Remote))
}

pub fn win_flush_all(routine: &'static Routine, win: Win) -> Option<c_int> {
    call(routine, win, |it| it.flush_all(Completion::Remote))
}

pub fn win_sync(routine: &'static Routine, win: Win) -> Option<c_int> {
    call(routine, win, |it| (it.sync(), Ok(())).1)
}

pub fn win_flush_local(routine: &'static Routine, Dest(rank): Dest, win: Win) -> Option<c_int> {
    call(routine, win, |it| it.flush(rank, Completion::Local))
}

pub fn win_flush_local_all(routine: &'static Routine, win: Win) -> Option<c_int> {
    call(routine, win, |it| it.flush_all(Completion::Local))
}
