//! What a simulated network offers beyond frames: it carries whole messages, and owns the time.
//!
//! Frames take no time there. A message is a [`SimulatedMessage`], which is announced at once and starts to cross the
//! network when its receiver has claimed it. Times are virtual, in seconds since the job began.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Header, Payload, Peer};

/// What a message is matched by. In that of a receive, a source or tag of [`Self::ANY`] is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MatchKey {
    /// Its space of messages.
    pub context: u64,
    /// The sender's rank in that space.
    pub source: u32,
    /// Its tag.
    pub tag: u32,
}

impl MatchKey {
    /// The wildcard.
    pub const ANY: u32 = u32::MAX;

    /// Whether a receive with this key would match a message.
    pub fn accepts(&self, message: &Self) -> bool {
        let Self { context, source, tag } = *self;
        context == message.context
            && (source == message.source || source == Self::ANY)
            && (tag == message.tag || tag == Self::ANY)
    }
}

/// How a message gets to its receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Delivery {
    /// It starts when it is claimed.
    Claimed,
    /// It starts at once, since its receive is always posted.
    Expected,
    /// The same, and it need not wake its receiver: only a later message could show when it was handled.
    Quiet,
    /// It is there at once, since a [`SimulatedCollective`] accounts for its time.
    Free,
    /// It starts at once, and stands for reading a slot that its sender has published in.
    Published,
}

/// How a program has asked for a receive, which decides what that adds to the message's cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReceiveCall {
    /// With a request.
    #[default]
    Nonblocking,
    /// By a blocking call that names the source.
    Blocking,
    /// By a blocking call with `MPI_ANY_SOURCE`.
    Wildcard,
}

/// What a collective has a rank's core do, beside sending and receiving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    /// Following its plan as far as the next send.
    Step,
    /// A copy within the rank.
    Copy,
    /// A predefined reduction.
    Reduce,
    /// The same, straight from a message or a slot, whose cost includes a copy.
    ReduceInsteadOfCopy,
    /// Writing a slot.
    Publish,
}

/// How a program has asked for a send, which decides its overhead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SendCall {
    /// In any way but the two below.
    #[default]
    Nonblocking,
    /// By `MPI_Send` or `MPI_Rsend`.
    Blocking,
    /// By `MPI_Ssend`.
    Synchronous,
}

/// A message, but for its bytes.
#[derive(Serialize, Deserialize)]
pub struct SimulatedMessage {
    /// Tells it from the others of its sender.
    pub serial: u32,
    /// What it is matched by.
    pub key: MatchKey,
    /// How it travels.
    pub delivery: Delivery,
    /// The frame that announces it.
    pub rts: (Header, Vec<u8>),
    /// The frame that its sender is to get when it has arrived, if any.
    pub fin: Option<Header>,
}

/// One rank's transfers in a collective, without their bytes. The network can time them while the rank sleeps.
#[derive(Debug, Serialize, Deserialize)]
pub struct SimulatedCollective {
    /// The collective's context and tag.
    pub id: (u64, u32),
    /// What to do. The end is an implicit [`CollectiveStep::Wait`].
    pub steps: VecDeque<CollectiveStep>,
}

/// A step of a [`SimulatedCollective`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum CollectiveStep {
    Send {
        to: u32,
        len: usize,
    },
    Receive {
        from: u32,
    },
    /// The send of a [published](Delivery::Published) message.
    Offer {
        to: u32,
        len: usize,
    },
    Work(Work, usize),
    Wait,
}

/// A read or a write.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DiskAccess {
    /// The disk, by its place among those that the rank can use.
    pub disk: u32,
    /// Which of the two it is.
    pub is_write: bool,
    /// Its bytes.
    pub len: u64,
}

/// A kind of call that polls. Programs loop on these, so each must take time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Poll {
    /// `MPI_Test` and its kin.
    Test,
    /// `MPI_Iprobe` and `MPI_Improbe`.
    Probe,
    /// A call on a window that waits for no answer, such as `MPI_Win_sync`.
    Window,
}

