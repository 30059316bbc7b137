//! A rank's end of a simulation: its virtual [`Clock`], and the [`Simulated`] fabric that takes all its traffic.
//!
//! There are two times. The *clock* is the program's, and runs ahead while it computes. The *engine time*
//! dates each request to the coordinator. A rank stops only when it must wait, so the engine time usually jumps to the
//! clock as a call begins; but an engine with receives posted must first run through the time in between.
//!
//! This crate never knows the platform, nor what a frame means.

#![deny(unsafe_code)]

mod clock;
mod fabric;
mod network;
#[expect(unsafe_code)]
mod services;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::atomic::Ordering::Relaxed;

pub use clock::{Clock, clock};
use rustc_hash::FxHashMap;
use tutti_error::{Result, error};
use tutti_sim_protocol::{
    PayloadBytes, RankConfig, Request, Sender, SimulationMemory, StoredPayload, VARIABLE, Waiter,
};
use tutti_sys::monotonic_time;
use tutti_transport::simulated::{Alarm, ReceiveCall, SendCall};
use tutti_transport::{Header, Peer};

/// The simulated network, as one rank sees it.
pub struct Simulated {
    memory: &'static SimulationMemory,
    rank: u32,
    config: RankConfig,
    waiter: Waiter,
    engine_time: f64,
    /// Until when the engine is known to have missed nothing.
    caught_up: f64,
    /// Until when the overheads of messages keep the rank busy. Nothing that it sends leaves earlier.
    overheads_end: f64,
    send_call: SendCall,
    receive_call: ReceiveCall,
    sender: Sender,
    /// The bytes that it has published since it last stopped for their readers.
    published: usize,
    /// Whether the coordinator times the present call, so that the work of moving its values is free.
    is_in_collective: bool,
    alarm: Alarm,
    requests: Vec<(f64, Request)>,
    /// All frames in the order of their arrival, which is the order that the coordinator matches them in.
    inbox: VecDeque<(Peer, Header, StoredPayload)>,
    /// The frame before those. Only its bytes are mapped, since a process may have only so many mappings.
    opened: Option<(Peer, Header, PayloadBytes<'static>)>,
    /// By sender and serial number, the messages that have been claimed, or have come with their overheads, but not both.
    claimed: FxHashMap<(u32, u32), (Header, Option<u32>)>,
    unclaimed: FxHashMap<(u32, u32), (StoredPayload, f64)>,
    /// The overheads that are due when the program completes these requests.
    unpaid: BTreeMap<u32, f64>,
    are_frames_timed: bool,
    /// Those that the engine has not taken yet.
    deaths: Vec<Peer>,
    /// How many have been started, and how many have ended.
    disk_accesses: (u64, u64),
    shares_memory: bool,
    has_left: bool,
    is_at_standstill: bool,
}

impl Simulated {
    /// Joins the simulation that this process was started in, if any.
    pub fn join(rank: u32, ranks: u32) -> Result<Option<Self>> {
        let Some(path) = std::env::var_os(VARIABLE) else { return Ok(None) };
        let failed = |cause| error!(Other, "cannot join the simulation: {cause}");
        let memory: &SimulationMemory =
            Box::leak(Box::new(SimulationMemory::enter(path.as_ref(), rank, ranks).map_err(failed)?));
        memory.epoch().fetch_max((monotonic_time().as_nanos() as u64).next_multiple_of(1000), Relaxed);
        Ok(Some(Self {
            memory,
            rank,
            config: memory.read(rank).map_err(failed)?,
            waiter: Waiter::default(),
            engine_time: 0.0,
            caught_up: 0.0,
            overheads_end: 0.0,
            send_call: SendCall::default(),
            receive_call: ReceiveCall::default(),
            sender: Sender::default(),
            published: 0,
            is_in_collective: false,
            alarm: Alarm::Never,
            requests: Vec::new(),
            inbox: VecDeque::new(),
            opened: None,
            claimed: FxHashMap::default(),
            unclaimed: FxHashMap::default(),
            unpaid: BTreeMap::new(),
            are_frames_timed: false,
            deaths: Vec::new(),
            disk_accesses: (0, 0),
            shares_memory: false,
            has_left: false,
            is_at_standstill: false,
        }))
    }

    /// The number of each rank's simulated host.
    pub fn nodes(&self) -> &[u32] {
        &self.config.host_numbers
    }

    /// Starts the clock at 0, once all ranks have joined. The caller is inside an MPI call.
    pub fn start(&self) {
        Clock::start(&self.config, self.memory);
        services::publish();
    }

    fn clock(&self) -> &'static Clock {
        clock().expect("it has been started")
    }

    fn ask(&mut self, request: Request) {
        if self.config.reports_work
            && let Some((start, end, threads)) = clock().and_then(Clock::take_work)
        {
            self.requests.push((start, Request::Compute { end, threads }));
        }
        let is_sent = matches!(request, Request::Frame { .. } | Request::Send { .. });
        let time = if is_sent { self.engine_time.max(self.overheads_end) } else { self.engine_time };
        self.requests.push((time, request));
    }
}

/// Running out of memory in the middle of a message leaves no way to go on.
fn or_abort<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|cause| tutti_bootstrap::abort(1, &format!("the simulation cannot go on: {cause}")))
}
