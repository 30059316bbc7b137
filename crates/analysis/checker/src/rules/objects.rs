//! Each object must be freed, and a request only once its operation needs it no more.

use rustc_hash::FxHashMap;
use tutti_journal::routine::Form;
use tutti_journal::{At, Handle, ObjectKind, OpId, Outcome, Record};

use crate::Kind;
use crate::context::Context;
use crate::findings::Note;

/// An operation whose request the program should keep until it is complete.
#[derive(Clone, Copy)]
enum Active {
    Receive,
    Partitioned,
    Collective,
}

#[derive(Default)]
pub struct Objects {
    /// By process and handle: the last call that gave it out, and how often it is still to be freed.
    live: FxHashMap<(usize, Handle), (ObjectKind, At, u64)>,
    active: FxHashMap<(usize, OpId), (Active, At)>,
}

fn noun(kind: ObjectKind) -> &'static str {
    match kind {
        ObjectKind::Communicator => "a communicator",
        ObjectKind::Datatype => "a datatype",
        ObjectKind::ErrorHandler => "an error handler",
        ObjectKind::File => "a file",
        ObjectKind::Group => "a group",
        ObjectKind::Info => "an info object",
        ObjectKind::Keyval => "an attribute key",
        ObjectKind::Operation => "an operation",
        ObjectKind::PersistentRequest => "a persistent request",
        ObjectKind::Session => "a session",
        ObjectKind::Window => "a window",
    }
}

impl Objects {
    pub fn record(&mut self, cx: &mut Context, process: usize, record: &Record) {
        let (op, active, at) = match *record {
            Record::Made(at, kind, handle) => {
                let (_, last, times) = self.live.entry((process, handle)).or_insert((kind, at, 0));
                return (*last, *times) = (at, *times + 1);
            }
            Record::Released(handle) => return self.release((process, handle)),
            Record::Completed(op, end) => {
                if let Some((active, at)) = self.active.remove(&(process, op))
                    && end.outcome == Outcome::Abandoned
                {
                    report_freed(cx, process, active, [at, end.at]);
                }
                return;
            }
            Record::Send(ref it) | Record::Receive(ref it) if it.pair > 0 => {
                (it.op, Active::Partitioned, it.at)
            }
            Record::Receive(ref it) if it.data.bytes > 0 => (it.op, Active::Receive, it.at),
            Record::Claim { op, at, data } if data.bytes > 0 => (op, Active::Receive, at),
            Record::Collective(ref it) => (it.op, Active::Collective, it.at),
            _ => return,
        };
        if at.routine.form() != Form::Blocking {
            self.active.insert((process, op), (active, at));
        }
    }

    fn release(&mut self, key: (usize, Handle)) {
        match self.live.get_mut(&key) {
            Some((.., times @ 2..)) => *times -= 1,
            _ => _ = self.live.remove(&key),
        }
    }

    /// Info objects and error handlers may be freed even after `MPI_Finalize`, so leaks show only now.
    pub fn finish(&mut self, cx: &mut Context, has_failed: bool) {
        let mut live = Vec::from_iter(self.live.drain());
        live.sort_by_key(|&(key, _)| key);
        for ((process, _), (kind, at, _)) in live {
            if !(has_failed || cx.known.is_fault_tolerant) || cx.finalize(cx.all[process].id).is_some() {
                let notes = [Note::new(process, at, "makes it")];
                cx.report(Kind::Leak, format_args!("{} was never freed", noun(kind)), notes);
            }
        }
    }
}

fn report_freed(cx: &mut Context, process: usize, active: Active, [start, free]: [At; 2]) {
    let (kind, summary) = match active {
        Active::Receive => {
            (Kind::FreedReceive, "an active receive was freed, so nothing tells when its data is there")
        }
        Active::Partitioned => {
            (Kind::IncompleteRequest, "a partitioned request was freed while it was active")
        }
        Active::Collective => {
            (Kind::IncompleteRequest, "a collective's request was freed while it was active")
        }
    };
    cx.report(kind, summary, [Note::new(process, start, "makes it"), Note::new(process, free, "frees it")]);
}
