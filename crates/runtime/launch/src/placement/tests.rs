//! What must hold of any placement, on random presented hosts.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tutti_pmi::Host;
use tutti_topology::{CpuSet, Synthetic, Topology};

use super::claims::Claims;
use super::cpus::{Layout, LocalRank};
use super::hosts::Capacity;
use super::*;
use crate::hosts::deal;

const OBJECTS: &[Level] = &[Level::Package, Level::NumaNode, Level::L3Cache, Level::Core];
const CPUS: &[Level] = &[Level::Core, Level::HardwareThread];
const TURNS: &[Turn] = &[Turn::Slots, Turn::One, Turn::Objects];

/// The quota makes it a host on which nobody else claims places.
fn present(description: &str) -> Option<Synthetic> {
    static HOSTS: AtomicU32 = AtomicU32::new(1);
    let quota = std::process::id().wrapping_mul(4096) + HOSTS.fetch_add(1, Ordering::Relaxed) % 4096;
    Some(format!("{description} quota:{quota}").parse().unwrap())
}

prop_compose! {
    /// One of which the job may lack some CPUs.
    fn host()(counts in [1..3u32, 1..3, 1..3, 1..4, 1..3], is_whole: bool, mask: u64) -> String {
        let [package, numa, l3, core, pu] = counts;
        let cpus = (0..counts.iter().product()).filter(|cpu| is_whole || (mask | 1) >> cpu & 1 == 1);
        format!("package:{package} numa:{numa} l3:{l3} core:{core} pu:{pu} cpus:{}", CpuSet::from_iter(cpus))
    }
}

prop_compose! {
    fn exclusive()(
        object in prop::option::of(select(OBJECTS)), level in select(CPUS), count in 1..4u32, spreads: bool,
    ) -> Placement {
        let binding = Some(Binding::Units { unit: Unit { level, count }, overload: Overload::Share, spreads });
        Placement { mapping: Mapping { object: object.map(Unit::from), ..Mapping::default() }, binding, ..Placement::default() }
    }
}

/// The CPUs of ranks with these numbers of threads, and the claims on them.
fn pin(placement: &Placement, host: Option<Synthetic>, threads: &[u32]) -> (Vec<Option<CpuSet>>, Claims) {
    let ranks =
        Vec::from_iter((0..).zip(threads).map(|(rank, &threads)| LocalRank { rank, program: 0, threads }));
    let mut claims = Claims::new(host);
    (Layout::new(placement, Topology::new(host)).unwrap().pin(&ranks, &mut claims).unwrap(), claims)
}

fn capacity(placement: &Placement, host: Option<Synthetic>) -> Capacity {
    Layout::new(placement, Topology::new(host)).unwrap().capacity()
}

fn are_disjoint(places: &[Option<CpuSet>]) -> bool {
    let cpus = Vec::from_iter(places.iter().flatten().flat_map(|place| place.iter()));
    CpuSet::from_iter(cpus.iter().copied()).count() as usize == cpus.len()
}

