//! Running an algorithm on some of a group's ranks, as if they were a whole group.
//!
//! This is how collectives span hosts: they are sequences of the one-host algorithms, on three kinds of team.

use std::mem::{replace, take};

use crate::builder::Builder;
use crate::{Hosts, Party, Step};

impl Builder {
    /// Runs `part` on the ranks of this rank's host, numbered by local rank.
    pub fn inside<R>(&mut self, hosts: &Hosts, part: impl FnOnce(&mut Self) -> R) -> R {
        let members = hosts.members(hosts.of(self.rank));
        let member = |local_rank: u32| members[local_rank as usize];
        let spans_hosts = take(&mut self.spans_hosts);
        let result = self.among(hosts.local_rank(self.rank), members.len() as u32, member, part);
        self.spans_hosts = spans_hosts;
        result
    }

    /// Runs `part` on each host's [leader](Hosts::leader) in a lane, numbered by host. Others skip it.
    pub fn across(&mut self, hosts: &Hosts, lane: u32, root: u32, part: impl FnOnce(&mut Self)) {
        let (host, leader) = (hosts.of(self.rank), |host| hosts.leader(host, lane, root));
        if leader(host) == self.rank {
            self.among(host, hosts.count(), leader, part);
        }
    }

    /// Runs `part` on all ranks, numbered by position, so that near partners share a host.
    pub fn sorted_by_host<R>(&mut self, hosts: &Hosts, part: impl FnOnce(&mut Self) -> R) -> R {
        self.among(hosts.position(self.rank), self.size, |position| hosts.sorted()[position as usize], part)
    }

    /// This rank is number `rank` in a team of `size`, and `member` gives each number's rank in the group.
    fn among<R>(
        &mut self,
        rank: u32,
        size: u32,
        member: impl Fn(u32) -> u32,
        part: impl FnOnce(&mut Self) -> R,
    ) -> R {
        self.wait();
        let first = self.steps().len();
        let numbers = (replace(&mut self.rank, rank), replace(&mut self.size, size));
        let surroundings = (take(&mut self.remote_size), take(&mut self.hosts));
        let result = part(self);
        self.wait();
        (self.rank, self.size) = numbers;
        (self.remote_size, self.hosts) = surroundings;
        for step in &mut self.steps()[first..] {
            if let Step::Send { to: Party::Local(peer), .. }
            | Step::Receive { from: Party::Local(peer), .. }
            | Step::ReceiveReduce { from: Party::Local(peer), .. } = step
            {
                *peer = member(*peer);
            }
        }
        result
    }
}
