//! The processes that the launcher has started on this host, one for each rank. All exist before any rank has joined.

use std::collections::BTreeSet;
use std::env;

use tutti_pmi::variable;
use tutti_sys::process::{self, Pid, Status};

use super::hydra;
use crate::pmix;

pub(super) const STEP_DAEMON: &str = "slurmstepd";

pub(super) fn is_called(pid: Pid, name: &str) -> bool {
    Status::of(pid).field("Name:").is_some_and(|it| it.starts_with(name))
}

pub(super) struct Siblings {
    launcher: Pid,
    /// This process, or its ancestor among them.
    own: Pid,
    count: usize,
    /// How many of them this rank answers for.
    share: usize,
    /// Those that this rank looks at. It is empty until the first look.
    watched: Vec<Pid>,
    /// Whether the last look found too few. One look may fail for want of descriptors.
    were_too_few: bool,
}

impl Siblings {
    /// There are none to watch if the launcher is hidden, as from a container.
    pub fn find(is_slurms: bool) -> Option<Self> {
        let (name, count) = match is_slurms {
            true => (STEP_DAEMON, env::var("SLURM_GTIDS").ok()?.split(',').count()),
            false => (hydra::PROXY, env::var(variable::LOCAL_SIZE).ok()?.parse().ok()?),
        };
        let line = Vec::from_iter([process::getpid()].into_iter().chain(process::ancestors()));
        let pair = line.windows(2).find(|pair| is_called(pair[1], name)).filter(|_| count > 1)?;
        Some(Self {
            launcher: pair[1],
            own: pair[0],
            count,
            share: 1,
            watched: Vec::new(),
            were_too_few: false,
        })
    }

    /// In their place, the children of Hydra's `mpiexec`, which stand for the job's hosts.
    pub fn of_proxy(hosts: usize) -> Option<Self> {
        let (own, launcher) = hydra::proxy_and_mpiexec()?;
        Some(Self { launcher, own, count: hosts, share: hosts, watched: Vec::new(), were_too_few: false })
    }

    fn running(&self) -> Vec<Pid> {
        process::children_of(self.launcher).filter(|&pid| process::is_running(pid)).collect()
    }

    /// The ranks of those that run, unless the variables of any are hidden.
    pub fn running_ranks(&self) -> Option<BTreeSet<u32>> {
        let rank_of = |pid| {
            let variables = process::first_variables(pid);
            let value_of = |name| variables.iter().find(|it| it.0 == name)?.1.to_str()?.parse().ok();
            value_of(variable::RANK).or_else(|| value_of(pmix::RANK))
        };
        self.running().into_iter().map(rank_of).collect()
    }

    /// Each rank watches the next one, so a look is cheap. The launcher may have other children too, which watch nobody.
    pub fn has_lost_one(&mut self) -> bool {
        if !self.watched.is_empty() && self.watched.iter().all(|&pid| process::is_running(pid)) {
            return false;
        }
        let running = self.running();
        let Some(own) = running.iter().position(|&pid| pid == self.own) else { return false };
        let Some(others) = running.len().checked_sub(self.count) else {
            return std::mem::replace(&mut self.were_too_few, true);
        };
        self.were_too_few = false;
        self.watched = running.iter().copied().cycle().skip(own + 1).take(others + self.share).collect();
        false
    }
}
