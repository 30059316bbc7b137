//! The messages. Times are virtual, in seconds.

use serde::{Deserialize, Serialize};
use tutti_transport::Header;
use tutti_transport::simulated::{Alarm, DiskAccess, MatchKey, Poll, SimulatedCollective, SimulatedMessage};

use crate::{Costs, Overheads, Profile, StoredPayload};

/// A rank's parameters, which it reads when it joins.
#[derive(Serialize, Deserialize)]
pub struct RankConfig {
    /// The name of its host.
    pub host: String,
    /// The number of each rank's host, counted in the order of their first ranks.
    pub host_numbers: Vec<u32>,
    /// When its host fails.
    pub fails_at: Option<f64>,
    /// The folder of each disk that it can use.
    pub mounts: Vec<String>,
    /// The flop/s that it gets.
    pub speed: f64,
    /// Its share of its host's cores, which its threads run on. It is 1 at least.
    pub cores: f64,
    /// The virtual seconds that a second of CPU time is worth.
    pub cpu_scale: f64,
    /// The flop/s of the machine that simulates it.
    pub own_speed: f64,
    /// Whether `tutti_shared_malloc` gives all ranks the same memory.
    pub shares_allocations: bool,
    /// What reading the clock costs.
    pub clock_cost: f64,
    /// A standard send of fewer bytes is complete at once.
    pub detached_below: f64,
    /// What its sends take.
    pub overheads: Overheads,
    /// Multiplies its speed.
    pub speed_profile: Option<Profile>,
    /// Whether it must say when it [computes](Request::Compute), which only a host's energy depends on.
    pub reports_work: bool,
    /// What its core spends on messages and collectives, if the platform says.
    pub costs: Option<Costs>,
}

/// All that a rank has requested since it was woken.
#[derive(Serialize, Deserialize)]
pub struct Batch {
    /// Each with its time. The last is [`Request::Pause`] or [`Request::Leave`].
    pub requests: Vec<(f64, Request)>,
    /// The time that it has spent computing since it joined.
    pub computed: f64,
}

/// What a rank asks of the coordinator.
#[derive(Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Request {
    /// Pass on a frame, at no cost.
    Frame { to: u32, header: Header, payload: StoredPayload },
    /// Pass on a frame as a short message goes.
    Control { to: u32, header: Header, payload: StoredPayload },
    /// Time an access to a disk, after this rank's earlier ones.
    Disk(DiskAccess),
    /// Pass on a message's RTS, and keep its bytes.
    Send { to: u32, message: Box<SimulatedMessage>, payload: StoredPayload },
    /// Start a message on its way here.
    Claim { from: u32, serial: u32 },
    /// Time these transfers.
    Collective(SimulatedCollective),
    /// Note that so many of its threads, on average, compute from now until `end`.
    Compute { end: f64, threads: f64 },
    /// Note how a poll has come out.
    Polled { poll: Poll, is_hit: bool },
    /// Wake this rank.
    Wake(u32),
    /// Run one rank at a time from now on.
    SerializeRanks,
    /// Wake this rank when it has work.
    Pause(Pause),
    /// This rank has finished with MPI, for now.
    Leave,
}

/// What a rank waits for.
#[derive(Serialize, Deserialize)]
pub struct Pause {
    /// Its receives, or `None` if any RTS is to wake it.
    pub receives: Option<Vec<MatchKey>>,
    /// How many messages and FINs it takes to wake it.
    pub wake_threshold: usize,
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
        /// The RTS frames that did not wake the rank.
        notices: Vec<Notice>,
    },
    /// End the job, for this reason.
    Abort(String),
    /// End this process alone. The launcher puts the text after the rank's name.
    Die(String),
}

/// Something that has come for a rank.
#[derive(Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Notice {
    /// This rank has died.
    Death(u32),
    /// The oldest access to a disk has ended.
    DiskAccessed,
    Frame {
        from: u32,
        header: Header,
        payload: StoredPayload,
    },
    Message {
        from: u32,
        serial: u32,
        payload: StoredPayload,
        overhead: f64,
    },
    /// The seconds that it must still work for a send that has ended.
    Work(f64),
}
