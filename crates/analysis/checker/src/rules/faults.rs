//! What a rank has found by itself, since that takes its memory, its objects or its threads. Here it is put into words.

use tutti_journal::routine::Row;
use tutti_journal::{Fault, Record};

use crate::Kind;
use crate::context::Context;
use crate::findings::Witness;

pub fn record(cx: &mut Context, process: usize, record: &Record) {
    let &Record::Fault(at, ref fault) = record else { return };
    let witness = |at, detail: &str| Witness::new(process, at, detail);
    let finalize = cx.finalize(cx.all[process].id).map(|(_, at)| witness(at, "finds it still active"));
    match fault {
        Fault::Changed { sent } => cx.report(
            Kind::ChangedBuffer,
            "a buffer was changed while it was being sent",
            [witness(*sent, "starts to send it"), witness(at, "ends that, and finds other data in it")],
        ),
        Fault::Incomplete => cx.report(
            Kind::IncompleteRequest,
            "a request was never completed",
            Vec::from_iter([witness(at, "makes it")].into_iter().chain(finalize)),
        ),
        Fault::Leaked(noun) => {
            cx.report(Kind::Leak, format_args!("a {noun} was never freed"), [witness(at, "makes it")])
        }
        Fault::Epoch(message) => {
            cx.report(Kind::Epoch, "a window is not in the epoch that a call needs", [witness(at, message)])
        }
        Fault::NotMain { level, init } => cx.report(
            Kind::Thread,
            match at.routine.row() {
                Row::Finalize => "only the main thread may call MPI_Finalize".into(),
                _ => format!("only the main thread may call MPI under {level}"),
            },
            [
                witness(*init, &format!("gets {level} on the main thread")),
                witness(at, "is called by another thread"),
            ],
        ),
        Fault::Concurrent { level, other } => cx.report(
            Kind::Thread,
            format_args!("only one thread at a time may call MPI under {level}"),
            [witness(*other, "has not returned"), witness(at, "is called by another thread")],
        ),
    }
}
