//! What messages, copies and reductions cost a rank's core, as `tutti calibrate` measures it.
//!
//! Unlike SMPI's [overheads](crate::Overheads), these differ within a host and between hosts, hold for long messages
//! too, and overlap with the transfer: a message has ended for a rank once it has arrived and the core has done its part.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tutti_transport::simulated::{ReceiveCall, Work};

use crate::Overhead;

/// After so many messages in a row to one rank, the next are a *stream*, which transports move more cheaply.
pub const BEFORE_STREAM: u32 = 2;

/// A longer pause, in seconds, ends a row of short messages.
const STREAM_GAP: f64 = 5e-6;

/// How many messages of this length it takes until a pair of ranks has touched all its buffers: 512 KiB, in cache lines.
pub fn first_messages(len: usize) -> usize {
    ((512 << 10) / len.saturating_add(64)).max(8)
}

/// The costs of one way between two ranks. Each depends on the length of the message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PathCosts {
    /// The sender's.
    pub send: Overhead,
    /// The receiver's.
    pub receive: Overhead,
    /// The sender's in a stream, where the receiver's is no more.
    pub stream: Overhead,
    /// How much sooner a message arrives in a stream.
    pub stream_saving: Overhead,
    /// What `MPI_ANY_SOURCE` adds after a blocking receive.
    pub wildcard: Overhead,
    /// What a request adds after a receive.
    pub request: Overhead,
    /// How much later all of a pair's [`first_messages`] arrive, together.
    pub first_delay: Overhead,
    /// What they add to the sender's cost.
    pub first_send: Overhead,
    /// What they add to the receiver's.
    pub first_receive: Overhead,
    /// What they add to the delay and to the sender's cost in a stream.
    pub first_stream: Overhead,
}

/// The seconds that one message takes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MessageCosts {
    /// Of the sender's core.
    pub send: f64,
    /// Of the receiver's.
    pub receive: f64,
    /// More on its way than the network says. It may be negative.
    pub delay: f64,
}

impl PathCosts {
    /// Each cost, with its name in a platform.
    pub fn by_name(&mut self) -> [(&'static str, &mut Overhead); 10] {
        [
            ("send", &mut self.send),
            ("receive", &mut self.receive),
            ("stream", &mut self.stream),
            ("stream-saving", &mut self.stream_saving),
            ("wildcard", &mut self.wildcard),
            ("request", &mut self.request),
            ("first-delay", &mut self.first_delay),
            ("first-send", &mut self.first_send),
            ("first-receive", &mut self.first_receive),
            ("first-stream", &mut self.first_stream),
        ]
    }

    /// A reader's costs of a publication in a slot. Its writer has paid once for all.
    pub fn of_publication(&self, len: usize) -> MessageCosts {
        MessageCosts { receive: self.receive.at(len).min(self.stream.at(len)), ..MessageCosts::default() }
    }

    /// What follows a receive.
    pub fn after_receive(&self, call: ReceiveCall, len: usize) -> f64 {
        match call {
            ReceiveCall::Blocking => 0.0,
            ReceiveCall::Wildcard => self.wildcard.at(len),
            ReceiveCall::Nonblocking => self.request.at(len),
        }
    }
}

/// Work on memory, whose bandwidth the cores of a host share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemoryCost {
    /// While the other cores are idle.
    pub alone: Overhead,
    /// While all do the same.
    pub shared: Overhead,
}

impl MemoryCost {
    fn at(&self, len: usize, cores: f64) -> f64 {
        self.alone.at(len).max(self.shared.at(len) / cores.max(1.0))
    }
}

/// All of a platform's costs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// For two ranks of one host.
    pub within: PathCosts,
    /// For any others.
    pub between: PathCosts,
    /// What a collective's plan adds before each send.
    pub collective: Overhead,
    /// Of a copy.
    pub copy: MemoryCost,
    /// Of a predefined reduction.
    pub reduce: MemoryCost,
    /// A shorter stretch of CPU time between two calls does not count.
    pub cpu_threshold: f64,
    /// Whether three or more ranks of a host meet in slots.
    pub has_slots: bool,
}

impl Costs {
    /// The costs between two ranks.
    pub fn path(&self, is_one_host: bool) -> &PathCosts {
        if is_one_host { &self.within } else { &self.between }
    }

    /// The seconds of work on so many bytes. The host has so many `cores` for each of its ranks.
    pub fn of_work(&self, work: Work, len: usize, cores: f64) -> f64 {
        match work {
            Work::Step => self.collective.at(len),
            Work::Copy => self.copy.at(len, cores),
            Work::Reduce => self.reduce.at(len, cores),
            Work::ReduceInsteadOfCopy => (self.reduce.at(len, cores) - self.copy.at(len, cores)).max(0.0),
            Work::Publish => self.within.send.at(len),
        }
    }
}

/// What a rank has sent so far, as far as its next message's costs depend on that.
#[derive(Default)]
pub struct Sender {
    /// The receiver of its latest messages in a row, their number, and by when the next must follow.
    row: (u32, u32, f64),
    /// For each receiver, the part of the [`first_messages`] that has gone.
    first_parts: BTreeMap<u32, f64>,
}

impl Sender {
    /// Counts a message that is sent at the time `now`, and gives its costs.
    pub fn send(
        &mut self,
        path: &PathCosts,
        to: u32,
        len: usize,
        is_detached: bool,
        now: f64,
    ) -> MessageCosts {
        let gone = self.first_parts.entry(to).or_default();
        let part = (1.0 - *gone).clamp(0.0, 1.0 / first_messages(len) as f64);
        *gone += part;
        let first = |cost: &Overhead| if part > 0.0 { part * cost.at(len) } else { 0.0 };
        let (receiver, count, deadline) = self.row;
        let earlier = if receiver == to && now <= deadline { count } else { 0 };
        let costs = if earlier < BEFORE_STREAM {
            MessageCosts {
                send: path.send.at(len) + first(&path.first_send),
                receive: path.receive.at(len) + first(&path.first_receive),
                delay: first(&path.first_delay),
            }
        } else {
            MessageCosts {
                send: path.stream.at(len) + first(&path.first_stream),
                delay: first(&path.first_stream) - path.stream_saving.at(len),
                ..path.of_publication(len)
            }
        };
        let deadline = if is_detached { now + costs.send + STREAM_GAP } else { f64::INFINITY };
        self.row = (to, earlier.saturating_add(1), deadline);
        costs
    }

    /// A message has come, which ends the row.
    pub fn note_arrival(&mut self) {
        self.row.1 = 0;
    }
}
