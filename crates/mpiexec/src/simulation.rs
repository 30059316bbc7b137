//! `--simulate`: the hosts of the command line are the platform's, and every rank really runs here.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process;

use tutti_error::{Result, error};
use tutti_launch::{Host, Launch, Settings, hosts};
use tutti_simulator::{Placement, Platform};

use crate::report::Report;
use crate::{say, values};

/// How many threads OpenMP and the common numerical libraries start.
const THREADS: &str = "OMP_NUM_THREADS";

/// What the command line says of a simulation.
#[derive(Default)]
pub struct Options {
    pub platform: Option<PathBuf>,
    pub computes: Option<bool>,
}

pub struct Simulation {
    platform: Platform,
    placement: Placement,
    preload: File,
}

fn slots(hosts: &[Host]) -> Vec<(&str, u32)> {
    hosts.iter().map(|host| (host.name.as_str(), host.slots)).collect()
}

fn place(
    platform: &Platform,
    launch: &Launch,
    settings: &Settings,
    per_host: Option<u32>,
) -> Result<Placement> {
    let (all, own): (_, Vec<_>) =
        (slots(&settings.hosts), launch.programs.iter().map(|it| slots(&it.hosts)).collect());
    let mut common = hosts::deal(&all, settings.by_node);
    let programs = launch.programs.iter().zip(&own).flat_map(|(program, own)| {
        let mut own = hosts::deal(if *own == all { &[] } else { own }, settings.by_node);
        (0..program.ranks).map(move |_| own.next())
    });
    Placement::new(platform, programs.map(|host| host.or_else(|| common.next())), per_host)
}

impl Simulation {
    /// Reads the platform, and takes the hosts out of the job.
    pub fn new(
        file: &Path,
        options: &Options,
        ranks_per_host: Option<u32>,
        launch: &mut Launch,
        settings: &mut Settings,
    ) -> Result<Self> {
        let mut platform = Platform::load(file)?;
        platform.config.computes = options.computes.unwrap_or(platform.config.computes);
        let placement = place(&platform, launch, settings, ranks_per_host)?;
        settings.hosts.clear();
        launch.programs.iter_mut().for_each(|program| program.hosts.clear());

        // Only the thread that calls MPI is timed, so it had better do all the work.
        if !launch.env.iter().any(|(name, _)| name == THREADS) {
            launch
                .programs
                .iter_mut()
                .for_each(|program| program.env.insert(0, (THREADS.into(), "1".into())));
        }

        let library = values::installed("lib/libtutti_sim.so")?;
        let missing =
            |cause| error!(NoSuchFile, "{library:?}: {cause}; run the mpiexec of an installed Tutti");
        let preload = File::open(&library).map_err(missing)?;
        Ok(Self { platform, placement, preload })
    }

    /// Runs the job, reports, and gives its exit status.
    pub fn run(self, mut launch: Launch, settings: &Settings, report: &mut Report) -> Result<u8> {
        // The loader cannot take a path with a space or a colon, which the installation's may have.
        let preload = format!("/proc/{}/fd/{}", process::id(), self.preload.as_raw_fd());
        let (status, result) = tutti_simulator::simulate(&self.platform, &self.placement, |variable| {
            for program in &mut launch.programs {
                let inherited = launch.env.iter().filter(|_| !program.inherits_nothing);
                let theirs = inherited.chain(&program.env).rfind(|(name, _)| name == "LD_PRELOAD");
                let mut list = theirs.map(|(_, value)| value.clone()).unwrap_or_default();
                list.push(if list.is_empty() { preload.clone() } else { format!(":{preload}") });
                program.env.extend([variable.clone(), ("LD_PRELOAD".into(), list)]);
            }
            tutti_launch::run(&launch, settings)
        })?;
        let status = status?;
        match result {
            Some(result) => {
                say(&result);
                report.add("simulation", &result);
            }
            None if status == 0 => {
                say("nothing was simulated, since no rank used Tutti's MPI library");
                return Ok(1);
            }
            None => {}
        }
        Ok(status)
    }
}
