//! A program must not count on sends being buffered, nor on leaving a collective before the others have come.
//!
//! A cycle in the replay is a hang on some library, unless a process in it has another way to go on: it only polls, a
//! wildcard could match something else, or it has other threads. Without buffering it would have taken that way, so what
//! follows in the replay proves nothing until the operations that this cycle waited for have started.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_journal::CommId;
use tutti_journal::routine::Form;

use super::wildcards::Wildcards;
use crate::Kind;
use crate::context::Context;
use crate::findings::Note;
use crate::replay::{Finish, Operation, Role, Step};

struct Cycle {
    has_send: bool,
    /// The communicators of its collectives.
    comms: Vec<CommId>,
    notes: Vec<Note>,
    count: u64,
}

#[derive(Default)]
pub struct Buffering {
    /// By their processes and sites. They are kept to the end, since a thread may make its first call late.
    cycles: BTreeMap<Vec<(usize, u32)>, Cycle>,
    /// What the cycles with a way out have waited for: the last operation of each process on each communicator.
    overtaken: FxHashMap<(usize, CommId), Rc<Operation>>,
}

/// Whether only its partner can end the wait.
fn is_definite(wildcards: &Wildcards, finish: &Finish) -> bool {
    finish.completion.was_awaited
        && match finish.operation.role {
            Role::Send(_) => {
                finish.partner().is_some_and(|it| !wildcards.could_take(it.process, &finish.operation))
            }
            Role::Receive(envelope, chosen) => envelope.peer.is_some() && chosen.is_none(),
            Role::Collective => true,
        }
}

fn notes(Finish { operation, completion, .. }: &Finish) -> impl Iterator<Item = Note> {
    let note = |at, detail: String| Note::new(operation.process, at, detail);
    let start = match operation.role {
        Role::Send(_) => format!("sends {operation}, and may wait for the receive"),
        Role::Receive(..) => format!("waits for a message {operation}"),
        Role::Collective => format!("may wait for all ranks {operation}"),
    };
    let has_request = operation.at.routine.form() != Form::Blocking;
    let wait = has_request.then(|| note(completion.at, "waits for that request".into()));
    [note(operation.at, start)].into_iter().chain(wait)
}

impl Buffering {
    pub fn cycle<E>(&mut self, cx: &Context, wildcards: &Wildcards, steps: &[&Step<E>]) {
        self.overtaken.retain(|_, operation| operation.latch.awaited().is_some());
        let mut waits = Vec::from_iter(steps.iter().filter_map(|step| step.as_finish()));
        if waits.len() < steps.len() || !waits.iter().all(|wait| is_definite(wildcards, wait)) {
            return waits.iter().filter_map(|wait| wait.partner()).for_each(|it| self.overtake(it));
        }
        if !self.overtaken.is_empty() {
            return;
        }
        let rank = |wait: &Finish| cx.all[wait.operation.process].job_and_rank();
        let lowest = (0..waits.len()).min_by_key(|&place| rank(waits[place])).unwrap_or(0);
        waits.rotate_left(lowest);
        let has_send = waits.iter().any(|wait| wait.operation.may_be_buffered());
        let collectives = waits.iter().filter(|wait| matches!(wait.operation.role, Role::Collective));
        let comms = Vec::from_iter(collectives.map(|wait| wait.operation.comm.id()));
        if has_send || !comms.is_empty() {
            let sites = waits.iter().map(|wait| (wait.operation.process, wait.operation.at.site)).collect();
            let notes = || waits.iter().copied().flat_map(notes).collect();
            let new = || Cycle { has_send, comms, notes: notes(), count: 0 };
            self.cycles.entry(sites).or_insert_with(new).count += 1;
        }
    }

    fn overtake(&mut self, operation: &Rc<Operation>) {
        let last =
            self.overtaken.entry((operation.process, operation.comm.id())).or_insert(operation.clone());
        if last.op < operation.op {
            *last = operation.clone();
        }
    }

    /// On communicators that are `out_of_step`, the replay has waited for calls that do not belong together.
    pub fn finish(&mut self, cx: &mut Context, out_of_step: &FxHashSet<CommId>) {
        for Cycle { has_send, comms, notes, count } in std::mem::take(&mut self.cycles).into_values() {
            let (kind, summary) = match has_send {
                true => (Kind::Buffering, "these calls wait for each other unless a send is buffered"),
                false => {
                    (Kind::Collective, "these calls wait for each other unless a collective returns early")
                }
            };
            let has_threads = notes.iter().any(|note| cx.has_threads(note.process));
            if !has_threads && !comms.iter().any(|comm| out_of_step.contains(comm)) {
                cx.findings.add(cx.all, kind, summary.into(), notes, count);
            }
        }
    }
}
