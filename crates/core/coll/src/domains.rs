//! Which ranks of a group share a *domain*: a host or, inside a large host, a NUMA node or a cache. The algorithms
//! treat all alike, and their comments say "host".
//!
//! Domains count from 0 in the order of their first ranks. A rank's *local rank* is its number in its domain. Its
//! *position* is its number when the ranks are sorted by domain.

use std::hash::Hash;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// The placement of a group that spans several hosts.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Domains {
    /// Each rank's host.
    hosts: Vec<u32>,
    /// The rank at each position.
    sorted: Vec<u32>,
    /// Each host's first position, and then the group's size.
    starts: Vec<u32>,
    in_blocks: bool,
    /// These take a pass over all hosts, which a plan must not: a replay makes one for every rank.
    sizes: RangeInclusive<u32>,
    trees_in_half: u32,
}

impl Domains {
    /// Takes any name for the host of each rank, in rank order. Gives `None` if all are on one host.
    pub fn new(names: impl IntoIterator<Item = impl Eq + Hash>) -> Option<Rc<Self>> {
        let mut numbers = FxHashMap::default();
        let number = |name| {
            let next = numbers.len() as u32;
            *numbers.entry(name).or_insert(next)
        };
        let hosts: Vec<u32> = names.into_iter().map(number).collect();
        (numbers.len() > 1).then(|| {
            let host = |&rank: &u32| hosts[rank as usize];
            let mut sorted: Vec<u32> = (0..hosts.len() as u32).collect();
            sorted.sort_by_key(host);
            let mut starts = vec![0];
            for members in sorted.chunk_by(|a, b| host(a) == host(b)) {
                starts.push(starts[starts.len() - 1] + members.len() as u32);
            }
            let sizes = starts.windows(2).map(|pair| pair[1] - pair[0]);
            let sizes = sizes.clone().fold(u32::MAX, u32::min)..=sizes.fold(0, u32::max);
            let domains =
                Self { in_blocks: hosts.is_sorted(), hosts, sorted, starts, sizes, trees_in_half: 0 };
            let trees_in_half = domains.trees(0..domains.start(domains.count() / 2)).len() as u32;
            Rc::new(Self { trees_in_half, ..domains })
        })
    }

    /// How many hosts there are.
    pub fn count(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    /// The fewest ranks that a host has.
    pub(crate) fn least_size(&self) -> u32 {
        *self.sizes.start()
    }

    /// The most.
    pub(crate) fn greatest_size(&self) -> u32 {
        *self.sizes.end()
    }

    /// Whether each host has one range of ranks, so that positions are ranks.
    pub(crate) fn in_blocks(&self) -> bool {
        self.in_blocks
    }

    /// The ranks in each domain, if all are subtrees of the reduction tree of one size.
    pub(crate) fn subtree_size(&self) -> Option<u32> {
        let size = self.least_size();
        (self.in_blocks && size.is_power_of_two() && size == self.greatest_size()).then_some(size)
    }

    /// A rank's host.
    pub fn of(&self, rank: u32) -> u32 {
        self.hosts[rank as usize]
    }

    /// A host's first position or, for [`Self::count`], the group's size.
    pub(crate) fn start(&self, host: u32) -> u32 {
        self.starts[host as usize]
    }

    pub(crate) fn sorted(&self) -> &[u32] {
        &self.sorted
    }

    /// The ranks on a host, by local rank.
    pub fn members(&self, host: u32) -> &[u32] {
        &self.sorted[self.start(host) as usize..self.start(host + 1) as usize]
    }

    /// A rank's number among them.
    pub fn local_rank(&self, rank: u32) -> u32 {
        self.members(self.of(rank)).partition_point(|&other| other < rank) as u32
    }

    pub(crate) fn position(&self, rank: u32) -> u32 {
        self.start(self.of(rank)) + self.local_rank(rank)
    }

    /// A host's leader in a lane. Lanes are the parallel ways between hosts, and take
    /// the local ranks in turn, from `root`'s on its host.
    pub(crate) fn leader(&self, host: u32, lane: u32, root: u32) -> u32 {
        let first = if host == self.of(root) { self.local_rank(root) } else { 0 };
        let members = self.members(host);
        members[(first + lane) as usize % members.len()]
    }

    /// The largest subtrees of the reduction tree that the ranks at some positions make up, in rank order.
    pub(crate) fn trees(&self, positions: Range<u32>) -> Vec<Range<u32>> {
        let size = self.sorted.len() as u32;
        let mut trees = Vec::new();
        for Range { mut start, end } in self.runs(positions) {
            while start < end {
                let aligned = start.trailing_zeros().min(size.next_power_of_two().ilog2());
                // Only the last subtree of the whole tree may be short of a power of two.
                let height = if end == size { aligned } else { aligned.min((end - start).ilog2()) };
                let next = end.min(start + (1 << height));
                trees.push(start..next);
                start = next;
            }
        }
        trees
    }

    /// How many of those the first half of the hosts make up.
    pub(crate) fn trees_in_half(&self) -> u32 {
        self.trees_in_half
    }

    /// The ranks at some positions, as rising ranges with gaps between them.
    fn runs(&self, positions: Range<u32>) -> Vec<Range<u32>> {
        if self.in_blocks {
            return vec![positions];
        }
        let mut ranks = self.sorted[positions.start as usize..positions.end as usize].to_vec();
        ranks.sort();
        ranks.chunk_by(|rank, next| rank + 1 == *next).map(|run| run[0]..run[0] + run.len() as u32).collect()
    }
}
