//! `mpiexec` in batch jobs: of the real Slurm with mock GPUs, and of mocks of the other schedulers' commands.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tutti_tests::{Cluster, Program, Slurm, installed, run};

/// Ranks that print their hosts and GPUs.
const SHOW_GPUS: &str = "sh -c 'echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES $SLURM_STEP_ID'";

fn mpiexec() -> String {
    installed("bin/mpiexec").display().to_string()
}

#[test]
fn an_allocation_gives_the_hosts_and_srun_reaches_them() {
    let Some(slurm) = Slurm::start(2) else { return };
    // As on a login node, only the ports of Slurm are open.
    let firewall = "table inet login { chain input { type filter hook input priority 0;
        tcp dport { 6817, 61000-61999 } accept; tcp flags & (syn | ack) == syn reject with tcp reset; }; }";
    run(slurm.on("hub", "/usr/sbin/nft").arg(firewall)).succeeds();
    let job = || {
        let mut job = slurm.on("hub", "salloc");
        job.args(["--quiet", "--nodes=2", "--ntasks=8"]).arg(mpiexec());
        job.envs([("SLURM_LABELIO", "1"), ("SLURM_STDOUTMODE", "/no/such/file"), ("SLURM_WAIT", "1")]);
        job
    };
    run(job().arg(Program::named("launch/places").binary())).succeeds();
    let bytes = Vec::from_iter((0..3_000_000u32).map(|index| (index * 7 % 251) as u8));
    let [sent, received] = ["sent", "received"].map(|name| slurm.cluster.folder().join(name));
    fs::write(&sent, &bytes).unwrap();
    let mut copy = job();
    copy.args(["-n", "1", "sh", "-c", "grep -qz ^SLURM_STEP_ID= /proc/$PPID/environ && cat"]);
    run(copy.stdin(fs::File::open(sent).unwrap()).stdout(fs::File::create(&received).unwrap())).succeeds();
    assert!(fs::read(received).unwrap() == bytes);

    let spawn = Program::named("launch/spawn_hosts").binary();
    run(job().args(["-n", "1"]).arg(spawn).args(["add-host", "h2,h1"])).succeeds().prints("h2 h2 h1 ");
    let kill = "[ $PMI_RANK = 7 ] && sleep 3 && kill -9 $PPID; sleep 60";
    run(job().args(["sh", "-c", kill])).exits_with(1).says("rank 4 on h2 is lost").says("agent on h2 died");
    slurm.falls_idle();
}

#[test]
fn an_agent_that_srun_cannot_start_ends_the_job() {
    let Some(slurm) = Slurm::start(2) else { return };
    // Each host has its own /dev/shm.
    run(slurm.on("h1", "cp").arg(mpiexec()).arg("/dev/shm")).succeeds();
    let mut job = slurm.on("h1", "salloc");
    let outcome = run(job.args(["--quiet", "--nodes=2", "/dev/shm/mpiexec", "true"]));
    // Slurm may end the step before the task's own message has come.
    outcome.fails().says("on h2").says("h2: task 1: Exited with exit code 2");
    slurm.falls_idle();
}

#[test]
fn ranks_get_their_own_nodes_gpus_in_one_step() {
    let Some(slurm) = Slurm::start(3) else { return };
    let job = |request: &str, flags: &str| {
        slurm.batch(request, &format!("{} {flags} {SHOW_GPUS} | sort -u", mpiexec()))
    };
    let all = "h1 0,1,2,3 0\nh2 0,1,2,3 0\n";
    assert_eq!(job("-N2 --gpus=8", ""), all);
    assert_eq!(job("-N2 --gpus=8 --ntasks-per-gpu=1", ""), all);
    assert_eq!(job("-N2 -n8 --gpus-per-task=1", ""), all);
    assert_eq!(job("-N3 --gpus=12", "-n 2"), all);
    assert_eq!(job("-N2 --gpus-per-node=4", "-x CUDA_VISIBLE_DEVICES=3"), "h1 3 0\nh2 3 0\n");
    let divided = "h1 0,1 0\nh1 2,3 0\nh2 0,1 0\nh2 2,3 0\n";
    assert_eq!(
        job("-N2 --gpus=8", "-x TUTTI_TOPOLOGY=package:2 --map-by ppr:1:socket -gpus-per-proc 2"),
        divided
    );
    // Another job has the first GPU of h2.
    run(slurm.on("hub", "salloc").args(["--no-shell", "--nodelist=h2", "--gpus=1"])).succeeds();
    assert_eq!(job("--nodelist=h1,h2 --gres=gpu:1", ""), "h1 0 0\nh2 1 0\n");
    assert_eq!(job("--nodelist=h1,h2 -n2 --ntasks-per-gpu=1", ""), "h1 0 0\nh2 1 0\n");
    assert_eq!(job("--nodelist=h1,h2 --gres=gpu:1", "--launcher ssh -host h2"), "\n");
}

