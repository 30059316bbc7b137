//! Short blocks that travel in one bundle for each host, and so lie in the order of their ranks' positions.

use crate::builder::Builder;
use crate::span::Blocks;
use crate::{Domains, Span};

/// One rank's view of a vector of blocks, sorted by host.
pub(crate) struct Bundles<'a> {
    hosts: &'a Domains,
    by_rank: &'a Blocks,
    by_position: Blocks,
    /// Each host's bundle.
    pub by_host: Blocks,
    /// The blocks in the bundle of this rank's host.
    pub by_local_rank: Blocks,
    /// The local rank of that host's leader.
    pub leader: u32,
    /// The whole vector, sorted by host, if this rank holds it.
    pub sorted: Option<Span>,
    /// Its host's bundle, if this rank is the leader or holds the whole vector.
    pub bundle: Option<Span>,
}

impl<'a> Bundles<'a> {
    /// `all` is the vector in rank order, if this rank holds it. It is the sorted one too if the order is the same.
    pub fn new(
        b: &mut Builder,
        hosts: &'a Domains,
        by_rank: &'a Blocks,
        root: u32,
        all: Option<Span>,
    ) -> Self {
        let host = hosts.of(b.rank);
        let by_position = by_rank.of_ranks(hosts.sorted());
        let by_host =
            Blocks::At((0..=hosts.count()).map(|host| by_position.start(hosts.start(host))).collect());
        let leader = hosts.leader(host, 0, root);
        let sorted = all.map(|all| if hosts.in_blocks() { all } else { b.scratch(all.len) });
        let bundle = match sorted {
            Some(sorted) => Some(sorted.part(by_host.of(host))),
            None => (leader == b.rank).then(|| b.scratch(by_host.of(host).len())),
        };
        let by_local_rank = by_rank.of_ranks(hosts.members(host));
        Self {
            hosts,
            by_rank,
            by_position,
            by_host,
            by_local_rank,
            leader: hosts.local_rank(leader),
            sorted,
            bundle,
        }
    }

    /// Each block's span in `all` and in the sorted vector, unless they are one vector.
    pub fn pairs(&self, all: Option<Span>) -> impl Iterator<Item = (Span, Span)> {
        all.zip(self.sorted).filter(|(all, sorted)| all != sorted).into_iter().flat_map(
            move |(all, sorted)| {
                let ranks = (0..).zip(self.hosts.sorted());
                ranks.map(move |(position, &rank)| {
                    (all.part(self.by_rank.of(rank)), sorted.part(self.by_position.of(position)))
                })
            },
        )
    }

    /// Copies the sorted vector into `all`, but for a block that is `mine` and so is there already.
    pub fn restore(&self, b: &mut Builder, all: Option<Span>, mine: Span) {
        self.pairs(all).filter(|&(block, _)| block != mine).for_each(|(block, sorted)| b.copy(sorted, block));
    }
}
