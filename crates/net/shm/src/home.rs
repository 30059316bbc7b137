//! Each rank's home: the CPU that it starts on, and the hardware around that.
//!
//! Any rank works out a home from the affinities in the segment, and waits for nobody. The first answer stands, so all agree.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use tutti_topology::{AtomicCpuSet, CpuSet, Level, Synthetic, Topology};

use crate::affinity;
use crate::segment::Segment;

/// Where a rank starts. Unless it is pinned, the scheduler may move it later.
///
/// An instance goes by its lowest CPU, and a level that the host does not tell of is one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    /// Its hardware thread.
    pub cpu: u32,
    /// The L3 cache of that.
    pub l3_cache: u32,
    /// Its NUMA node. Some processors have several in an L3 cache.
    pub numa_node: u32,
    /// Its package.
    pub package: u32,
    /// The bytes of one L2 cache, or 0 if the host does not tell. All homes on a host have the same sizes.
    pub l2_size: usize,
    /// Likewise for L3.
    pub l3_size: usize,
}

/// A value below `u64::MAX` in shared memory, which the first rank to offer one sets for good.
#[repr(transparent)]
struct Agreed(AtomicU64);

impl Agreed {
    fn get(&self) -> Option<u64> {
        self.0.load(Relaxed).checked_sub(1)
    }

    fn get_or_offer(&self, value: impl FnOnce() -> u64) -> u64 {
        self.get().unwrap_or_else(|| {
            let own = value() + 1;
            self.0.compare_exchange(0, own, Relaxed, Relaxed).err().unwrap_or(own) - 1
        })
    }
}

/// What the segment holds for the whole host.
#[repr(C)]
pub struct HostEntry {
    /// Where the scheduler has put the first rank. The job's homes lie around it, so that small jobs do not all take the same CPUs.
    first_cpu: Agreed,
    l2_size: Agreed,
    l3_size: Agreed,
}

/// What the segment holds for each rank.
#[repr(C)]
pub struct RankEntry {
    affinity: AtomicCpuSet,
    has_affinity: AtomicBool,
    /// The instances of [`LEVELS`], 16 bits each.
    home: Agreed,
}

const LEVELS: [Level; 4] = [Level::HardwareThread, Level::L3Cache, Level::NumaNode, Level::Package];

const PRESENTED_SPINS: u32 = 20;

/// The homes of a job's ranks on this host.
pub struct Homes {
    segment: &'static Segment,
    topology: Topology<'static>,
    /// In rising order. Absent if they are the whole job.
    local_ranks: Option<Vec<u32>>,
}

impl Homes {
    /// Enters this rank's affinity in the segment.
    pub fn new(
        segment: &'static Segment,
        rank: u32,
        local_ranks: Vec<u32>,
        presented: Option<Synthetic>,
    ) -> Self {
        let (cores, entry) = (segment.cores(), &segment.inbox(rank).cpus);
        let topology = Topology::with_cache(presented, &cores.sysfs);
        cores.contribute(&topology);
        entry.affinity.add(topology.affinity());
        entry.has_affinity.store(true, Release);
        let is_first = cores.homes.first_cpu.get().is_none();
        let first_cpu = cores.homes.first_cpu.get_or_offer(|| topology.free_cpu().into());
        if is_first && local_ranks.len() > 1 {
            // This reads sysfs while the others are still starting. After the fence they would all read it at once.
            topology.choose(entry.affinity.load(), local_ranks.len(), first_cpu as u32);
        }
        let local_ranks = (local_ranks.len() < segment.ranks() as usize).then_some(local_ranks);
        Self { segment, topology, local_ranks }
    }

    /// Moves this rank to its home. One that is alone on its host stays where the scheduler has put it.
    pub fn go_home(&self, rank: u32) {
        if self.segment.local_ranks() > 1
            && let [cpu] = self.topology.real_cpus(CpuSet::from_iter([self.instances(rank)[0]]))[..]
        {
            affinity::prefer(rank, cpu, (!self.segment.is_oversubscribed()).then_some(self.segment.cores()));
        }
    }

    /// Presented CPUs share the real ones, where a long spin only keeps the awaited rank from running.
    pub fn limit_spins(&self, spins: u32) -> u32 {
        if self.topology.is_presented() { spins.min(PRESENTED_SPINS) } else { spins }
    }

    /// The home of a rank, if it is on this host.
    pub fn of(&self, rank: u32) -> Option<Home> {
        let is_local = self
            .local_ranks
            .as_ref()
            .map_or(rank < self.segment.ranks(), |it| it.binary_search(&rank).is_ok());
        let [cpu, l3_cache, numa_node, package] = is_local.then(|| self.instances(rank))?;
        let host = &self.segment.cores().homes;
        let [l2_size, l3_size] =
            [(&host.l2_size, Level::L2Cache), (&host.l3_size, Level::L3Cache)].map(|(size, level)| {
                size.get_or_offer(|| self.topology.cache_size(level, cpu).unwrap_or(0) as u64) as usize
            });
        Some(Home { cpu, l3_cache, numa_node, package, l2_size, l3_size })
    }

    /// The job's ranks on this host, in rising order.
    pub fn local_ranks(&self) -> Vec<u32> {
        self.local_ranks.clone().unwrap_or_else(|| (0..self.segment.ranks()).collect())
    }

    fn entry(&self, rank: u32) -> &RankEntry {
        &self.segment.inbox(rank).cpus
    }

    fn affinity(&self, rank: u32) -> Option<CpuSet> {
        let entry = self.entry(rank);
        entry.has_affinity.load(Acquire).then(|| entry.affinity.load())
    }

    fn instances(&self, rank: u32) -> [u32; 4] {
        let word = self.entry(rank).home.get_or_offer(|| self.assign(rank));
        [0, 16, 32, 48].map(|shift| (word >> shift) as u16 as u32)
    }

    /// Shares out a rank's CPUs among the ranks that have the same ones, or have not come and so may. Gives the rank's part.
    fn assign(&self, rank: u32) -> u64 {
        let cores = self.segment.cores();
        let cpus = self.affinity(rank).unwrap_or_else(|| cores.launchers.load());
        let mut ranks = self.local_ranks();
        ranks.retain(|&other| other == rank || self.affinity(other).is_none_or(|it| it == cpus));
        let first_cpu = cores.homes.first_cpu.get().unwrap_or(0) as u32;
        let chosen = self.topology.choose(cpus, ranks.len().min(cores.count() as usize), first_cpu);
        let home = |index: usize| {
            // Where ranks must share CPUs, adjacent ranks do, since they are the likeliest to talk.
            let cpu = chosen.get(index * chosen.len() / ranks.len()).copied().unwrap_or(0);
            let instances = LEVELS.map(|level| self.topology.instance(level, cpu).unwrap_or(0));
            instances.into_iter().rfold(0, |word, instance| word << 16 | u64::from(instance))
        };
        for (index, &other) in ranks.iter().enumerate().filter(|&(_, &it)| self.affinity(it) == Some(cpus)) {
            self.entry(other).home.get_or_offer(|| home(index));
        }
        home(ranks.partition_point(|&other| other < rank))
    }
}
