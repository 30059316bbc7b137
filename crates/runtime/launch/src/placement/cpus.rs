//! Mapping, ranking and binding within a host.

use std::collections::HashMap;

use tutti_error::{Result, bail, ensure, error};
use tutti_topology::{CpuSet, Level, Topology};

use crate::placement::claims::Claims;
use crate::placement::hosts::Capacity;
use crate::placement::{Binding, CpuList, CpuRange, Numbering, Overload, Placement, RankOrder, Unit};

/// One of a host's ranks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LocalRank {
    pub rank: u32,
    pub program: usize,
    /// How many threads it is expected to run.
    pub threads: u32,
}

/// A placement on one host.
pub(crate) struct Layout<'a> {
    placement: &'a Placement,
    host: Topology<'a>,
    /// Those that the job may use.
    cpus: CpuSet,
}

impl<'a> Layout<'a> {
    pub fn new(placement: &'a Placement, host: Topology<'a>) -> Result<Self> {
        let mut layout = Self { placement, host, cpus: host.affinity() };
        let only = if placement.only.is_empty() { layout.cpus } else { layout.listed(&placement.only)? };
        let except = placement.except.iter().filter_map(|range| layout.range(range));
        layout.cpus = except.fold(only, CpuSet::without);
        ensure!(layout.cpus.count() > 0, Arg, "none of the host's CPUs is left for the job");
        Ok(layout)
    }

    pub fn capacity(&self) -> Capacity {
        let count = |unit| self.units(unit).len() as u32;
        let units = match self.placement.binding {
            Some(Binding::Units { unit, .. }) if is_exclusive(unit) => count(unit),
            _ => u32::MAX,
        };
        let cycle = match self.placement.ranking.order {
            Some(RankOrder::Cycle(level)) => count(level.into()),
            _ => 1,
        };
        Capacity { objects: self.placement.mapping.object.map_or(1, count), units, cycle }
    }

    /// The CPUs of each rank that is to be pinned.
    pub fn pin(&self, ranks: &[LocalRank], claims: &mut Claims) -> Result<Vec<Option<CpuSet>>> {
        let listed =
            |list: Option<&CpuList>| list.filter(|it| !it.is_empty()).map(|it| self.listed(it)).transpose();
        let mut pinned = match &self.placement.binding {
            None => vec![None; ranks.len()],
            Some(Binding::Shares) => self.shares(ranks).into_iter().map(Some).collect(),
            Some(Binding::ByNumber) => {
                let cpus = Vec::from_iter(self.cpus.iter()).into_iter().cycle();
                cpus.map(|cpu| Some(CpuSet::from_iter([cpu]))).take(ranks.len()).collect()
            }
            Some(Binding::ByRank(lists)) => {
                ranks.iter().map(|it| listed(lists.get(it.rank as usize))).collect::<Result<_>>()?
            }
            Some(Binding::ByLocalRank { lists, wraps }) => {
                let list = |index| lists.get(if *wraps { index % lists.len() } else { index });
                (0..ranks.len()).map(|index| listed(list(index))).collect::<Result<_>>()?
            }
            Some(Binding::Units { unit, overload, spreads }) => {
                let mut pinned = self.bind(*unit, *overload, *spreads, ranks.len(), claims)?;
                let mut rest = &mut pinned[..];
                for program in ranks.chunk_by(|a, b| a.program == b.program) {
                    self.rank(rest.split_off_mut(..program.len()).expect("each rank has an entry"));
                }
                pinned
            }
        };
        // A rank with no place of its own still keeps to the job's CPUs.
        let kept = Some(self.cpus).filter(|&cpus| cpus != self.host.affinity());
        pinned.iter_mut().for_each(|cpus| *cpus = cpus.or(kept));
        Ok(pinned)
    }

