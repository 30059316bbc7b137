//! Short blocks that travel in one bundle for each host, and so lie in the order of their ranks' places.

use crate::builder::Builder;
use crate::span::Blocks;
use crate::{Hosts, Span};

/// One rank's view of a vector of blocks, lined up host by host.
pub(crate) struct Lineup<'a> {
    hosts: &'a Hosts,
    by_rank: &'a Blocks,
    by_place: Blocks,
    /// Each host's bundle.
    pub by_host: Blocks,
    /// The blocks in the bundle of this rank's host.
    pub by_seat: Blocks,
    /// The seat of that host's leader.
    pub leader: u32,
    /// The whole vector, in line, if this rank holds it.
    pub line: Option<Span>,
    /// Its host's bundle, if this rank is the leader or holds the whole vector.
    pub bundle: Option<Span>,
}

impl<'a> Lineup<'a> {
    /// `all` is the vector in rank order, if this rank holds it. It is the line too if the order is the same.
    pub fn new(b: &mut Builder, hosts: &'a Hosts, by_rank: &'a Blocks, root: u32, all: Option<Span>) -> Self {
        let host = hosts.of(b.rank);
        let by_place = by_rank.of_ranks(hosts.line());
        let by_host = Blocks::At((0..=hosts.count()).map(|host| by_place.start(hosts.start(host))).collect());
        let leader = hosts.leader(host, 0, root);
        let line = all.map(|all| if hosts.in_blocks() { all } else { b.scratch(all.len) });
        let bundle = match line {
            Some(line) => Some(line.part(by_host.of(host))),
            None => (leader == b.rank).then(|| b.scratch(by_host.of(host).len())),
        };
        let by_seat = by_rank.of_ranks(hosts.members(host));
        Self { hosts, by_rank, by_place, by_host, by_seat, leader: hosts.seat(leader), line, bundle }
    }

    /// Each block's span in `all` and in the line, unless they are one vector.
    pub fn pairs(&self, all: Option<Span>) -> impl Iterator<Item = (Span, Span)> {
        all.zip(self.line).filter(|(all, line)| all != line).into_iter().flat_map(move |(all, line)| {
            let ranks = (0..).zip(self.hosts.line());
            ranks.map(move |(place, &rank)| {
                (all.part(self.by_rank.of(rank)), line.part(self.by_place.of(place)))
            })
        })
    }

    /// Copies the line into `all`, but for a block that is `mine` and so is there already.
    pub fn restore(&self, b: &mut Builder, all: Option<Span>, mine: Span) {
        self.pairs(all).filter(|&(block, _)| block != mine).for_each(|(block, lined)| b.copy(lined, block));
    }
}
