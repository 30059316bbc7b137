//! Tests on several ranks, under plain `cargo test`.
//!
//! [`#[tutti_mpi::test]`](macro@crate::test) runs the test's executable again as a job, with nothing
//! installed. If a rank panics or returns an error, the test fails with the job's output, each line marked
//! with its rank.
//!
//! The launcher serves any library that speaks PMI-1. To use another, name its `mpiexec` in
//! `MPI_TEST_LAUNCHER`.
//!
//! ```
//! use tutti_mpi::{Mpi, Result, op::Sum};
//!
//! fn counts(mpi: &Mpi) -> Result {
//!     assert_eq!(mpi.world().allreduce(1, Sum)?, mpi.world().size());
//!     Ok(())
//! }
//!
//! #[tutti_mpi::test(ranks = 4)]
//! fn counts_to_four(mpi: Mpi) -> Result {
//!     counts(&mpi)
//! }
//! # tutti_mpi::run(|mpi| counts(&mpi)).unwrap();
//! ```

use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitCode, Stdio, Termination};
use std::time::Duration;
use std::{env, io};

use tutti_launch::{Launch, Output, Program, Settings, parse_pattern};

use crate::runtime::Level;
use crate::{Mpi, Result};

/// Which of its three parts a process plays in a test: with no value, it is the one that Cargo started.
const ROLE: &str = "MPI_TEST_ROLE";

/// What the test harness prints in each process.
const BANNER: &str = "running 1 test";

/// Runs `body` on each rank. The launcher takes over its process, so it too gets one of its own.
#[doc(hidden)]
#[track_caller]
pub fn launch<R: Termination>(
    path: &str,
    ranks: u32,
    timeout: u64,
    is_fault_tolerant: bool,
    body: impl FnOnce() -> R,
) {
    match env::var(ROLE).as_deref() {
        Ok("rank") => process::exit((body().report() != ExitCode::SUCCESS).into()),
        Ok("launcher") => {
            process::exit(run_job(ranks, timeout, is_fault_tolerant).expect("the job starts").into())
        }
        _ => assert!(ranks > 0, "a test needs at least one rank"),
    }
    let name = path.split_once("::").map_or(path, |(_crate, name)| name);
    let (status, output) = run_launcher(name).expect("the test's executable runs");
    assert!(output.contains(BANNER), "the test harness knows no test named {name}:\n{output}");
    let is_harness = |line: &str| line.ends_with(BANNER) || line.trim().is_empty() || line.ends_with("] ");
    let output: String =
        output.lines().filter(|line| !is_harness(line)).flat_map(|line| [line, "\n"]).collect();
    assert!(status.success(), "the job of {ranks} ranks failed ({status}):\n{output}");
    print!("{output}");
}

/// Runs `body` in the world model, which is finalized only if it succeeds.
#[doc(hidden)]
pub fn in_world<L: Level, R: Termination>(body: impl FnOnce(Mpi<L>) -> R) -> Result {
    Mpi::run(|mpi| if body(mpi).report() == ExitCode::SUCCESS { Ok(()) } else { process::exit(1) })
}

fn run_launcher(test: &str) -> io::Result<(process::ExitStatus, String)> {
    let (mut reader, writer) = io::pipe()?;
    let mut launcher = Command::new(env::current_exe()?)
        .args([test, "--exact", "--include-ignored", "--nocapture", "--quiet", "--test-threads=1"])
        .env(ROLE, "launcher")
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let mut output = Vec::new();
    io::copy(&mut reader, &mut output)?;
    Ok((launcher.wait()?, String::from_utf8_lossy(&output).into_owned()))
}

fn run_job(ranks: u32, timeout: u64, is_fault_tolerant: bool) -> Result<u8, Box<dyn std::error::Error>> {
    if let Some(mpiexec) = env::var_os("MPI_TEST_LAUNCHER") {
        let mut job = Command::new(mpiexec);
        job.args(is_fault_tolerant.then_some(["--with-ft", "ulfm"]).into_iter().flatten());
        job.args(["-n", &ranks.to_string()]).arg(env::current_exe()?).args(env::args_os().skip(1));
        return Err(job.env(ROLE, "rank").env("MPIEXEC_TIMEOUT", timeout.to_string()).exec().into());
    }
    let program =
        Program { args: env::args_os().skip(1).collect(), ..Program::new(env::current_exe()?, ranks) };
    let launch = Launch {
        programs: vec![program],
        env: env::vars_os().chain([(ROLE.into(), "rank".into())]).collect(),
        directory: env::current_dir()?,
        ..Launch::default()
    };
    let output = Output { prefix: parse_pattern("[%r] ".as_ref()), ..Output::default() };
    let settings = Settings {
        output,
        is_fault_tolerant,
        timeout: Some(Duration::from_secs(timeout)),
        ..Settings::default()
    };
    tutti_launch::set_locator(tutti_site::lines::READER);
    Ok(tutti_launch::run(&launch, &settings)?)
}
