//! The threads of a process must take turns in the collectives of one communicator, window or file.

use rustc_hash::FxHashMap;
use tutti_journal::routine::Form;
use tutti_journal::{At, Handle, OpId, Record};

use crate::Kind;
use crate::context::Context;
use crate::findings::Note;

/// By process, the blocking collectives that have not returned.
#[derive(Default)]
pub struct Threads(FxHashMap<usize, Vec<(OpId, Handle, At)>>);

impl Threads {
    pub fn record(&mut self, cx: &mut Context, process: usize, record: &Record) {
        let running = self.0.entry(process).or_default();
        match record {
            // Persistent collectives may start in any order.
            Record::Collective(it) if it.starts.is_none() => {
                let comm = cx.all[process].comm(it.comm);
                let other = running.iter().find(|(_, on, at)| *on == it.comm && at.thread != it.at.thread);
                // With one member, there is no order to agree on.
                if let Some(&(.., other)) = other.filter(|_| comm.total_size() > 1) {
                    let notes = [
                        Note::new(process, other, format_args!("has not returned on {comm}")),
                        Note::new(process, it.at, "is called on it by another thread"),
                    ];
                    cx.report(Kind::Thread, "two threads are in collectives on one communicator", notes);
                }
                running.extend((it.at.routine.form() == Form::Blocking).then_some((it.op, it.comm, it.at)));
            }
            Record::Completed(op, _) => running.retain(|(running, ..)| running != op),
            _ => {}
        }
    }
}
