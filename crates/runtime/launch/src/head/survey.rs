//! Asking the hosts what they can take, before a job is placed that depends on their hardware. No I/O.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tutti_error::Result;
use tutti_pmi::{Host, Launch};

use crate::head::tree::Tree;
use crate::options::hosts;
use crate::placement::Placement;
use crate::placement::hosts::Capacity;
use crate::protocol::{HostId, Order};
use crate::start::binding::topology_variable;

#[derive(Default)]
pub(crate) struct Survey {
    /// The job, until it can be placed.
    waiting: Option<Launch>,
    awaited: BTreeSet<HostId>,
    capacities: HashMap<HostId, Capacity>,
}

impl Survey {
    /// Also gives the orders that reach and ask every host that the job could use.
    pub fn start(launch: &Launch, placement: &Placement, tree: &mut Tree) -> Result<(Self, Vec<Order>)> {
        let all = tree.all_hosts()?;
        let mut orders = tree.connect(&all);
        orders.push(Order::Survey {
            placement: placement.clone(),
            topology: topology_variable(launch).cloned(),
        });
        let awaited = all.into_iter().collect();
        Ok((Self { waiting: Some(launch.clone()), awaited, capacities: HashMap::new() }, orders))
    }

    pub fn is_open(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn abandon(&mut self) {
        self.waiting = None;
    }

    /// After the last answer, gives the job. Its lists of hosts, and the tree's, then have the slots that fit.
    pub fn add(
        &mut self,
        host: HostId,
        capacity: Capacity,
        placement: &Placement,
        tree: &mut Tree,
    ) -> Option<Launch> {
        self.capacities.insert(host, capacity);
        self.awaited.remove(&host);
        let mut launch = self.waiting.take_if(|_| self.awaited.is_empty())?;
        let common = tree.hosts.clone();
        let mut fitted = HashMap::<_, Arc<[Host]>>::new();
        let mut fit = |list: &Arc<[Host]>| {
            let new = || placement.fit(list, |host| self.capacities[&tree.id(host)]).into();
            fitted.entry(list.clone()).or_insert_with(new).clone()
        };
        let common = fit(&common);
        for program in &mut launch.programs {
            program.hosts = fit(&program.hosts);
            if program.ranks == 0 {
                program.ranks = hosts::slots(if program.hosts.is_empty() { &common } else { &program.hosts });
            }
        }
        tree.hosts = common;
        Some(launch)
    }

    /// How many instances a host's ranks are numbered across.
    pub fn cycle(&self, host: HostId) -> u32 {
        self.capacities.get(&host).map_or(1, |capacity| capacity.cycle)
    }
}
