//! What a rank asserts in `MPI_Win_fence` must be true. The library ignores most of it, but others act on it.

use rustc_hash::FxHashMap;
use tutti_journal::{Assertions, At, Sync};

use super::Access;
use crate::Kind;
use crate::context::Context;
use crate::elements::Elements;
use crate::findings::Note;

#[derive(Clone, Copy)]
struct Fence {
    /// A rank's fences on a window count from 1.
    number: u64,
    process: usize,
    at: At,
    asserted: Assertions,
}

impl Fence {
    fn note(&self, verb: &str, mode: &str) -> Note {
        Note::new(self.process, self.at, format_args!("{verb} {mode}"))
    }
}

/// The last two of some fences. In the replay, no rank is further behind another.
#[derive(Default)]
struct Recent([Option<Fence>; 2]);

impl Recent {
    fn get(&self, number: u64) -> Option<Fence> {
        self.0[number as usize % 2].filter(|fence| fence.number == number)
    }

    fn insert(&mut self, fence: Fence) {
        self.0[fence.number as usize % 2] = Some(fence);
    }
}

#[derive(Default)]
struct Epoch {
    fences: u64,
    /// Whether it is between `MPI_Win_start` and `MPI_Win_complete`.
    is_started: bool,
    /// The first access that its next fence is to complete.
    access: Option<Note>,
    /// Its first store to its window since it has last synchronized.
    store: Option<Note>,
}

/// Those of one window.
#[derive(Default)]
pub struct Fences {
    /// By process.
    epochs: FxHashMap<usize, Epoch>,
    by_rank: FxHashMap<u32, Recent>,
    /// Of each fence, the first call.
    first: Recent,
}

impl Fences {
    pub fn enter(&mut self, cx: &mut Context, (process, rank): (usize, u32), at: At, asserted: Assertions) {
        let epoch = self.epochs.entry(process).or_default();
        epoch.fences += 1;
        let fence = Fence { number: epoch.fences, process, at, asserted };
        if let Some(access) = epoch.access.take().filter(|_| asserted.no_precede) {
            let summary = "a fence completes an access, but asserts that none precedes it";
            cx.report(Kind::Assertion, summary, [access, fence.note("asserts", "MPI_MODE_NOPRECEDE")]);
        }
        // Before the first, there is no synchronization that the assertion could refer to.
        if let Some(store) = epoch.store.take().filter(|_| asserted.no_store && fence.number > 1) {
            let summary = "a rank stores to its window, but its next fence asserts that it has not";
            cx.report(Kind::Assertion, summary, [store, fence.note("asserts", "MPI_MODE_NOSTORE")]);
        }
        self.by_rank.entry(rank).or_default().insert(fence);
        match self.first.get(fence.number) {
            Some(first) => compare(cx, first, fence),
            None => self.first.insert(fence),
        }
    }

    pub fn access(&mut self, cx: &mut Context, target: &Elements, access: &Access) {
        let epoch = self.epochs.entry(access.process).or_default();
        if access.lock.is_some() || epoch.is_started {
            return;
        }
        epoch.access.get_or_insert_with(|| access.note(target, ""));
        if let Some(fence) = self.by_rank.get(&access.rank).and_then(|recent| recent.get(epoch.fences))
            && fence.asserted.no_put
            && access.effect.writes()
            && target.bytes > 0
        {
            let summary = "an access writes to a window whose fence has asserted that none will";
            cx.report(
                Kind::Assertion,
                summary,
                [fence.note("asserts", "MPI_MODE_NOPUT"), access.note(target, "")],
            );
        }
    }

    pub fn store(&mut self, process: usize, note: impl FnOnce() -> Note) {
        self.epochs.entry(process).or_default().store.get_or_insert_with(note);
    }

    pub fn synchronize(&mut self, process: usize, sync: &Sync) {
        let epoch = self.epochs.entry(process).or_default();
        epoch.store = None;
        match sync {
            Sync::Start(_) => epoch.is_started = true,
            Sync::Complete => epoch.is_started = false,
            _ => {}
        }
    }
}

/// Two of the assertions must be made by all ranks or by none.
fn compare(cx: &mut Context, first: Fence, other: Fence) {
    let [a, b] = [first.asserted, other.asserted];
    let modes = [
        ("MPI_MODE_NOPRECEDE", a.no_precede, b.no_precede),
        ("MPI_MODE_NOSUCCEED", a.no_succeed, b.no_succeed),
    ];
    for (mode, is_in_first, _) in modes.into_iter().filter(|(_, a, b)| a != b) {
        let [with, without] = if is_in_first { [first, other] } else { [other, first] };
        let notes = [with.note("asserts", mode), without.note("does not assert", mode)];
        cx.report(Kind::Assertion, format_args!("only some ranks of a fence assert {mode}"), notes);
    }
}
