//! The start and the end of a thread.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tutti_sys::thread;
use tutti_sys::thread::Sibling;

use crate::schedule::{State, Thread};
use crate::turn::{LOCAL, Role, Turn};

static HAS_THREADS: AtomicBool = AtomicBool::new(false);

/// Whether the program has ever started a thread. Until then, its locks and untimed waits need no announcing.
#[inline]
pub fn has_threads() -> bool {
    HAS_THREADS.load(Relaxed)
}

/// A thread that is about to be started. Those that the MPI library starts are foreign.
#[derive(Clone, Copy)]
pub struct NewThread(Role);

impl NewThread {
    /// Gives it a clock, which shows the caller's time.
    pub fn announce() -> Self {
        let Some(mut turn) = Turn::begin() else { return Self(Role::Foreign) };
        if turn.me().state == State::Calling {
            return Self(Role::Foreign);
        }
        HAS_THREADS.store(true, Relaxed);
        turn.order();
        let progress = turn.me().progress;
        let thread = Thread { id: usize::MAX, state: State::Waking, progress, ..Thread::default() };
        Self(Role::Program(turn.add(thread)))
    }

    /// It could not be started.
    pub fn withdraw(self) {
        if let (Role::Program(number), Some(mut turn)) = (self.0, Turn::begin()) {
            turn.threads[number] = Thread::default();
        }
    }

    /// Call this on it, first of all, with what other threads know it by.
    pub fn begin(self, handle: usize) {
        LOCAL.with(|local| local.role.set(self.0));
        if let Some(mut turn) = Turn::begin() {
            let me = turn.me();
            (me.id, me.handle, me.sibling) = (thread::id(), handle, Some(Sibling::current()));
            me.state = State::Running;
        }
    }
}

/// Call this on a thread that ends.
pub fn end_thread() {
    if let Some(mut turn) = Turn::begin() {
        turn.order();
        turn.me().suspend(State::Ended, 0);
        let Thread { handle, progress, .. } = *turn.me();
        if turn.main == turn.number {
            turn.main = 0;
        }
        turn.notify(handle, usize::MAX, progress);
    }
    LOCAL.with(|local| local.role.set(Role::Foreign));
}

/// Does something that ends a thread's sleep or wait, such as cancelling it.
pub fn interrupt<R>(handle: usize, action: impl FnOnce() -> R) -> R {
    crate::await_turn();
    let result = action();
    if let Some(mut turn) = Turn::take() {
        let progress = turn.me().progress;
        let can_end =
            |it: &&mut Thread| it.handle == handle && (it.is_waiting() || it.state == State::Sleeping);
        turn.threads.iter_mut().filter(can_end).for_each(|it| it.notify(progress));
    }
    result
}
