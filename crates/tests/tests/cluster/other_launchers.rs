//! Programs started by Slurm, Hydra and Open MPI's `mpiexec`.

use std::path::Path;
use std::process::Command;

use tutti_tests::{Cluster, MPICH, OPEN_MPI, Outcome, Program, Slurm, peer, run};

const MPI_ERR_OTHER: i32 = 16;

fn joined() -> &'static Path {
    Program::named("job/joined").binary()
}

/// What `joined` prints on these hosts, if the ranks run these programs.
fn report(hosts: &[&str], programs: [i32; 3], universe: i32) -> Vec<String> {
    let line = |(rank, (host, program))| {
        let local = hosts.iter().filter(|other| *other == host).count();
        format!("{rank} of 3: {local} on {host}, program {program}, universe {universe}")
    };
    hosts.iter().zip(programs).enumerate().map(line).collect()
}

/// Runs two ranks, of which the second aborts with code 42, and checks that the first gets no further.
fn abort(launcher: &mut Command) -> Outcome {
    let outcome = run(launcher.args(["-n", "2"]).arg(Program::named("job/failure").binary()).arg("abort"));
    assert!(outcome.stdout.contains("before") && !outcome.stdout.contains("after"), "{outcome}");
    outcome.says("tutti: rank 1 on h1 aborted with code 42")
}

/// Runs four ranks that use sessions, of which the first starts MPI `last` or never.
fn sessions_are_local(launcher: &mut Command, last: bool) {
    let folder = tempfile::tempdir().unwrap();
    launcher.args(["-n", "4"]).arg(Program::named("process/local_sessions").binary());
    run(launcher.arg(folder.path()).args(last.then_some("last"))).succeeds();
}

/// Checks that two ranks stop with this advice, and that neither runs alone.
fn is_refused(launcher: &mut Command, advice: &str) {
    let outcome = run(launcher.arg(joined()).arg("0")).exits_with(MPI_ERR_OTHER).says(advice);
    assert!(!outcome.stdout.contains("0 of 1"), "{outcome}");
}

#[test]
fn ranks_join_srun() {
    let Some(slurm) = Slurm::start(2) else { return };
    for (mpi, distribution, hosts) in
        [("pmi2", "cyclic", ["h1", "h2", "h1"]), ("pmix", "block", ["h1", "h1", "h2"])]
    {
        let flags = ["--mpi", mpi, "--distribution", distribution, "--nodes=2", "--ntasks=3"];
        let outcome = run(slurm.srun().args(flags).arg(joined()).arg("0")).succeeds();
        assert_eq!(outcome.sorted_lines(), report(&hosts, [-1; 3], 3), "{mpi}");
        run(slurm.srun().args(["--mpi", mpi]).arg(joined()).arg("5")).exits_with(5);
        for distribution in ["block", "cyclic"] {
            let flags = ["--mpi", mpi, "--nodes=2", "--distribution", distribution];
            sessions_are_local(slurm.srun().args(flags), false);
        }
        // Slurm kills all ranks, and may report that in place of the code.
        let outcome = abort(slurm.srun().args(["--mpi", mpi, "--nodelist=h1", "--nodes=1"]));
        assert!(matches!(outcome.code, Some(42 | 137)), "{outcome}");
    }
    slurm.falls_idle();
}

#[test]
fn plain_srun_runs_one_rank_and_refuses_more() {
    let Some(slurm) = Slurm::start(1) else { return };
    run(slurm.srun().arg(joined()).arg("0")).succeeds().prints("0 of 1: 1 on h1, program -1, universe -1\n");
    is_refused(slurm.srun().arg("-n2"), "srun --mpi=pmi2");
    // A rank's children run alone in spite of Slurm's variables, but not the tasks of a step that it starts.
    is_refused(slurm.srun().arg("-n2").env("PMI_TUTTI_JOINED", "1.0"), "srun --mpi=pmi2");
}

#[test]
fn collectives_work_on_ranks_dealt_out_unevenly() {
    let Some(slurm) = Slurm::start(2) else { return };
    for name in ["same_bits", "rooted", "exchange"] {
        let program = Program::named(&format!("collective/{name}")).binary();
        let flags = ["--mpi=pmi2", "--distribution=cyclic", "--nodes=2", "--ntasks=5"];
        run(slurm.srun().args(flags).arg(program)).succeeds();
    }
}