/// A moment that a process can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Alarm {
    /// None.
    Never,
    /// This time.
    At(f64),
    /// When a poll has been paid for.
    After(Poll),
    /// When every rank has set this alarm.
    Together,
    /// When its simulated collective has ended.
    CollectiveEnd,
}

/// One process's end of a simulated network.
pub trait SimulatedNetwork {
    /// Whether a standard send of so many bytes is complete at once.
    fn detaches(&self, len: usize) -> bool;

    /// Says which call the next message is of.
    fn set_send_call(&mut self, call: SendCall);

    /// Says what kind of receive the present call makes.
    fn set_receive_call(&mut self, call: ReceiveCall);

    /// Takes the time that the program's call adds to a message that has been received.
    fn finish_receive(&mut self, from: Peer, len: usize);

    /// Takes the time of work on so many bytes.
    fn work(&mut self, work: Work, len: usize);

    /// Whether three or more ranks of a host meet in slots.
    fn has_slots(&self) -> bool;

    /// Takes a copy of a message.
    fn send_message(&mut self, to: Peer, message: SimulatedMessage, bytes: &dyn Payload);

    /// Makes the message that has just been sent [quiet](Delivery::Quiet).
    fn make_quiet(&mut self);

    /// The bytes of a message that has not been claimed, if it is here already.
    fn take_arrived(&mut self, from: Peer, serial: u32) -> Option<Vec<u8>>;

    /// Asks for a message that has been announced. It will come as one frame with this header. `request` is the
    /// number of its receive, if that is one that the program completes.
    fn claim(&mut self, from: Peer, serial: u32, header: Header, request: Option<u32>);

    /// The requests whose messages have come, and whose overheads are due when the program completes them.
    fn unpaid_requests(&self) -> Vec<u32>;

    /// Takes the time of a request's overhead, if it has one.
    fn pay_for_request(&mut self, request: u32);

    /// Starts a collective. A process has one at a time.
    fn simulate_collective(&mut self, collective: SimulatedCollective);

    /// Lets virtual time pass until there is a frame that matters, or the alarm expires. An RTS matters only if
    /// the posted `receives`, oldest first, are not given: knowing them, the network starts a message without waking its
    /// receiver. Messages and FINs matter once there are `threshold` of them.
    fn sleep(&mut self, receives: Option<Vec<MatchKey>>, threshold: usize);

    /// Once a sleep has ended because nothing more can happen to any rank: the time, and the name of this host.
    fn standstill(&self) -> Option<(f64, String)>;

    /// Sets the alarm, and gives the one that was set before.
    fn set_alarm(&mut self, alarm: Alarm) -> Alarm;

    /// Whether the alarm has expired.
    fn alarm_has_expired(&self) -> bool;

    /// Starts a call of the program's, which has computed since the last one. Gives the time until which the engine
    /// must first be run, if its work would otherwise be put off too long.
    fn begin_call(&mut self, is_engine_idle: bool) -> Option<f64>;

    /// Tells whether a poll has found what it looked for.
    fn note_poll(&mut self, poll: Poll, is_hit: bool);

    /// Wakes a peer that may be waiting for a word in shared memory.
    fn wake(&mut self, peer: Peer);

    /// Ends this process's sleep once so much time has passed.
    fn wake_after(&mut self, span: Duration);

    /// Sets whether frames take the time of a short message. They stay in order only among their own kind.
    fn set_frames_timed(&mut self, are_timed: bool);

    /// The peers whose deaths have been told since the last call.
    fn take_deaths(&mut self) -> Vec<Peer>;

    /// Starts an access to a disk, once the earlier ones have ended.
    fn access_disk(&mut self, access: DiskAccess);

    /// How many accesses to disks have been started, and how many have ended.
    fn disk_accesses(&self) -> (u64, u64);

    /// Has ranks run one at a time from now on, since they share memory.
    fn serialize_ranks(&mut self);
}
