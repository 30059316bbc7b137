//! The CPUs that a thread may use, and moving it among them. Only here does a presented CPU become a real one.

use std::thread::available_parallelism;

use rustix::process::{Pid, getppid};
use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::{CpuSet, MAX_CPUS, Topology};

/// The real CPU that this thread runs on.
#[inline]
pub fn current_cpu() -> usize {
    sched_getcpu()
}

/// Moves this thread to a real CPU without pinning it there, unless its affinity forbids that CPU.
pub fn move_to(cpu: usize) {
    if cpu != current_cpu()
        && let Ok(allowed) = sched_getaffinity(None)
        && allowed.is_set(cpu)
    {
        let mut one = rustix::thread::CpuSet::new();
        one.set(cpu);
        if sched_setaffinity(None, &one).is_ok() {
            _ = sched_setaffinity(None, &allowed);
        }
    }
}

/// It is empty if the kernel does not tell, as on a host of more than [`MAX_CPUS`].
fn real_affinity(process: Option<Pid>) -> CpuSet {
    let allowed = sched_getaffinity(process).unwrap_or_default();
    (0..MAX_CPUS).filter(|&cpu| allowed.is_set(cpu as usize)).collect()
}

impl Topology<'_> {
    /// The CPUs that this thread may run on now.
    pub fn affinity(&self) -> CpuSet {
        self.presented.map_or_else(|| real_affinity(None), |host| host.pinned.unwrap_or(host.allowed))
    }

    /// The CPUs that this process's parent may run on.
    pub fn parents_affinity(&self) -> CpuSet {
        self.presented.map_or_else(|| real_affinity(getppid()), |host| host.allowed)
    }

    /// How many CPUs' worth of time the cgroup allows, if that is less than the affinity does.
    pub fn quota(&self) -> Option<u32> {
        let real = || available_parallelism().ok().map(|cpus| cpus.get() as u32);
        self.presented.map_or_else(real, |host| host.quota).filter(|&quota| quota < self.affinity().count())
    }

    /// A CPU that was free when this thread started, as far as the scheduler knew.
    pub fn free_cpu(&self) -> u32 {
        if self.presented.is_some() { 0 } else { current_cpu() as u32 }
    }

    /// The real CPUs that stand for `cpus`. Presented ones are dealt out over this thread's real ones.
    pub fn real_cpus(&self, cpus: CpuSet) -> Vec<usize> {
        let cpus = cpus.iter().map(|cpu| cpu as usize);
        if self.presented.is_none() {
            return cpus.collect();
        }
        let real = Vec::from_iter(real_affinity(None).iter());
        cpus.filter_map(|cpu| Some(real[cpu.checked_rem(real.len())?] as usize)).collect()
    }
}
