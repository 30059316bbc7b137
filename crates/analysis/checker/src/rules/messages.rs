//! Each message must be received, by a receive that it fits.

use rustc_hash::FxHashMap;
use tutti_journal::routine::Row;
use tutti_journal::{End, Message, OpId, Record, Unpaired};

use super::signatures::{Mismatch, compare};
use crate::Kind;
use crate::context::Context;
use crate::elements::Elements;
use crate::findings::Note;
use crate::replay::Envelope;

const LOST: &str = "a message was never received";

/// The data of the sends and receives that are not paired yet.
#[derive(Default)]
pub struct Messages(FxHashMap<(usize, OpId), Elements>);

fn note(end: &End, elements: &Elements, more: &str) -> Note {
    let (verb, way) = if end.is_send { ("sends", "to") } else { ("receives", "from") };
    let (envelope, comm) = (Envelope::of(&end.transfer), &end.comm);
    let detail = format!("{verb} {elements} {way} {envelope} on {comm}{more}");
    Note::new(end.process, end.transfer.at, detail)
}

impl Messages {
    pub fn record(&mut self, cx: &Context, process: usize, record: &Record) {
        match record {
            Record::Send(it) | Record::Receive(it) => {
                _ = self.0.insert((process, it.op), cx.elements(process, &it.data))
            }
            Record::Claim { op, data, .. } => {
                _ = self.0.entry((process, *op)).and_modify(|it| *it = cx.elements(process, data))
            }
            _ => {}
        }
    }

    pub fn message(&mut self, cx: &mut Context, Message { send, receive }: &Message) {
        let (sent, received) = (self.take(send), self.take(receive));
        if matches!(receive.transfer.at.routine.row(), Row::Mprobe | Row::Improbe) {
            if cx.finalize(cx.all[receive.process].id).is_some() && !cx.is_broken(&receive.comm) {
                let probe =
                    Note::new(receive.process, receive.transfer.at, "takes it, but no MPI_Mrecv follows");
                cx.report(Kind::LostMessage, LOST, [note(send, &sent, ""), probe]);
            }
            return;
        }
        let (summary, more) = match compare(&sent, &received) {
            Some(Mismatch::Type(more)) => ("a send and its receive differ in type", more),
            Some(Mismatch::Longer) => ("a message is longer than its receive", Default::default()),
            Some(Mismatch::Shorter) | None => return,
        };
        let notes = [note(send, &sent, &more[0]), note(receive, &received, &more[1])];
        cx.report(Kind::Signature, summary, notes);
    }

    pub fn unpaired(&mut self, cx: &mut Context, end: &End, why: Unpaired) {
        let elements = self.take(end);
        let dest = end.transfer.peer.filter(|_| end.is_send).map(|dest| end.comm.peers().get(dest));
        match why {
            Unpaired::Unmatched | Unpaired::Untraceable if cx.is_broken(&end.comm) => {}
            Unpaired::Unmatched if let Some((receiver, at)) = dest.and_then(|dest| cx.finalize(dest)) => {
                let finalize = Note::new(receiver, at, "is reached with no receive for it");
                cx.report(Kind::LostMessage, LOST, [note(end, &elements, ""), finalize]);
            }
            Unpaired::Untraceable if end.is_send => cx.report(
                Kind::Unchecked,
                "a message went unchecked, since it is not known which receive matched it",
                [note(end, &elements, "")],
            ),
            _ => {}
        }
    }

    fn take(&mut self, end: &End) -> Elements {
        self.0.remove(&(end.process, end.transfer.op)).unwrap_or_default()
    }
}
