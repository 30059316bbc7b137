//! A rank's own use of its window conflicts with an access as another access would.
//!
//! In a fence's or a post's epoch that is an error. Against an access under a lock it is only a warning, since the unified
//! memory model lets a rank poll its window with plain loads, most of which the journal does not have.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tutti_journal::At;

use super::{Access, Effect, MAX_ACCESSES};
use crate::Kind;
use crate::context::Context;
use crate::elements::{Elements, Span};
use crate::findings::Note;
use crate::regions::{Key, Regions};
use crate::replay::VectorClock;

/// How a rank uses bytes of its window.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Load,
    Store,
    /// They are a buffer that an MPI call reads.
    Read,
    /// They are one that it writes.
    Written,
    /// A store or an access has changed them, by this time.
    Changed {
        until: u64,
    },
}

impl Way {
    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Written | Self::Changed { .. })
    }

    pub fn note(self, process: usize, at: At, bytes: &Elements) -> Note {
        let Span { start: first, end } = bytes.span().unwrap_or_default();
        match self {
            Self::Load => {
                Note::of_instruction("load", process, at, format!("reads byte {first} of its window"))
            }
            Self::Store => {
                Note::of_instruction("store", process, at, format!("writes byte {first} of its window"))
            }
            Self::Changed { .. } => {
                let last = end - 1;
                Note::new(
                    process,
                    at,
                    format!(
                        "finds that bytes {first} to {last} of its window have changed since its last call"
                    ),
                )
            }
            Self::Read => Note::new(process, at, format_args!("reads {bytes} in its own window")),
            Self::Written => Note::new(process, at, format_args!("writes {bytes} in its own window")),
        }
    }
}

/// A use by the rank whose window it is.
#[derive(Clone, Copy)]
pub struct Use {
    pub at: At,
    pub rank: u32,
    pub way: Way,
}

/// One rank's uses of its part of a window.
#[derive(Default)]
pub struct Owner {
    uses: Regions<Access>,
    /// The keys of those since its last fence, and of those before.
    keys: [VecDeque<Key>; 2],
    /// Whether it seems to wait for what it finds there.
    pub polls: bool,
    /// Whether a conflict of an access to it has been reported.
    pub has_conflict: bool,
    /// Conflicts with accesses under a lock, which count only if it never polls.
    possible: Postponed,
    /// Conflicts of changed bytes, which count only if no other explains them better.
    changes: Postponed,
}

/// Notes with their counts, by the process of the access and the sites of both.
#[derive(Default)]
struct Postponed(FxHashMap<(usize, [u32; 2]), ([Note; 2], u64)>);

impl Postponed {
    fn add(&mut self, notes: [Note; 2]) {
        let key = (notes[0].process, notes.each_ref().map(|note| note.at.site));
        self.0.entry(key).or_insert((notes, 0)).1 += 1;
    }

    fn report(self, cx: &mut Context, kind: Kind, summary: &str) {
        for (notes, count) in self.0.into_values() {
            cx.findings.add(cx.all, kind, summary.into(), notes.into(), count);
        }
    }
}

impl Owner {
    /// Compares an access that is being issued with the uses so far.
    pub fn check_access(
        &mut self,
        cx: &mut Context,
        clock: &VectorClock,
        target: &Elements,
        access: &Access,
    ) {
        let conflict = (self.uses.near(target).filter(|(.., own)| !access.is_ordered_after(clock, own)))
            .find_map(|(_, bytes, own)| Conflict::between(cx, (bytes, own), (target, access)));
        self.report(cx, conflict);
    }

    /// Compares a use with the accesses so far, and keeps it.
    pub fn add<'a>(
        &mut self,
        cx: &mut Context,
        clock: &VectorClock,
        (bytes, own): (Elements, Access),
        near: impl Iterator<Item = (&'a Elements, &'a Access)>,
    ) {
        let mut unordered = near.filter(|(_, access)| !own.is_ordered_after(clock, access));
        let conflict = unordered.find_map(|access| Conflict::between(cx, (&bytes, &own), access));
        self.report(cx, conflict);

        let repeated =
            self.uses.near(&bytes).find(|(_, theirs, it)| it.effect == own.effect && theirs.is(&bytes));
        if let Some((key, _, last)) = repeated {
            let is_loop = last.at.site == own.at.site && last.completed.get() == Some(clock.now() - 1);
            self.polls |= is_loop && own.effect == Effect::Own(Way::Load);
            self.uses.remove(key);
        }
        let recent = &mut self.keys[0];
        recent.extend(self.uses.insert(bytes, own));
        recent.drain(..recent.len().saturating_sub(MAX_ACCESSES)).for_each(|key| self.uses.remove(key));
    }

    /// What came before its last fence comes before all that anybody can still issue.
    pub fn enter_fence(&mut self) {
        self.keys[1].drain(..).for_each(|key| self.uses.remove(key));
        self.keys.swap(0, 1);
    }

    fn report(&mut self, cx: &mut Context, conflict: Option<Conflict>) {
        let Some(Conflict { way, is_passive, notes }) = conflict else { return };
        match way {
            Way::Changed { .. } => self.changes.add(notes),
            _ if is_passive => self.possible.add(notes),
            Way::Load if !cx.findings.is_unoptimized(cx.all, &notes[1]) => {
                let summary = "a rank seems to load from its window while an access writes there";
                cx.report(Kind::PossibleRace, summary, notes)
            }
            _ => {
                self.has_conflict = true;
                cx.report(Kind::Conflict, "a rank uses bytes of its window while an access does", notes)
            }
        }
    }

    /// The window is freed, or the job has ended.
    pub fn finish(self, cx: &mut Context) {
        if !self.polls {
            let summary =
                "a rank uses bytes of its window, and no MPI call orders that with an access under a lock";
            self.possible.report(cx, Kind::PossibleRace, summary);
        }
        if !self.has_conflict {
            self.changes.report(
                cx,
                Kind::Conflict,
                "a rank's window changes while an access uses those bytes",
            );
        }
    }
}

struct Conflict {
    way: Way,
    is_passive: bool,
    /// Of the access, and of the use.
    notes: [Note; 2],
}

impl Conflict {
    /// Words the conflict, if any, of two that nothing orders.
    fn between(
        cx: &Context,
        (bytes, own): (&Elements, &Access),
        (target, access): (&Elements, &Access),
    ) -> Option<Self> {
        let Effect::Own(way) = own.effect else { return None };
        let clashes = match (way, &access.effect) {
            (Way::Changed { .. }, _) if access.lock.is_some() => false,
            (Way::Changed { .. }, Effect::Get) => access.request.is_none(),
            // The put has not made the change itself. Only on one host are times so exact.
            (Way::Changed { until }, Effect::Put) => {
                until < access.at.time && cx.all[own.process].host == cx.all[access.process].host
            }
            (Way::Changed { .. }, _) => false,
            (_, effect) => way.writes() || effect.writes(),
        };
        let Span { start, end } = clashes.then(|| bytes.overlap(target))??;
        let mut note = way.note(own.process, own.at, bytes);
        if matches!(way, Way::Read | Way::Written) {
            note.detail += &format!(", and both use its bytes {start} to {}", end - 1);
        }
        Some(Self { way, is_passive: access.lock.is_some(), notes: [access.note(target, ""), note] })
    }
}
