//! Telling `MPI_ANY_SOURCE` from `MPI_PROC_NULL`, for both of which SimGrid writes one value.

use rustc_hash::FxHashMap;
use tutti_error::{Result, bail};

use super::{ANY_SOURCE, ANY_TAG, Action, PROC_NULL, Script, Source, Trace};

/// Of one rank and tag, or of all its tags.
#[derive(Default)]
struct Counts {
    messages: usize,
    defined: usize,
    undefined: usize,
}

impl Counts {
    fn source(&self) -> Option<Source> {
        match self.messages.checked_sub(self.defined)? {
            0 => Some(Source::ProcNull),
            left => (left == self.undefined).then_some(Source::Any),
        }
    }
}

impl Trace {
    /// The undefined sources are wildcards if just as many messages are left for them, and null if none are.
    pub(super) fn define_sources(&mut self) -> Result {
        let is_undefined =
            |it: &(Action, u32)| matches!(it.0, Action::Receive { from: Source::Undefined, .. });
        if !self.scripts.iter().any(|script| script.actions.iter().any(is_undefined)) {
            return Ok(());
        }
        let counts = count(&self.scripts);
        for rank in 0..self.ranks() {
            let has_any_tag = counts.contains_key(&(rank, Some(ANY_TAG)));
            for place in 0..self.scripts[rank as usize].actions.len() {
                let (action, _) = &mut self.scripts[rank as usize].actions[place];
                let Action::Receive { from: from @ Source::Undefined, tag, .. } = action else { continue };
                let Some(source) = counts[&(rank, (!has_any_tag).then_some(*tag))].source() else {
                    bail!(
                        Arg,
                        "{}: this source may be MPI_ANY_SOURCE or MPI_PROC_NULL; write {ANY_SOURCE} or {PROC_NULL}, \
                         or record with mpiexec -trace-ti",
                        self.place(rank, place)
                    )
                };
                *from = source;
            }
        }
        Ok(())
    }
}

fn count(scripts: &[Script]) -> FxHashMap<(u32, Option<i32>), Counts> {
    let mut counts = FxHashMap::<_, Counts>::default();
    for (me, script) in (0..).zip(scripts) {
        for &(action, _) in &script.actions {
            let (rank, tag, counter): (_, _, fn(&mut Counts) -> &mut usize) = match action {
                Action::Send { to: Some(to), tag, .. } => (to, tag, |it| &mut it.messages),
                Action::Receive { from: Source::Undefined, tag, .. } => (me, tag, |it| &mut it.undefined),
                Action::Receive { from: Source::Rank(_) | Source::Any, tag, .. } => {
                    (me, tag, |it| &mut it.defined)
                }
                _ => continue,
            };
            [Some(tag), None]
                .into_iter()
                .for_each(|tag| *counter(counts.entry((rank, tag)).or_default()) += 1);
        }
    }
    counts
}
