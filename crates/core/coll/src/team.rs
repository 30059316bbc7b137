//! Running an algorithm on some of a group's ranks, as if they were a whole group.
//!
//! This is how collectives span hosts: they are sequences of the one-host algorithms, on three kinds of team.

use std::mem::{replace, take};

use crate::builder::Builder;
use crate::{Domains, Party, Step};

impl Builder {
    /// Runs `part` on the ranks of this rank's host, numbered by local rank.
    pub fn inside<R>(&mut self, hosts: &Domains, part: impl FnOnce(&mut Self) -> R) -> R {
        let members = hosts.members(hosts.of(self.rank));
        let member = |local_rank: u32| members[local_rank as usize];
        let (spans_hosts, levels) = (take(&mut self.spans_hosts), self.levels.clone());
        self.levels =
            levels.as_ref().map(|levels| levels.iter().skip(usize::from(!spans_hosts)).cloned().collect());
        let result = self.among(hosts.local_rank(self.rank), members.len() as u32, member, part);
        (self.spans_hosts, self.levels) = (spans_hosts, levels);
        result
    }

    /// Runs `part` on each host's [leader](Domains::leader) in a lane, numbered by host. Others skip it.
    pub fn across(&mut self, hosts: &Domains, lane: u32, root: u32, part: impl FnOnce(&mut Self)) {
        let (host, leader) = (hosts.of(self.rank), |host| hosts.leader(host, lane, root));
        // Hosts have no rounds in common, so there it is enough if the leaders call this.
        let round = self.round.wrapping_add(u64::from(!self.spans_hosts));
        if leader(host) == self.rank {
            let levels = self.levels.clone();
            self.levels = levels.as_ref().map(|_| [].into());
            self.among(host, hosts.count(), leader, part);
            self.levels = levels;
        }
        self.round = round;
    }

    /// Runs `part` on all ranks, numbered by position, so that near partners share a host.
    pub fn sorted_by_host<R>(&mut self, hosts: &Domains, part: impl FnOnce(&mut Self) -> R) -> R {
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
        let (first_step, first_part) = (self.plan.steps.len(), self.plan.parts.len());
        // The team counts its own rounds, from a number that no other team of this plan comes near.
        let round = self.next_round();
        self.round = round.wrapping_mul(0xd6e8_feb8_6659_fd81);
        let numbers = (replace(&mut self.rank, rank), replace(&mut self.size, size));
        let surroundings = (take(&mut self.remote_size), take(&mut self.hosts));
        let result = part(self);
        self.wait();
        ((self.rank, self.size), self.round) = (numbers, round);
        (self.remote_size, self.hosts) = surroundings;
        for part in &mut self.plan.parts[first_part..] {
            part.rank = member(part.rank);
        }
        for step in &mut self.plan.steps[first_step..] {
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