/// Runs a command on the host that comes first. With `-n` it has no input, and its output is lost.
const LOGIN: &str = r#"login() {
    [ "$1" = -n ] && shift && exec </dev/null >/dev/null
    host=$1; shift; exec /usr/bin/ssh "$host" "CUDA_VISIBLE_DEVICES=GPU-$host $*"
}"#;

/// Installs a scheduler's `command`, which is this `script`, and makes `ssh` fail. Checks that a job with the
/// scheduler's `variables` has two ranks on each of h1 and h2, and one on h3.
fn runs_under(cluster: &Cluster, command: &str, script: &str, variables: &[(&str, &str)]) {
    for (name, script) in [(command, script), ("ssh", "exit 255")] {
        let file = cluster.folder().join(name);
        fs::write(&file, format!("#!/bin/bash\n{LOGIN}\n{script}\n")).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let job = || -> Command {
        let mut job = cluster.mpiexec();
        job.env("PATH", format!("{}:/usr/bin:/bin", cluster.folder().display()));
        job.envs([("CUDA_VISIBLE_DEVICES", "GPU-h1"), ("HOSTNAME", "h1"), ("OWN", "kept")])
            .envs(variables.to_vec());
        job
    };
    let outcome =
        run(job().args(["sh", "-c", "echo $PMI_RANK $HOSTNAME $CUDA_VISIBLE_DEVICES $OWN"])).succeeds();
    let line = |(rank, host)| format!("{rank} h{host} GPU-h{host} kept");
    assert_eq!(
        outcome.sorted_lines(),
        Vec::from_iter([1, 1, 2, 2, 3].into_iter().enumerate().map(line)),
        "{command}"
    );
    run(job().args(["sh", "-c", "[ $PMI_RANK = 4 ] && exit 7; sleep 60"])).exits_with(7).says("rank 4 on h3");
    cluster.falls_idle();
}

#[test]
fn other_schedulers_give_the_hosts_and_start_the_agents() {
    let Some(cluster) = Cluster::start(3) else { return };
    fs::write(cluster.folder().join("nodes"), "h1\nh1\nh2\nh2\nh3\n").unwrap();
    let pbs = [("PBS_NODEFILE", "nodes"), ("PBS_JOBCOOKIE", "5EC2E7"), ("PBS_NUM_PPN", "2")];
    runs_under(&cluster, "pbs_tmrsh", r#"login -n "$1" PBS_JOBCOOKIE=5EC2E7 "${@:2}""#, &pbs[..2]);
    runs_under(
        &cluster,
        "pbsdsh",
        r#"[ "$1$3" = -h-- ] && login -n "$2" PBS_JOBCOOKIE=5EC2E7 "${@:4}""#,
        &pbs,
    );

    let blaunch = r#"[ "$1$2" = -n-no-shell ] && login -n "$3" PMI_TUTTI_SECRET=$PMI_TUTTI_SECRET "${@:4}""#;
    runs_under(&cluster, "blaunch", blaunch, &[("LSB_MCPU_HOSTS", "h1 2 h2 2 h3 1 ")]);
    runs_under(&cluster, "blaunch", blaunch, &[("LSB_DJOB_HOSTFILE", "nodes")]);

    fs::write(cluster.folder().join("pe"), "h1 2 q@h1 UNDEFINED\nh2 2 q@h2 UNDEFINED\nh3 1 q@h3 0,1\n")
        .unwrap();
    runs_under(&cluster, "qrsh", r#"[ "$1" = -inherit ] && login "${@:2}""#, &[("PE_HOSTFILE", "pe")]);

    // The broker has the host's GPUs in its own variables, but gives a command the caller's.
    fs::copy("/bin/sh", cluster.folder().join("flux-broker-1")).unwrap();
    let flux = r#"case "$*" in
        'getattr security.owner') id -u;;
        'getattr hostlist') echo 'h[1-4]';;
        'resource list'*) echo 'rank2/core0 rank[0-1]/core[0-1],gpu0';;
        'exec --noinput --rank='*) login -n h$((${3#*=} + 1)) $PWD/flux-broker-1 -c \
            "'CUDA_VISIBLE_DEVICES=GPU-h1 PMI_TUTTI_SECRET=$PMI_TUTTI_SECRET ${*:4}; exit'";;
    esac"#;
    runs_under(&cluster, "flux", flux, &[("FLUX_URI", "local:///run/flux")]);
}

#[test]
fn an_agent_with_the_wrong_secret_gets_no_orders() {
    let Some(cluster) = Cluster::start(2) else { return };
    let blaunch = cluster.folder().join("blaunch");
    fs::write(&blaunch, "#!/bin/bash\nexec ssh $3 PMI_TUTTI_SECRET=guess ${*:4}\n").unwrap();
    fs::set_permissions(blaunch, fs::Permissions::from_mode(0o755)).unwrap();
    let mut job = cluster.mpiexec();
    job.env("LSB_MCPU_HOSTS", "h2 1").env("LSF_BINDIR", cluster.folder());
    run(job.args(["echo", "ran"])).exits_with(127).says("rank 0 on h2: blaunch exited").prints("");
}
