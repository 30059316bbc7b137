//! Receives that wait for a message.
//!
//! Most messages match one of the first few receives, so new ones only join a queue. When a message gets past
//! those, the whole queue moves into a hash table, and matching stays constant-time at any depth.

use std::collections::hash_map::Entry;
use std::{iter, mem};

use rustc_hash::FxHashMap;

use crate::envelope::SHAPES;
use crate::{Envelope, OpId, Pattern};

/// How far a search goes before it builds an index.
pub const SCAN: usize = 8;

#[derive(Default)]
pub struct Posted {
    /// From `head` on, these are all newer than those in the index. A `VecDeque` costs a receive 40 more instructions.
    fresh: Vec<(Pattern, OpId)>,
    head: usize,
    chains: FxHashMap<Pattern, Chain>,
    /// By the number of the receive. Only those on a chain mean anything.
    nodes: Vec<Node>,
    indexed: usize,
    indexed_by_shape: [usize; SHAPES],
    ever_indexed: u64,
}

/// The receives with one pattern, oldest first.
#[derive(Clone, Copy)]
struct Chain {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy, Default)]
struct Node {
    order: u64,
    before: u32,
    next: u32,
}

impl Posted {
    #[inline]
    pub fn len(&self) -> usize {
        self.fresh.len() - self.head + self.indexed
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Pattern, receive: OpId) {
        if self.fresh.len() == self.fresh.capacity() {
            self.make_room();
        }
        self.fresh.push((pattern, receive));
    }

    #[cold]
    fn make_room(&mut self) {
        self.fresh.drain(..mem::take(&mut self.head));
        self.fresh.reserve(self.fresh.len().max(64));
    }

    /// All receives, oldest first.
    pub fn in_order(&self) -> Vec<OpId> {
        let members = |&Chain { first, last }| {
            iter::successors(Some(first), move |&at| (at != last).then(|| self.nodes[at as usize].next))
        };
        let mut indexed: Vec<u32> = self.chains.values().flat_map(members).collect();
        indexed.sort_unstable_by_key(|&receive| self.nodes[receive as usize].order);
        indexed
            .into_iter()
            .map(OpId)
            .chain(self.fresh[self.head..].iter().map(|&(_, receive)| receive))
            .collect()
    }

    /// Removes the oldest receive that accepts an envelope.
    #[inline]
    pub fn take(&mut self, envelope: &Envelope) -> Option<OpId> {
        if self.indexed == 0
            && let &(pattern, receive) = self.fresh.get(self.head)?
            && pattern.accepts(envelope)
        {
            self.head += 1;
            return Some(receive);
        }
        self.search(envelope)
    }

    fn search(&mut self, envelope: &Envelope) -> Option<OpId> {
        if let Some(receive) = self.take_indexed(envelope) {
            return Some(receive);
        }
        let fresh = &mut self.fresh[self.head..];
        match fresh.iter().take(SCAN).position(|(pattern, _)| pattern.accepts(envelope)) {
            Some(place) => {
                fresh[..=place].rotate_right(1);
                self.head += 1;
                Some(fresh[0].1)
            }
            None if fresh.len() <= SCAN => None,
            None => {
                self.index_fresh();
                self.take_indexed(envelope)
            }
        }
    }

    fn take_indexed(&mut self, envelope: &Envelope) -> Option<OpId> {
        let shapes = (0..SHAPES).filter(|&shape| self.indexed_by_shape[shape] > 0);
        let oldest_of = |pattern| Some((pattern, self.chains.get(&pattern)?.first));
        let candidates = shapes.filter_map(|shape| oldest_of(Pattern::of(envelope, shape)));
        let (pattern, receive) = candidates.min_by_key(|&(_, receive)| self.nodes[receive as usize].order)?;
        self.unlink(pattern, receive);
        Some(OpId(receive))
    }

    fn index_fresh(&mut self) {
        for (pattern, OpId(receive)) in self.fresh.drain(..).skip(mem::take(&mut self.head)) {
            self.ever_indexed += 1;
            self.indexed += 1;
            self.indexed_by_shape[pattern.shape()] += 1;
            let chain = self.chains.entry(pattern).or_insert(Chain { first: receive, last: receive });
            self.nodes.resize(self.nodes.len().max(receive as usize + 1), Node::default());
            self.nodes[receive as usize] = Node { order: self.ever_indexed, before: chain.last, next: 0 };
            self.nodes[chain.last as usize].next = receive;
            chain.last = receive;
        }
    }

    fn unlink(&mut self, pattern: Pattern, receive: u32) {
        let Entry::Occupied(mut entry) = self.chains.entry(pattern) else { unreachable!("it is indexed") };
        let (chain, Node { before, next, .. }) = (entry.get_mut(), self.nodes[receive as usize]);
        match (receive == chain.first, receive == chain.last) {
            (true, true) => _ = entry.remove(),
            (true, false) => chain.first = next,
            (false, true) => chain.last = before,
            (false, false) => {
                self.nodes[before as usize].next = next;
                self.nodes[next as usize].before = before;
            }
        }
        self.indexed -= 1;
        self.indexed_by_shape[pattern.shape()] -= 1;
    }

    /// Withdraws a receive that has not been matched.
    pub fn remove(&mut self, pattern: Pattern, receive: OpId) {
        self.index_fresh();
        self.unlink(pattern, receive.0);
    }
}