    /// A unit for each rank, in the order of mapping. One for which other jobs leave none is not pinned, so that the kernel
    /// can balance it.
    fn bind(
        &self,
        unit: Unit,
        overload: Overload,
        spreads: bool,
        ranks: usize,
        claims: &mut Claims,
    ) -> Result<Vec<Option<CpuSet>>> {
        let mut queues = self.queues(unit, spreads, ranks);
        let room: usize = queues.iter().map(|queue| queue.ranks.min(queue.units.len())).sum();
        let room = if is_exclusive(unit) { room } else { self.cpus.count() as usize };
        match overload {
            Overload::Unpin if ranks > room => return Ok(vec![None; ranks]),
            Overload::Refuse if ranks > room => bail!(Arg, "{}", too_few(unit, ranks, room)),
            _ => {}
        }
        if let [Queue { units, .. }] = &mut queues[..]
            && !is_exclusive(unit)
            && (unit.count, self.placement.mapping.object, spreads) == (1, None, false)
        {
            let taken = claims.take_least_used(unit.level, std::mem::take(units), ranks);
            *units = taken.map_err(|cause| error!(Other, "{cause}"))?;
        }
        let mut bound = Vec::new();
        for Queue { ranks, units, object } in queues {
            let is_free = |&cpus: &CpuSet| !is_exclusive(unit) || claims.take_exclusive(cpus);
            let taken = Vec::from_iter(units.iter().copied().filter(is_free).take(ranks));
            let has_all = taken.len() == units.len();
            let shared = |index: usize| index.checked_rem(taken.len()).map_or(object, |index| taken[index]);
            bound.push(
                (0..ranks)
                    .map(|index| taken.get(index).copied().or(has_all.then(|| shared(index))))
                    .collect(),
            );
        }
        Ok(interleave(bound, self.placement.mapping.ranks_per_object.map_or(ranks, |ranks| ranks as usize)))
    }

    /// There is one for each object if those have a fixed number of ranks, and otherwise one for the host.
    fn queues(&self, unit: Unit, spreads: bool, ranks: usize) -> Vec<Queue> {
        let mapping = &self.placement.mapping;
        let (places, mut units) = (self.instances(unit.level, self.cpus), self.units(unit));
        let objects = mapping.object.map(|object| self.units(object)).unwrap_or_default();
        let units_of = |&object: &CpuSet| {
            groups(
                &Vec::from_iter(places.iter().copied().filter(|place| place.intersects(object))),
                unit.count,
            )
        };
        if let Some(each) = mapping.ranks_per_object.filter(|_| !objects.is_empty()) {
            let mut counts = vec![0; objects.len()];
            (0..ranks).for_each(|index| counts[index / each as usize % objects.len()] += 1);
            let queue = |(object, ranks)| Queue { ranks, units: units_of(object), object: *object };
            return objects.iter().zip(counts).map(queue).collect();
        }
        let in_turn = interleave(objects.iter().map(units_of).collect(), 1);
        // Units cross the bounds of objects only where some ranks would otherwise have none of their own.
        if !in_turn.is_empty() && in_turn.len() >= ranks.min(units.len()) {
            units = in_turn;
        } else if spreads && ranks < units.len() {
            units = (0..ranks).map(|index| units[index * units.len() / ranks]).collect();
        }
        vec![Queue { ranks, units, object: self.cpus }]
    }

    /// Sorts the places of one program's ranks from the order of mapping into that of ranking.
    fn rank(&self, places: &mut [Option<CpuSet>]) {
        let Some(order) = self.placement.ranking.order else { return };
        let first = |cpus: &Option<CpuSet>| cpus.and_then(CpuSet::first);
        places.sort_by_cached_key(|cpus| (cpus.is_none(), first(cpus).map(|cpu| self.host.sort_key(cpu))));
        if let RankOrder::Cycle(level) = order {
            let mut before = HashMap::new();
            places.sort_by_cached_key(|cpus| {
                let instance = first(cpus).map(|cpu| self.host.instance(level, cpu));
                *before.entry(instance).and_modify(|ranks| *ranks += 1).or_insert(0)
            });
        }
    }

