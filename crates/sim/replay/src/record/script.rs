//! One rank's lines, and its requests from their starts to their ends.

use std::fmt::Display;
use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_journal::routine::Row;
use tutti_journal::{Completion, OpId, Outcome};

use super::Writer;
use super::collective::Described;
use super::files::Offset;
use super::transfer::{Started, Transfer, is_sendrecv};
use crate::trace::{ANY_SOURCE, Name, OWN_LINE};

/// Fewer seconds than this are left over from rounding.
const NEGLIGIBLE: f64 = 1e-11;

/// Which players a line is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum For {
    Both,
    Tutti,
    SimGrid,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub name: Name,
    pub players: For,
}

/// An operation that has not been completed.
pub enum Open {
    Transfer(Started),
    Requests(Vec<Request>),
}

#[derive(Default)]
pub struct Script {
    /// The seconds of computing and of sleep before the call that comes next.
    pub interval: (f64, f64),
    /// Those that are not written yet.
    pub computed: f64,
    pub slept: f64,
    pub thread: Option<u32>,
    /// Whether the last call was a poll that completed nothing.
    pub has_polled: bool,
    pub has_finished: bool,
    pub open: FxHashMap<OpId, Open>,
    /// A blocking call's transfer. If another line comes before its end, it is written as a nonblocking one.
    pub held: Option<(OpId, Transfer)>,
    /// The same for a collective.
    pub held_collective: Option<(OpId, Described)>,
    /// The numbers of the communicators that it has declared.
    pub declared: FxHashSet<u32>,
    /// The names of the open requests that have no id.
    plain_names: FxHashSet<Name>,
    last_id: u32,
    /// The requests that this call has completed, and whether it is an `MPI_Waitall`.
    completed: Vec<Request>,
    is_in_waitall: bool,
    /// SimGrid's `waitall` would wait for a freed request too.
    has_freed: bool,
    notes: FxHashSet<String>,
    is_invalid: bool,
}

impl Script {
    pub fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id % (u32::MAX - 1) + 1;
        self.last_id
    }

    /// Gives a request an id if an open one has its name.
    pub fn unique(&mut self, name: Name) -> Name {
        if self.plain_names.insert(name) { name } else { Name { id: self.next_id(), ..name } }
    }
}

/// The attribute for a request's id.
pub fn id_attribute(id: u32) -> String {
    if id == 0 { String::new() } else { format!(" id={id}") }
}

impl Writer<'_> {
    /// The whole of a line.
    pub(super) fn format(&self, players: For, action: impl Display) -> String {
        match players {
            For::Both => format!("{} {action}", self.rank),
            For::Tutti => format!("{OWN_LINE} {} {action}", self.rank),
            For::SimGrid => format!("{} {action} only=simgrid", self.rank),
        }
    }

    pub(super) fn line(&mut self, action: impl Display) -> Offset {
        self.line_for(For::Both, action)
    }

    pub(super) fn line_for(&mut self, players: For, action: impl Display) -> Offset {
        self.output.files.append(self.rank, &self.format(players, action))
    }

    /// Writes all that has happened before the operation at hand.
    pub(super) fn catch_up(&mut self) {
        self.start_held();
        self.start_held_collective();
        self.write_waits();
        let (computed, slept) = (mem::take(&mut self.script.computed), mem::take(&mut self.script.slept));
        if computed > NEGLIGIBLE {
            self.line(format_args!("compute {}", (computed * self.speed * 1e3).round() / 1e3));
        }
        if slept > NEGLIGIBLE {
            self.line(format_args!("sleep {}", (slept * 1e12).round() / 1e12));
        }
    }

    pub(super) fn note(&mut self, text: &str) {
        if !self.script.notes.contains(text) {
            self.script.notes.insert(text.to_owned());
            self.output.notes.insert(text.to_owned());
            self.line_for(For::Tutti, format_args!("note {text}"));
        }
    }

    /// Writes a line that both players refuse.
    pub(super) fn invalidate(&mut self, cause: &str) {
        if !mem::replace(&mut self.script.is_invalid, true) {
            self.output.fault.get_or_insert_with(|| cause.to_owned());
            self.line(format_args!("invalid {cause}"));
        }
    }

    pub(super) fn complete(&mut self, op: OpId, completion: &Completion) {
        let outcome = completion.outcome;
        self.script.has_polled = false;
        if let Some((_, transfer)) = self.script.held.take_if(|held| held.0 == op) {
            return self.write_blocking(transfer, outcome);
        }
        if let Some((_, call)) = self.script.held_collective.take_if(|held| held.0 == op) {
            if outcome != Outcome::Withdrawn {
                self.write_collective(&call);
            }
            return;
        }
        // The send of `MPI_Sendrecv` is reported first, and its receive is to stay a blocking one.
        if self.script.completed.is_empty() && !is_sendrecv(completion.at.routine.row()) {
            self.catch_up();
        }
        let requests = match self.script.open.remove(&op) {
            Some(Open::Transfer(started)) => Vec::from_iter(self.end_transfer(started, outcome)),
            Some(Open::Requests(requests)) => requests,
            None => return,
        };
        if let Outcome::Abandoned | Outcome::Unknown = outcome {
            return requests.into_iter().for_each(|request| self.free(request));
        }
        self.script.is_in_waitall = matches!(completion.at.routine.row(), Row::Waitall | Row::Testall);
        self.script.completed.extend(requests);
    }

    pub(super) fn leave(&mut self) {
        if !self.script.completed.is_empty() {
            // No wait may overtake a receive that is held.
            self.start_held();
        }
        self.write_waits();
    }

    fn write_waits(&mut self) {
        let Script { completed, open, is_in_waitall, has_freed, plain_names, .. } = &mut *self.script;
        let completed = mem::take(completed);
        if mem::take(is_in_waitall) && !completed.is_empty() && open.is_empty() && !*has_freed {
            plain_names.clear();
            self.line(format_args!("waitall {}", completed.len()));
        } else {
            completed.into_iter().for_each(|request| self.wait(request));
        }
    }

    pub(super) fn wait(&mut self, request: Request) {
        self.end_request("wait", request);
    }

    pub(super) fn free(&mut self, Request { name, players }: Request) {
        self.script.has_freed = true;
        match players {
            For::SimGrid => self.forget(name),
            _ => self.end_request("free", Request { name, players: For::Tutti }),
        }
    }

    pub(super) fn forget(&mut self, name: Name) {
        self.script.plain_names.remove(&name);
    }

    fn end_request(&mut self, action: &str, Request { name, players }: Request) {
        self.forget(name);
        let [from, to] = [name.from, name.to].map(|rank| rank.map_or(ANY_SOURCE, |rank| rank as i32));
        self.line_for(players, format_args!("{action} {from} {to} {}{}", name.tag, id_attribute(name.id)));
    }

    /// The program will not wait for what is still open.
    pub(super) fn finalize(&mut self) {
        self.catch_up();
        let mut open = Vec::from_iter(self.script.open.drain());
        open.sort_by_key(|&(op, _)| op);
        for (_, open) in open {
            match open {
                Open::Transfer(started) => {
                    self.end_transfer(started, Outcome::Abandoned).inspect(|&request| self.free(request));
                }
                Open::Requests(requests) => requests.into_iter().for_each(|request| self.free(request)),
            }
        }
    }

    pub(super) fn end(&mut self) {
        if self.script.has_finished {
            self.line("finalize");
        } else {
            self.catch_up();
            self.invalidate(&format!("rank {} has not finalized MPI", self.rank));
        }
    }
}
