//! `--simulate`: the hosts of the command line are the platform's, and every rank really runs here.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use tutti_error::{Result, ensure, error};
use tutti_launch::placement::Turn;
use tutti_launch::{Launch, Program, Settings, hosts};
use tutti_pmi::MAX_RANKS;
use tutti_simulator::{Placement, Platform};

use crate::report::Report;
use crate::{installed, print_message};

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

fn place(
    platform: &Platform,
    launch: &Launch,
    settings: &Settings,
    per_host: Option<u32>,
) -> Result<Placement> {
    let placement = &settings.placement;
    ensure!(
        !placement.needs_hardware(),
        Arg,
        "a platform has no sockets or cores to map ranks to; use --ppn"
    );
    let by_node = placement.mapping.turn == Turn::One;
    let mut common = hosts::deal(&settings.hosts, by_node);
    let programs = launch.programs.iter().flat_map(|Program { hosts, ranks, .. }| {
        let mut own = hosts::deal(if *hosts == settings.hosts { &[] } else { hosts }, by_node);
        let names = (0..*ranks).map(|_| Some(own.next().or_else(|| common.next())?.name.as_str()));
        let mut names = Vec::from_iter(names.take(MAX_RANKS as usize + 1));
        placement.rank(&mut names, |_| 1);
        names
    });
    Placement::new(platform, programs, per_host)
}

/// Only the thread that calls MPI is timed, so it had better do all the work.
fn default_to_one_thread(launch: &mut Launch) {
    for program in &mut launch.programs {
        if program.variable(THREADS, &launch.env).is_none() {
            program.env.push((THREADS.into(), "1".into()));
        }
    }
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
        settings.hosts = [].into();
        launch.programs.iter_mut().for_each(|program| program.hosts = settings.hosts.clone());
        default_to_one_thread(launch);

        let library = installed("lib/libtutti_sim.so")?;
        let missing =
            |cause| error!(NoSuchFile, "{library:?}: {cause}; run the mpiexec of an installed Tutti");
        let preload = File::open(&library).map_err(missing)?;
        Ok(Self { platform, placement, preload })
    }

    /// Runs the job, reports, and gives its exit status.
    pub fn run(self, mut launch: Launch, settings: &Settings, report: &mut Report) -> Result<u8> {
        // The loader cannot take a path with a space or a colon, which the installation's may have.
        let preload = tutti_sys::fd::path_for_others(&self.preload);
        let (status, result) = tutti_simulator::simulate(&self.platform, &self.placement, |variable| {
            for program in &mut launch.programs {
                let mut list = program.variable("LD_PRELOAD", &launch.env).cloned().unwrap_or_default();
                list.push(if list.is_empty() { preload.clone() } else { format!(":{preload}") });
                program.env.extend([variable.clone(), ("LD_PRELOAD".into(), list)]);
                // AddressSanitizer wants to come first, lest another library replace `malloc`. Ours does not.
                let mut options = OsString::from("verify_asan_link_order=0:");
                options.extend(program.variable("ASAN_OPTIONS", &launch.env).map(OsString::as_os_str));
                program.env.push(("ASAN_OPTIONS".into(), options));
            }
            tutti_launch::run(&launch, settings)
        })?;
        let status = status?;
        match result {
            Some(result) => {
                print_message(&result);
                report.add("simulation", &result);
            }
            None if status == 0 => {
                print_message("nothing was simulated, since no rank used Tutti's MPI library");
                return Ok(1);
            }
            None => {}
        }
        Ok(status)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_does_not_inherit_the_number_of_threads_gets_one() {
        let programs =
            [false, true].map(|inherits_nothing| Program { inherits_nothing, ..Program::default() });
        let env = vec![(THREADS.into(), "3".into())];
        let mut launch = Launch { programs: programs.into(), env, ..Launch::default() };
        default_to_one_thread(&mut launch);
        for (program, expected) in launch.programs.iter().zip(["3", "1"]) {
            assert_eq!(program.variable(THREADS, &launch.env), Some(&expected.into()));
        }
    }
}