    /// Consecutive cores for each rank, or hardware threads if there are more ranks than cores.
    fn shares(&self, ranks: &[LocalRank]) -> Vec<CpuSet> {
        let mut places = self.instances(Level::Core, self.cpus);
        if places.len() < ranks.len() {
            places = self.instances(Level::HardwareThread, self.cpus);
        }
        let threads: usize = ranks.iter().map(|rank| rank.threads as usize).sum();
        let (mut start, mut before) = (0, 0);
        let share = |(index, rank): (usize, &LocalRank)| {
            let Some(spare) = places.len().checked_sub(ranks.len()) else {
                return places[index * places.len() / ranks.len()];
            };
            before += rank.threads as usize;
            let end = (before * places.len() / threads).clamp(start + 1, index + 1 + spare);
            union(&places[std::mem::replace(&mut start, end)..end])
        };
        ranks.iter().enumerate().map(share).collect()
    }

    fn instances(&self, level: Level, cpus: CpuSet) -> Vec<CpuSet> {
        self.host.instances(level, cpus).collect()
    }

    fn units(&self, unit: Unit) -> Vec<CpuSet> {
        groups(&self.instances(unit.level, self.cpus), unit.count)
    }

    fn listed(&self, list: &CpuList) -> Result<CpuSet> {
        let missing = |range: &CpuRange| {
            let counting =
                if range.numbering == Numbering::Kernel { "" } else { ", which lists count from 0" };
            error!(Arg, "the job has no {} among its CPUs {}{counting}", describe(range), self.cpus)
        };
        let ranges = list.iter().map(|range| self.range(range).ok_or_else(|| missing(range)));
        Ok(union(&ranges.collect::<Result<Vec<_>>>()?))
    }

    /// Of the kernel's numbers it is enough that one is the job's.
    fn range(&self, &CpuRange { numbering, first, last }: &CpuRange) -> Option<CpuSet> {
        let cpus = match numbering {
            Numbering::Kernel => {
                self.cpus.iter().filter(|cpu| (first..=last.unwrap_or(u32::MAX)).contains(cpu)).collect()
            }
            Numbering::Logical { level, package } => {
                let nth_package = |index| self.host.instances(Level::Package, self.cpus).nth(index as usize);
                let places = self.instances(level, package.map_or(Some(self.cpus), nth_package)?);
                union(places.get(first as usize..last.map_or(places.len(), |last| last as usize + 1))?)
            }
        };
        cpus.first().map(|_| cpus)
    }
}

/// The units that some ranks choose from, the best first.
struct Queue {
    ranks: usize,
    units: Vec<CpuSet>,
    /// What they share if there is no unit at all.
    object: CpuSet,
}

fn is_exclusive(unit: Unit) -> bool {
    unit.level >= Level::Core
}

fn union(places: &[CpuSet]) -> CpuSet {
    places.iter().flat_map(|place| place.iter()).collect()
}

/// Joins each `count` places into one, and drops any that are left over.
fn groups(places: &[CpuSet], count: u32) -> Vec<CpuSet> {
    places.chunks_exact(count as usize).map(union).collect()
}

/// Takes `block` items from each list in turn.
fn interleave<T>(lists: Vec<Vec<T>>, block: usize) -> Vec<T> {
    let mut items = Vec::from_iter(lists.into_iter().flat_map(|list| list.into_iter().enumerate()));
    items.sort_by_key(|(index, _)| index / block);
    items.into_iter().map(|(_, item)| item).collect()
}

fn noun(level: Level) -> &'static str {
    if level == Level::Core { "core" } else { "hardware thread" }
}

fn too_few(Unit { level, count }: Unit, ranks: usize, room: usize) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!(
        "there is room for {room} of the host's {ranks} ranks with {count} {}{plural} each; with --oversubscribe they share",
        noun(level)
    )
}

fn describe(&CpuRange { numbering, first, last }: &CpuRange) -> String {
    let numbers =
        last.filter(|&last| last != first).map_or(first.to_string(), |last| format!("{first}-{last}"));
    match numbering {
        Numbering::Kernel => format!("CPU {numbers}"),
        Numbering::Logical { level, package: None } => format!("{} {numbers}", noun(level)),
        Numbering::Logical { level, package: Some(package) } => {
            format!("{} {numbers} of socket {package}", noun(level))
        }
    }
}
