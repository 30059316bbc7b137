//! Weighted max-min sharing of links among flows.
//!
//! All rates rise together, each in proportion to its weight, and a flow freezes at its cap or when one of its
//! links is full. A change spreads only through links that are *tight*: those that their flows' caps could fill.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// What a flow asks for.
#[derive(Clone, Default)]
pub struct Demand {
    pub cap: f64,
    pub weight: f64,
    pub uses: Vec<Use>,
}

#[derive(Clone, Copy)]
pub struct Use {
    link: usize,
    /// How much of the flow's rate the link is charged.
    usage: f64,
    /// Where the flow is among the link's users.
    place: usize,
}

impl Demand {
    pub fn add(&mut self, link: usize, usage: f64) {
        match self.uses.iter_mut().find(|it| it.link == link) {
            Some(known) => known.usage += usage,
            None => self.uses.push(Use { link, usage, place: 0 }),
        }
    }

    /// The demand of so many equal flows. Its rate is that of each.
    pub fn times(&self, flows: usize) -> Self {
        let uses = self.uses.iter().map(|it| Use { usage: it.usage * flows as f64, ..*it });
        Self { uses: uses.collect(), ..*self }
    }
}

#[derive(Default)]
struct Flow {
    demand: Demand,
    /// Whether it is being solved for, and has not frozen yet.
    is_rising: bool,
}

#[derive(Default)]
struct Link {
    bandwidth: f64,
    users: Vec<usize>,
    /// What it would carry with every user at its cap.
    wanted: f64,
    /// Whether it is among `Shares::reached`. The fields below count only then.
    is_reached: bool,
    /// The bandwidth that frozen flows have left.
    room: f64,
    /// How many users still rise, and the sum of their weights times their usages.
    rising: usize,
    slope: f64,
}

impl Link {
    /// The rate per unit of weight at which it will be full.
    fn level(&self) -> f64 {
        self.room / self.slope
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Limit {
    Cap(usize),
    Link(usize),
}

#[derive(Default)]
pub struct Shares {
    links: Vec<Link>,
    flows: Vec<Flow>,
    /// The links and the flows that the changes since the last solution are known to affect.
    reached: Vec<usize>,
    affected: Vec<usize>,
}

impl Shares {
    pub fn add_link(&mut self, bandwidth: f64) -> usize {
        self.links.push(Link { bandwidth, ..Link::default() });
        self.links.len() - 1
    }

    /// Changes a link from which all flows have been removed.
    pub fn set_bandwidth(&mut self, link: usize, bandwidth: f64) {
        (self.links[link].bandwidth, self.links[link].room) = (bandwidth, bandwidth);
    }

    /// Adds a flow under a small number that no other has.
    pub fn insert(&mut self, flow: usize, mut demand: Demand) {
        for it in &mut demand.uses {
            let link = &mut self.links[it.link];
            it.place = link.users.len();
            link.users.push(flow);
            link.wanted += it.usage * demand.cap;
        }
        self.flows.resize_with(self.flows.len().max(flow + 1), Flow::default);
        self.flows[flow] = Flow { demand, is_rising: true };
        self.affected.push(flow);
    }

    /// Removes a flow, if there is one. It must have been solved for.
    pub fn remove(&mut self, flow: usize) {
        let Some(Flow { demand, .. }) = self.flows.get_mut(flow) else { return };
        let Demand { cap, uses, .. } = std::mem::take(demand);
        for Use { link: number, usage, place } in uses {
            self.reach(number);
            let link = &mut self.links[number];
            link.users.swap_remove(place);
            link.wanted = if link.users.is_empty() { 0.0 } else { link.wanted - usage * cap };
            if let Some(&moved) = link.users.get(place) {
                let uses = self.flows[moved].demand.uses.iter_mut();
                uses.filter(|it| it.link == number).for_each(|it| it.place = place);
            }
        }
    }

    fn reach(&mut self, number: usize) {
        let link = &mut self.links[number];
        if !link.is_reached && link.wanted > link.bandwidth {
            (link.is_reached, link.room, link.rising, link.slope) = (true, link.bandwidth, 0, 0.0);
            self.reached.push(number);
        }
    }

    /// Finds everything that the changes affect.
    fn spread(&mut self) {
        let (mut links_done, mut flows_done) = (0, 0);
        while links_done < self.reached.len() || flows_done < self.affected.len() {
            for &link in &self.reached[links_done..] {
                let is_new = |&&flow: &&usize| !std::mem::replace(&mut self.flows[flow].is_rising, true);
                self.affected.extend(self.links[link].users.iter().filter(is_new));
            }
            links_done = self.reached.len();
            while let Some(&flow) = self.affected.get(flows_done) {
                for index in 0..self.flows[flow].demand.uses.len() {
                    let Demand { weight, ref uses, .. } = self.flows[flow].demand;
                    let Use { link, usage, .. } = uses[index];
                    self.reach(link);
                    self.links[link].rising += 1;
                    self.links[link].slope += usage * weight;
                }
                flows_done += 1;
            }
        }
    }

    /// The rates of all flows that the changes since the last call may have affected.
    pub fn solve(&mut self) -> Vec<(usize, f64)> {
        self.spread();
        // Levels are never negative, so their bits are in their order.
        let entry = |level: f64, limit| Reverse((level.to_bits(), limit));
        let caps = self.affected.iter().map(|&flow| {
            let Demand { cap, weight, .. } = self.flows[flow].demand;
            entry(cap / weight, Limit::Cap(flow))
        });
        let used = self.reached.iter().filter(|&&link| self.links[link].rising > 0);
        let mut limits: BinaryHeap<_> =
            caps.chain(used.map(|&link| entry(self.links[link].level(), Limit::Link(link)))).collect();
        let mut rates = Vec::with_capacity(self.affected.len());
        while rates.len() < self.affected.len()
            && let Some(Reverse((bits, limit))) = limits.pop()
        {
            let level = f64::from_bits(bits);
            match limit {
                Limit::Cap(flow) => rates.extend(self.freeze(flow, f64::INFINITY)),
                Limit::Link(link) if self.links[link].rising == 0 => {}
                // A link's level only rises as its users freeze elsewhere, so it is brought up to date late.
                Limit::Link(link) if self.links[link].level() > level => {
                    limits.push(entry(self.links[link].level(), limit));
                }
                Limit::Link(link) => {
                    for place in 0..self.links[link].users.len() {
                        rates.extend(self.freeze(self.links[link].users[place], level));
                    }
                }
            }
        }
        self.affected.clear();
        self.reached.drain(..).for_each(|link| self.links[link].is_reached = false);
        rates
    }

    fn freeze(&mut self, flow: usize, level: f64) -> Option<(usize, f64)> {
        let Flow { demand, is_rising } = &mut self.flows[flow];
        std::mem::take(is_rising).then(|| {
            let rate = demand.cap.min(demand.weight * level);
            for it in &demand.uses {
                let link = &mut self.links[it.link];
                link.room -= it.usage * rate;
                link.slope -= it.usage * demand.weight;
                link.rising -= 1;
            }
            (flow, rate)
        })
    }
}

#[cfg(test)]
#[path = "share_tests.rs"]
mod tests;
