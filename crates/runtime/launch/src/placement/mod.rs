//! Where the ranks of a job go. The words of every other launcher are translated into this one model.
//!
//! | Step | Decides | Done by |
//! |---|---|---|
//! | [`Mapping`] | How many ranks each host takes, and each of its *objects*, such as its sockets | The head, in `hosts` |
//! | [`Ranking`] | Which rank is which | The head between hosts, and each agent within its own |
//! | [`Binding`] | The CPUs that each rank is pinned to | Each agent, in `cpus` |
//!
//! Only an agent knows its host's hardware. Where the head's part depends on that, it first asks each for its `Capacity`.

pub(crate) mod claims;
pub(crate) mod cpus;
pub(crate) mod hosts;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
pub use tutti_topology::Level;

/// All that is said of where ranks go, besides the lists of hosts. By default they fill the slots, and are not pinned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Placement {
    pub mapping: Mapping,
    pub ranking: Ranking,
    pub binding: Option<Binding>,
    /// The CPUs of each host that the job keeps to, if it names any.
    pub only: CpuList,
    /// Those that it keeps off.
    pub except: CpuList,
    /// How many of its host's GPUs each rank sees, if not all.
    pub gpus_per_rank: Option<u32>,
}

/// Some neighbouring instances of a level, such as 4 cores.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub struct Unit {
    pub level: Level,
    pub count: u32,
}

impl From<Level> for Unit {
    fn from(level: Level) -> Self {
        Self { level, count: 1 }
    }
}

/// How ranks are dealt out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mapping {
    /// How many ranks a host takes when its turn comes.
    pub turn: Turn,
    /// The objects of a host, which take its ranks in turn.
    pub object: Option<Unit>,
    /// How many ranks an object takes in its turn, if not one. A host then has that many slots for each.
    pub ranks_per_object: Option<u32>,
    /// Whether a host has no more slots than it has units to bind ranks to.
    pub slots_need_units: bool,
}

/// How many ranks a host takes before the next one gets any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    /// As many as it has slots.
    #[default]
    Slots,
    /// One.
    One,
    /// One for each object.
    Objects,
}

/// How the ranks of each program are numbered, where that is not in the order of their mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// How many consecutive ranks a host gets.
    pub turn: Option<Turn>,
    /// Their order within a host.
    pub order: Option<RankOrder>,
}

/// The order of a host's ranks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RankOrder {
    /// That of their CPUs, so that neighbours in rank are neighbours in hardware.
    Fill,
    /// One from each instance of this level in turn.
    Cycle(Level),
}

/// What ranks are pinned to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    /// Each gets a unit within its object, or the one that holds its object. Cores and hardware threads are for one rank only.
    Units {
        /// What each rank gets.
        unit: Unit,
        /// What happens if there are too few.
        overload: Overload,
        /// Whether the ranks are as far apart as can be, if there are more than enough.
        spreads: bool,
    },
    /// They divide the host's cores among them, in proportion to their `OMP_NUM_THREADS`.
    Shares,
    /// Each gets one hardware thread, in the order of the kernel's numbers.
    ByNumber,
    /// The first rank of each host gets the first list, and so on.
    ByLocalRank {
        /// At least one.
        lists: Vec<CpuList>,
        /// Whether further ranks start again at the first list. If not, they are not pinned.
        wraps: bool,
    },
    /// Each rank of the job has its own list. An empty one does not pin it.
    ByRank(Vec<CpuList>),
}

/// What happens on a host whose ranks need more cores or hardware threads than it has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Overload {
    /// Ranks share them.
    Share,
    /// No rank is pinned.
    Unpin,
    /// The job does not start.
    Refuse,
}

/// The CPUs of all these ranges.
pub type CpuList = Vec<CpuRange>;

/// Some CPUs of a host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CpuRange {
    /// What the numbers mean.
    pub numbering: Numbering,
    /// The lowest number.
    pub first: u32,
    /// The highest, if it does not go on to the end.
    pub last: Option<u32>,
}

/// A way to number CPUs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Numbering {
    /// The kernel's numbers of hardware threads.
    Kernel,
    /// The instances of a level that the job may use, from 0 in the topology's order.
    Logical {
        /// What is counted.
        level: Level,
        /// The package in which they are counted, if not in the whole host.
        package: Option<u32>,
    },
}

impl Placement {
    /// Whether the hosts of the ranks depend on the hardware of those hosts.
    pub fn needs_hardware(&self) -> bool {
        self.sets_slots() || self.mapping.turn == Turn::Objects || self.ranking.turn == Some(Turn::Objects)
    }

    /// Whether a host's slots depend on its hardware. A program may then have 0 ranks, which stands for one in each slot.
    pub fn sets_slots(&self) -> bool {
        self.mapping.ranks_per_object.is_some() || self.mapping.slots_need_units
    }

    pub(crate) fn pins(&self) -> bool {
        self.binding.is_some() || !self.only.is_empty() || !self.except.is_empty()
    }

    /// What holds for spawned jobs too. Lists and shares were meant for the first job's ranks.
    pub(crate) fn for_spawned(&self) -> Self {
        let binding = match self.binding {
            Some(Binding::Units { unit, overload: Overload::Refuse, spreads }) => {
                Some(Binding::Units { unit, overload: Overload::Unpin, spreads })
            }
            ref binding => binding.clone().filter(|it| matches!(it, Binding::Units { .. })),
        };
        Self {
            mapping: Mapping { ranks_per_object: None, slots_need_units: false, ..self.mapping },
            ranking: Ranking { turn: None, ..self.ranking },
            binding,
            only: self.only.clone(),
            except: self.except.clone(),
            gpus_per_rank: None,
        }
    }
}
