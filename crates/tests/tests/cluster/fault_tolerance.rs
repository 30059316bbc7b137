//! Fault-tolerant jobs that lose a host.

use std::process::Child;

use tutti_tests::{Cluster, Program, Slurm, finish, first_line, installed, run};

use crate::networks::{OVER_LIBFABRIC, has_libfabric};

/// Ranks 0 and 1 are on h1, 2 and 3 on h2, and 4 on h3. They talk until one is lost.
fn talking_job(cluster: &Cluster, settings: &[(&str, &str)]) -> Child {
    let mut job = cluster.mpiexec();
    job.args(["--with-ft", "ulfm", "--hosts", "h1:2,h2:2,h3"]).arg(Program::named("job/survivors").binary());
    first_line(job.arg("cut").env("TUTTI_LINK_TIMEOUT", "2").envs(settings.iter().copied())).0
}

fn survives_a_cut(settings: &[(&str, &str)]) {
    let Some(cluster) = Cluster::start(3) else { return };
    let job = talking_job(&cluster, settings);
    cluster.cut("h2");
    let outcome = finish(job).succeeds().prints(&"3 survive\n".repeat(3));
    let outcome = outcome.says("rank 2 on h2 is lost").says("rank 3 on h2 is lost");
    assert_eq!(outcome.stderr.lines().count(), 2, "{outcome}");
    cluster.falls_idle();
}

#[test]
fn the_job_goes_on_without_a_host_whose_link_is_cut() {
    survives_a_cut(&[]);
}

#[test]
fn so_it_does_over_libfabric() {
    if has_libfabric() {
        survives_a_cut(OVER_LIBFABRIC);
    }
}

#[test]
fn slurms_step_outlives_one_of_its_agents() {
    let Some(slurm) = Slurm::start(2) else { return };
    let mut job = slurm.on("hub", "salloc");
    job.args(["--quiet", "--nodes=2", "--ntasks=2"])
        .arg(installed("bin/mpiexec"))
        .args(["--with-ft", "ulfm"]);
    // An agent that dies before it has reported its ranks has failed to start them.
    job.args(["sh", "-c", r#"[ $PMI_RANK = 1 ] && sleep 3 && kill -9 $PPID && sleep 60; exec "$0" cut"#]);
    let outcome = run(job.arg(Program::named("job/survivors").binary())).succeeds();
    outcome.prints("connected\n1 survive\n").says("rank 1 on h2 is lost");
    slurm.falls_idle();
}

#[test]
fn of_ranks_that_only_the_launcher_can_reach_some_are_killed() {
    let Some(cluster) = Cluster::start(3) else { return };
    let job = talking_job(&cluster, &[]);
    cluster.block_tcp("h3", "inet");
    let outcome = finish(job).succeeds().says("cannot reach it by tcp");
    let survivors = 5 - outcome.stderr.lines().count();
    outcome.prints(&format!("{survivors} survive\n").repeat(survivors));
    cluster.falls_idle();
}
