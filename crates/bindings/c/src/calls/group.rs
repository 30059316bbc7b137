//! Groups.

use std::cell::Cell;
use std::rc::Rc;

use tutti_error::{Result, ensure};
use tutti_objects::Group;

use super::comm::comparison_code;
use crate::args::{Array, Out};
use crate::entry::Call;
use crate::handle::Handle;

type GroupOut = Out<Handle<Group>>;

impl GroupOut {
    /// Gives the user a new group, or `MPI_GROUP_EMPTY` if it has no members.
    pub(super) fn give_group(self, cx: &Call, group: Rc<Group>) -> Result {
        if group.size() == 0 { self.set(Handle::new(abi::MPI_GROUP_EMPTY)) } else { self.give(cx, group) }
    }
}

pub(super) fn rank_or(rank: Option<u32>, none: i32) -> i32 {
    rank.map_or(none, |rank| rank as i32)
}

pub fn group_size(_: &Call, group: Rc<Group>, size: Out<i32>) -> Result {
    size.set(group.size() as i32)
}

pub fn group_rank(_: &Call, group: Rc<Group>, rank: Out<i32>) -> Result {
    rank.set(rank_or(group.rank(), abi::MPI_UNDEFINED))
}

pub fn group_compare(_: &Call, group1: Rc<Group>, group2: Rc<Group>, result: Out<i32>) -> Result {
    result.set(comparison_code(group1.compare(&group2)))
}

pub fn group_translate_ranks(
    _: &Call,
    group1: Rc<Group>,
    n: usize,
    ranks1: Array<i32>,
    group2: Rc<Group>,
    ranks2: Array<i32>,
) -> Result {
    let size = group1.size() as i32;
    for (index, (from, to)) in ranks1.cells(n)?.iter().zip(ranks2.cells(n)?).enumerate() {
        let rank = from.get();
        if rank == abi::MPI_PROC_NULL {
            to.set(rank);
        } else {
            ensure!((0..size).contains(&rank), Rank, "ranks1[{index}] is {rank}, but group1 has size {size}");
            to.set(rank_or(group2.rank_of(group1.peer(rank as u32)), abi::MPI_UNDEFINED));
        }
    }
    Ok(())
}

pub fn group_union(cx: &Call, group1: Rc<Group>, group2: Rc<Group>, newgroup: GroupOut) -> Result {
    newgroup.give_group(cx, group1.union(&group2))
}

pub fn group_intersection(cx: &Call, group1: Rc<Group>, group2: Rc<Group>, newgroup: GroupOut) -> Result {
    newgroup.give_group(cx, group1.intersection(&group2))
}

pub fn group_difference(cx: &Call, group1: Rc<Group>, group2: Rc<Group>, newgroup: GroupOut) -> Result {
    newgroup.give_group(cx, group1.difference(&group2))
}

fn listed(ranks: &[Cell<i32>]) -> impl Iterator<Item = i64> {
    ranks.iter().map(|rank| rank.get().into())
}

pub fn group_incl(cx: &Call, group: Rc<Group>, n: usize, ranks: Array<i32>, newgroup: GroupOut) -> Result {
    newgroup.give_group(cx, group.include(listed(ranks.cells(n)?))?)
}

pub fn group_excl(cx: &Call, group: Rc<Group>, n: usize, ranks: Array<i32>, newgroup: GroupOut) -> Result {
    newgroup.give_group(cx, group.exclude(listed(ranks.cells(n)?))?)
}

/// The ranks of some ranges. They are made one by one, so a vast range ends at its first bad rank.
fn spanned(ranges: &[Cell<[i32; 3]>]) -> Result<impl Iterator<Item = i64>> {
    let ranges = ranges.iter().map(|range| range.get().map(i64::from));
    for (index, [first, last, stride]) in ranges.clone().enumerate() {
        ensure!(
            stride != 0 && (last - first) * stride >= 0,
            Arg,
            "ranges[{index}] has the stride {stride}, but needs one that leads from {first} to {last}"
        );
    }
    Ok(ranges.flat_map(|[first, last, stride]| {
        (0..=(last - first) / stride).map(move |step| first + step * stride)
    }))
}

pub fn group_range_incl(
    cx: &Call,
    group: Rc<Group>,
    n: usize,
    ranges: Array<[i32; 3]>,
    newgroup: GroupOut,
) -> Result {
    newgroup.give_group(cx, group.include(spanned(ranges.cells(n)?)?)?)
}

pub fn group_range_excl(
    cx: &Call,
    group: Rc<Group>,
    n: usize,
    ranges: Array<[i32; 3]>,
    newgroup: GroupOut,
) -> Result {
    newgroup.give_group(cx, group.exclude(spanned(ranges.cells(n)?)?)?)
}

/// `MPI_GROUP_EMPTY` may be freed too, since any constructor may give it.
pub fn group_free(cx: &Call, group: GroupOut) -> Result {
    cx.get(group.get(), "group")?;
    group.free(cx)
}
