//! Weighted max-min sharing of links among flows.
//!
//! All rates rise together, each in proportion to its weight, and a flow freezes at its cap or when one of its
//! links is full. A change spreads only through links that are *tight*: those that their flows' caps could fill.
//!
//! With 100,000 hosts, the time goes into cache misses. So a link is one cache line, a flow holds its links inline, and
//! the flows that a change reaches are solved before the next change is looked at.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use smallvec::SmallVec;

/// What a flow asks for.
#[derive(Clone, Default)]
pub struct Demand {
    pub cap: f64,
    pub weight: f64,
    /// A fat tree of three levels has 12, with the way back.
    pub uses: SmallVec<[Use; 12]>,
}

#[derive(Clone, Copy)]
pub struct Use {
    link: u32,
    /// Where the flow is among the link's users.
    place: u32,
    /// How much of the flow's rate the link is charged.
    usage: f64,
}

impl Use {
    fn link(self) -> usize {
        self.link as usize
    }
}

impl Demand {
    pub fn add(&mut self, link: usize, usage: f64) {
        match self.uses.iter_mut().find(|it| it.link() == link) {
            Some(known) => known.usage += usage,
            None => self.uses.push(Use { link: link as u32, usage, place: 0 }),
        }
    }

    /// The demand of so many equal flows. Its rate is that of each.
    pub fn times(&self, flows: usize) -> Self {
        let mut uses = SmallVec::from_slice(&self.uses);
        uses.iter_mut().for_each(|it: &mut Use| it.usage *= flows as f64);
        Self { uses, ..*self }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// It has its rate, or does not exist.
    #[default]
    Frozen,
    New,
    /// It is being solved for.
    Rising,
}

#[derive(Default)]
#[repr(align(64))]
struct Link {
    bandwidth: f64,
    users: SmallVec<[u32; 2]>,
    /// What it would carry with every user at its cap.
    wanted: f64,
    /// Whether it has lost a user while it was tight, and has not been reached since.
    is_relieved: bool,
    /// Whether it is among `Shares::reached`. The fields below count only then.
    is_reached: bool,
    /// The bandwidth that frozen flows have left.
    room: f64,
    /// How many users still rise, and the sum of their weights times their usages.
    rising: u32,
    slope: f64,
}

const _: () = assert!(size_of::<Link>() == 64);

impl Link {
    fn is_tight(&self) -> bool {
        self.wanted > self.bandwidth
    }

