//! A rank's threads on its host's cores.

use std::path::PathBuf;
use std::process::Command;

use tutti_tests::{compile_with, installed, run};

use crate::{data, simulate};

fn build(compiler: &str, flags: &[&str], source: &str) -> PathBuf {
    let mut command = Command::new(installed(&format!("bin/{compiler}")));
    command.args(flags);
    let name = format!("simulation/threads-{}{}", source.replace('.', "-"), flags.len());
    compile_with(command, format!("simulation/threads/{source}"), &name)
}

fn on_cores(ranks: usize) -> Command {
    let mut job = simulate(data("threads/cores.xml"), ranks);
    job.env_remove("OMP_NUM_THREADS");
    job
}

fn with_declared_and_real_work(program: PathBuf) {
    run(on_cores(1).arg(&program)).succeeds();
    run(on_cores(1).args(["--compute", "on"]).arg(&program).arg("real")).succeeds();
}

#[test]
fn openmp_scales_with_the_hosts_cores() {
    with_declared_and_real_work(build("mpicc", &["-fopenmp"], "openmp.c"));
}

#[test]
fn posix_threads_scale_with_the_hosts_cores_and_wait_in_virtual_time() {
    with_declared_and_real_work(build("mpicc", &[], "posix.c"));
}

#[test]
fn futures_wait_in_virtual_time() {
    let outcome = run(on_cores(1).arg(build("mpicxx", &[], "future.cpp"))).succeeds();
    assert_eq!(outcome.stdout, "1 at 400\n1 at 800\n0 at 1000: 42\n");
}

#[test]
fn a_plug_in_may_bring_its_own_openmp() {
    let library = build("mpicc", &["-fopenmp", "-shared", "-fPIC"], "plugin.c");
    run(on_cores(1).arg(build("mpicc", &[], "plugin.c")).arg(library)).succeeds();
}

#[test]
fn openmp_gets_a_ranks_share_of_the_cores_unless_the_user_says_otherwise() {
    let threads = |job: &mut Command| run(job.args(["printenv", "OMP_NUM_THREADS"])).stdout;
    assert_eq!(threads(&mut on_cores(3)), "2\n".repeat(3));
    assert_eq!(threads(&mut on_cores(9)), "1\n".repeat(9));
    assert_eq!(threads(on_cores(1).env("OMP_NUM_THREADS", "3")), "3\n");
}
