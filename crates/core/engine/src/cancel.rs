//! Ending transfers early at the user's wish.

use std::ops::Range;

use tutti_datatype::Buffer;
use tutti_transport::{Doorbell, Peer, Transport};

use crate::backlog::Ordered;
use crate::op::{Send, Work};
use crate::wire::{Packet, Serial};
use crate::{Context, Engine, Envelope, Mode, OpId, Outcome, Sending};

fn cancelled() -> Outcome {
    Outcome { cancelled: true, ..Outcome::default() }
}

/// Programs cancel their sends oldest first or newest first, so a search in this order is short.
pub fn from_both_ends(mut places: Range<usize>) -> impl Iterator<Item = usize> {
    [false, true]
        .into_iter()
        .cycle()
        .map_while(move |last| if last { places.next_back() } else { places.next() })
}

impl<T: Transport> Engine<T> {
    /// Withdraws a receive, unless it has been matched.
    pub fn cancel_receive(&mut self, receive: OpId) {
        if self.unpost(receive) {
            self.cut_short(receive, cancelled());
            self.transport.doorbell().ring();
        }
    }

    pub(crate) fn unpost(&mut self, receive: OpId) -> bool {
        let pattern = self.op(receive).receive().pattern.take();
        pattern.map(|pattern| self.posted.remove(pattern, receive)).is_some()
    }

    /// Withdraws a message, unless it has been matched. If it has left, only its receiver can tell, so even
    /// a send that was complete has an operation to wait for afterwards.
    pub fn cancel_send(&mut self, sending: &mut Sending) {
        let Sending { op, to, serial, is_cancelling: false } = *sending else { return };
        if self.has_died(to) {
            return;
        }
        sending.is_cancelling = true;
        let queue = &mut self.peer(to).ordered;
        let is_it = |place: &usize| matches!(queue[*place], Ordered::Message(send) if Some(send) == op);
        let unsent = op.and_then(|_| from_both_ends(0..queue.len()).find(is_it));
        if let (Some(place), Some(op)) = (unsent, op) {
            queue.remove(place);
            self.cut_short(op, cancelled());
            return self.transport.doorbell().ring();
        }
        let op = match op {
            Some(op) => {
                self.unfinished += usize::from(self.is_done(op));
                self.op(op).pending += 1;
                op
            }
            None => {
                let envelope = Envelope { context: Context(0), source: 0, tag: 0 };
                let nothing = Send::new(to, envelope, serial, Mode::Standard, Buffer::EMPTY);
                self.begin(Work::Send(nothing), 1)
            }
        };
        sending.op = Some(op);
        self.op(op).send().cancelling = true;
        self.awaiting.insert(serial, op);
        self.enqueue(to, Ordered::Cancel(serial));
    }

    pub(crate) fn on_cancel(&mut self, from: Peer, serial: Serial) {
        let dropped = self.unexpected.find_sent(from, serial).map(|place| self.take_unexpected(place));
        self.reply(from, Packet::CancelReply { serial, cancelled: dropped.is_some() });
    }

    pub(crate) fn on_cancel_reply(&mut self, from: Peer, serial: Serial, was_cancelled: bool) {
        let Some(send) = self.awaited_send(from, serial) else { return };
        if was_cancelled { self.cut_short(send, cancelled()) } else { self.settle(send, 1) }
    }
}
