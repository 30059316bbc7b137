//! The command that starts an agent on another host. It holds nothing of the job.

use std::collections::HashSet;
use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::options::slurm;
use crate::start::search;
use crate::{AGENT_FLAG, Program, Settings};

/// Nobody could answer a prompt, a terminal would change the bytes, and a master of shared connections would
/// die with the job.
const SSH_OPTIONS: [&str; 4] = ["-x", "-T", "-oBatchMode=yes", "-oControlMaster=no"];

/// One task that shares all the job's CPUs on its node with any other step.
const SRUN: [&str; 10] = [
    "srun",
    "--nodes=1",
    "--ntasks=1",
    "--ntasks-per-node=1",
    "--overlap",
    "--whole",
    "--cpu-bind=none",
    "--mpi=none",
    "--export=ALL",
    "--job-name=tutti-agent",
];

pub(crate) struct RemoteShell {
    ssh: Vec<OsString>,
    /// The hosts that `srun` reaches instead.
    allocation: HashSet<String>,
    mpiexec: OsString,
}

impl RemoteShell {
    pub fn new(settings: &Settings) -> Self {
        // If the allocation is unreadable, that has been said where it was to give the hosts.
        let allocation = settings.ssh.is_none().then(|| slurm::allocation().ok()).flatten();
        Self {
            ssh: completed(settings.ssh.clone().unwrap_or_else(|| vec!["ssh".into()])),
            allocation: allocation.into_iter().flatten().map(|host| host.name).collect(),
            mpiexec: settings.mpiexec.clone().or_else(installed_mpiexec).map_or("mpiexec".into(), Into::into),
        }
    }

    pub fn command(&self, host: &str) -> Vec<OsString> {
        let (start, rest) = if self.allocation.contains(host) {
            (SRUN.map(Into::into).into(), [format!("--nodelist={host}").into(), self.mpiexec.clone()])
        } else {
            // A shell reads the words after the host. A path has no null byte.
            let quoted = shlex::bytes::Quoter::new().allow_nul(true).quote(self.mpiexec.as_bytes());
            (self.ssh.clone(), [host.into(), OsString::from_vec(quoted.unwrap_or_default().into())])
        };
        start.into_iter().chain(rest).chain([AGENT_FLAG.into()]).collect()
    }
}

/// The user's command, as any agent can run it.
fn completed(mut command: Vec<OsString>) -> Vec<OsString> {
    let Some(name) = command.first_mut() else { return command };
    // Other agents have the directory and `PATH` of a login, which is only sure to have `ssh`.
    if name != "ssh"
        && let Ok(here) = env::current_dir()
        && let Ok(file) =
            search::executable(&Program::new(&*name, 1), env::var_os("PATH").as_deref(), &here, &here)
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
