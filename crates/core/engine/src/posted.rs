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

    /// What [`Self::take`] would give, if that is quick to tell.
    pub fn foresee(&self, envelope: &Envelope) -> Option<OpId> {
        let found = self.fresh[self.head..].iter().take(SCAN).find(|(pattern, _)| pattern.accepts(envelope));
        found.filter(|_| self.indexed == 0).map(|&(_, receive)| receive)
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
        if self.indexed == 0 {
            return None;
        }
        let shape = self.indexed_by_shape.iter().position(|&count| count == self.indexed).or_else(|| {
            let oldest = |shape| self.chains.get(&Pattern::of(envelope, shape)).map(|it| it.first as usize);
            let shapes = (0..SHAPES).filter(|&shape| self.indexed_by_shape[shape] > 0);
            shapes.filter_map(|shape| Some((self.nodes[oldest(shape)?].order, shape))).min().map(|it| it.1)
        })?;
        self.unlink(Pattern::of(envelope, shape), |chain| chain.first)
    }

    fn index_fresh(&mut self) {
        for (pattern, OpId(receive)) in self.fresh.drain(..).skip(mem::take(&mut self.head)) {
            self.ever_indexed += 1;
            self.indexed += 1;
            self.indexed_by_shape[pattern.shape()] += 1;
            let chain = self.chains.entry(pattern).or_insert(Chain { first: receive, last: receive });
            if self.nodes.len() <= receive as usize {
                self.nodes.resize(receive as usize + 1, Node::default());
            }
            self.nodes[receive as usize] = Node { order: self.ever_indexed, before: chain.last, next: 0 };
            self.nodes[chain.last as usize].next = receive;
            chain.last = receive;
        }
    }

    /// Removes one of the receives with a pattern, if there are any.
    #[inline(always)]
    fn unlink(&mut self, pattern: Pattern, choose: impl FnOnce(&Chain) -> u32) -> Option<OpId> {
        let Entry::Occupied(mut entry) = self.chains.entry(pattern) else { return None };
        let receive = choose(entry.get());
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
        Some(OpId(receive))
    }

    /// Withdraws a receive that has not been matched.
    pub fn remove(&mut self, pattern: Pattern, receive: OpId) {
        self.index_fresh();
        self.unlink(pattern, |_| receive.0).expect("it is indexed");
    }
}
