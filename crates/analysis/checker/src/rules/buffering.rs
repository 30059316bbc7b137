//! A program must not count on sends being buffered, nor on leaving a collective before the others have come.
//!
//! A cycle in the replay is a hang on some library, unless a process in it has another way to go on: it only polls, a
//! wildcard could match something else, or it has other threads.

use std::collections::BTreeMap;

use tutti_journal::routine::Form;

use super::wildcards::Wildcards;
use crate::Kind;
use crate::context::Context;
use crate::findings::Note;
use crate::replay::{Finish, Role, Step};

struct Cycle {
    has_send: bool,
    notes: Vec<Note>,
    count: u64,
}

/// The cycles, by their processes and sites. They are kept to the end, since a thread may make its first call late.
#[derive(Default)]
pub struct Buffering(BTreeMap<Vec<(usize, u32)>, Cycle>);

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
        let mut waits = Vec::new();
        for step in steps {
            match step {
                Step::Finish(finish) if is_definite(wildcards, finish) => waits.push(finish),
                _ => return,
            }
        }
        let rank = |wait: &Finish| cx.all[wait.operation.process].job_and_rank();
        let lowest = (0..waits.len()).min_by_key(|&place| rank(waits[place])).unwrap_or(0);
        waits.rotate_left(lowest);
        let has_send = waits.iter().any(|wait| wait.operation.may_be_buffered());
        if has_send || waits.iter().any(|wait| matches!(wait.operation.role, Role::Collective)) {
            let sites = waits.iter().map(|wait| (wait.operation.process, wait.operation.at.site)).collect();
            let notes = || waits.iter().copied().flat_map(notes).collect();
            let new = || Cycle { has_send, notes: notes(), count: 0 };
            self.0.entry(sites).or_insert_with(new).count += 1;
        }
    }

    pub fn finish(&mut self, cx: &mut Context) {
        for Cycle { has_send, notes, count } in std::mem::take(&mut self.0).into_values() {
            let (kind, summary) = match has_send {
                true => (Kind::Buffering, "these calls wait for each other unless a send is buffered"),
                false => {
                    (Kind::Collective, "these calls wait for each other unless a collective returns early")
                }
            };
            if !notes.iter().any(|note| cx.has_threads(note.process)) {
                cx.findings.add(cx.all, kind, summary.into(), notes, count);
            }
        }
    }
}
