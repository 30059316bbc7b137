//! Reduce, allreduce and reduce-scatter. Every algorithm here combines operands in the one reduction tree.
//!
//! Long vectors need no algorithm of their own across hosts: halving begins with the nearest partner, so a
//! host's ranks have reduced most of a share before it leaves them.

use crate::Party::{Local, Remote};
use crate::builder::Builder;
use crate::butterfly::{double, halve};
use crate::cube::{Cube, Shares, distances};
use crate::forest::Forests;
use crate::span::{Blocks, Excerpt};
use crate::tree::{Node, Subtree};
use crate::{Area, Domains, Reduction, Root, Span, allgather, bcast, scatter, slots, tuning};

pub(crate) fn reduce(b: &mut Builder, op: Reduction, root: Root, len: usize, in_place: bool) {
    let output = Span::receive(0, len);
    match (root, b.remote_size) {
        (Root::ProcNull, _) => {}
        (Root::Here, _) => b.receive(Remote(0), output),
        (Root::Rank(root), None) => {
            let at_root = root == b.rank;
            local(b, op, root, Span::input(len, in_place && at_root), at_root.then_some(output));
        }
        (Root::Rank(root), Some(_)) => to_remote(b, op, root, Span::send(0, len)),
    }
}

pub(crate) fn allreduce(b: &mut Builder, op: Reduction, len: usize, in_place: bool) {
    let (input, output) = (Span::input(len, in_place), Span::receive(0, len));
    if b.remote_size.is_none() {
        return to_all(b, op, input, output);
    }
    to_remote(b, op, 0, input);
    if b.rank == 0 {
        b.receive(Remote(0), output);
        b.wait();
    }
    bcast::local(b, 0, output, op.unit);
}

pub(crate) fn reduce_scatter(b: &mut Builder, op: Reduction, blocks: &Blocks, in_place: bool) {
    let input = Span::input(blocks.start(b.size), in_place);
    let output = Span::receive(0, blocks.of(b.rank).len());
    if b.remote_size.is_some() {
        to_remote(b, op, 0, input);
        let theirs = (b.rank == 0).then(|| b.scratch(input.len));
        if let Some(theirs) = theirs {
            b.receive(Remote(0), theirs);
            b.wait();
        }
        scatter::local(b, 0, blocks, theirs, output);
    } else if b.size == 1 {
        b.copy(input, output);
    } else if tuning::uses_slots(b, input.len, op.unit) {
        slots::reduce_scatter(b, op, |rank| input.part(blocks.of(rank)), output);
    } else if tuning::reduce_scatter_splits(b, input.len) {
        let me = b.rank;
        match b.hosts.clone().filter(|_| op.takes_any_order()) {
            Some(hosts) => b.sorted_by_host(&hosts, |b| {
                halve_and_deliver(b, op, blocks, input, output, me, |rank| hosts.position(rank));
            }),
            None => halve_and_deliver(b, op, blocks, input, output, me, |rank| rank),
        }
    } else {
        let result = b.scratch(input.len);
        to_all(b, op, input, result);
        b.copy(result.part(blocks.of(b.rank)), output);
    }
}

/// Reduces onto every rank of this rank's group.
fn to_all(b: &mut Builder, op: Reduction, input: Span, output: Span) {
    if let Some(hosts) = tuning::reduction_domains(b, input.len) {
        let forests = Forests { hosts: &hosts, op, input, output: Some(output) };
        if tuning::leaders_reduce(b, forests.typical_len(), false) {
            return forests.allreduce(b, output);
        }
    }
    if let Some(domains) = b.hosts.clone().or_else(|| b.caches()) {
        if let Some(ranks) =
            domains.subtree_size().filter(|_| tuning::slices_by_domain(b, input.len, op.unit))
        {
            return by_domain(b, &domains, ranks, op, input, output);
        } else if op.takes_any_order() && b.spans_hosts {
            return b.sorted_by_host(&domains, |b| to_all(b, op, input, output));
        }
    }
    if b.size == 1 {
        b.copy(input, output);
    } else if tuning::uses_slots(b, input.len, op.unit) {
        if tuning::slots_centralize(b, input.len) {
            slots::reduce(b, op, Some(0), input, Some(output));
            slots::bcast(b, 0, output, op.unit);
        } else {
            slots::reduce(b, op, None, input, Some(output));
        }
    } else if tuning::allreduce_splits(b, input.len) {
        halve_and_spread(b, op, input, output);
    } else if tuning::centralizes(b) {
        up_tree(b, op, 0, input, Some(output));
        bcast::local(b, 0, output, op.unit);
    } else {
        double(b, op, input, output);
    }
}

fn halve_and_spread(b: &mut Builder, op: Reduction, input: Span, output: Span) {
    let shares = Shares::of_units(input.len, op.unit);
    halve(b, op, &shares, input, Some(Excerpt::whole(output)));
    let cube = Cube::new(b, 0);
    match b.hosts.clone().filter(|hosts| tuning::allreduce_relays(hosts, input.len / b.size as usize)) {
        Some(hosts) => {
            allgather::relay(b, &hosts, op.unit, |rank| output.part(cube.left_with(&shares, rank)))
        }
        None => cube.spread(b, &shares, output, |_, _| false),
    }
}

