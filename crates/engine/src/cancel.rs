//! Ending transfers early: at the user's wish, or because the peer is gone.

use tutti_datatype::Buffer;
use tutti_error::error;
use tutti_transport::{Doorbell, Peer, Transport};

use crate::link::{Link, Ordered};
use crate::op::{Receive, Send, Work};
use crate::wire::{Packet, Serial};
use crate::{Context, Engine, Envelope, Mode, OpId, Outcome, Sending};

fn cancelled() -> Outcome {
    Outcome { cancelled: true, ..Outcome::default() }
}

impl<T: Transport> Engine<T> {
    /// Withdraws a receive, unless it has been matched.
    pub fn cancel_receive(&mut self, receive: OpId) {
        if self.unpost(receive) {
            self.cut_short(receive, cancelled());
            self.transport.doorbell().ring();
        }
    }

    fn unpost(&mut self, receive: OpId) -> bool {
        self.op(receive).receive().pattern.take().is_some_and(|pattern| self.posted.remove(pattern, receive))
    }

    /// Withdraws a message, unless it has been matched. If it has left, only its receiver can tell, so even
    /// a send that was complete has an operation to wait for afterwards. Call this once for each send.
    pub fn cancel_send(&mut self, sending: &mut Sending) {
        let Sending { op, to, serial } = *sending;
        let queue = &mut self.link(to).ordered;
        let unsent =
            queue.iter().position(|item| matches!(item, Ordered::Message(send) if Some(*send) == op));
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
                let nothing =
                    Send { to, envelope, serial, mode: Mode::Standard, data: Buffer::EMPTY, _copy: None };
                self.begin(Work::Send(nothing), 1)
            }
        };
        sending.op = Some(op);
        self.awaiting.insert(serial, op);
        self.enqueue(to, Ordered::Cancel(serial));
    }

    pub(crate) fn on_cancel(&mut self, from: Peer, serial: Serial) {
        let dropped = self.unexpected.find_sent(from, serial).map(|place| self.take_unexpected(place));
        self.reply(from, Packet::CancelReply { serial, cancelled: dropped.is_some() });
    }

    pub(crate) fn on_cancel_reply(&mut self, serial: Serial, was_cancelled: bool) {
        let send = self.awaiting[&serial];
        if was_cancelled { self.cut_short(send, cancelled()) } else { self.settle(send, 1) }
    }

    /// Fails every transfer with a peer that has ended. Returns whether there was any.
    pub(crate) fn fail_lost(&mut self) -> bool {
        for peer in self.transport.take_lost() {
            // What it sent before it ended still counts.
            while self.transport.peek(peer).is_some() {
                self.drain(peer);
            }
            self.link(peer).lost = true;
            self.has_lost_peers = true;
        }
        if !self.has_lost_peers {
            return false;
        }
        let mut doomed = Vec::new();
        for (index, op) in self.ops.iter().filter(|(_, op)| op.pending > 0) {
            if let Work::Send(Send { to: peer, .. }) | Work::Receive(Receive { from: Some(peer), .. }) =
                op.work
                && let Some(link @ Link { lost: true, .. }) = self.links.get(peer)
            {
                *link = Link { lost: true, backlogged: link.backlogged, ..Link::default() };
                doomed.push(OpId(index as u32));
            }
        }
        for &op in &doomed {
            if let Work::Receive(_) = self.op(op).work {
                self.unpost(op);
            }
            let error = error!(ProcAborted, "the process at the other end, in a connected job, has ended");
            self.cut_short(op, Outcome { error: Some(error), ..Outcome::default() });
        }
        !doomed.is_empty()
    }
}
