//! The sleep and wake protocol.
//!
//! With a fence on both sides no wake-up is lost. The library leaves out the ringer's, so a sleeper can miss a
//! store that is still in flight, and relies on the time limit of its sleep. Both are shown here.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use loom::thread;

use crate::doorbell::DoorbellWord;
use crate::explore;
use crate::sync::{AtomicU32, RINGER_IS_FENCED, TIMEOUTS, let_time_pass};

#[derive(Default)]
struct Inbox {
    doorbell: DoorbellWord,
    stamps: [AtomicU32; 2],
}

impl Inbox {
    fn send(&self, ringer: usize) {
        self.stamps[ringer].store(1, Release);
        self.doorbell.ring();
    }

    /// As the engine waits: it arms the doorbell, looks once more, and sleeps.
    fn wait_for(&self, ringers: usize) {
        loop {
            let ticket = self.doorbell.arm();
            if self.stamps[..ringers].iter().all(|stamp| stamp.load(Acquire) == 1) {
                return;
            }
            self.doorbell.sleep(ticket, Duration::MAX);
        }
    }
}

/// How many sleeps were not ended by a ring. Every schedule must end with all sleepers having seen all stamps.
fn missed_rings(fenced: bool, ringers: usize, sleepers: usize) -> u32 {
    RINGER_IS_FENCED.set(fenced);
    TIMEOUTS.set(0);
    explore(3, move || {
        let inbox = Arc::new(Inbox::default());
        let spawn = |work: fn(&Inbox, usize), number| {
            let inbox = inbox.clone();
            thread::spawn(move || work(&inbox, number))
        };
        let waiting: Vec<_> = (0..sleepers).map(|_| spawn(Inbox::wait_for, ringers)).collect();
        let sending: Vec<_> = (1..ringers).map(|ringer| spawn(Inbox::send, ringer)).collect();
        inbox.send(0);
        sending.into_iter().for_each(|thread| thread.join().unwrap());
        let_time_pass();
        waiting.into_iter().for_each(|thread| thread.join().unwrap());
    });
    TIMEOUTS.get()
}

#[test]
fn with_a_fence_no_ring_is_missed() {
    for (ringers, sleepers) in [(1, 1), (2, 1), (1, 2)] {
        assert_eq!(missed_rings(true, ringers, sleepers), 0);
    }
}

#[test]
fn without_one_the_time_limit_is_needed_and_is_enough() {
    for (ringers, sleepers) in [(1, 1), (2, 1), (1, 2)] {
        assert!(missed_rings(false, ringers, sleepers) > 0);
    }
}
