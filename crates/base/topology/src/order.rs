//! The topology's order, in which CPUs that share a package, a NUMA node, an L3 cache or a core follow one another.

use std::iter;

use crate::{CpuSet, Level, Topology};

const LEVELS: [Level; 5] =
    [Level::Package, Level::NumaNode, Level::L3Cache, Level::Core, Level::HardwareThread];

/// The first threads of all `cores`, then the second ones, and so on.
fn first_threads_first(cores: impl Iterator<Item = CpuSet>) -> impl Iterator<Item = u32> {
    let mut threads: Vec<_> = cores.flat_map(|core| core.iter().enumerate()).collect();
    threads.sort_by_key(|&(thread, _)| thread);
    threads.into_iter().map(|(_, cpu)| cpu)
}

impl Topology<'_> {
    /// Divides `cpus` among the instances of a level, in the topology's order. Each is read when its turn comes.
    pub fn instances(&self, level: Level, cpus: CpuSet) -> impl Iterator<Item = CpuSet> {
        let (mut rest, mut order) = (cpus, self.walk(&LEVELS, cpus, 0));
        iter::from_fn(move || {
            rest.first()?;
            let first = order.by_ref().filter_map(CpuSet::first).find(|&cpu| rest.contains(cpu))?;
            let instance = self.siblings(level, first, rest);
            rest = rest.without(instance);
            Some(instance)
        })
    }

    /// Chooses `count` of `cpus`, or all if they are fewer, and gives them in the topology's order. They lie as close to
    /// `near` as they can, and every core is taken before any core's second thread.
    pub fn choose(&self, cpus: CpuSet, count: usize, near: u32) -> Vec<u32> {
        let cores = self.walk(&LEVELS[..4], cpus, near).take(count);
        let mut chosen: Vec<_> = first_threads_first(cores).take(count).collect();
        chosen.sort_by_cached_key(|&cpu| self.sort_key(cpu));
        chosen
    }

    /// Sorts CPUs into the topology's order.
    pub fn sort_key(&self, cpu: u32) -> impl Ord + use<> {
        LEVELS.map(|level| self.instance(level, cpu))
    }

    /// Divides `cpus` by each of `levels` in turn. At each level it begins with the part that holds `start`, and wraps around.
    fn walk<'s>(
        &'s self,
        levels: &'s [Level],
        cpus: CpuSet,
        start: u32,
    ) -> Box<dyn Iterator<Item = CpuSet> + 's> {
        let Some((&level, smaller)) = levels.split_first() else { return Box::new(iter::once(cpus)) };
        let mut rest = cpus;
        let parts = iter::from_fn(move || {
            let next = rest.iter().find(|&cpu| cpu >= start).or(rest.first())?;
            let part = self.siblings(level, next, rest);
            rest = rest.without(part);
            Some(part)
        });
        Box::new(parts.flat_map(move |part| self.walk(smaller, part, start)))
    }
}
