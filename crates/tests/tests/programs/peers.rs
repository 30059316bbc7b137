//! The programs under `peers/` say what MPICH and Open MPI agree on. Here those two run them, so that this stays true.

use std::process::Command;

use tutti_tests::{Launch, MPICH, OPEN_MPI, Program, compile_with, peer, run, time_limited};

use crate::Test;

pub const TESTS: &[Test] = &[
    ("peers/on_mpich", || all_pass_on(MPICH, &[])),
    ("peers/on_open_mpi", || all_pass_on(OPEN_MPI, &["--allow-run-as-root", "--oversubscribe"])),
];

fn all_pass_on(mpi @ (name, _): (&str, &str), flags: &[&str]) {
    let Some(prefix) = peer(mpi) else { return };
    for program in Program::all().iter().filter(|program| program.name.starts_with("peers/")) {
        let mut mpicc = Command::new(prefix.join("bin/mpicc"));
        mpicc.arg("-Wl,-rpath").arg(prefix.join("lib"));
        let binary = compile_with(mpicc, format!("{}.c", program.name), &format!("{}-{name}", program.name));
        let [Launch::Ranks(ranks)] = program.launches[..] else {
            panic!("{} needs one count of ranks", program.name)
        };
        let mut job = time_limited(prefix.join("bin/mpiexec"));
        run(job.args(flags).args(["-n", &ranks.to_string()]).arg(binary)).succeeds();
    }
}