    /// The rate per unit of weight at which it will be full.
    fn level(&self) -> f64 {
        self.room / self.slope
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Limit {
    Cap(u32),
    Link(u32),
}

/// Levels are never negative, so their bits are in their order.
fn entry(level: f64, limit: Limit) -> Reverse<(u64, Limit)> {
    Reverse((level.to_bits(), limit))
}

#[derive(Default)]
pub struct Shares {
    links: Vec<Link>,
    /// By the flows' numbers.
    demands: Vec<Demand>,
    phases: Vec<Phase>,
    /// The changes since the last solution.
    inserted: Vec<u32>,
    relieved: Vec<u32>,
    /// The links and the flows that one of those is known to affect.
    reached: Vec<u32>,
    affected: Vec<u32>,
    limits: BinaryHeap<Reverse<(u64, Limit)>>,
}

impl Shares {
    pub fn add_link(&mut self, bandwidth: f64) -> usize {
        self.links.push(Link { bandwidth, ..Link::default() });
        self.links.len() - 1
    }

    /// Changes a link from which all flows have been removed.
    pub fn set_bandwidth(&mut self, link: usize, bandwidth: f64) {
        self.links[link].bandwidth = bandwidth;
    }

    /// Adds a flow under a small number that no other has.
    pub fn insert(&mut self, flow: usize, mut demand: Demand) {
        for it in &mut demand.uses {
            let link = &mut self.links[it.link()];
            it.place = link.users.len() as u32;
            link.users.push(flow as u32);
            link.wanted += it.usage * demand.cap;
        }
        let len = self.demands.len().max(flow + 1);
        self.demands.resize_with(len, Demand::default);
        self.phases.resize(len, Phase::Frozen);
        (self.demands[flow], self.phases[flow]) = (demand, Phase::New);
        self.inserted.push(flow as u32);
    }

    /// Removes a flow, if there is one. It must have been solved for.
    pub fn remove(&mut self, flow: usize) {
        let Some(demand) = self.demands.get_mut(flow).filter(|it| !it.uses.is_empty()) else { return };
        let Demand { cap, uses, .. } = mem::take(demand);
        for &Use { link: number, usage, place } in &uses {
            let link = &mut self.links[number as usize];
            if link.is_tight() && link.users.len() > 1 && !mem::replace(&mut link.is_relieved, true) {
                self.relieved.push(number);
            }
            link.users.swap_remove(place as usize);
            link.wanted = if link.users.is_empty() { 0.0 } else { link.wanted - usage * cap };
            if let Some(&moved) = link.users.get(place as usize) {
                let uses = self.demands[moved as usize].uses.iter_mut();
                uses.filter(|it| it.link == number).for_each(|it| it.place = place);
            }
        }
    }

    /// The rates of all flows that the changes since the last call may have affected.
    pub fn solve(&mut self) -> Vec<(usize, f64)> {
        let mut rates = Vec::with_capacity(self.inserted.len());
        for place in 0..self.inserted.len() {
            let flow = self.inserted[place];
            if self.phases[flow as usize] == Phase::New {
                self.affect(flow);
                self.fill(&mut rates);
            }
        }
        for place in 0..self.relieved.len() {
            let link = self.relieved[place];
            if self.links[link as usize].is_relieved {
                self.reach(link);
                self.fill(&mut rates);
            }
        }
        self.inserted.clear();
        self.relieved.clear();
        rates
    }

    fn affect(&mut self, flow: u32) {
        if mem::replace(&mut self.phases[flow as usize], Phase::Rising) != Phase::Rising {
            self.affected.push(flow);
        }
    }

    /// Adds a link and its users to what is affected.
    fn reach(&mut self, number: u32) {
        let link = &mut self.links[number as usize];
        (link.is_relieved, link.is_reached) = (false, true);
        (link.room, link.rising, link.slope) = (link.bandwidth, 0, 0.0);
        self.reached.push(number);
        for place in 0..link.users.len() {
            self.affect(self.links[number as usize].users[place]);
        }
    }

    /// Finds everything that is joined to what is affected so far.
    fn spread(&mut self) {
        let mut done = 0;
        while let Some(&flow) = self.affected.get(done) {
            for index in 0..self.demands[flow as usize].uses.len() {
                let Demand { weight, ref uses, .. } = self.demands[flow as usize];
                let it = uses[index];
                if let link @ Link { is_reached: false, .. } = &self.links[it.link()]
                    && (link.is_tight() || link.is_relieved)
                {
                    self.reach(it.link);
                }
                self.links[it.link()].rising += 1;
                self.links[it.link()].slope += it.usage * weight;
            }
            done += 1;
        }
    }

    /// Adds the rates of all that.
    fn fill(&mut self, rates: &mut Vec<(usize, f64)>) {
        self.spread();
        let caps = self.affected.iter().map(|&flow| {
            let Demand { cap, weight, .. } = self.demands[flow as usize];
            entry(cap / weight, Limit::Cap(flow))
        });
        let tight = self.reached.iter().map(|&link| (link, &self.links[link as usize]));
        let tight = tight.filter(|(_, link)| link.is_tight());
        self.limits.extend(caps.chain(tight.map(|(number, link)| entry(link.level(), Limit::Link(number)))));
        let end = rates.len() + self.affected.len();
        while rates.len() < end
            && let Some(Reverse((bits, limit))) = self.limits.pop()
        {
            let level = f64::from_bits(bits);
            match limit {
                Limit::Cap(flow) => rates.extend(self.freeze(flow, f64::INFINITY)),
                Limit::Link(number) => match &self.links[number as usize] {
                    Link { rising: 0, .. } => {}
                    // A link's level only rises as its users freeze elsewhere, so it is brought up to date late.
                    link if link.level() > level => self.limits.push(entry(link.level(), limit)),
                    link => {
                        for place in 0..link.users.len() {
                            rates.extend(self.freeze(self.links[number as usize].users[place], level));
                        }
                    }
                },
            }
        }
        self.limits.clear();
        self.affected.clear();
        self.reached.drain(..).for_each(|link| self.links[link as usize].is_reached = false);
    }

    fn freeze(&mut self, flow: u32, level: f64) -> Option<(usize, f64)> {
        let demand = &self.demands[flow as usize];
        (mem::take(&mut self.phases[flow as usize]) == Phase::Rising).then(|| {
            let rate = demand.cap.min(demand.weight * level);
            for it in &demand.uses {
                let link = &mut self.links[it.link()];
                link.room -= it.usage * rate;
                link.slope -= it.usage * demand.weight;
                link.rising -= 1;
            }
            (flow as usize, rate)
        })
    }
}

#[cfg(test)]
#[path = "share_tests.rs"]
mod tests;
