//! `mpiexec` over `ssh`. What needs no real host is tested in its own crate.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use tutti_tests::{Cluster, Program, finish, installed, run};

/// Ranks that each leave a process in another session, say so, and wait.
const WAITING: [&str; 3] = ["sh", "-c", "setsid sleep 60 & echo; sleep 60"];

#[test]
fn sixty_four_ranks_run_on_sixteen_hosts() {
    let Some(cluster) = Cluster::start(16) else { return };
    fs::write(cluster.folder().join("hosts"), cluster.hosts().join(" slots=4\n") + ":4").unwrap();
    let program = Program::named("launch/places").binary();
    run(cluster.mpiexec().args(["--hostfile", "hosts", "--fan-out", "4"]).arg(program)).succeeds();
    cluster.falls_idle();
}

#[test]
fn arguments_and_variables_arrive_exactly_and_on_no_command_line() {
    let Some(cluster) = Cluster::start(2) else { return };
    let bytes = Vec::from_iter(1..=u8::MAX);
    let script = r#"printf %s "$1" "$2" "$ODD" >got; cat /proc/$PPID/cmdline"#;
    // The remote shell must get the path of mpiexec as one word.
    let mpiexec = cluster.folder().join("it's $a copy");
    run(Command::new("cp").arg(installed("bin/mpiexec")).arg(&mpiexec)).succeeds();
    let mut job = cluster.on("h1", &mpiexec);
    job.args(["--host", "[fd77::2]:1", "sh", "-c", script, "sh", ""]).arg(OsStr::from_bytes(&bytes));
    let outcome = run(job.env("ODD", OsStr::from_bytes(&bytes))).succeeds();
    assert_eq!(fs::read(cluster.folder().join("got")).unwrap(), bytes.repeat(2));
    assert_eq!(outcome.stdout, format!("{}\0--agent\0", mpiexec.display()));
}

#[test]
fn a_job_that_cannot_start_names_the_rank_and_the_host() {
    let Some(cluster) = Cluster::start(2) else { return };
    let job = |words: &[&str]| run(cluster.mpiexec().args(words)).exits_with(127);
    job(&["-H", "h1,h2,h9", "true"]).says("rank 2 on h9: ssh exited with code 255: ssh: Could not");
    job(&["-H", "h2", "--ssh", "ssh -p 23", "true"]).says("port 23: Connection refused");
    job(&["-H", "stranger@h2", "true"]).says("stranger@h2: Permission denied");
    // Each host has its own /dev/shm.
    run(cluster.on("h1", "cp").args(["/bin/true", "/dev/shm"])).succeeds();
    job(&["-H", "h1,h2", "/dev/shm/true"]).says("rank 1 on h2: cannot find the program");
    cluster.falls_idle();
}

#[test]
fn a_killed_rank_is_blamed_and_not_those_that_miss_it() {
    let Some(cluster) = Cluster::start(2) else { return };
    let program = Program::named("launch/places").binary();
    let outcome = run(cluster.mpiexec().args(["--hosts", "h1:4,h2:4"]).arg(program).arg("4"));
    outcome.exits_with(137).says("rank 4 on h2 was killed by signal 9");
    cluster.falls_idle();
}

#[test]
fn a_killed_agent_or_a_cut_network_ends_the_job_on_every_host() {
    let Some(cluster) = Cluster::start(3) else { return };
    let job = |seconds, fault: &dyn Fn()| {
        let mut job = cluster.mpiexec();
        job.args(["--hosts", "h1,h2,h3", "--fan-out", "1"]).args(WAITING).env("TUTTI_LINK_TIMEOUT", seconds);
        let mut job = job.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(job.stdout.as_mut().unwrap()).lines().take(3).count(), 3);
        fault();
        let outcome = finish(job).exits_with(1);
        cluster.falls_idle();
        outcome
    };
    let outcome = job("30", &|| {
        let (agent, _) = cluster.processes("h2").into_iter().find(|(_, name)| name == "tutti-agent").unwrap();
        run(cluster.on("h2", "sh").args(["-c", &format!("kill -9 {agent}")])).succeeds();
    });
    outcome.says("rank 1 on h2 is lost").says("agent on h2 died");
    job("5", &|| cluster.cut("h3")).says("rank 2 on h3 is lost: ssh brought no answer for 5 s");
}

#[test]
fn spawn_crosses_hosts_with_or_without_mpiexec() {
    let Some(cluster) = Cluster::start(3) else { return };
    let program = Program::named("launch/spawn_hosts").binary();
    let spawns_on = |hosts, job: &mut Command| _ = run(job).succeeds().prints(hosts);
    spawns_on("h2 h3 h3 ", cluster.mpiexec().args(["-n", "2", "--hosts", "h1,h2:2,h3:2"]).arg(program));
    spawns_on("h1 h2 h1 ", cluster.mpiexec().args(["--host", "h3"]).arg(program).args(["host", "h1,h2"]));
    fs::write(cluster.folder().join("hosts"), "h3:2\nh1\n").unwrap();
    spawns_on("h3 h3 h1 ", cluster.on("h1", program).args(["hostfile", "hosts"]));
    cluster.falls_idle();
}

#[test]
fn a_published_name_is_seen_on_every_host() {
    let Some(cluster) = Cluster::start(2) else { return };
    run(cluster.mpiexec().args(["--hosts", "h2:2,h1"]).arg(Program::named("launch/names").binary()))
        .succeeds();
}
