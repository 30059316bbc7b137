//! The processes that the launcher has started on this host, one for each rank. All exist before any rank has joined.

use std::env;

use tutti_pmi::variable;
use tutti_sys::process::{self, Pid, Status};

/// Whether a job's name is one that Hydra gives.
pub(super) fn is_hydras(job: &str) -> bool {
    job.starts_with("kvs_")
}

pub(super) struct Siblings {
    launcher: Pid,
    /// This process, or its outermost wrapper.
    own: Pid,
    count: usize,
    /// Those that this rank looks at. It is empty until the first look.
    watched: Vec<Pid>,
    /// Whether the last look found too few. One look may fail for want of descriptors.
    were_too_few: bool,
}

impl Siblings {
    /// There are none to watch if the launcher is hidden, as from a container.
    pub fn find(is_slurms: bool) -> Option<Self> {
        let (name, count) = match is_slurms {
            true => ("slurmstepd", env::var("SLURM_GTIDS").ok()?.split(',').count()),
            false => ("hydra_pmi_proxy", env::var(variable::LOCAL_SIZE).ok()?.parse().ok()?),
        };
        let line = Vec::from_iter([process::getpid()].into_iter().chain(process::ancestors()));
        let is_launcher = |pid| Status::of(pid).field("Name:").is_some_and(|it| it.starts_with(name));
        let pair = line.windows(2).find(|pair| is_launcher(pair[1])).filter(|_| count > 1)?;
        Some(Self { launcher: pair[1], own: pair[0], count, watched: Vec::new(), were_too_few: false })
    }

    /// Each rank watches the next one, so a look is cheap. The launcher may have other children too, which watch nobody.
    pub fn has_lost_one(&mut self) -> bool {
        if !self.watched.is_empty() && self.watched.iter().all(|&pid| process::is_running(pid)) {
            return false;
        }
        let running =
            Vec::from_iter(process::children_of(self.launcher).filter(|&pid| process::is_running(pid)));
        let Some(own) = running.iter().position(|&pid| pid == self.own) else { return false };
        let Some(others) = running.len().checked_sub(self.count) else {
            return std::mem::replace(&mut self.were_too_few, true);
        };
        self.were_too_few = false;
        self.watched = running.iter().copied().cycle().skip(own + 1).take(others + 1).collect();
        false
    }
}
