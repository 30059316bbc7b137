//! `--simulate`: the hosts of the command line are the platform's, and every rank really runs here.

use std::ffi::OsString;
use std::fs::File;
use std::sync::Arc;

use tutti_error::{Result, ensure, error};
use tutti_launch::{Launch, Settings};
use tutti_simulator::{Placement, Platform, Tolerance};

use crate::cluster::Cluster;
use crate::report::Report;
use crate::{installed, print_message};

/// How many threads OpenMP and the common numerical libraries start.
const THREADS: &str = "OMP_NUM_THREADS";

/// The most threads that a rank gets without being asked for them.
const MAX_THREADS: u32 = 256;

/// OpenMP's idle threads must sleep, or their CPU time would count as work.
const NO_SPINNING: [(&str, &str); 3] =
    [("OMP_WAIT_POLICY", "passive"), ("GOMP_SPINCOUNT", "0"), ("KMP_BLOCKTIME", "0")];

/// Each rank is a real process. Past this many, the kernel's usual limits are near.
const MAX_RANKS: u32 = 16_384;

pub struct Simulation {
    platform: Arc<Platform>,
    placement: Placement,
    preload: File,
}

/// Has OpenMP start a thread for each of a rank's simulated cores, and not for each of this machine's.
fn set_threads(launch: &mut Launch, cores: f64) {
    for program in &mut launch.programs {
        if program.variable(THREADS, &launch.env).is_none() {
            program.env.push((THREADS.into(), (cores as u32).clamp(1, MAX_THREADS).to_string().into()));
        }
        program.env.extend(NO_SPINNING.map(|(name, value)| (name.into(), value.into())));
    }
}

impl Simulation {
    /// Places the ranks, and takes the hosts out of the job.
    pub fn new(cluster: Cluster, launch: &mut Launch, settings: &mut Settings) -> Result<Self> {
        let placement = cluster.place_programs(launch.programs.iter().map(|it| (&it.hosts, it.ranks)))?;
        ensure!(placement.ranks() <= MAX_RANKS, Arg, "a simulation can have {MAX_RANKS} ranks at most");
        settings.hosts = [].into();
        launch.programs.iter_mut().for_each(|program| program.hosts = settings.hosts.clone());
        let cores = (0..placement.ranks()).map(|rank| placement.cores(&cluster.platform, rank));
        set_threads(launch, cores.fold(f64::INFINITY, f64::min));
        // `smpirun` sets it, and StarPU reads it.
        launch.env.push(("SMPI_GLOBAL_SIZE".into(), placement.ranks().to_string().into()));

        let library = installed("lib/libtutti_sim.so")?;
        let missing =
            |cause| error!(NoSuchFile, "{library:?}: {cause}; run the mpiexec of an installed Tutti");
        let preload = File::open(&library).map_err(missing)?;
        Ok(Self { platform: cluster.platform, placement, preload })
    }

    /// Each rank's flop/s.
    pub fn speeds(&self) -> Vec<f64> {
        (0..self.placement.ranks()).map(|rank| self.placement.speed(&self.platform, rank)).collect()
    }

    /// Runs the job, reports, and gives its exit status.
    pub fn run(self, mut launch: Launch, settings: &Settings, report: &mut Report) -> Result<u8> {
        // The loader cannot take a path with a space or a colon, which the installation's may have.
        let preload = tutti_sys::fd::path_for_others(&self.preload);
        let link_timeout = tutti_launch::link_timeout(&launch)?.as_secs_f64();
        let tolerance = Tolerance { survives_deaths: settings.is_fault_tolerant, link_timeout };
        let (status, result) =
            tutti_simulator::simulate(&self.platform, &self.placement, tolerance, |variable| {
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
    use tutti_launch::Program;

    use super::*;

    #[test]
    fn a_program_that_does_not_inherit_the_number_of_threads_gets_its_share() {
        let programs =
            [false, true].map(|inherits_nothing| Program { inherits_nothing, ..Program::default() });
        let env = vec![(THREADS.into(), "3".into())];
        let mut launch = Launch { programs: programs.into(), env, ..Launch::default() };
        set_threads(&mut launch, 2.5);
        for (program, expected) in launch.programs.iter().zip(["3", "2"]) {
            assert_eq!(program.variable(THREADS, &launch.env), Some(&expected.into()));
        }
    }
}
