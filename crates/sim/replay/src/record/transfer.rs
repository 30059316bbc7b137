//! Sends and receives. A receive's line gets the source and the tag that it has matched, once those are known.

use std::rc::Rc;

use tutti_journal::Outcome;
use tutti_journal::routine::{Form, Row};

use super::comms::{Known, Tag};
use super::files::Offset;
use super::script::{For, Open, Request, id_attribute};
use super::{OTHER_JOB, Writer};
use crate::trace::datatype::Datatype;
use crate::trace::{ANY_SOURCE, ANY_TAG, Mode, Name};

const WILDCARDS: &str = "a receive with a wildcard matches the message that it got when it was recorded";
const PARTITIONS: &str = "a partitioned send is one message, which starts with its request";
const CANCELS: &str = "a request that was cancelled and freed goes on";

/// The longest that the line of a receive can be.
const RECEIVE_WIDTH: usize = 72;

/// A send or a receive, in the trace's terms.
#[derive(Clone, Copy)]
pub struct Message {
    /// A receive has none.
    pub mode: Option<Mode>,
    pub peer: Option<u32>,
    pub tag: i32,
    pub len: u64,
}

/// One that the program has started.
pub struct Transfer {
    message: Message,
    /// The communicator, if the message's source, tag or length are still to come.
    unmatched: Option<Rc<Known>>,
}

/// One that has a line as a nonblocking call.
pub struct Started {
    transfer: Transfer,
    name: Name,
    line: Offset,
}

impl Message {
    fn name(self, rank: u32) -> Name {
        let (from, to) = if self.mode.is_some() { (Some(rank), self.peer) } else { (self.peer, Some(rank)) };
        Name { from, to, tag: self.tag, id: 0 }
    }

    /// `id` is present if it is nonblocking.
    fn action(self, id: Option<u32>) -> String {
        let (form, verb) =
            (if id.is_some() { "i" } else { "" }, if self.mode.is_some() { "send" } else { "recv" });
        let (peer, mode) =
            (self.peer.map_or(ANY_SOURCE, |peer| peer as i32), self.mode == Some(Mode::Synchronous));
        let attributes = id_attribute(id.unwrap_or(0)) + if mode { " mode=synchronous" } else { "" };
        format!("{form}{verb} {peer} {} {} {}{attributes}", self.tag, self.len, Datatype::BYTE.0)
    }
}

/// Whether a call is a nonblocking send, a blocking receive and a wait.
pub fn is_sendrecv(row: Row) -> bool {
    matches!(row, Row::Sendrecv | Row::SendrecvReplace)
}

impl Writer<'_> {
    pub(super) fn start_transfer(
        &mut self,
        comm: &tutti_journal::Comm,
        call: &tutti_journal::Transfer,
        is_send: bool,
    ) {
        let Some(known) = self.output.comms.find(comm) else { return self.invalidate(OTHER_JOB) };
        let (row, is_wild) = (call.at.routine.row(), call.peer.is_none() || call.tag.is_none());
        if is_wild || call.chosen.is_some() {
            self.note(WILDCARDS);
        }
        if call.pair > 0 {
            self.note(PARTITIONS);
        }
        let mode = match row {
            Row::Ssend => Mode::Synchronous,
            Row::Bsend => Mode::Buffered,
            _ => Mode::Standard,
        };
        let message = Message {
            mode: is_send.then_some(mode),
            peer: call.peer.map(|peer| known.comm.peers()[peer as usize]),
            tag: call.tag.map_or(ANY_TAG, |tag| self.output.comms.tag(&known, Tag::Program(tag, call.pair))),
            len: call.data.bytes,
        };
        let is_probe = matches!(row, Row::Mprobe | Row::Improbe);
        self.catch_up();
        if mode == Mode::Buffered {
            let request = self.start_message(message, For::Both);
            return self.free(request);
        }
        self.script.held =
            Some((call.op, Transfer { message, unmatched: (is_wild || is_probe).then_some(known) }));
        // The overheads of blocking and nonblocking sends differ.
        if call.at.routine.form() != Form::Blocking || is_probe || is_send && is_sendrecv(row) {
            self.start_held();
        }
    }

    /// Writes a nonblocking send or receive that nothing can change.
    pub(super) fn start_message(&mut self, message: Message, players: For) -> Request {
        let name = self.script.unique(message.name(self.rank));
        self.line_for(players, message.action(Some(name.id)));
        Request { name, players }
    }

    pub(super) fn start_held(&mut self) {
        let Some((op, transfer)) = self.script.held.take() else { return };
        let name = transfer.message.name(self.rank);
        let (name, width) = match transfer.unmatched {
            Some(_) => (Name { id: self.script.next_id(), ..name }, RECEIVE_WIDTH),
            None => (self.script.unique(name), 0),
        };
        let line = self.line(format_args!("{:width$}", transfer.message.action(Some(name.id))));
        self.script.open.insert(op, Open::Transfer(Started { transfer, name, line }));
    }

    fn matched(&mut self, transfer: &Transfer, outcome: Outcome) -> Message {
        let (Some(known), Outcome::Received { source, tag, bytes }) = (&transfer.unmatched, outcome) else {
            return transfer.message;
        };
        let tag = self.output.comms.tag(known, Tag::Program(tag, 0));
        Message { mode: None, peer: Some(known.comm.peers()[source as usize]), tag, len: bytes }
    }

    pub(super) fn write_blocking(&mut self, transfer: Transfer, outcome: Outcome) {
        if outcome != Outcome::Withdrawn {
            let message = self.matched(&transfer, outcome);
            self.line(message.action(None));
        }
    }

    /// Brings its line up to date, and gives its request unless it was cancelled.
    pub(super) fn end_transfer(
        &mut self,
        Started { transfer, name, line }: Started,
        outcome: Outcome,
    ) -> Option<Request> {
        if outcome == Outcome::Withdrawn {
            self.output.files.overwrite(self.rank, line, "#");
            self.forget(name);
            return None;
        }
        if outcome == Outcome::Unknown {
            self.note(CANCELS);
        }
        let message = self.matched(&transfer, outcome);
        if transfer.unmatched.is_some() {
            let text =
                self.format(For::Both, format_args!("{:RECEIVE_WIDTH$}", message.action(Some(name.id))));
            self.output.files.overwrite(self.rank, line, &text);
        }
        Some(Request { name: Name { id: name.id, ..message.name(self.rank) }, players: For::Both })
    }
}
