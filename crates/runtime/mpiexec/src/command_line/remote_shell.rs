//! The choice of the command that reaches other hosts.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use tutti_error::{Result, error};
use tutti_launch::scheduler;

use super::values::{self, Table, keyword};

/// Each launcher's name, with its command if it is a remote shell. Otherwise the allocation decides how hosts are reached.
const LAUNCHERS: Table<Option<&str>> = &[
    ("ssh", Some("ssh")),
    ("rsh", Some("rsh")),
    ("fork", Some(FORK)),
    ("slurm srun", None),
    ("pbs pbsdsh", None),
    ("lsf blaunch", None),
    ("sge qrsh", None),
    ("flux", None),
    ("ll", None),
    ("pdsh", None),
];

/// The launcher that runs the agents of all hosts on this one.
const FORK: &str = "fork";

/// Slurm sets this for other launchers' `srun`.
const FOR_SRUN: &str = "--external-launcher";

#[derive(Clone, Default)]
pub struct Choices {
    pub ssh: Option<Vec<OsString>>,
    launcher: Option<Option<&'static str>>,
    pub launcher_command: Option<Vec<OsString>>,
    pub launcher_args: Vec<OsString>,
    /// The command that a variable names.
    usual_command: Option<Vec<OsString>>,
}

impl Choices {
    pub fn set_launcher(&mut self, name: &str) -> Result {
        let launcher = keyword(LAUNCHERS, name)
            .map_err(|cause| error!(Arg, "{cause}; --ssh takes any other command"))?;
        self.launcher = Some(launcher);
        Ok(())
    }

    /// What has been chosen so far comes from variables. A site may set those for all jobs, so unless one names the launcher,
    /// they do not take the place of a scheduler.
    pub fn take_as_usual(&mut self) {
        self.usual_command = self.ssh.take().or(self.launcher_command.take());
    }

    /// The command that reaches other hosts, if one is chosen.
    pub fn command(&self) -> Option<Vec<OsString>> {
        if self.launcher == Some(Some(FORK)) && self.ssh.is_none() {
            // The host's name becomes `$0`.
            return Some(["sh", "-c", r#"eval "exec $*""#].map(Into::into).into());
        }
        let is_allocated = scheduler::hosts_in(|name| env::var(name).ok().filter(|it| !it.is_empty()))
            .is_ok_and(|it| !it.is_empty());
        let is_schedulers = |command: &Vec<OsString>| {
            let name = Path::new(&command[0]).file_name().unwrap_or_default().to_string_lossy();
            values::exact(LAUNCHERS, &name) == Some(None)
        };
        let args = Vec::from_iter(self.launcher_args.iter().filter(|&arg| arg != FOR_SRUN).cloned());
        let shell = self.launcher.flatten();
        let usual = self.usual_command.clone().filter(|_| shell.is_some() || !is_allocated);
        let named = self
            .launcher_command
            .clone()
            .or(usual)
            .filter(|command| !(is_allocated && is_schedulers(command)));
        let shell = shell.or((self.launcher.is_none() && !is_allocated && !args.is_empty()).then_some("ssh"));
        let command = self.ssh.clone().or(named).or(shell.map(|shell| vec![shell.into()]))?;
        Some([command, args].concat())
    }
}