fn sorted(places: &[Option<CpuSet>]) -> Vec<Option<String>> {
    let mut texts = Vec::from_iter(places.iter().map(|place| place.map(|cpus| cpus.to_string())));
    texts.sort();
    texts
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn ranks_get_whole_units_and_share_none_while_the_host_has_room(host in host(), placement in exclusive(), ranks in 1..20usize) {
        let (host, Some(Binding::Units { unit, .. })) = (present(&host), placement.binding.clone()) else { unreachable!() };
        let (topology, room) = (Topology::new(host), capacity(&placement, host).units as usize);
        let (places, _claims) = pin(&placement, host, &vec![1; ranks]);
        for cpus in places.iter().map(|place| place.unwrap()) {
            prop_assert_eq!(cpus.without(topology.affinity()).count(), 0);
            prop_assert!(room == 0 || topology.instances(unit.level, cpus).count() == unit.count as usize);
        }
        prop_assert!(ranks > room || are_disjoint(&places));
    }

    #[test]
    fn two_jobs_never_share_a_core(host in host(), placements in [exclusive(), exclusive()], ranks in [1..6usize, 1..6]) {
        let host = present(&host);
        prop_assume!(placements.iter().all(|placement| capacity(placement, host).units > 0));
        let [(first, _held), (second, _)] = [0, 1].map(|job| pin(&placements[job], host, &vec![1; ranks[job]]));
        prop_assert!(first.iter().flatten().all(|one| second.iter().flatten().all(|other| !one.intersects(*other))));
    }

    #[test]
    fn each_object_gets_its_number_of_ranks(host in host(), level in select(OBJECTS), each in 1..4u32, mut placement in exclusive()) {
        placement.mapping = Mapping { object: Some(level.into()), ranks_per_object: Some(each), ..Mapping::default() };
        let host = present(&host);
        let objects = Vec::from_iter(Topology::new(host).instances(level, Topology::new(host).affinity()));
        prop_assert_eq!(capacity(&placement, host).objects as usize, objects.len());
        let (places, _) = pin(&placement, host, &vec![1; objects.len() * each as usize]);
        for (places, object) in places.chunks(each as usize).zip(objects) {
            prop_assert!(places.iter().all(|cpus| cpus.unwrap().without(object).count() == 0));
        }
    }

    #[test]
    fn ranking_only_reorders_a_hosts_places(host in host(), mut placement in exclusive(), level in select(OBJECTS), ranks in 1..20usize) {
        let host = present(&host);
        let (mapped, _) = pin(&placement, host, &vec![1; ranks]);
        for order in [RankOrder::Fill, RankOrder::Cycle(level)] {
            placement.ranking.order = Some(order);
            let (ranked, _) = pin(&placement, host, &vec![1; ranks]);
            prop_assert_eq!(sorted(&ranked), sorted(&mapped));
            let (topology, cpus) = (Topology::new(host), ranked.iter().map(|cpus| cpus.unwrap().first().unwrap()));
            let mut seen = HashMap::new();
            let round = |cpu| *seen.entry(topology.instance(level, cpu)).and_modify(|ranks| *ranks += 1).or_insert(0);
            prop_assert!(match order {
                RankOrder::Fill => cpus.is_sorted_by_key(|cpu| topology.sort_key(cpu)),
                RankOrder::Cycle(_) => cpus.map(round).is_sorted(),
            }, "{order:?}");
        }
    }

    #[test]
    fn shares_cover_the_host_and_have_a_core_for_each_thread(host in host(), threads in vec(1..5u32, 1..12)) {
        let (host, placement) = (present(&host), Placement { binding: Some(Binding::Shares), ..Placement::default() });
        let (topology, (places, _)) = (Topology::new(host), pin(&placement, host, &threads));
        let (all, cores) = (topology.affinity(), |cpus| topology.instances(Level::Core, cpus).count() as u32);
        prop_assert_eq!(CpuSet::from_iter(places.iter().flat_map(|cpus| cpus.unwrap().iter())), all);
        prop_assert_eq!(are_disjoint(&places), threads.len() <= all.count() as usize);
        if threads.iter().sum::<u32>() <= cores(all) {
            prop_assert!(places.iter().zip(threads).all(|(cpus, threads)| cores(cpus.unwrap()) >= threads));
        }
    }

    #[test]
    fn hosts_keep_their_slots_through_mapping_and_ranking(
        entries in vec(("[a-d]", 1..5u32), 1..7), mapped in select(TURNS), ranked in select(TURNS), objects in 1..4u32,
    ) {
        let hosts = Vec::from_iter(entries.iter().cloned().map(|(name, slots)| Host { name, slots }));
        let mapping = Mapping { turn: mapped, ..Mapping::default() };
        let placement = Placement { mapping, ranking: Ranking { turn: Some(ranked), order: None }, ..Placement::default() };
        let fitted = placement.fit(&hosts, |_| Capacity { objects, units: 1, cycle: objects });
        let slots = crate::hosts::slots(&hosts) as usize;
        let names = |list, by_node| Vec::from_iter(deal(list, by_node).take(slots).map(|host| host.name.as_str()));
        let (mut all, mut placed) = (names(&hosts, false), names(&fitted, mapped == Turn::One));
        // No host begins a turn before every other has begun its previous one, or has run out.
        let is_in_turns = |names: &[&str], turn| {
            let size = match turn { Turn::Slots => slots, Turn::One => 1, Turn::Objects => objects as usize };
            let before = |index: usize| names[..index].iter().filter(|&&name| name == names[index]).count();
            (0..slots).map(|index| before(index) / size).is_sorted()
                && (1..slots).all(|index| before(index) % size == 0 || names[index] == names[index - 1])
        };
        prop_assert!(is_in_turns(&placed, mapped), "{placed:?}");
        prop_assert!(is_in_turns(&names(&hosts, true), Turn::One));
        placement.rank(&mut placed, |_| objects);
        prop_assert!(is_in_turns(&placed, ranked), "{placed:?}");
        all.sort();
        placed.sort();
        prop_assert_eq!(all, placed);
    }
}

#[test]
fn jobs_start_at_the_least_used_shared_place() {
    let binding =
        Some(Binding::Units { unit: Level::Package.into(), overload: Overload::Share, spreads: false });
    let (host, placement) = (present("package:2"), Placement { binding, ..Placement::default() });
    let jobs = [1, 1, 1, 3].map(|ranks| pin(&placement, host, &vec![1; ranks]));
    let cpus = jobs.iter().flat_map(|(places, _)| places).map(|cpus| cpus.unwrap().first().unwrap());
    assert_eq!(Vec::from_iter(cpus), [0, 1, 0, 1, 0, 1]);
}
