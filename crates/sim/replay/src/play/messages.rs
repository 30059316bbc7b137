//! Sending and matching. The model decides when a message arrives, and never looks at its bytes or its frames.

use tutti_sim_protocol::{Notice, Request, StoredPayload};
use tutti_transport::Header;
use tutti_transport::simulated::{Delivery, MatchKey, SendCall, SimulatedMessage};

use super::rank::{OpId, Rank};
use crate::trace::{ANY_TAG, Mode};

/// The first word of a frame. The second is a message's serial number, or a send's operation.
const RTS: u32 = 0;
const FIN: u32 = 1;

pub struct Message {
    pub from: u32,
    /// The place of the action that sent it.
    pub action: usize,
    key: MatchKey,
    len: usize,
    progress: Progress,
}

#[derive(Clone, Copy)]
enum Progress {
    Announced,
    Claimed(OpId),
    /// With what receiving it will cost.
    Arrived(f64),
}

/// No wildcard matches a negative tag, so those have a context of their own.
pub fn key(source: Option<u32>, tag: i32) -> MatchKey {
    let source = source.unwrap_or(MatchKey::ANY);
    match tag {
        ANY_TAG => MatchKey { context: 0, source, tag: MatchKey::ANY },
        _ => MatchKey { context: (tag < 0).into(), source, tag: tag.unsigned_abs() },
    }
}

fn header(kind: u32, number: usize) -> Header {
    [kind, number as u32, 0, 0, 0, 0, 0]
}

impl Rank<'_, '_> {
    pub fn send(&mut self, op: OpId, to: u32, key: MatchKey, len: usize, (mode, call): (Mode, SendCall)) {
        let from = self.state.number;
        let is_detached = mode == Mode::Buffered || mode == Mode::Standard && self.job.model.detaches(len);
        self.pay_overhead(self.job.model.overheads(from).before_send(call, len, is_detached));
        self.post(op, to, key, len, (Delivery::Claimed, is_detached));
        if let Some(path) = self.job.model.path_costs(from, to) {
            let now = self.state.engine_time.max(self.state.overheads_end);
            let seconds = self.state.sender.send(path, to, len, is_detached, now).send;
            self.pay_overhead(if is_detached { seconds } else { 0.0 });
        }
    }

    /// Hands a message to the model, at no cost.
    pub fn post(
        &mut self,
        op: OpId,
        to: u32,
        key: MatchKey,
        len: usize,
        (delivery, is_detached): (Delivery, bool),
    ) {
        let (from, action) = (self.state.number, self.job.ops[op].action);
        let serial =
            self.job.messages.insert(Message { from, action, key, len, progress: Progress::Announced });
        let (rts, fin) = ((header(RTS, serial), Vec::new()), (!is_detached).then(|| header(FIN, op)));
        if !is_detached {
            self.begin_transfer(op);
        }
        let message = SimulatedMessage { serial: serial as u32, key, delivery, rts, fin };
        self.ask(Request::Send {
            to,
            message: message.into(),
            payload: StoredPayload::Stored { offset: 0, len },
        });
    }

    pub fn receive(&mut self, op: OpId, key: MatchKey) {
        self.begin_transfer(op);
        let place = self.state.unexpected.iter().position(|(message, _)| key.accepts(message));
        match place.and_then(|place| self.state.unexpected.remove(place)) {
            Some((_, serial)) => self.claim(serial, op),
            None => self.state.posted.push_back((key, op)),
        }
    }

    pub fn take_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Death(_) | Notice::DiskAccessed => {
                unreachable!("a replay has no files and survives no death")
            }
            Notice::Frame { header: [FIN, op, ..], .. } => self.end_transfer(op as OpId),
            Notice::Frame { header: [_, serial, ..], .. } => {
                let key = self.job.messages[serial as usize].key;
                let place = self.state.posted.iter().position(|(receive, _)| receive.accepts(&key));
                match place.and_then(|place| self.state.posted.remove(place)) {
                    Some((_, op)) => self.claim(serial, op),
                    None => self.state.unexpected.push_back((key, serial)),
                }
            }
            Notice::Work(seconds) => self.pay_overhead(seconds),
            Notice::Message { serial, overhead, .. } => {
                match &mut self.job.messages[serial as usize].progress {
                    &mut Progress::Claimed(op) => self.deliver(serial, op, overhead),
                    progress => *progress = Progress::Arrived(overhead),
                }
            }
        }
    }

    fn claim(&mut self, serial: u32, op: OpId) {
        let Message { from, progress, .. } = &mut self.job.messages[serial as usize];
        let from = *from;
        match std::mem::replace(progress, Progress::Claimed(op)) {
            Progress::Arrived(overhead) => self.deliver(serial, op, overhead),
            _ => self.ask(Request::Claim { from, serial }),
        }
    }

    fn deliver(&mut self, serial: u32, op: OpId, overhead: f64) {
        let Message { from, len, .. } = self.job.messages.remove(serial as usize);
        self.state.sender.note_arrival();
        match (self.job.model.path_costs(from, self.state.number), self.job.ops[op].receive_call) {
            (Some(path), Some(call)) => self.pay_overhead(overhead + path.after_receive(call, len)),
            (None, Some(_)) => self.job.ops[op].overhead = overhead,
            (_, None) => self.pay_overhead(overhead),
        }
        self.end_transfer(op);
    }

    pub fn begin_transfer(&mut self, op: OpId) {
        self.job.ops[op].in_flight += 1;
        self.state.in_flight += 1;
    }

    pub fn end_transfer(&mut self, op: OpId) {
        self.state.in_flight -= 1;
        self.job.ops[op].in_flight -= 1;
        if self.job.ops[op].in_flight == 0 && self.job.ops[op].steps.is_some() {
            self.take_steps(op);
        } else if self.job.ops[op].is_freed && self.end_if_done(op) {
            self.state.in_background -= 1;
        }
    }
}