fn join_hydra(prefix: &Path) -> Option<Cluster> {
    let cluster = Cluster::start(2)?;
    let mpiexec = || cluster.on("h1", prefix.join("bin/mpiexec"));
    let mut job = mpiexec();
    job.args(["-hosts", "h1,h2", "-ppn", "1", "-n", "2"]).arg(joined()).args(["0", ":", "-n", "1"]);
    let outcome = run(job.arg(joined()).arg("0")).succeeds();
    assert_eq!(outcome.sorted_lines(), report(&["h1", "h2", "h1"], [0, 0, 1], -1));
    run(mpiexec().args(["-n", "2"]).arg(joined()).arg("5")).exits_with(5);
    let closing = r#"eval "$0 0 $PMI_FD>&-"; exit"#;
    let outcome = run(mpiexec().args(["-n", "3", "bash", "-c", closing]).arg(joined())).succeeds();
    assert_eq!(outcome.sorted_lines(), report(&["h1"; 3], [0; 3], -1));
    sessions_are_local(&mut mpiexec(), false);
    run(mpiexec().args(["-n", "3", "unshare", "--net"]).arg(Program::named("process/containers").binary()))
        .succeeds();
    run(cluster.on("h1", "find").args(["/dev/shm", "-name", "tutti-*"])).succeeds().prints("");
    // One host is done long before the other.
    let mut job = mpiexec();
    job.args(["-hosts", "h1,h2", "-ppn", "1", "-n", "2"]);
    run(job.arg(Program::named("job/dead_session").binary()).arg("linger")).succeeds();
    abort(&mut mpiexec()).exits_with(42);
    Some(cluster)
}

#[test]
fn ranks_join_mpichs_hydra() {
    let Some(mpich) = peer(MPICH) else { return };
    let Some(cluster) = join_hydra(&mpich) else { return };
    let mpiexec = || cluster.on("h1", mpich.join("bin/mpiexec"));
    // Intel's fails if a rank starts MPI after another host's have exited.
    sessions_are_local(mpiexec().args(["-hosts", "h1,h2", "-ppn", "2"]), false);
    is_refused(mpiexec().args(["-pmi-port", "-n", "2"]), "without -pmi-port");
}

#[test]
#[ignore = "Intel MPI is too large to install in CI"]
fn ranks_join_intels_hydra() {
    peer(("intel", "impi-rt==2021.19.3")).and_then(|intel| join_hydra(&intel));
}

#[test]
fn ranks_compare_host_names_if_the_launcher_gives_no_mapping() {
    let Some((mpich, cluster)) = peer(MPICH).zip(Cluster::start(1)) else { return };
    let mut job = cluster.on("h1", mpich.join("bin/mpiexec.gforker"));
    let outcome = run(job.args(["-n", "3"]).arg(joined()).arg("0")).succeeds();
    assert_eq!(outcome.sorted_lines(), report(&["h1"; 3], [0; 3], -1));
}

#[test]
fn ranks_join_open_mpis_mpiexec() {
    // The hosts share /tmp, where Open MPI names its folders by process id.
    const FLAGS: [&str; 5] =
        ["--allow-run-as-root", "--prtemca", "prte_tmpdir_base", "/dev/shm", "--oversubscribe"];
    let Some((open_mpi, cluster)) = peer(OPEN_MPI).zip(Cluster::start(2)) else { return };
    let mpiexec = || {
        let mut command = cluster.on("h1", open_mpi.join("bin/mpiexec"));
        command.args(FLAGS);
        command
    };
    let mut job = mpiexec();
    job.args(["--host", "h1:2", "-n", "2"]).arg(joined()).args(["0", ":", "--host", "h2", "-n", "1"]);
    let outcome = run(job.arg(joined()).arg("0")).succeeds();
    assert_eq!(outcome.sorted_lines(), report(&["h1", "h1", "h2"], [0, 0, 1], 3));
    run(mpiexec().args(["-n", "2"]).arg(joined()).arg("5")).exits_with(5);
    abort(&mut mpiexec()).exits_with(42);
    sessions_are_local(mpiexec().args(["--host", "h1:2,h2:2"]), true);
    is_refused(mpiexec().args(["-n", "2", "env", "-u", "PMIX_NAMESPACE"]), "PMIX_ variables");

    // No rank of it takes the place of a script of Tutti's job that has started it.
    let mut job = cluster.mpiexec();
    job.args(["-n", "1"]).arg(open_mpi.join("bin/mpiexec")).args(FLAGS).args(["-n", "3"]);
    let outcome = run(job.arg(joined()).arg("0")).succeeds();
    assert_eq!(outcome.stdout.matches("of 3: 3 on h1").count(), 3, "{outcome}");

    // The launcher names the folder of its libpmix.
    std::fs::create_dir(cluster.folder().join("openmpi")).unwrap();
    std::fs::write(cluster.folder().join("openmpi/libpmix.so.2"), "no library").unwrap();
    is_refused(mpiexec().args(["-n", "2", "env", "OMPI_LIBDIR_LOC=."]), "its library does not load");
}
