//! Ranks that talk between hosts.

use std::process::Command;
use std::thread;
use std::time::Duration;

use tutti_tests::{Cluster, Launch, Program, finish, first_line, installed, run, skip};

fn job(cluster: &Cluster, hosts: &str, program: &str) -> Command {
    let mut command = cluster.mpiexec();
    command.args(["--hosts", hosts]).arg(Program::named(program).binary());
    command
}

#[test]
fn programs_give_the_same_results_on_several_hosts() {
    let Some(cluster) = Cluster::start(3) else { return };
    for (program, hosts) in [
        ("hosts/placement", "h1:2,h2:1,h3:3"),
        ("collective/same_bits", "h1:3,h2:1,h3:2"),
        ("collective/mixed", "h1:1,h2:3,h3:3"),
        ("collective/reduce", "h1:2,h2:3"),
        ("collective/rooted", "h1:3,h2:2"),
        ("collective/exchange", "h1:2,h2:2,h3:1"),
        ("rma/unshared", "h1:2,h2:1"),
        ("io/concurrent", "h1:2,h2:2"),
    ] {
        run(&mut job(&cluster, hosts, program)).succeeds();
    }
}

#[test]
fn long_reductions_stay_on_the_gpus_of_several_hosts() {
    let Some(cluster) = Cluster::start(2) else { return };
    let program = Program::named("gpu/long_collectives");
    // The ranks vote only if a host has more than two.
    for hosts in ["h1:3,h2:1", "h1:2,h2:1"] {
        let mut command = cluster.mpiexec();
        command.args(["--profile", "--hosts", hosts]).arg(program.binary()).arg("hosts");
        let profile = run(program.with_environment(&mut command)).succeeds().stderr;
        assert!(
            profile.contains("reduced on the GPU") && !profile.contains("reduced on the host"),
            "{profile}"
        );
    }
}

#[test]
fn sessions_wait_only_for_their_own_ranks_on_several_hosts() {
    let Some(cluster) = Cluster::start(2) else { return };
    for hosts in ["h1:2,h2:2", "h1,h2,h1,h2"] {
        let folder = tempfile::tempdir().unwrap();
        run(job(&cluster, hosts, "process/local_sessions").arg(folder.path())).succeeds();
    }
}

#[test]
fn ranks_find_the_one_address_that_works() {
    let Some(cluster) = Cluster::start(2) else { return };
    for (number, host) in [(1, "h1"), (2, "h2")] {
        // A bridge with the same address on each host, and a VPN that leads nowhere.
        let script = format!(
            "ip link add docker0 up type veth peer name vpn0; ip link set vpn0 up
             ip address add 172.17.0.1/16 dev docker0; ip address add 100.64.0.{number}/24 dev vpn0"
        );
        run(cluster.on(host, "sh").args(["-ec", &script])).succeeds();
        cluster.block_tcp(host, "ip");
    }
    run(&mut job(&cluster, "h1:2,h2:2", "hosts/placement")).succeeds();
    run(job(&cluster, "h1:2,h2:2", "hosts/placement").env("TUTTI_INTERFACE", "fd77::/64")).succeeds();

    let mut pinned = job(&cluster, "h1,h2", "hosts/placement");
    let stderr =
        run(pinned.env("TUTTI_INTERFACE", "vpn0").env("TUTTI_LINK_TIMEOUT", "2")).exits_with(1).stderr;
    let blames =
        |rank, n| stderr.contains(&format!("cannot reach rank {rank} on h{n} by tcp: 100.64.0.{n}:"));
    assert!(blames(0, 1) || blames(1, 2), "{stderr}");
}

/// Its ranks wait for each other on purpose, until the network fails.
fn waiting_job(cluster: &Cluster, mode: &str) -> Command {
    let mut command = job(cluster, "h1,h2", "hosts/silence");
    command.arg(mode).env("TUTTI_DEADLOCK", "off");
    command
}

pub const OVER_LIBFABRIC: &[(&str, &str)] =
    &[("TUTTI_TRANSPORT", "ofi"), ("FI_PROVIDER", "tcp"), ("TUTTI_INTERFACE", "eth0")];

pub fn has_libfabric() -> bool {
    let outcome = run(Program::named("hosts/placement")
        .command(Launch::Ranks(2))
        .envs(OVER_LIBFABRIC.iter().copied())
        .env("TUTTI_INTERFACE", "lo"));
    let is_missing = outcome.stderr.contains("install libfabric");
    if is_missing {
        skip("libfabric1 is not installed");
    }
    !is_missing
}

