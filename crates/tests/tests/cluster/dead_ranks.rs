//! A rank's death under launchers that let the other ranks run on.

use std::process::{Child, Command, Stdio};

use tutti_tests::{Cluster, MPICH, Program, Slurm, finish, peer, run};

/// A wrapper of which rank 1 exits before its program has started.
const EARLY: [&str; 3] = ["sh", "-c", r#"[ "${PMI_RANK-$PMIX_RANK}" = 1 ] || exec "$0""#];

/// One of which rank 1 starts its program long after the others.
const SLOW: [&str; 3] = ["sh", "-c", r#"[ $PMI_RANK = 1 ] && sleep 8; exec "$0" "$1""#];

/// A wrapper that hides the launcher and the other ranks.
const HIDDEN: [&str; 6] = ["unshare", "--pid", "--mount-proc", "--kill-child", "timeout", "60"];

fn start(launcher: &mut Command, argument: Option<&str>) -> Child {
    start_program(launcher, "job/dead_rank", argument)
}

fn start_sessions(launcher: &mut Command, argument: Option<&str>) -> Child {
    start_program(launcher, "job/dead_session", argument)
}

/// The jobs run side by side, since each takes seconds of waiting.
fn start_program(launcher: &mut Command, name: &str, argument: Option<&str>) -> Child {
    launcher.arg(Program::named(name).binary()).args(argument).env("TUTTI_LINK_TIMEOUT", "4");
    launcher.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_dead_rank_ends_a_job_of_srun() {
    let Some(slurm) = Slurm::start(3) else { return };
    let srun = |mpi, nodes, tasks| {
        let mut srun = slurm.srun();
        srun.args(["--mpi", mpi, "--nodes", nodes, "--ntasks", tasks]);
        srun
    };
    let sound = start(&mut srun("pmi2", "2", "3"), Some("late"));
    for (job, who) in [
        (start(&mut srun("pmi2", "1", "3"), None), "another rank on this host"),
        (start(srun("pmi2", "1", "2").args(EARLY), None), "another rank on this host"),
        (start(srun("pmix", "1", "2").args(EARLY), None), "another rank on this host"),
        (start(&mut srun("pmi2", "2", "2"), Some("3")), "rank 1"),
        (start(srun("pmi2", "2", "2").args(EARLY), None), "every rank of another host"),
    ] {
        finish(job).fails().says(&format!("{who} has ended without finalizing MPI"));
    }
    finish(sound).succeeds();
    slurm.falls_idle();
}

#[test]
fn a_waiting_rank_finds_one_that_has_died_in_a_session_or_out_of_sight() {
    let Some(slurm) = Slurm::start(4) else { return };
    // Steps of one job may share its CPUs.
    run(slurm.on("hub", "salloc").args(["--no-shell", "--nodes=4", "--exclusive"])).succeeds();
    let srun = |nodes, tasks| {
        let mut srun = slurm.srun();
        srun.args(["--jobid=1", "--overlap", "--mpi=pmi2", "--nodes", nodes, "--ntasks", tasks]);
        srun
    };
    let sound = start_sessions(&mut srun("4", "4"), Some("stop"));
    for (job, message) in [
        // Making the communicator does not connect the first of four hosts to the last.
        (start_sessions(&mut srun("4", "4"), None), "cannot reach rank 3 on h4"),
        (start_sessions(&mut srun("1", "3"), None), "rank 2 has ended without finalizing"),
        (start_sessions(srun("1", "2").args(EARLY), None), "rank 1 has ended without finalizing"),
        (start(srun("1", "2").args(HIDDEN), None), "rank 1 has ended without finalizing"),
        (start(&mut srun("1", "2"), Some("finalize")), "rank 1 has ended without finalizing"),
    ] {
        finish(job).fails().says(message);
    }
    finish(sound).succeeds();
}

#[test]
fn a_dead_host_ends_a_job_of_hydra_in_an_allocation() {
    let Some((mpich, slurm)) = peer(MPICH).zip(Slurm::start(2)) else { return };
    let hydra = || {
        let mut hydra = slurm.on("hub", "salloc");
        hydra.args(["--nodes=2", "--ntasks=2"]).arg(mpich.join("bin/mpiexec"));
        hydra
    };
    let sound = start(hydra().args(SLOW), Some("late"));
    finish(start(hydra().args(EARLY), None)).fails();
    finish(sound).succeeds();
}

#[test]
fn a_dead_rank_ends_a_job_of_hydra() {
    let Some((mpich, cluster)) = peer(MPICH).zip(Cluster::start(2)) else { return };
    let hydra = |hosts| {
        let mut hydra = cluster.on("h1", mpich.join("bin/mpiexec"));
        hydra.args(["-disable-auto-cleanup", "-hosts", hosts]);
        hydra
    };
    let sound = start(hydra("h1,h2:2").args(SLOW), Some("late"));
    // Hydra may exit before it has passed the message on.
    for job in [
        start(hydra("h1:2,h2").args(EARLY), None),
        start(hydra("h1,h2").args(EARLY), None),
        start(&mut hydra("h1,h2"), Some("3")),
    ] {
        finish(job).fails();
    }
    finish(sound).succeeds();
    cluster.falls_idle();
}
