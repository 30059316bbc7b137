//! The marks of ready senders.
//!
//! With a fence in the sender, the marks alone find every frame. The library leaves that out, and relies on
//! its rechecks for a frame that is in flight for as long as two sweeps take. Both are shown here.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use loom::thread;
use tutti_transport::Peer;

use crate::explore;
use crate::ready::{Mark, PollSet, ReadyMarks};
use crate::sync::{AtomicU32, RINGER_IS_FENCED};

/// The first two channels are idle, and are those that a receiver always polls.
const CHANNELS: usize = 4;

#[derive(Default)]
struct Inbox {
    marks: ReadyMarks,
    stamps: [AtomicU32; CHANNELS],
}

impl Inbox {
    fn send(&self, from: usize, mark: Mark) {
        self.stamps[from].store(1, Release);
        self.marks.ensure(mark);
    }

    fn has_frame(&self, peer: Peer) -> bool {
        self.stamps[peer.0 as usize].load(Acquire) == 1
    }

    /// One round, as the transport makes it. Gives how many channels have a frame.
    fn poll(&self, set: &mut PollSet) -> usize {
        if set.is_outdated(&self.marks) {
            set.update(&self.marks);
        }
        let ready = set.sources.iter_mut().filter(|source| self.has_frame(source.peer));
        ready.map(|source| source.is_active = true).count()
    }
}

/// In how many schedules only a recheck finds a frame. The senders start after `sweeps`, and two more go on beside them.
fn missed_frames(fenced: bool, senders: usize, share_a_mark: bool, sweeps: usize) -> u32 {
    RINGER_IS_FENCED.set(fenced);
    let missed = Arc::new(std::sync::atomic::AtomicU32::new(0));
    let count = missed.clone();
    explore(2, move || {
        let (inbox, mut set) = (Arc::new(Inbox::default()), PollSet::default());
        let mut marks: [Mark; CHANNELS] = std::array::from_fn(|_| inbox.marks.assign());
        if share_a_mark {
            marks[3] = marks[2];
        }
        for (peer, mark) in (0..).zip(marks) {
            inbox.marks.set(mark);
            set.add(Peer(peer), mark);
        }
        let mut sweep = || {
            inbox.poll(&mut set);
            set.sweep(&inbox.marks);
        };
        (0..sweeps).for_each(|_| sweep());
        let spawn = |from: usize| {
            let inbox = inbox.clone();
            thread::spawn(move || inbox.send(from, marks[from]))
        };
        let sending: Vec<_> = (2..2 + senders).map(spawn).collect();
        (0..2).for_each(|_| sweep());
        sending.into_iter().for_each(|thread| thread.join().unwrap());
        count.fetch_add(u32::from(inbox.poll(&mut set) < senders), Relaxed);
        (0..CHANNELS).for_each(|_| set.recheck(|peer| inbox.has_frame(peer)));
        assert_eq!(inbox.poll(&mut set), senders);
    });
    missed.load(Relaxed)
}

#[test]
fn with_a_fence_no_frame_is_missed() {
    for sweeps in 1..=3 {
        for (senders, share_a_mark) in [(1, false), (2, false), (2, true)] {
            assert_eq!(missed_frames(true, senders, share_a_mark, sweeps), 0);
        }
    }
}

#[test]
fn without_one_the_rechecks_are_needed_and_are_enough() {
    assert!(missed_frames(false, 1, false, 1) > 0);
    assert!(missed_frames(false, 2, true, 1) > 0);
}

#[test]
fn a_mark_that_was_clear_needs_no_fence() {
    assert_eq!(missed_frames(false, 2, false, 2), 0);
}
