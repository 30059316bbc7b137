//! A rank's death under launchers that let the other ranks run on.

use std::process::{Child, Command, Stdio};

use tutti_tests::{Cluster, MPICH, Program, Slurm, finish, peer};

/// A wrapper of which rank 1 exits before its program has started.
const EARLY: [&str; 3] = ["sh", "-c", r#"[ "${PMI_RANK-$PMIX_RANK}" = 1 ] || exec "$0""#];

/// The jobs run side by side, since each takes seconds of waiting.
fn start(launcher: &mut Command, argument: Option<&str>) -> Child {
    launcher.arg(Program::named("job/dead_rank").binary()).args(argument).env("TUTTI_LINK_TIMEOUT", "4");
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
fn a_dead_rank_ends_a_job_of_hydra() {
    let Some((mpich, cluster)) = peer(MPICH).zip(Cluster::start(2)) else { return };
    let hydra = |hosts| {
        let mut hydra = cluster.on("h1", mpich.join("bin/mpiexec"));
        hydra.args(["-disable-auto-cleanup", "-hosts", hosts]);
        hydra
    };
    let sound = start(&mut hydra("h1:2,h2"), Some("late"));
    // Hydra may exit before it has passed the message on.
    for job in [start(hydra("h1:2,h2").args(EARLY), None), start(&mut hydra("h1,h2"), Some("3"))] {
        finish(job).fails();
    }
    finish(sound).succeeds();
    cluster.falls_idle();
}
