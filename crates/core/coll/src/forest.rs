//! Short reductions across hosts.
//!
//! The ranks of some hosts are seldom one subtree of the reduction tree. So a partial result is a *forest*: a
//! value for each whole subtree that those ranks make up, end to end in one message. Forests can merge in any
//! order and still give the tree's bits. If the operation allows any order, a forest is a single value.

use std::ops::Range;

use crate::Party::Local;
use crate::builder::Builder;
use crate::cube::distances;
use crate::tree::Node;
use crate::{Area, Domains, Reduction, Span, bcast, reduce, slots, tuning};

/// The reduction of the ranks at some positions.
struct Forest {
    positions: Range<u32>,
    values: Span,
}

/// One rank's view of one reduction.
pub(crate) struct Forests<'a> {
    pub hosts: &'a Domains,
    pub op: Reduction,
    pub input: Span,
    /// Where the result goes, if this rank gets it.
    pub output: Option<Span>,
}

impl Forests<'_> {
    /// The length of the forest of half the hosts.
    pub fn typical_len(&self) -> usize {
        self.input.times(if self.op.takes_any_order() { 1 } else { self.hosts.trees_in_half() }).len
    }

    pub fn reduce(&self, b: &mut Builder, root: u32) {
        let ours = self.reduce_host(b, root);
        b.across(self.hosts, 0, root, |b| {
            self.up_tree(b, self.hosts.of(root), |host| self.hosts.start(host), ours);
        });
    }

    pub fn allreduce(&self, b: &mut Builder, output: Span) {
        let ours = self.reduce_host(b, 0);
        b.across(self.hosts, 0, 0, |b| match b.has_slots() {
            true => self.exchange(b, ours),
            false => self.double(b, ours, output),
        });
        b.inside(self.hosts, |b| bcast::local(b, 0, output, self.op.unit));
    }

    /// Leaves the host's forest with its leader.
    fn reduce_host(&self, b: &mut Builder, root: u32) -> Forest {
        let (host, position) = (self.hosts.of(b.rank), self.hosts.position(b.rank));
        let leader = self.hosts.local_rank(self.hosts.leader(host, 0, root));
        let positions = self.hosts.start(host)..self.hosts.start(host + 1);
        if b.levels.is_some() && positions.len() > 1 && self.len(positions.clone()) == self.input.len {
            let values = (self.hosts.local_rank(b.rank) == leader).then(|| b.scratch(self.input.len));
            b.inside(self.hosts, |b| reduce::local(b, self.op, leader, self.input, values));
            return Forest { positions, values: values.unwrap_or(Span::EMPTY) };
        }
        let mine = Forest { positions: position..position + 1, values: self.input };
        b.inside(self.hosts, |b| {
            self.up_tree(b, leader, |local_rank| self.hosts.start(host) + local_rank, mine)
        })
    }

    /// `start` gives the first place that a rank of the team stands for.
    fn up_tree(&self, b: &mut Builder, root: u32, start: impl Fn(u32) -> u32, mut mine: Forest) -> Forest {
        let node = Node::new(b, root, tuning::fan(b, self.input.len));
        for level in &node.levels {
            let me = b.rank;
            let children = level.iter().filter(|subtree| subtree.leader != me);
            let theirs =
                children.map(|it| self.receive(b, it.leader, start(it.ranks.start)..start(it.ranks.end)));
            let theirs = theirs.collect();
            mine = self.merge(b, mine, theirs);
        }
        if let Some(parent) = node.parent {
            b.send(parent, mine.values);
        }
        mine
    }

    /// Each leader publishes its forest in a slot, and merges them all.
    fn exchange(&self, b: &mut Builder, mine: Forest) {
        let positions = (0..b.size).map(|host| self.hosts.start(host)..self.hosts.start(host + 1));
        let mut all: Vec<_> =
            positions.map(|it| Forest { values: b.scratch(self.len(it.clone())), positions: it }).collect();
        slots::allgather(b, mine.values, |host| all[host as usize].values, self.op.unit);
        let mine = all.swap_remove(b.rank as usize);
        self.merge(b, mine, all);
    }

    /// Recursive doubling among the hosts. The first ones pair up beforehand, to leave a power of two.
    fn double(&self, b: &mut Builder, mut mine: Forest, output: Span) {
        let corners = 1 << b.size.ilog2();
        let pairs = b.size - corners;
        let host = |corner: u32| corner + corner.min(pairs);
        let corner = b.rank - b.rank.div_ceil(2).min(pairs);
        let start = |host| self.hosts.start(host);
        if b.rank != host(corner) {
            b.send(Local(b.rank - 1), mine.values);
            b.wait();
            return b.receive(Local(b.rank - 1), output);
        }
        if corner < pairs {
            let theirs = self.receive(b, b.rank + 1, start(b.rank + 1)..start(b.rank + 2));
            mine = self.merge(b, mine, vec![theirs]);
        }
        for distance in distances(corners) {
            let partner = corner ^ distance;
            let first = partner - partner % distance;
            b.send(Local(host(partner)), mine.values);
            let theirs = self.receive(b, host(partner), start(host(first))..start(host(first + distance)));
            mine = self.merge(b, mine, vec![theirs]);
        }
        if corner < pairs {
            b.send(Local(b.rank + 1), output);
        }
    }

    fn receive(&self, b: &mut Builder, from: u32, positions: Range<u32>) -> Forest {
        let values = b.scratch(self.len(positions.clone()));
        b.receive(Local(from), values);
        Forest { positions, values }
    }

    /// Ends the round, and merges forests whose positions adjoin. Their values are used up.
    fn merge(&self, b: &mut Builder, mine: Forest, mut forests: Vec<Forest>) -> Forest {
        b.wait();
        forests.push(mine);
        forests.sort_by_key(|forest| forest.positions.start);
        let positions = forests[0].positions.start..forests[forests.len() - 1].positions.end;
        let output = self.output.filter(|_| positions.len() == self.hosts.sorted().len());
        let values = output.unwrap_or_else(|| b.scratch(self.len(positions.clone())));

        let mut operands = Vec::new();
        let trees = if self.op.takes_any_order() {
            operands.extend((0..).zip(forests).map(|(leaf, forest)| (leaf, forest.values)));
            std::iter::once(0..operands.len() as u32).collect()
        } else {
            for Forest { positions, values } in forests {
                let firsts = self.hosts.trees(positions).into_iter().map(|tree| tree.start);
                operands.extend(firsts.zip(self.each(values)));
            }
            operands.sort_by_key(|&(first, _)| first);
            self.hosts.trees(positions.clone())
        };
        let below = |end| operands.partition_point(|&(first, _)| first < end);
        for (tree, into) in trees.into_iter().zip(self.each(values)) {
            let value = self.evaluate(b, &operands[below(tree.start)..below(tree.end)], Some(into));
            b.copy(value, into);
        }
        Forest { positions, values }
    }

    /// Reduces the parts of one subtree, each given with its first rank. Returns where the result is.
    fn evaluate(&self, b: &mut Builder, operands: &[(u32, Span)], into: Option<Span>) -> Span {
        let [(first, _), .., (last, _)] = *operands else { return operands[0].1 };
        let middle = first + (1 << (last - first).ilog2());
        let (left, right) = operands.split_at(operands.partition_point(|&(rank, _)| rank < middle));
        let (left, right) = (self.evaluate(b, left, None), self.evaluate(b, right, None));
        let into = into.unwrap_or(if right.area == Area::Scratch { right } else { left });
        b.reduce(self.op, left, right, into);
        into
    }

    fn len(&self, positions: Range<u32>) -> usize {
        self.input
            .times(if self.op.takes_any_order() { 1 } else { self.hosts.trees(positions).len() as u32 })
            .len
    }

    fn each(&self, values: Span) -> impl Iterator<Item = Span> + use<> {
        let first = values.part(0..self.input.len);
        (0..).map(move |index| first.nth(index))
    }
}
