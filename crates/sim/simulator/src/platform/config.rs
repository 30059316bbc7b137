//! The model's parameters, under the names that SimGrid gives them in `<config>`.

use std::collections::BTreeSet;

use tutti_sim_protocol::{Costs, Overhead, Overheads, Segment};

use crate::platform::costs;
use crate::platform::units::{BANDWIDTH, NUMBER, SPEED, TIME};

/// A factor that depends on the size of a transfer.
#[derive(Clone, Debug, PartialEq)]
pub struct Factors(Vec<(f64, f64)>);

impl Factors {
    /// The factor of the last bound that `size` exceeds, or 1.
    pub fn at(&self, size: f64) -> f64 {
        self.0.iter().rfind(|&&(bound, _)| size > bound).map_or(1.0, |&(_, factor)| factor)
    }

    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let step = |step: &str| {
            let (bound, factor) = step.split_once(':').unwrap_or(("0", step));
            NUMBER.parse(bound).ok().zip(NUMBER.parse(factor).ok().filter(|&factor| factor > 0.0))
        };
        let steps: Option<Vec<_>> = text.trim().trim_end_matches(';').split(';').map(step).collect();
        let mut steps = steps.ok_or("a factor above 0, or a list such as 0:2.0;65536:1.5")?;
        steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(Self(steps))
    }
}

/// Reads `bound:seconds:seconds per byte;...`. A fitted line may have a negative term.
pub(crate) fn overhead(text: &str) -> Result<Overhead, &'static str> {
    let time = |text: &str| match text.trim().strip_prefix('-') {
        Some(size) => TIME.parse(size).ok().map(|seconds| -seconds),
        None => TIME.parse(text).ok(),
    };
    let segment = |text: &str| match text.split(':').collect::<Vec<_>>()[..] {
        // SimGrid's own default has a further term, which it does not read.
        [above, seconds, per_byte, ..] => Some(Segment {
            above: NUMBER.parse(above).ok()?,
            seconds: time(seconds)?,
            seconds_per_byte: time(per_byte)?,
        }),
        _ => None,
    };
    let segments: Option<Vec<_>> = text.split(';').filter(|it| !it.trim().is_empty()).map(segment).collect();
    let mut segments =
        segments.ok_or("a list of bound:seconds:seconds per byte, such as 0:1e-6:1e-10;1420:3e-6:0")?;
    segments.sort_by(|a, b| a.above.total_cmp(&b.above));
    Ok(Overhead(segments))
}

/// Times are in seconds, sizes in bytes and speeds in flop/s. The defaults are those of SimGrid's SMPI.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Multiplies a route's latency.
    pub latency_factors: Factors,
    /// Multiplies a transfer's share.
    pub bandwidth_factors: Factors,
    /// The TCP window, or 0 for none.
    pub window: f64,
    /// How much a slow link counts against a transfer's weight.
    pub weight_size: f64,
    /// Whether acknowledgements load the way back.
    pub cross_traffic: bool,
    /// Of a host that has no route to itself.
    pub loopback_bandwidth: f64,
    /// Likewise.
    pub loopback_latency: f64,
    /// A standard send of less than this completes at once.
    pub detached_below: f64,
    /// A message of less than this sets out without waiting for its receive.
    pub eager_below: f64,
    /// What reading the clock costs.
    pub clock_cost: f64,
    /// What `MPI_Test` costs after a hit.
    pub test_cost: f64,
    /// What `MPI_Iprobe` costs after a hit.
    pub probe_cost: f64,
    /// Whether each miss adds that cost again.
    pub polls_grow: bool,
    /// The speed of the machine that runs the simulation.
    pub own_speed: f64,
    /// Whether CPU time counts.
    pub computes: bool,
    /// Whether `tutti_shared_malloc` gives all ranks the same memory.
    pub shares_allocations: bool,
    /// The settings that have asked for one of SMPI's collective algorithms.
    pub collective_settings: BTreeSet<String>,
    /// What messages cost the ranks of a host that has no overheads of its own.
    pub overheads: Overheads,
    /// What messages and collectives cost the ranks' cores, if any of that is given.
    pub costs: Option<Costs>,
    /// The factors of latency and bandwidth within a host, where they differ.
    pub(crate) host_factors: [Option<Factors>; 2],
    /// The folders in which to look for profiles.
    pub(crate) path: Vec<String>,
    /// Which of the parameters that `network/model` would set have been given.
    given: Given,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Given {
    latency_factors: bool,
    bandwidth_factors: bool,
    weight_size: bool,
}

