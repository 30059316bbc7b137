//! Receives that wait for a message.
//!
//! Most messages match one of the first few receives, so new ones only join a queue. When a message gets past
//! those, the whole queue moves into a hash table, and matching stays constant-time at any depth.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use slab::Slab;

use crate::envelope::SHAPES;
use crate::{Envelope, OpId, Pattern};

/// How far a search goes before it builds an index.
pub const SCAN: usize = 8;

#[derive(Default)]
pub struct Posted {
    /// All newer than those in the index.
    fresh: VecDeque<(Pattern, OpId)>,
    chains: FxHashMap<Pattern, Chain>,
    nodes: Slab<Node>,
    indexed_by_shape: [usize; SHAPES],
    ever_indexed: u64,
}

/// The receives with one pattern, oldest first.
#[derive(Clone, Copy)]
struct Chain {
    first: u32,
    last: u32,
}

struct Node {
    order: u64,
    receive: OpId,
    next: u32,
}

impl Posted {
    #[inline]
    pub fn len(&self) -> usize {
        self.fresh.len() + self.nodes.len()
    }

    #[inline]
    pub fn push(&mut self, pattern: Pattern, receive: OpId) {
        self.fresh.push_back((pattern, receive));
    }

    /// All receives, oldest first.
    pub fn in_order(&self) -> Vec<OpId> {
        let mut indexed: Vec<&Node> = self.nodes.iter().map(|(_, node)| node).collect();
        indexed.sort_unstable_by_key(|node| node.order);
        indexed
            .iter()
            .map(|node| node.receive)
            .chain(self.fresh.iter().map(|&(_, receive)| receive))
            .collect()
    }

    /// Removes the oldest receive that accepts an envelope.
    #[inline]
    pub fn take(&mut self, envelope: &Envelope) -> Option<OpId> {
        if self.nodes.is_empty() && self.fresh.front()?.0.accepts(envelope) {
            return self.fresh.pop_front().map(|(_, receive)| receive);
        }
        self.search(envelope)
    }

    fn search(&mut self, envelope: &Envelope) -> Option<OpId> {
        if let Some(receive) = self.take_indexed(envelope) {
            return Some(receive);
        }
        match self.fresh.iter().take(SCAN).position(|(pattern, _)| pattern.accepts(envelope)) {
            Some(place) => self.fresh.remove(place).map(|(_, receive)| receive),
            None if self.fresh.len() <= SCAN => None,
            None => {
                self.index_fresh();
                self.take_indexed(envelope)
            }
        }
    }

    fn take_indexed(&mut self, envelope: &Envelope) -> Option<OpId> {
        let shapes = (0..SHAPES).filter(|&shape| self.indexed_by_shape[shape] > 0);
        let oldest_of =
            |pattern| Some((self.nodes[self.chains.get(&pattern)?.first as usize].order, pattern));
        let candidates = shapes.filter_map(|shape| oldest_of(Pattern::of(envelope, shape)));
        let (_, pattern) = candidates.min_by_key(|&(order, _)| order)?;
        self.unlink(pattern, |_| true)
    }

    fn index_fresh(&mut self) {
        for (pattern, receive) in self.fresh.drain(..) {
            self.ever_indexed += 1;
            self.indexed_by_shape[pattern.shape()] += 1;
            let node = self.nodes.insert(Node { order: self.ever_indexed, receive, next: 0 }) as u32;
            let chain = self.chains.entry(pattern).or_insert(Chain { first: node, last: node });
            self.nodes[chain.last as usize].next = node;
            chain.last = node;
        }
    }

    /// Removes the first receive of a pattern's chain that is `wanted`.
    fn unlink(&mut self, pattern: Pattern, wanted: impl Fn(OpId) -> bool) -> Option<OpId> {
        let Entry::Occupied(mut entry) = self.chains.entry(pattern) else { return None };
        let chain = entry.get_mut();
        let (mut before, mut at) = (None, chain.first);
        while !wanted(self.nodes[at as usize].receive) {
            if at == chain.last {
                return None;
            }
            (before, at) = (Some(at), self.nodes[at as usize].next);
        }
        let node = self.nodes.remove(at as usize);
        match (before, at == chain.last) {
            (None, true) => _ = entry.remove(),
            (None, false) => chain.first = node.next,
            (Some(before), true) => chain.last = before,
            (Some(before), false) => self.nodes[before as usize].next = node.next,
        }
        self.indexed_by_shape[pattern.shape()] -= 1;
        Some(node.receive)
    }

    /// Withdraws a receive. Returns `false` if it has been matched.
    pub fn remove(&mut self, pattern: Pattern, receive: OpId) -> bool {
        self.index_fresh();
        self.unlink(pattern, |other| other == receive).is_some()
    }
}
