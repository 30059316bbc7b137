//! The head's table of hosts: which ranks go where, and which agent starts which. No I/O.

use std::collections::{HashMap, HashSet};

use tutti_error::Result;
use tutti_pmi::{Host, Program};

use crate::protocol::{HostId, Order, ROOT};
use crate::reach::Reach;
use crate::{Settings, hosts};

/// How many agents each agent starts, by default.
const FAN_OUT: u32 = 32;

struct Member {
    name: String,
    /// The host whose agent started this one's, once it has one. The root is its own.
    parent: Option<HostId>,
    ranks: u32,
}

pub(crate) struct Tree {
    members: Vec<Member>,
    /// By names in lower case.
    ids: HashMap<String, HostId>,
    /// The hosts that have agents, each after its parent.
    connected: Vec<HostId>,
    /// For programs that name none.
    hosts: Vec<Host>,
    by_node: bool,
    fan_out: usize,
    reach: Reach,
}

impl Tree {
    /// `own` is the root's host, with the slots that it has if the settings name no hosts.
    pub fn new(own: Host, settings: &Settings, reach: Reach) -> Self {
        Self {
            members: vec![Member { name: own.name.clone(), parent: Some(ROOT), ranks: 0 }],
            ids: HashMap::new(),
            connected: vec![ROOT],
            hosts: if settings.hosts.is_empty() { vec![own] } else { settings.hosts.clone() },
            by_node: settings.by_node,
            fan_out: settings.fan_out.unwrap_or(FAN_OUT).max(1) as usize,
            reach,
        }
    }

    pub fn name(&self, host: HostId) -> &str {
        &self.members[host as usize].name
    }

    pub fn slots(&self) -> u32 {
        hosts::slots(&self.hosts)
    }

    pub fn has_branches(&self) -> bool {
        self.connected.len() > 1
    }

    /// The host of each rank. Ranks fill the slots that no running rank has, and then go round again.
    pub fn place(&mut self, programs: &[Program]) -> Result<Vec<HostId>> {
        let mut lists = Vec::new();
        for program in programs {
            let list = if program.hosts.is_empty() { &self.hosts } else { &program.hosts }.clone();
            lists.push(list.iter().map(|host| Ok((self.id(host)?, host.slots))).collect::<Result<Vec<_>>>()?);
        }
        let mut placed = Vec::new();
        for (program, list) in programs.iter().zip(lists) {
            let mut taken: Vec<_> = self.members.iter().map(|member| member.ranks).collect();
            let is_free = |&host: &HostId| {
                let left = taken[host as usize].checked_sub(1);
                left.inspect(|&left| taken[host as usize] = left).is_none()
            };
            for host in hosts::deal(&list, self.by_node).filter(is_free).take(program.ranks as usize) {
                self.members[host as usize].ranks += 1;
                placed.push(host);
            }
        }
        Ok(placed)
    }

    /// Frees the slot of one rank.
    pub fn vacate(&mut self, host: HostId) {
        self.members[host as usize].ranks -= 1;
    }

    /// The orders that give each of these hosts an agent. The tree fills level by level.
    pub fn connect(&mut self, hosts: &[HostId]) -> Vec<Order> {
        let mut orders = Vec::new();
        for &host in hosts {
            let member = &mut self.members[host as usize];
            if member.parent.is_none() {
                let parent = self.connected[(self.connected.len() - 1) / self.fan_out];
                member.parent = Some(parent);
                self.connected.push(host);
                let (name, command) = (member.name.clone(), self.reach.command(&member.name));
                orders.push(Order::Connect { parent, host, name, command });
            }
        }
        orders
    }

    /// Notes that a host has no agent, and returns it with all that were below it.
    pub fn disconnect(&mut self, host: HostId) -> HashSet<HostId> {
        let mut gone = HashSet::new();
        self.connected.retain(|&other| {
            let parent = &mut self.members[other as usize].parent;
            let is_gone = parent.take_if(|parent| other == host || gone.contains(parent)).is_some();
            gone.extend(is_gone.then_some(other));
            !is_gone
        });
        // Agents still have routes to these numbers, so a second try gets new ones.
        self.ids.retain(|_, id| !gone.contains(id));
        gone
    }

    fn id(&mut self, host: &Host) -> Result<HostId> {
        if hosts::is_same(&host.name, self.name(ROOT)) {
            return Ok(ROOT);
        }
        hosts::check_name(&host.name)?;
        Ok(*self.ids.entry(host.name.to_ascii_lowercase()).or_insert_with(|| {
            self.members.push(Member { name: host.name.clone(), parent: None, ranks: 0 });
            (self.members.len() - 1) as HostId
        }))
    }
}
