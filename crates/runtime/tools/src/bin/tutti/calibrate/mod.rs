//! `tutti calibrate`: measures real hosts with jobs of its own, and describes them as a platform.

mod fit;
mod measure;
#[expect(unsafe_code)]
mod mpi;
mod xml;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use fit::{Crowd, First, Measured};
pub use measure::measure;
use measure::{EAGER, Host, Memory, Messages, PATIENCE, Pattern, Task, json, median};
use serde::de::DeserializeOwned;
use tutti_error::{Result, ensure, error};
use tutti_tools::Location;

/// The lengths at which a pair's first messages are timed. Each sample takes a fresh job, and a figure is the median
/// of so many.
const FIRST_SIZES: [usize; 7] = [16, 256, 2 << 10, 4 << 10, EAGER, 256 << 10, 4 << 20];
const FIRST_PASSES: usize = 7;

/// Ranks that are to measure something.
struct Job<'a> {
    bin: &'a PathBuf,
    /// Those of `mpiexec` that name the hosts.
    options: &'a [OsString],
    per_host: usize,
    /// `None` for all hosts.
    ranks: Option<usize>,
}

impl Job<'_> {
    fn run<T: DeserializeOwned>(&self, task: Task) -> Result<T> {
        let mut command = Command::new(self.bin.join("mpiexec"));
        command.args(self.options).args(["-N", &self.per_host.to_string()]);
        command.args(self.ranks.iter().flat_map(|ranks| ["-n".into(), ranks.to_string()]));
        command.arg(self.bin.join("tutti")).arg("calibrate").arg(format!("--measure={}", json(task)));
        let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
        let output = output.map_err(|cause| error!(Io, "cannot run mpiexec: {cause}"))?;
        ensure!(output.status.success(), Other, "the measuring job failed ({})", output.status);
        serde_json::from_slice(&output.stdout)
            .map_err(|cause| error!(Other, "the measuring job's output: {cause}"))
    }

    /// All about the way between its two ranks.
    fn measure_path(&self) -> Result<Measured> {
        let messages: Messages = self.run(Task::Messages)?;
        let longest = messages.timings.last().map_or(0, |it| it.bytes);
        let sizes = FIRST_SIZES.into_iter().filter(|&bytes| bytes <= longest);
        let mut samples: Vec<(usize, [Vec<f64>; 3])> =
            sizes.map(|bytes| (bytes, Default::default())).collect();
        let start = Instant::now();
        while samples[0].1[0].is_empty()
            || samples[0].1[0].len() < FIRST_PASSES && start.elapsed().as_secs_f64() < PATIENCE
        {
            for (bytes, figures) in &mut samples {
                for (pattern, seconds) in
                    [Pattern::Alone, Pattern::Crossing, Pattern::Streamed].into_iter().zip(figures)
                {
                    seconds.push(self.run(Task::First(pattern, *bytes))?);
                }
            }
        }
        let first = |(bytes, figures): (usize, [Vec<f64>; 3])| {
            let [alone, crossing, streamed] = figures.map(|seconds| median(seconds).max(0.0));
            First { bytes, alone, crossing, streamed }
        };
        let first = samples.into_iter().map(first).collect();
        Ok(Measured { messages, first })
    }
}

/// The text of the platform. `options` are `mpiexec`'s, and say which hosts there are and how to reach them.
pub fn calibrate(options: &[OsString]) -> Result<String> {
    let bin = &Location::find()?.prefix.join("bin");
    let on_first_host = |ranks| Job { bin, options, per_host: ranks, ranks: Some(ranks) };
    // With one rank on each host, nothing competes with what is measured.
    let own = Job { options: &[], ..on_first_host(1) }.run::<Vec<Host>>(Task::Hosts)?.remove(0);
    let hosts: Vec<Host> = Job { ranks: None, ..on_first_host(1) }.run(Task::Hosts)?;
    let (within, cores) = (on_first_host(2).measure_path()?, hosts[0].cores);
    let timings = &within.messages.timings;
    let exchanges = match cores {
        ..=2 => timings.iter().map(|it| it.crossing).collect(),
        _ => on_first_host(cores).run(Task::Exchanges(timings.iter().map(|it| it.bytes).collect()))?,
    };
    let memory: [Vec<Memory>; 2] =
        [on_first_host(1).run(Task::Memory)?, on_first_host(cores).run(Task::Memory)?];
    let between =
        (hosts.len() > 1).then(|| Job { per_host: 1, ..on_first_host(2) }.measure_path()).transpose()?;
    let mut fit = fit::fit(&within, &Crowd { ranks: cores.max(2), exchanges }, between.as_ref(), &memory);
    // A fabric that is asked for by name carries all traffic, also within a host.
    fit.costs.has_slots = tutti_settings::Settings::from_env()?.transport.is_none();
    Ok(xml::platform(own.speed, &hosts, fit))
}
