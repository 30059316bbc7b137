//! The commands that start agents on other hosts. They hold nothing of the job.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::options::hosts;
use crate::protocol::{HostId, Order, ROOT};
use crate::scheduler::{Allocation, Scheduler, slurm, variable};
use crate::start::search;
use crate::{AGENT_FLAG, Launch, Program, Settings};

/// Nobody could answer a prompt, a terminal would change the bytes, and a master of shared connections would
/// die with the job.
const SSH_OPTIONS: [&str; 4] = ["-x", "-T", "-oBatchMode=yes", "-oControlMaster=no"];

pub(crate) struct RemoteShell {
    ssh: Vec<OsString>,
    /// What reaches the hosts of the allocation instead.
    starter: Option<Starter>,
    /// The node that this host is, if its ranks are to be in Slurm's step too.
    pub own_node: Option<String>,
    mpiexec: OsString,
    is_fault_tolerant: bool,
}

/// A scheduler's command for starting a program on a job's hosts.
struct Starter {
    scheduler: Scheduler,
    file: OsString,
    /// By their names in lower case, with the ranks of their brokers under Flux.
    hosts: HashMap<String, usize>,
}

impl Starter {
    /// There is none if the command is not installed.
    fn new(allocation: &Allocation) -> Option<Self> {
        let Allocation { scheduler, hosts, brokers } = allocation;
        let bin = |root| variable(root).map(|root| root + "/bin");
        let (name, folder) = match scheduler {
            Scheduler::Slurm => ("srun", None),
            Scheduler::Flux => ("flux", None),
            Scheduler::Pbs => ("pbs_tmrsh", bin("PBS_EXEC").or(Some("/opt/pbs/bin".into()))),
            Scheduler::Torque => ("pbsdsh", None),
            Scheduler::Lsf => ("blaunch", variable("LSF_BINDIR")),
            Scheduler::GridEngine => {
                ("qrsh", bin("SGE_ROOT").zip(variable("ARC")).map(|(bin, arch)| format!("{bin}/{arch}")))
            }
        };
        let file = find(Program { path: folder.map(Into::into), ..Program::new(name, 1) })?.into();
        let names = hosts.iter().map(|host| host.name.to_ascii_lowercase());
        let brokers = brokers.iter().copied().chain(std::iter::repeat(0));
        Some(Self { scheduler: *scheduler, file, hosts: names.zip(brokers).collect() })
    }

    /// The words between the command and the program, for these hosts.
    fn flags(&self, names: &[&str], is_fault_tolerant: bool) -> Vec<String> {
        let name = names[0];
        let broker = format!("--rank={}", self.hosts[&name.to_ascii_lowercase()]);
        let flags: &[&str] = match self.scheduler {
            Scheduler::Slurm => return slurm::step_flags(names, is_fault_tolerant),
            Scheduler::Flux => &["exec", "--noinput", &broker],
            Scheduler::Pbs => &[name],
            Scheduler::Torque => &["-h", name, "--"],
            Scheduler::Lsf => &["-n", "-no-shell", name],
            Scheduler::GridEngine => &["-inherit", name],
        };
        flags.iter().map(|&flag| flag.into()).collect()
    }
}

impl RemoteShell {
    pub fn new(settings: &Settings, launch: &Launch) -> Self {
        // If the allocation is unreadable, that has been said where it was to give the hosts.
        let allocation = Allocation::current().iter().flatten().next().filter(|_| settings.ssh.is_none());
        let mut shell = Self {
            ssh: completed(settings.ssh.clone().unwrap_or_else(|| vec!["ssh".into()])),
            starter: allocation.and_then(Starter::new),
            own_node: None,
            is_fault_tolerant: settings.is_fault_tolerant,
            mpiexec: settings.mpiexec.clone().or_else(installed_mpiexec).map_or("mpiexec".into(), Into::into),
        };
        // Only the tasks of one step share their access to a network such as Slingshot.
        if let Some(Allocation { scheduler: Scheduler::Slurm, hosts: nodes, .. }) = allocation {
            let here = tutti_sys::host();
            let is_here = |host: &&crate::Host| hosts::is_same(&host.name, &here);
            let has_others =
                settings.hosts.iter().any(|host| !is_here(&host) && shell.is_scheduled(&host.name));
            let is_parallel =
                launch.programs.len() > 1 || launch.programs.iter().any(|program| program.ranks != 1);
            shell.own_node = nodes
                .iter()
                .find(is_here)
                .filter(|_| has_others && is_parallel)
                .map(|node| node.name.clone());
        }
        shell
    }

