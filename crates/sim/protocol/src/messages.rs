//! The messages. Times are virtual, in seconds.

use serde::{Deserialize, Serialize};
use tutti_transport::Header;
use tutti_transport::simulated::{Alarm, Delivery, Label, Poll, PostedReceive, SimulatedCollective};

use crate::Cargo;

/// What a rank finds when it joins.
#[derive(Serialize, Deserialize)]
pub struct Welcome {
    /// The name of its host.
    pub host: String,
    /// The number of each rank's host, counted in the order of their first ranks.
    pub nodes: Vec<u32>,
    /// The flop/s that it gets.
    pub speed: f64,
    /// The virtual seconds that a second of CPU time is worth.
    pub cpu_scale: f64,
    /// What reading the clock costs.
    pub clock_cost: f64,
    /// A standard send of fewer bytes is complete at once.
    pub detached_below: f64,
}

/// All that a rank has done since it was woken.
#[derive(Serialize, Deserialize)]
pub struct Turn {
    /// Each with its time, in order. The last is [`Request::Pause`] or [`Request::Leave`].
    pub requests: Vec<(f64, Request)>,
    /// The time that it has spent computing since it joined.
    pub computed: f64,
}

/// What a rank asks of the coordinator.
#[derive(Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Request {
    /// Pass on a frame, at no cost.
    Frame { to: u32, header: Header, payload: Cargo },
    /// Announce a message, and keep it.
    Dispatch(Box<Dispatch>),
    /// Start a message on its way here.
    Claim { from: u32, serial: u32 },
    /// Go through these transfers for me.
    Collective(SimulatedCollective),
    /// Note how a poll has come out.
    Polled { poll: Poll, is_hit: bool },
    /// Wake this rank.
    Wake(u32),
    /// Run one rank at a time from now on.
    SerializeRanks,
    /// Wake me when there is cause.
    Pause(Pause),
    /// I have finished with MPI, for now.
    Leave,
}

/// A [message](tutti_transport::simulated::SimulatedMessage) with its bytes.
#[derive(Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Dispatch {
    pub to: u32,
    pub serial: u32,
    pub label: Label,
    pub delivery: Delivery,
    pub announcement: (Header, Cargo),
    pub receipt: Option<Header>,
    pub cargo: Cargo,
}

/// What a rank waits for.
#[derive(Serialize, Deserialize)]
pub struct Pause {
    /// Its receives, or `None` if any announcement is to wake it.
    pub receives: Option<Vec<PostedReceive>>,
    /// How many messages and receipts it takes to wake it.
    pub quorum: usize,
    /// When to wake it in any case.
    pub alarm: Alarm,
    /// Until then its program computes or sleeps, and only its engine waits.
    pub busy_until: f64,
}

/// What a rank is woken with.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// Go on.
    Resume {
        /// The time.
        now: f64,
        /// The alarm, with its time in its place if that is known by now.
        alarm: Alarm,
        /// What has come, in order.
        notices: Vec<Notice>,
    },
    /// Nothing more can happen to any rank. Take what has come, and say what you wait for.
    Standstill {
        /// The time.
        now: f64,
        /// The announcements that did not wake the rank.
        notices: Vec<Notice>,
    },
    /// End the job, for this reason.
    Abort(String),
}

/// Something that has come for a rank.
#[derive(Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Notice {
    Frame { from: u32, header: Header, payload: Cargo },
    Message { from: u32, serial: u32, cargo: Cargo },
}