impl Default for Config {
    fn default() -> Self {
        let bounds = [0.0, 257.0, 732.0, 1426.0, 3484.0, 5776.0, 9376.0, 15424.0, 65472.0];
        let factors = |values: [f64; 9]| Factors(bounds.into_iter().zip(values).collect());
        Self {
            latency_factors: factors([
                2.01467, 1.95341, 1.9503, 1.61075, 1.88101, 2.18796, 2.59299, 3.48845, 11.6436,
            ]),
            bandwidth_factors: factors([
                0.812084, 0.338112, 0.341987, 0.608902, 0.77493, 1.08739, 0.58729, 0.697866, 0.940694,
            ]),
            window: 4_194_304.0,
            weight_size: 8775.0,
            cross_traffic: true,
            loopback_bandwidth: 1e10,
            loopback_latency: 0.0,
            detached_below: 65536.0,
            eager_below: 0.0,
            clock_cost: 1e-8,
            test_cost: 1e-4,
            probe_cost: 1e-4,
            polls_grow: true,
            own_speed: 1e9,
            computes: true,
            shares_allocations: true,
            collective_settings: BTreeSet::new(),
            overheads: Overheads::default(),
            costs: None,
            host_factors: [None, None],
            path: Vec::new(),
            given: Given::default(),
        }
    }
}

/// How the names begin that only tune SimGrid's own workings or its output.
const HARMLESS: &[&str] = &[
    "contexts/",
    "cpu/maxmin-selective-update",
    "cpu/optim",
    "debug/",
    "exception/cutpath",
    "maxmin/precision",
    "network/maxmin-selective-update",
    "network/optim",
    "precision/",
    "smpi/auto-shared-malloc-thresh",
    "smpi/buffering",
    "smpi/cpu-threshold",
    "smpi/display-",
    "smpi/finalization-barrier",
    "smpi/keep-temps",
    "smpi/list-leaks",
    "smpi/pedantic",
    "smpi/privatiz",
    "smpi/shared-malloc-",
    "smpi/tmpdir",
    "smpi/trace-call-",
    "surf/precision",
    "tracing",
];

/// What follows `smpi/` in the names that choose a collective algorithm.
const COLLECTIVES: &str = "coll-selector allgather allgatherv allreduce alltoall alltoallv barrier bcast gather reduce reduce-scatter scatter";

impl Config {
    /// Sets a parameter, or says why not.
    pub(crate) fn apply(&mut self, name: &str, value: &str) -> Result<(), String> {
        match self.set(name, value) {
            Ok(true) => Ok(()),
            Ok(false) => Err(format!("the setting {name:.80} is not supported")),
            Err(expected) => Err(format!("{name} is \"{value:.80}\", but must be {expected}")),
        }
    }

