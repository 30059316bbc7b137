//! `mpiexec --simulate`, with the programs and platforms in `programs/simulation`.

mod behavior;
mod costs;
mod disks;
mod failures;
mod random;
mod reference;
mod replay;
mod smpi;
mod study;
mod threads;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use tutti_tests::{Program, mpiexec, repository};

fn data(name: &str) -> PathBuf {
    repository().join("crates/tests/programs/simulation").join(name)
}

fn program(name: &str) -> &'static Path {
    Program::named(&format!("simulation/{name}")).binary()
}

/// The first so many, unless `SEEDS=a..b` picks others.
fn seeds(count: u64) -> Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or(format!("0..{count}"));
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// A simulation without CPU time, to which the caller adds the program.
fn simulate(platform: impl AsRef<Path>, ranks: usize) -> Command {
    let mut command = mpiexec(ranks);
    command.arg("--simulate").arg(platform.as_ref()).args(["--compute", "off"]);
    command
}
