//! Each kind of epoch, between two ranks. `loom` reports two accesses to a cell that nothing orders.

use std::sync::atomic::Ordering::Relaxed;

use loom::cell::Cell;
use loom::sync::Arc;
use loom::thread;

use crate::control::{Control, PeerWords, Words};
use crate::signal::{Signal, memory_barrier};
use crate::sync::AtomicU8;

#[derive(Default)]
#[repr(C)]
struct Rank {
    words: Words,
    peers: [PeerWords; 2],
}

#[derive(Default)]
struct Window {
    ranks: [Rank; 2],
    data: Cell<u32>,
    /// Data that both ranks may touch at once, with plain loads and stores.
    flags: [AtomicU8; 2],
}

impl Window {
    fn control(&self, rank: u32) -> Control {
        // SAFETY: the peers follow the words, all start as zero, and the window outlives the model's threads.
        unsafe { Control::at((&raw const self.ranks[rank as usize]).cast_mut().cast(), 2) }
    }

    fn signal(&self, from: u32, to: u32, signal: Signal) {
        self.control(to)
            .apply(from, signal)
            .into_iter()
            .for_each(|rank| self.signal(to, rank, Signal::Granted));
    }

    /// Runs something with rank 0 locked.
    fn locked<R>(&self, me: u32, lock: Signal, work: impl FnOnce() -> R) -> R {
        self.signal(me, 0, lock);
        wait_until(|| self.control(me).take_grant(0));
        let result = work();
        self.signal(me, 0, Signal::Unlock);
        result
    }

    fn increment(&self) -> u32 {
        self.data.replace(self.data.get() + 1)
    }
}

fn wait_until(ready: impl Fn() -> bool) {
    while !ready() {
        thread::yield_now();
    }
}

/// Runs a program on two ranks under every schedule with few interruptions, and checks what they return.
fn explore(program: fn(&Window, u32) -> u32, check: impl Fn([u32; 2]) + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let window = Arc::new(Window::default());
        let its = window.clone();
        let other = thread::spawn(move || program(&its, 1));
        check([program(&window, 0), other.join().unwrap()]);
    });
}

#[test]
fn an_exclusive_lock_orders_the_accesses_of_its_holders() {
    let program = |window: &Window, me| window.locked(me, Signal::LockExclusive, || window.increment());
    explore(program, |before| assert_eq!(before[0] + before[1], 1));
}

#[test]
fn a_shared_lock_orders_its_reads_with_an_exclusive_holder() {
    let program = |window: &Window, me| match me {
        0 => window.locked(me, Signal::LockShared, || window.data.get()),
        _ => window.locked(me, Signal::LockExclusive, || window.increment()),
    };
    explore(program, |[_, before]| assert_eq!(before, 0));
}

#[test]
fn posts_and_completions_hand_the_data_back_and_forth() {
    fn turn(window: &Window, me: u32) -> u32 {
        if me == 0 {
            window.signal(0, 1, Signal::Posted);
            wait_until(|| window.control(0).take_completions(1));
            return window.increment();
        }
        wait_until(|| window.control(1).take_post(0));
        let before = window.increment();
        window.signal(1, 0, Signal::Completed);
        before
    }
    explore(|window, me| turn(window, me) + 10 * turn(window, me), |seen| assert_eq!(seen, [31, 20]));
}

#[test]
fn accumulates_are_atomic_to_each_other() {
    let program = |window: &Window, _| window.control(0).words().accumulating.hold(|| window.increment());
    explore(program, |before| assert_eq!(before[0] + before[1], 1));
}

/// Accumulates to this rank's flag, flushes if told to, and gets the other's.
fn raise_flag<const FLUSHES: bool>(window: &Window, me: u32) -> u32 {
    window.control(me).words().accumulating.hold(|| window.flags[me as usize].store(1, Relaxed));
    if FLUSHES {
        memory_barrier();
    }
    window.flags[1 - me as usize].load(Relaxed).into()
}

#[test]
fn a_flush_keeps_a_get_behind_an_accumulate() {
    explore(raise_flag::<true>, |seen| assert_ne!(seen, [0, 0]));
}

#[test]
#[should_panic(expected = "neither rank")]
fn the_spin_lock_alone_does_not() {
    explore(raise_flag::<false>, |seen| assert_ne!(seen, [0, 0], "neither rank saw the other's flag"));
}

#[test]
fn a_flush_keeps_puts_in_order_and_gets_too() {
    let program = |window: &Window, me| match me {
        0 => {
            window.data.set(7);
            memory_barrier();
            window.flags[0].store(1, Relaxed);
            7
        }
        _ => {
            wait_until(|| window.flags[0].load(Relaxed) == 1);
            memory_barrier();
            window.data.get()
        }
    };
    explore(program, |seen| assert_eq!(seen, [7, 7]));
}

#[test]
fn an_origin_sees_no_mix_of_two_attached_regions() {
    let program = |window: &Window, me| {
        let control = window.control(0);
        let attached = &control.words().attached;
        if me == 0 {
            attached.replace(0, 10..20);
            attached.replace(10, 0..0);
            attached.replace(0, 30..40);
        }
        attached.holds(25, 1).into()
    };
    explore(program, |held| assert_eq!(held, [0, 0]));
}
