//! Hydra, whose `mpiexec` starts a proxy on each host. A proxy exits with its last rank, and no other rank is told.

use std::fs;

use tutti_sys::process::{self, Pid, Status};

pub(super) const PROXY: &str = "hydra_pmi_proxy";

/// Whether a job's name is one that Hydra gives.
pub(super) fn is_hydras(job: &str) -> bool {
    job.starts_with("kvs_")
}

/// Intel's has only a process id and a number in it, to which MPICH's adds more.
pub(crate) fn is_intels(job: &str) -> bool {
    is_hydras(job) && job.split('_').count() == 3
}

/// This host's proxy, and its parent, if the proxy was started by one of these `launchers` and the parent has this name.
fn proxy_below(name: &str, launchers: &[&str]) -> Option<(Pid, Pid)> {
    let proxy = process::ancestors().find(|&pid| super::siblings::is_called(pid, PROXY))?;
    let parent = Status::of(proxy).parent().filter(|&pid| super::siblings::is_called(pid, name))?;
    let line = fs::read_to_string(format!("/proc/{proxy}/cmdline")).ok()?;
    let value_of = |flag| line.split('\0').skip_while(|&word| word != flag).nth(1);
    // A user's own command may return while its proxy runs on.
    (launchers.contains(&value_of("--launcher")?) && value_of("--launcher-exec").is_none())
        .then_some((proxy, parent))
}

/// The proxy and `mpiexec`, if that is on this host and has a child for each host, which ends with that host's proxy.
pub(super) fn proxy_and_mpiexec() -> Option<(Pid, Pid)> {
    proxy_below("mpi", &["ssh", "rsh", "fork"])
}

/// The proxy, if all are the tasks of one step of Slurm.
pub(super) fn proxy_in_step() -> Option<Pid> {
    proxy_below(super::siblings::STEP_DAEMON, &["slurm"]).map(|(proxy, _)| proxy)
}