/// Each domain has so many `ranks`, which take a share each. They reduce it inside the domain, and then with the other
/// domains. Between hosts these are the messages of [`halve_and_spread`], so it matters not if another host has no slots.
fn by_domain(b: &mut Builder, domains: &Domains, ranks: u32, op: Reduction, input: Span, output: Span) {
    let (shares, lane) = (Shares::of_units(input.len, op.unit), domains.local_rank(b.rank));
    let share = |local_rank| shares.after(ranks / 2, local_rank);
    let mine = output.part(share(lane));
    b.inside(domains, |b| slots::reduce_scatter(b, op, |rank| input.part(share(rank)), mine));
    b.across(domains, lane, 0, |b| match b.spans_hosts {
        true => halve_and_spread(b, op, mine, mine),
        false => to_all(b, op, mine, mine),
    });
    b.inside(domains, |b| slots::allgather(b, mine, |rank| output.part(share(rank)), op.unit));
}

/// Reduces onto this group's leader, which starts to send the result to the remote rank `to`.
/// The round stays open, as that rank may be sending too.
fn to_remote(b: &mut Builder, op: Reduction, to: u32, input: Span) {
    let result = (b.rank == 0).then(|| if b.size == 1 { input } else { b.scratch(input.len) });
    local(b, op, 0, input, result);
    if let Some(result) = result {
        b.send(Remote(to), result);
    }
}

/// Reduces within this rank's group. The root gives `output`.
pub(crate) fn local(b: &mut Builder, op: Reduction, root: u32, input: Span, output: Option<Span>) {
    if let Some(hosts) = tuning::reduction_domains(b, input.len) {
        let forests = Forests { hosts: &hosts, op, input, output };
        if tuning::leaders_reduce(b, forests.typical_len(), forests.typical_len() == input.len) {
            return forests.reduce(b, root);
        } else if op.takes_any_order() && b.spans_hosts {
            return b.sorted_by_host(&hosts, |b| local(b, op, hosts.position(root), input, output));
        }
    }
    if tuning::uses_slots(b, input.len, op.unit) {
        slots::reduce(b, op, Some(root), input, output);
    } else if tuning::rooted_splits(b, input.len) {
        halve_and_gather(b, op, root, input, output);
    } else {
        up_tree(b, op, root, input, output);
    }
}

/// The root must give `output`; other ranks may, to save scratch.
fn up_tree(b: &mut Builder, op: Reduction, root: u32, input: Span, output: Option<Span>) {
    let node = Node::new(b, root, tuning::fan(b, input.len));
    let mut mine = input;
    if node.is_branch() {
        let into = output.unwrap_or_else(|| b.scratch(input.len));
        for level in &node.levels {
            join(b, op, level, mine, into);
            mine = into;
        }
        b.copy(mine, into);
    }
    if let Some(parent) = node.parent {
        b.send(parent, mine);
        b.wait();
    }
}

/// Reduces the results of one level's subtrees, of which this rank's is `mine`.
fn join(b: &mut Builder, op: Reduction, subtrees: &[Subtree], mine: Span, into: Span) {
    if let [left, right] = subtrees {
        let other = if left.leader == b.rank { right.leader } else { left.leader };
        b.combine(op, Local(other), mine, into, other < b.rank);
        return b.wait();
    }
    let mut operands = vec![mine; subtrees.len()];
    for (operand, subtree) in operands.iter_mut().zip(subtrees) {
        if subtree.leader != b.rank {
            *operand = b.temporary(mine.len);
            b.receive(Local(subtree.leader), *operand);
        }
    }
    b.wait();
    let count = operands.len();
    for distance in distances(count as u32).map(|distance| distance as usize) {
        for first in (0..count - distance).step_by(2 * distance) {
            let (left, right) = (operands[first], operands[first + distance]);
            operands[first] = match right.area {
                _ if 2 * distance >= count => into,
                Area::Send(_) => left,
                Area::Receive(_) | Area::Scratch => right,
            };
            b.reduce(op, left, right, operands[first]);
        }
    }
}

fn halve_and_gather(b: &mut Builder, op: Reduction, root: u32, input: Span, output: Option<Span>) {
    let cube = Cube::new(b, 0);
    let shares = Shares::of_units(input.len, op.unit);
    let result = halve(b, op, &shares, input, output.map(Excerpt::whole));
    // Each round empties the half of the remaining corners that the root is not in.
    for distance in distances(b.size).rev() {
        for corner in cube.corners().filter(|corner| corner ^ root < 2 * distance) {
            let partner = corner ^ distance;
            let Some(proxy) = cube.proxy(partner) else { continue };
            if corner ^ root < distance {
                b.receive(proxy, result.at(shares.after(distance, partner)));
            } else {
                b.send(proxy, result.at(shares.after(distance, corner)));
            }
        }
        b.wait();
    }
}

/// Halving with the nearest partner first leaves the blocks in bit-reversed order, so a last round sends each
/// to its rank. This rank's block is number `mine`, and `owner` gives the rank of each.
fn halve_and_deliver(
    b: &mut Builder,
    op: Reduction,
    blocks: &Blocks,
    input: Span,
    output: Span,
    mine: u32,
    owner: impl Fn(u32) -> u32,
) {
    let cube = Cube::new(b, 0);
    let shares = Shares::new(b.size as usize, |rank| blocks.start(rank as u32));
    let direct = b.size == 2 && input.area != output.area;
    let work = direct.then(|| Excerpt { span: output, start: blocks.start(mine) });
    let result = halve(b, op, &shares, input, work);
    let held = cube.corners().flat_map(|corner| shares.items_after(cube.top, corner));
    for block in held.map(|block| block as u32).filter(|&block| block != mine) {
        b.send(Local(owner(block)), result.at(blocks.of(block)));
    }
    match cube.proxy(shares.owner_after(cube.top, mine as usize)) {
        Some(proxy) => b.receive(proxy, output),
        None => b.copy(result.at(blocks.of(mine)), output),
    }
    b.wait();
}