/// Runs a program on hosts whose kernels seem to have an InfiniBand adapter, and gives what it has printed on standard error.
fn with_adapter(cluster: &Cluster, program: &str, settings: &[(&str, &str)]) -> String {
    let script = r#"mount -t tmpfs none /sys/class; mkdir -p /sys/class/infiniband/mlx5_0/ports/1
        echo "$PORT_STATE" > /sys/class/infiniband/mlx5_0/ports/1/state; exec "$0""#;
    let mut command = cluster.mpiexec();
    command.args(["--hosts", "h1:2,h2:1", "unshare", "--mount", "sh", "-ec", script]);
    command
        .arg(Program::named(program).binary())
        .envs([("PORT_STATE", "4: ACTIVE"), ("TUTTI_INTERFACE", "eth0")]);
    run(command.envs(settings.iter().copied())).succeeds().stderr
}

#[test]
fn a_job_says_why_it_does_not_use_fabric_hardware() {
    let Some(cluster) = Cluster::start(2).filter(|_| has_libfabric()) else { return };
    let stderr = with_adapter(&cluster, "rma/unshared", &[]);
    let warning = "the job uses TCP between hosts, though h1 has fabric hardware (mlx5_0): libfabric has no provider for it";
    assert_eq!(stderr.matches(warning).count(), 1, "{stderr}");
    for setting in [("PORT_STATE", "1: DOWN"), ("TUTTI_TRANSPORT", "tcp")] {
        assert_eq!(with_adapter(&cluster, "rma/unshared", &[setting]), "");
    }
}

/// libfabric's provider over TCP can take another's name. Only then does a job use both libfabric and shared memory.
#[test]
fn a_job_takes_fabric_hardware_between_its_hosts() {
    let Some(cluster) = Cluster::start(2).filter(|_| has_libfabric()) else { return };
    for (provider, program) in [("cxi", "rma/fabric"), ("ucx", "pt2pt/lengths")] {
        let settings = ["FI_PROVIDER", "FI_NET_PROV_NAME"].map(|variable| (variable, provider));
        assert_eq!(with_adapter(&cluster, program, &settings), "");
    }
}

/// The network is cut once the ranks have been connected for some time.
fn a_cut_ends_the_job(mode: &str, settings: &[(&str, &str)], after: Duration) {
    let Some(cluster) = Cluster::start(2) else { return };
    let (mut child, _) =
        first_line(waiting_job(&cluster, mode).env("TUTTI_LINK_TIMEOUT", "2").envs(settings.iter().copied()));
    thread::sleep(after);
    assert!(child.try_wait().unwrap().is_none(), "the job has ended before the cut");
    cluster.block_tcp("h2", "inet");
    let stderr = finish(child).exits_with(1).stderr;
    let blames = |rank| stderr.contains(&format!("cannot reach {rank}"));
    assert!(blames("rank 0 on h1") || blames("rank 1 on h2"), "{stderr}");
    cluster.falls_idle();
}

#[test]
fn a_cut_between_ranks_that_wait_or_talk_ends_the_job() {
    a_cut_ends_the_job("idle", &[], Duration::ZERO);
    a_cut_ends_the_job("busy", &[], Duration::ZERO);
}

#[test]
fn over_libfabric_a_cut_ends_the_job() {
    if has_libfabric() {
        a_cut_ends_the_job("idle", OVER_LIBFABRIC, Duration::ZERO);
    }
}

#[test]
fn over_libfabric_a_stopped_rank_is_kept_until_its_host_falls_silent() {
    if has_libfabric() {
        a_cut_ends_the_job("stopped", OVER_LIBFABRIC, Duration::from_secs(3));
    }
}

#[test]
fn over_libfabric_a_rank_goes_on_after_a_long_stop() {
    let Some(cluster) = has_libfabric().then(|| Cluster::start(2)).flatten() else { return };
    run(waiting_job(&cluster, "paused").env("TUTTI_LINK_TIMEOUT", "2").envs(OVER_LIBFABRIC.iter().copied()))
        .succeeds();
}

#[test]
fn a_connection_that_ends_while_both_ranks_live_ends_the_job() {
    let Some(cluster) = Cluster::start(2) else { return };
    run(&mut waiting_job(&cluster, "reset")).exits_with(1).says("by tcp: the connection has ended");
}

#[test]
fn a_rank_that_computes_while_its_socket_is_full_is_not_taken_for_a_cut() {
    let Some(cluster) = Cluster::start(2) else { return };
    run(job(&cluster, "h1,h2", "hosts/silence").arg("slow").env("TUTTI_LINK_TIMEOUT", "2")).succeeds();
}

#[test]
fn jobs_on_two_hosts_connect_and_one_outlives_the_other() {
    let Some(cluster) = Cluster::start(2) else { return };
    let on = |host| {
        let mut command = cluster.on(host, installed("bin/mpiexec"));
        command.args(["-n", "2"]).arg(Program::named("hosts/connect").binary());
        command
    };
    let (server, port) = first_line(&mut on("h1"));
    run(on("h2").arg(port)).exits_with(9);
    finish(server).succeeds();
}