    /// Takes the defaults of one of SimGrid's flow models, which differ in nothing else.
    fn set_model(&mut self, name: &str) -> Result<(), &'static str> {
        let (smpi, constant) = (Self::default(), |factor| Factors(vec![(0.0, factor)]));
        let (latency_factors, bandwidth_factors, weight_size) = match name.to_ascii_uppercase().as_str() {
            "SMPI" => (smpi.latency_factors, smpi.bandwidth_factors, smpi.weight_size),
            "LV08" => (constant(13.01), constant(0.97), 20537.0),
            "CM02" => (constant(1.0), constant(1.0), 0.0),
            _ => return Err("SMPI, LV08 or CM02"),
        };
        if !self.given.latency_factors {
            self.latency_factors = latency_factors;
        }
        if !self.given.bandwidth_factors {
            self.bandwidth_factors = bandwidth_factors;
        }
        if !self.given.weight_size {
            self.weight_size = weight_size;
        }
        Ok(())
    }

    /// Gives whether there is a parameter of that name, or else what the value should have been.
    fn set(&mut self, name: &str, value: &str) -> Result<bool, &'static str> {
        // A poll that took no time would keep the clock still for ever.
        let cost = || TIME.parse(value).map(|seconds| seconds.max(1e-8));
        let one_of = |words: &'static str| {
            words.split(" or ").any(|word| word.eq_ignore_ascii_case(value)).then_some(()).ok_or(words)
        };
        match name.replace('_', "-").to_ascii_lowercase().as_str() {
            "network/latency-factor" | "smpi/lat-factor" => {
                (self.latency_factors, self.given.latency_factors) = (Factors::parse(value)?, true)
            }
            "network/bandwidth-factor" | "smpi/bw-factor" => {
                (self.bandwidth_factors, self.given.bandwidth_factors) = (Factors::parse(value)?, true)
            }
            "network/tcp-gamma" => self.window = NUMBER.parse(value)?,
            "network/weight-s" => (self.weight_size, self.given.weight_size) = (NUMBER.parse(value)?, true),
            "network/crosstraffic" => self.cross_traffic = switch(value)?,
            "network/loopback-bw" => self.loopback_bandwidth = BANDWIDTH.parse(value)?,
            "network/loopback-lat" => self.loopback_latency = TIME.parse(value)?,
            "network/model" => self.set_model(value)?,
            "network/solver" | "cpu/solver" | "disk/solver" => one_of("maxmin")?,
            "host/model" => one_of("default or compound")?,
            "cpu/model" => one_of("Cas01")?,
            "disk/model" => one_of("default")?,
            // Energy is reported wherever a wattage is given.
            "plugin" => one_of("host_energy or link_energy")?,
            name if let Some(name) = name.strip_prefix(costs::PREFIX) => return self.set_cost(name, value),
            "path" => self.path.push(value.to_owned()),
            "smpi/os" => self.overheads.send = overhead(value)?,
            "smpi/ois" => self.overheads.isend = overhead(value)?,
            "smpi/or" => self.overheads.receive = overhead(value)?,
            "smpi/send-is-detached-thresh" => self.detached_below = NUMBER.parse(value)?,
            "smpi/async-small-thresh" => self.eager_below = NUMBER.parse(value)?,
            "smpi/wtime" => self.clock_cost = TIME.parse(value)?,
            "smpi/test" => self.test_cost = cost()?,
            "smpi/iprobe" => self.probe_cost = cost()?,
            "smpi/grow-injected-times" => self.polls_grow = switch(value)?,
            "smpi/host-speed" | "smpi/running-power" => self.own_speed = SPEED.parse(value)?,
            "smpi/simulate-computation" => self.computes = switch(value)?,
            "smpi/shared-malloc" => {
                self.shares_allocations = one_of("global or local").is_ok() || switch(value)?
            }
            known if COLLECTIVES.split(' ').any(|it| known.strip_prefix("smpi/") == Some(it)) => {
                self.collective_settings.insert(name.to_owned());
            }
            name => return Ok(HARMLESS.iter().any(|start| name.starts_with(start))),
        }
        Ok(true)
    }
}

pub(crate) fn switch(value: &str) -> Result<bool, &'static str> {
    match value.to_ascii_lowercase().as_str() {
        "yes" | "on" | "true" | "1" => Ok(true),
        "no" | "off" | "false" | "0" => Ok(false),
        _ => Err("yes or no"),
    }
}
