//! Debian's Slurm, running on a [`Cluster`].

use std::ffi::OsStr;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::job::has_packages;
use crate::{Cluster, run};

/// A file from each Debian package that Slurm needs.
const NEEDED: [(&str, &str); 5] = [
    ("/usr/sbin/munged", "munge"),
    ("/usr/sbin/slurmctld", "slurmctld"),
    ("/usr/sbin/slurmd", "slurmd"),
    ("/usr/bin/srun", "slurm-client"),
    // Slurm's PMIx plug-in loads the library by its name for linking.
    ("/usr/share/doc/libpmix-dev", "libpmix-dev"),
];

/// All paths are in the sandbox's own `/run`. Nodes claim four CPUs and four GPUs whatever they have.
const CONFIGURATION: &str = "\
ClusterName=tests
SlurmctldHost=hub
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation=/run/slurmctld
SlurmctldPidFile=/run/slurmctld.pid
SlurmctldLogFile=/run/slurmctld.log
SlurmdSpoolDir=/run/slurmd-%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmdLogFile=/run/slurmd-%n.log
TmpFS=/dev/shm
SrunPortRange=61000-61999
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
GresTypes=gpu
NodeName=DEFAULT CPUs=4 Gres=gpu:4
";

/// A controller on `hub`, and a node on each host. All of it ends with this value.
pub struct Slurm {
    /// The hosts, whose names are the nodes'.
    pub cluster: Cluster,
}

impl Slurm {
    /// Starts `nodes` nodes. Without a package or the privilege, the test is [skipped](crate::skip).
    pub fn start(nodes: usize) -> Option<Self> {
        has_packages(&NEEDED).then_some(())?;
        let slurm = Self { cluster: Cluster::start(nodes)? };
        let nodes = format!("NodeName=h[1-{nodes}]\nPartitionName=all Nodes=ALL Default=YES\n");
        for (file, text) in [
            ("slurm.conf", &(CONFIGURATION.to_owned() + &nodes)[..]),
            ("gres.conf", "Name=gpu File=/run/gpu[0-3]\n"),
            ("cgroup.conf", "CgroupPlugin=cgroup/v1\n"),
        ] {
            fs::write(slurm.cluster.folder().join(file), text).expect("the folder is writable");
        }
        let controller = "for gpu in 0 1 2 3; do ln -s /dev/null /run/gpu$gpu; done
            /usr/sbin/mungekey --keyfile /run/munge.key
            /usr/sbin/munged --key-file /run/munge.key --socket /run/munge.socket --log-file /run/munge.log \
                --pid-file /run/munge.pid --seed-file /run/munge.seed
            /usr/sbin/slurmctld";
        run(slurm.on("hub", "sh").args(["-ec", controller])).succeeds();
        for host in slurm.cluster.hosts() {
            run(&mut slurm.on(&host, "/usr/sbin/slurmd")).succeeds();
        }
        slurm.falls_idle();
        Some(slurm)
    }

    /// As [`Cluster::on`], for a program that uses this Slurm, such as `salloc`.
    pub fn on(&self, host: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.cluster.on(host, program);
        command.env("SLURM_CONF", self.cluster.folder().join("slurm.conf"));
        command
    }

    /// `srun` on `hub`, to which the caller adds flags and the program.
    pub fn srun(&self) -> Command {
        self.on("hub", "srun")
    }

    /// Runs a script as a batch job with the flags in `request`, and gives all that it prints.
    #[track_caller]
    pub fn batch(&self, request: &str, script: &str) -> String {
        let output = self.cluster.folder().join("batch-output");
        _ = fs::remove_file(&output);
        let script = format!("({script}) >batch-running 2>&1; mv batch-running batch-output");
        run(self.on("hub", "sbatch").args(request.split(' ')).args(["--wrap", &script])).succeeds();
        // The flag `--wait` would look only every few seconds.
        let deadline = Instant::now() + Duration::from_secs(60);
        while !output.exists() {
            assert!(Instant::now() < deadline, "the job of sbatch {request} has not ended");
            thread::sleep(Duration::from_millis(20));
        }
        fs::read_to_string(output).expect("it is text")
    }

    /// Panics unless every node is soon up with no job on it.
    #[track_caller]
    pub fn falls_idle(&self) {
        let deadline = Instant::now() + Duration::from_secs(20);
        loop {
            let states = run(self.on("hub", "sinfo").args(["--noheader", "--format=%T"]));
            if states.stdout == "idle\n" {
                return;
            }
            assert!(Instant::now() < deadline, "the nodes are not idle: {states}");
            thread::sleep(Duration::from_millis(50));
        }
    }
}