    /// Whether the scheduler starts this host's agent, which only the root's may ask of it.
    pub fn is_scheduled(&self, host: &str) -> bool {
        self.starter.as_ref().is_some_and(|starter| starter.hosts.contains_key(&host.to_ascii_lowercase()))
    }

    /// The command for any other host.
    pub fn ssh(&self, host: &str) -> Vec<OsString> {
        self.ssh.iter().cloned().chain([host.into(), self.quoted_mpiexec(), AGENT_FLAG.into()]).collect()
    }

    /// The orders that start agents on hosts that are scheduled.
    pub fn orders(&self, hosts: &[(HostId, String)]) -> Vec<Order> {
        let Some(starter @ &Starter { scheduler, .. }) = self.starter.as_ref() else { return Vec::new() };
        let order = |hosts: &[(HostId, String)]| {
            let flags =
                starter.flags(&Vec::from_iter(hosts.iter().map(|(_, name)| &**name)), self.is_fault_tolerant);
            let start = [starter.file.clone()].into_iter().chain(flags.into_iter().map(Into::into));
            let command = |mpiexec| start.chain([mpiexec, AGENT_FLAG.into()]).collect();
            // `qrsh` is like `ssh`, and Grid Engine keeps a task's variables in a file, so they can hold no secret.
            if scheduler == Scheduler::GridEngine {
                let (host, name) = hosts[0].clone();
                Order::Connect { parent: ROOT, host, name, command: command(self.quoted_mpiexec()) }
            } else {
                Order::Submit { scheduler, hosts: hosts.into(), command: command(self.mpiexec.clone()) }
            }
        };
        hosts.chunks(if scheduler == Scheduler::Slurm { usize::MAX } else { 1 }).map(order).collect()
    }

    /// For a command whose words a shell reads.
    fn quoted_mpiexec(&self) -> OsString {
        // A path has no null byte.
        let quoted = shlex::bytes::Quoter::new().allow_nul(true).quote(self.mpiexec.as_bytes());
        OsString::from_vec(quoted.unwrap_or_default().into())
    }
}

fn find(program: Program) -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    search::executable(&program, env::var_os("PATH").as_deref(), &here, &here).ok()
}

/// The user's command, as any agent can run it.
fn completed(mut command: Vec<OsString>) -> Vec<OsString> {
    let Some(name) = command.first_mut() else { return command };
    // Other agents have the directory and `PATH` of a login, which is only sure to have `ssh`.
    if name != "ssh"
        && let Some(file) = find(Program::new(&*name, 1))
    {
        *name = file.into();
    }
    // For each `-o`, the first value counts, which is the user's.
    if Path::new(name).ends_with("ssh") {
        command.extend(SSH_OPTIONS.map(Into::into));
    }
    command
}

/// That of the installation from whose `lib` or `lib/tutti` this code was loaded.
pub(crate) fn installed_mpiexec() -> Option<PathBuf> {
    let library =
        tutti_sys::dynamic::file_at(installed_mpiexec as *const () as usize)?.canonicalize().ok()?;
    let lib = library.ancestors().take(3).find(|folder| folder.ends_with("lib"))?;
    Some(lib.with_file_name("bin/mpiexec")).filter(|file| file.exists())
}
