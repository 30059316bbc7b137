//! Words the faults that only the rank itself can find, in its memory, its objects or its threads.

use tutti_journal::routine::Row;
use tutti_journal::{At, Fault, Loss, Record};

use crate::Kind;
use crate::context::Context;
use crate::findings::Note;

pub fn record(cx: &mut Context, process: usize, record: &Record) {
    let &Record::Fault(at, ref fault) = record else { return };
    let note = |at, detail: &str| Note::new(process, at, detail);
    let finalize = cx.finalize(cx.all[process].id).map(|(_, at)| note(at, "finds it still active"));
    let elsewhere = || note(at, "is called by another thread");
    match fault {
        Fault::Changed { sent } => {
            let notes = [note(*sent, "starts to send it"), note(at, "ends that, and finds other data in it")];
            cx.report(Kind::ChangedBuffer, "a buffer was changed while it was being sent", notes)
        }
        &Fault::Touched { writer, offset, has_changed } => {
            touched(cx, process, [writer, at], offset, has_changed)
        }
        Fault::Gone { made, loss } => {
            let found = match loss {
                Loss::Returned => "finds that the function whose variable it was has returned",
                Loss::Freed => "finds that it has been freed",
            };
            let notes = [note(*made, "is given the memory"), note(at, found)];
            match at.routine.row() {
                Row::WinFree => {
                    cx.report(Kind::EarlyFree, "the memory of a window is gone before MPI_Win_free", notes)
                }
                _ => cx.report(Kind::WindowMemory, "a window has outlived its memory", notes),
            }
        }
        Fault::Incomplete => {
            let notes = Vec::from_iter([note(at, "makes it")].into_iter().chain(finalize));
            cx.report(Kind::IncompleteRequest, "a request was never completed", notes)
        }
        Fault::Failed { .. } => {}
        Fault::TwoSessions { has_world } => {
            let which = if *has_world { "a session and from MPI_Init" } else { "two sessions" };
            let notes = [note(at, &format!("is given objects that come from {which}"))];
            cx.report(Kind::Session, "one call mixes objects of two sessions", notes)
        }
        Fault::Epoch(message) => {
            cx.report(Kind::Epoch, "a window is not in the epoch that a call needs", [note(at, message)])
        }
        Fault::NotMain { level, init } => {
            let call = if at.routine.row() == Row::Finalize {
                "MPI_Finalize"
            } else {
                &format!("MPI under {level}")
            };
            let notes = [note(*init, &format!("gets {level} on the main thread")), elsewhere()];
            cx.report(Kind::Thread, format_args!("only the main thread may call {call}"), notes)
        }
        Fault::Concurrent { level, other } => {
            let notes = [note(*other, "has not returned"), elsewhere()];
            cx.report(
                Kind::Thread,
                format_args!("only one thread at a time may call MPI under {level}"),
                notes,
            )
        }
    }
}

fn touched(cx: &mut Context, process: usize, [writer, at]: [At; 2], offset: Option<u64>, has_changed: bool) {
    let touch = match offset {
        None => Note::new(process, at, "finds that the program has changed it since its last call"),
        Some(offset) if has_changed => Note::of_instruction(
            "load or store",
            process,
            at,
            format!("touches its byte {offset}, and its data changes"),
        ),
        Some(offset) => {
            Note::of_instruction("load or store", process, at, format!("touches its byte {offset}"))
        }
    };
    let (kind, verb) = match has_changed || cx.findings.is_unoptimized(cx.all, &touch) {
        true => (Kind::Race, "touches"),
        false => (Kind::PossibleRace, "seems to touch"),
    };
    let notes = [Note::new(process, writer, "may write it until it is complete"), touch];
    cx.report(kind, format_args!("the program {verb} a buffer that a pending operation writes"), notes);
}
