//! The head's table of hosts: which ranks go where, and which agent starts which. No I/O.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tutti_error::Result;
use tutti_pmi::{Host, Program};

use crate::Settings;
use crate::head::remote_shell::RemoteShell;
use crate::options::hosts;
use crate::placement::Turn;
use crate::protocol::{HostId, Order, ROOT};

/// How many agents each agent starts, by default.
const FAN_OUT: u32 = 32;

struct HostEntry {
    name: String,
    /// The host whose agent started this one's, once it has one. The root is its own.
    parent: Option<HostId>,
    ranks: u32,
}

pub(crate) struct Tree {
    entries: Vec<HostEntry>,
    /// By names in lower case.
    ids: HashMap<String, HostId>,
    /// The hosts that have agents, each after its parent.
    connected: Vec<HostId>,
    /// For programs that name none.
    pub hosts: Arc<[Host]>,
    by_node: bool,
    fan_out: usize,
    shell: RemoteShell,
}

impl Tree {
    /// `own` is the root's host, with the slots that it has if the settings name no hosts.
    pub fn new(own: Host, settings: &Settings, shell: RemoteShell) -> Self {
        // A host that is lost takes those below it along.
        let fan_out = if settings.is_fault_tolerant { u32::MAX } else { FAN_OUT };
        Self {
            entries: vec![HostEntry { name: own.name.clone(), parent: Some(ROOT), ranks: 0 }],
            ids: HashMap::new(),
            connected: vec![ROOT],
            hosts: if settings.hosts.is_empty() { [own].into() } else { settings.hosts.clone() },
            by_node: settings.placement.mapping.turn == Turn::One,
            fan_out: settings.fan_out.unwrap_or(fan_out).max(1) as usize,
            shell,
        }
    }

    pub fn name(&self, host: HostId) -> &str {
        &self.entries[host as usize].name
    }

    pub fn slots(&self) -> u32 {
        hosts::slots(&self.hosts)
    }

    pub fn has_subagents(&self) -> bool {
        self.connected.len() > 1
    }

    /// The host of each rank. Ranks fill the slots that no running rank has, and then go round again.
    pub fn place(&mut self, programs: &[Program]) -> Result<Vec<HostId>> {
        let groups = || programs.chunk_by(|one, next| one.hosts == next.hosts);
        let lists = groups().map(|group| &group[0].hosts).chain([&self.hosts]);
        lists.flat_map(|list| list.iter()).try_for_each(|host| self.check(host))?;
        let mut placed = Vec::new();
        for group in groups() {
            let list = if group[0].hosts.is_empty() { &self.hosts } else { &group[0].hosts }.clone();
            let (start, ranks) = (placed.len(), group.iter().map(|program| program.ranks as usize).sum());
            let mut passed = HashMap::new();
            let free = hosts::deal(&list, self.by_node).filter_map(|host| {
                let host = self.id(host);
                let slots = *passed.entry(host).and_modify(|slots| *slots += 1).or_insert(1);
                (slots > self.entries[host as usize].ranks).then_some(host)
            });
            placed.extend(free.take(ranks));
            placed[start..].iter().for_each(|&host| self.entries[host as usize].ranks += 1);
        }
        Ok(placed)
    }

    /// The hosts of the job, in the order of its list.
    pub fn all_hosts(&mut self) -> Result<Vec<HostId>> {
        self.hosts.clone().iter().map(|host| self.check(host).map(|()| self.id(host))).collect()
    }

    /// Frees the slot of one rank.
    pub fn free_slot(&mut self, host: HostId) {
        self.entries[host as usize].ranks -= 1;
    }

    /// The orders that give each of these hosts an agent. The tree fills level by level.
    pub fn connect(&mut self, hosts: &[HostId]) -> Vec<Order> {
        let (mut orders, mut scheduled) = (Vec::new(), Vec::new());
        for &host in hosts {
            let entry = &mut self.entries[host as usize];
            if entry.parent.is_some() {
                continue;
            }
            let name = entry.name.clone();
            if self.shell.is_scheduled(&name) {
                entry.parent = Some(ROOT);
                scheduled.push((host, name));
            } else {
                let parent = self.connected[(self.connected.len() - 1) / self.fan_out];
                entry.parent = Some(parent);
                orders.push(Order::Connect { parent, host, command: self.shell.ssh(&name), name });
            }
            self.connected.push(host);
        }
        // These come first, as they may be the parents of the others.
        [self.shell.orders(&scheduled), orders].concat()
    }

    /// Notes that a host has no agent, and returns it with all that were below it.
    pub fn disconnect(&mut self, host: HostId) -> HashSet<HostId> {
        let mut gone = HashSet::new();
        self.connected.retain(|&other| {
            let parent = &mut self.entries[other as usize].parent;
            let is_gone = parent.take_if(|parent| other == host || gone.contains(parent)).is_some();
            gone.extend(is_gone.then_some(other));
            !is_gone
        });
        // Agents still have routes to these numbers, so a second try gets new ones.
        self.ids.retain(|_, id| !gone.contains(id));
        gone
    }

    /// Keeps spawned ranks from a host that has been lost, unless they name it or it is the last.
    pub fn avoid(&mut self, host: HostId) {
        let others = self.hosts.iter().filter(|it| !it.name.eq_ignore_ascii_case(self.name(host)));
        self.hosts = Some(others.cloned().collect::<Arc<_>>())
            .filter(|it| !it.is_empty())
            .unwrap_or(self.hosts.clone());
    }

    fn check(&self, host: &Host) -> Result {
        if hosts::is_same(&host.name, self.name(ROOT)) { Ok(()) } else { hosts::check_name(&host.name) }
    }

    /// The number of a host, which it gets when it is first named.
    pub fn id(&mut self, host: &Host) -> HostId {
        let name = match &self.shell.own_node {
            _ if !hosts::is_same(&host.name, self.name(ROOT)) => &host.name,
            Some(node) => node,
            None => return ROOT,
        };
        *self.ids.entry(name.to_ascii_lowercase()).or_insert_with(|| {
            self.entries.push(HostEntry { name: name.clone(), parent: None, ranks: 0 });
            (self.entries.len() - 1) as HostId
        })
    }
}
