//! What every rule may ask, and where it reports.

use std::fmt::Display;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_journal::routine::Row;
use tutti_journal::{At, Comm, CommId, Data, Handle, ProcessId, Processes, Record};

use crate::Kind;
use crate::elements::{Elements, Type};
use crate::findings::{Findings, Note};

/// What the journals have shown about each process so far.
#[derive(Default)]
pub struct Known {
    processes: Vec<Facts>,
    /// Whether a process that does not finalize has died, and left the others to go on.
    pub is_fault_tolerant: bool,
    revoked: FxHashSet<CommId>,
}

#[derive(Default)]
struct Facts {
    types: FxHashMap<Handle, Rc<Type>>,
    finalize: Option<At>,
    /// An attribute's callback may still communicate within `MPI_Finalize`, and a new session after it.
    is_done: bool,
    has_threads: bool,
}

impl Known {
    pub fn learn(&mut self, all: &Processes, process: usize, record: &Record) {
        self.processes.resize_with(self.processes.len().max(process + 1), Facts::default);
        let facts = &mut self.processes[process];
        let at = match record {
            Record::Send(it) | Record::Receive(it) => &it.at,
            Record::Collective(it) if it.at.routine.row() == Row::CommRevoke => {
                self.revoked.insert(all[process].comm(it.comm).id());
                return;
            }
            Record::Collective(it) => &it.at,
            Record::Completed(_, it) => &it.at,
            Record::Datatype(handle, bytes) => {
                return facts.types.extend(Type::from_bytes(bytes).map(|it| (*handle, Rc::new(it))));
            }
            Record::Freed(handle) => return drop(facts.types.remove(handle)),
            Record::Finishing(at) => return (facts.finalize, facts.is_done) = (Some(*at), true),
            Record::Finished => return facts.is_done = true,
            _ => return,
        };
        facts.is_done = false;
        facts.has_threads |= at.thread > 0;
    }
}

pub struct Context<'a> {
    pub all: &'a Processes,
    pub known: &'a Known,
    pub findings: &'a mut Findings,
}

impl Context<'_> {
    /// The data of the current record, which stays meaningful after its datatype is freed.
    pub fn elements(&self, process: usize, data: &Data) -> Elements {
        Elements::new(data, self.known.processes[process].types.get(&data.datatype).cloned())
    }

    /// The call with which a process has ended its use of MPI, if it has.
    pub fn finalize(&self, id: ProcessId) -> Option<(usize, At)> {
        let process = self.all.find(id)?;
        let facts = &self.known.processes[process];
        Some((process, facts.finalize.filter(|_| facts.is_done)?))
    }

    /// Whether a communicator has been revoked or has lost a member, so that the others may rightly have given it up. That is
    /// known once the journals have ended.
    pub fn is_broken(&self, comm: &Comm) -> bool {
        self.known.revoked.contains(&comm.id())
            || self.known.is_fault_tolerant && comm.all_members().any(|id| self.finalize(id).is_none())
    }

    /// Whether any thread but its first has communicated.
    pub fn has_threads(&self, process: usize) -> bool {
        self.known.processes[process].has_threads
    }

    /// Findings with the same summary and the same source lines become one, so details belong with the notes.
    pub fn report(&mut self, kind: Kind, summary: impl Display, notes: impl Into<Vec<Note>>) {
        self.findings.add(self.all, kind, summary.to_string(), notes.into(), 1);
    }
}
