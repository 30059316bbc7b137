//! Hosts made of namespaces, as `cluster.sh` lays them out.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

use crate::job::has_packages;
use crate::{installed, may_unshare, repository, run, time_limited};

/// A program from each Debian package that the hosts need.
const NEEDED: [(&str, &str); 4] = [
    ("/usr/sbin/sshd", "openssh-server"),
    ("/usr/bin/ssh", "openssh-client"),
    ("/bin/ip", "iproute2"),
    ("/usr/sbin/nft", "nftables"),
];

/// The hosts `h1`, `h2`... and the sandbox around them, `hub`. All that runs there ends with this value.
pub struct Cluster {
    sandbox: Child,
    hosts: usize,
    folder: TempDir,
}

impl Cluster {
    /// Starts `hosts` hosts. Without a package or the privilege, the test is [skipped](crate::skip).
    pub fn start(hosts: usize) -> Option<Self> {
        (has_packages(&NEEDED) && may_unshare(&["--mount", "--pid", "--net", "--fork"])).then_some(())?;
        // The sandbox lasts until its input closes, however the test ends.
        let mut sandbox = Command::new(repository().join("crates/tests/cluster.sh"))
            .args([&hosts.to_string(), "sh", "-c", "printf cluster-holder > /proc/self/comm; echo; read end"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cluster.sh runs");
        sandbox.stdout.take().expect("piped above").read_exact(&mut [0]).expect("the hosts start");
        Some(Self { sandbox, hosts, folder: tempfile::tempdir().expect("there is a temporary folder") })
    }

    /// The names of the hosts, without `hub`.
    pub fn hosts(&self) -> Vec<String> {
        (1..=self.hosts).map(|number| format!("h{number}")).collect()
    }

    /// An empty folder that the test and all hosts see. Commands start there.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A time-limited command for `program` on `host`, which may be `hub`.
    pub fn on(&self, host: &str, program: impl AsRef<OsStr>) -> Command {
        let namespaces = self.namespaces(host);
        let mut command = time_limited("nsenter");
        for (flag, file) in
            [("mount", "mnt"), ("net", "net"), ("uts", "uts"), ("ipc", "ipc"), ("pid", "pid_for_children")]
        {
            command.arg(format!("--{flag}={}", namespaces.join(file).display()));
        }
        command.args(["env", "--chdir"]).arg(self.folder()).arg(program);
        command
    }

    /// The installed `mpiexec` on `h1`, to which the caller adds flags and the program.
    pub fn mpiexec(&self) -> Command {
        self.on("h1", installed("bin/mpiexec"))
    }

    /// Drops every packet between `host` and the others, with no word to either side.
    pub fn cut(&self, host: &str) {
        let rules = "table inet cut {
            chain input { type filter hook input priority 0; iifname eth0 drop; }
            chain output { type filter hook postrouting priority 0; oifname eth0 drop; }
        }";
        run(self.on(host, "/usr/sbin/nft").arg(rules)).succeeds();
    }

    /// Drops the TCP packets that come to `host`, but for the launcher's ssh. The `family` is `ip`, or `inet` for IPv6 too.
    pub fn block_tcp(&self, host: &str, family: &str) {
        let rules = format!(
            "table {family} cut {{ chain input {{
                type filter hook input priority 0; tcp sport 22 accept; tcp dport 22 accept;
                iifname eth0 meta l4proto tcp drop;
            }}; }}"
        );
        run(self.on(host, "/usr/sbin/nft").arg(rules)).succeeds();
    }

    /// Undoes [`cut`](Self::cut), or [`block_tcp`](Self::block_tcp) of `inet`.
    pub fn mend(&self, host: &str) {
        run(self.on(host, "/usr/sbin/nft").arg("delete table inet cut")).succeeds();
    }

    /// The ids, as `host` counts them, and the names of its living processes.
    pub fn processes(&self, host: &str) -> Vec<(u32, String)> {
        let table = self.namespaces(host).with_file_name("root/proc");
        let entries = fs::read_dir(table).expect("the host is up").flatten();
        let living = entries.filter_map(|entry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let (name, state) = stat.split_once('(')?.1.rsplit_once(") ")?;
            (!state.starts_with('Z')).then(|| (id, name.to_owned()))
        });
        living.collect()
    }

    /// Panics unless every host is soon back to its first process and sshd.
    #[track_caller]
    pub fn falls_idle(&self) {
        let deadline = Instant::now() + Duration::from_secs(10);
        for host in self.hosts() {
            let is_own = |(id, name): &(u32, String)| {
                // The command that holds the sandbox open is on h1.
                *id == 1 || name.starts_with("sshd") || name == "cluster-holder"
            };
            while !self.processes(&host).iter().all(is_own) {
                assert!(Instant::now() < deadline, "{host} still runs {:?}", self.processes(&host));
                thread::sleep(Duration::from_millis(20));
            }
        }
    }

    fn namespaces(&self, host: &str) -> PathBuf {
        let sandbox = PathBuf::from(format!("/proc/{}", self.sandbox.id()));
        if host == "hub" {
            return sandbox.join("ns");
        }
        let inside = fs::read_link(sandbox.join("root/run/cluster").join(host)).expect("the host exists");
        sandbox.join("root").join(inside.strip_prefix("/").expect("the link is absolute"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input first.
        _ = self.sandbox.wait();
    }
}
