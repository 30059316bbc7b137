//! Which channels a receiver polls, so that a poll costs the same however many peers once sent.
//!
//! Each channel has a mark in its receiver's inbox. A sender sets its mark after a frame, unless it is set, and the
//! receiver polls the channels that are marked. From time to time it sweeps: it clears the marks of those that have been
//! idle. So the marks do not change while the same peers talk, and a sender only reads the line of the doorbell.
//!
//! As at the [doorbell](crate::sync::ringer_fence), a sender has no fence, and can find its mark set in the instant that
//! it is cleared, while its frame is still in flight. So a channel is polled until the sweep after that one. In case
//! even that is too soon, the receiver also looks at all channels in turn, one at each sweep.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::sync::{AtomicU32, ringer_fence, sleeper_fence};
use tutti_transport::Peer;

const WORDS: usize = 8;

/// The looks at a channel between two sweeps. They take some hundred times as long as setting a mark does.
const LOOKS_PER_SWEEP: usize = 1 << 14;

/// So many channels are polled even when they are idle.
const KEPT: usize = 2;

/// Beyond 256 channels, several share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
#[repr(transparent)]
pub struct Mark(u8);

impl Mark {
    #[inline(always)]
    fn word(self) -> usize {
        usize::from(self.0 / 32)
    }

    #[inline(always)]
    fn bit(self) -> u32 {
        1 << (self.0 % 32)
    }
}

/// The words in a receiver's inbox.
#[derive(Default)]
#[repr(C)]
pub struct ReadyMarks {
    words: [AtomicU32; WORDS],
    /// Counts the marks that have been set and the channels that have been opened.
    changes: AtomicU32,
    assigned: AtomicU32,
}

impl ReadyMarks {
    /// The mark for a new channel.
    pub fn assign(&self) -> Mark {
        Mark(self.assigned.fetch_add(1, Relaxed) as u8)
    }

    /// Call after the store that publishes a frame.
    #[inline(always)]
    pub fn ensure(&self, mark: Mark) {
        ringer_fence();
        if self.words[mark.word()].load(Relaxed) & mark.bit() == 0 {
            self.set(mark);
        }
    }

    /// Call once a channel has been announced, since another may have set its mark.
    #[cold]
    pub fn set(&self, mark: Mark) {
        self.words[mark.word()].fetch_or(mark.bit(), Release);
        self.changes.fetch_add(1, Release);
    }
}

/// A channel that is polled.
pub struct Source {
    pub peer: Peer,
    mark: Mark,
    /// Whether a poll has found a frame there since the last sweep.
    pub is_active: bool,
}

/// The receiver's side.
#[derive(Default)]
pub struct PollSet {
    /// The channels of the `polled` marks.
    pub sources: Vec<Source>,
    polled: [u32; WORDS],
    /// All channels, in the order of their marks.
    channels: Vec<(Mark, Peer)>,
    changes: u32,
    looks: usize,
    rechecked: usize,
}

impl PollSet {
    /// Takes a new channel, which may have frames already.
    pub fn add(&mut self, peer: Peer, mark: Mark) {
        self.start_polling(mark);
        self.channels.insert(self.first_with(mark), (mark, peer));
        self.sources.push(Source { peer, mark, is_active: true });
    }

    pub fn remove(&mut self, has_ended: impl Fn(Peer) -> bool) {
        self.sources.retain(|source| !has_ended(source.peer));
        self.channels.retain(|&(_, peer)| !has_ended(peer));
    }

    #[inline]
    pub fn is_outdated(&self, marks: &ReadyMarks) -> bool {
        marks.changes.load(Relaxed) != self.changes
    }

    /// Polls all channels that are marked. The caller must then look for new ones.
    pub fn update(&mut self, marks: &ReadyMarks) {
        self.changes = marks.changes.load(Acquire);
        for (at, word) in marks.words.iter().enumerate() {
            let set = word.load(Acquire);
            while let new @ 1.. = set & !self.polled[at] {
                self.start_polling(Mark(at as u8 * 32 + new.trailing_zeros() as u8));
            }
        }
    }

    fn first_with(&self, mark: Mark) -> usize {
        self.channels.partition_point(|it| it.0 < mark)
    }

    fn start_polling(&mut self, mark: Mark) {
        if self.polled[mark.word()] & mark.bit() == 0 {
            self.polled[mark.word()] |= mark.bit();
            let marked = self.channels[self.first_with(mark)..].iter().take_while(|it| it.0 == mark);
            self.sources.extend(marked.map(|&(mark, peer)| Source { peer, mark, is_active: true }));
        }
    }

    /// Counts a look at each source. Returns whether a sweep is due.
    #[inline]
    pub fn count_round(&mut self) -> bool {
        self.looks += self.sources.len();
        self.looks >= LOOKS_PER_SWEEP
    }

    /// Clears the marks of idle channels, and stops polling those whose marks were clear. Call this after a round.
    pub fn sweep(&mut self, marks: &ReadyMarks) {
        let mut idle = self.polled;
        self.looks = 0;
        self.sources.sort_by_key(|source| !source.is_active);
        for (place, Source { mark, is_active, .. }) in self.sources.iter_mut().enumerate() {
            if std::mem::take(is_active) || place < KEPT {
                idle[mark.word()] &= !mark.bit();
            }
        }
        for (at, &idle) in idle.iter().enumerate().filter(|&(_, &idle)| idle != 0) {
            self.polled[at] &= !idle | marks.words[at].fetch_and(!idle, Acquire);
        }
        sleeper_fence();
        self.sources.retain(|source| self.polled[source.mark.word()] & source.mark.bit() != 0);
    }

    /// Looks at the next channel, whether or not it is marked.
    pub fn recheck(&mut self, has_frame: impl FnOnce(Peer) -> bool) {
        self.rechecked = (self.rechecked + 1) % self.channels.len().max(1);
        if let Some(&(mark, peer)) = self.channels.get(self.rechecked)
            && has_frame(peer)
        {
            self.start_polling(mark);
        }
    }
}
