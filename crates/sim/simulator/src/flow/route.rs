//! What the links between two hosts mean for a transfer: its latency, its weight and the most that it can get.

use std::rc::Rc;

use smallvec::SmallVec;
use tutti_error::Result;

use crate::flow::share::Demand;
use crate::flow::tracked::TrackedLinks;
use crate::flow::{Network, Traffic};
use crate::platform::{Config, Link, Point};

/// How much of a transfer's rate its acknowledgements take on the way back.
const ACKNOWLEDGEMENTS: f64 = 0.05;

/// So many routes are kept for each shared link in use, of which there are taken to be at least so many.
const KEPT_PER_LINK: usize = 12;
const LEAST_LINKS: usize = 1024;

#[derive(Clone)]
pub struct Route {
    pub ends: (Point, Point),
    pub latency: f64,
    /// What one transfer asks for.
    pub demand: Demand,
    /// The numbers of its shared links.
    pub links: SmallVec<[usize; 6]>,
    /// Between bare coordinates there are none, and bytes take no time.
    pub has_links: bool,
    pub tracked: Vec<TrackedUse>,
    /// The part of the weight's inverse that is due to bandwidths.
    slowness: f64,
    /// The part of the cap that never changes.
    ceiling: f64,
}

/// A tracked link on a route, or on its way back.
#[derive(Clone)]
pub struct TrackedUse {
    pub number: usize,
    /// How much of a transfer's rate it is charged.
    pub usage: f64,
    pub is_forward: bool,
}

impl Route {
    /// Follows the change of a link. As in SimGrid, a transfer still gets no more than its route had when it started.
    pub fn adjust(&mut self, config: &Config, tracked: &TrackedLinks, before: &Link, after: &Link) {
        self.latency = (self.latency + after.latency - before.latency).max(0.0);
        self.slowness += config.weight_size / after.bandwidth - config.weight_size / before.bandwidth;
        self.set_cap(config, tracked);
        if self.latency + self.slowness > 0.0 {
            self.demand.weight = 1.0 / (self.latency + self.slowness);
        }
    }

    fn set_cap(&mut self, config: &Config, tracked: &TrackedLinks) {
        let fatpipes =
            self.tracked.iter().map(|it| (tracked.link(it.number), it)).filter(|it| it.0.is_fatpipe);
        self.demand.cap = fatpipes.map(|(link, it)| link.bandwidth / it.usage).fold(self.ceiling, f64::min);
        if config.window > 0.0 {
            self.demand.cap = self.demand.cap.min(config.window / (2.0 * self.latency));
        }
    }

    fn track(&mut self, number: usize, link: &Link, usage: f64) {
        match self.tracked.iter_mut().find(|it| it.number == number) {
            Some(_) if link.is_fatpipe => {}
            Some(known) => known.usage += usage,
            None => self.tracked.push(TrackedUse { number, usage, is_forward: usage == 1.0 }),
        }
    }
}

impl<T> Network<'_, T> {
    /// With its links as they are now. Programs repeat themselves, so routes that cannot change are kept.
    pub(super) fn find_route(&mut self, from: Point, to: Point) -> Result<Rc<Route>> {
        if let Some(route) = self.routes.get(&(from, to)) {
            return Ok(route.clone());
        }
        let route = Rc::new(self.make_route(from, to)?);
        if self.routes.len() > KEPT_PER_LINK * self.traffic.len().max(LEAST_LINKS) {
            self.routes.clear();
        }
        if route.tracked.is_empty() {
            self.routes.insert((from, to), route.clone());
        }
        Ok(route)
    }

    fn make_route(&mut self, from: Point, to: Point) -> Result<Route> {
        let (config, mut links) = (&self.platform.config, Vec::with_capacity(16));
        self.platform.route(from, to, &mut links)?;
        let hops = links.len();
        if config.cross_traffic {
            self.platform.route(to, from, &mut links)?;
        }
        for link in &mut links {
            self.platform.detailed_number(link.id).inspect(|&number| *link = self.tracked.link(number));
        }
        let there = &links[..hops];
        let latency: f64 = there.iter().map(|link| link.latency).sum();
        let slowness: f64 = there.iter().map(|link| config.weight_size / link.bandwidth).sum();
        let narrowest = there.iter().map(|link| link.bandwidth).fold(f64::INFINITY, f64::min);
        let weight = if latency > 0.0 { 1.0 / (latency + slowness) } else { 1.0 };
        let mut route = Route {
            ends: (from, to),
            latency,
            demand: Demand { cap: 0.0, weight, ..Demand::default() },
            links: SmallVec::new(),
            has_links: narrowest.is_finite(),
            tracked: Vec::new(),
            slowness,
            ceiling: if narrowest.is_finite() { narrowest } else { 1.0 },
        };
        for (hop, link) in links.iter().enumerate() {
            let usage = if hop < hops { 1.0 } else { ACKNOWLEDGEMENTS };
            match self.platform.detailed_number(link.id) {
                Some(number) => route.track(number, link, usage),
                None if link.is_fatpipe => route.ceiling = route.ceiling.min(link.bandwidth / usage),
                None => {}
            }
            if !link.is_fatpipe {
                let number = self.shared_link(link);
                route.demand.add(number, usage);
                route.links.extend((hop < hops).then_some(number));
            }
        }
        route.set_cap(config, &self.tracked);
        Ok(route)
    }

    fn shared_link(&mut self, link: &Link) -> usize {
        *self.link_numbers.entry(link.id).or_insert_with(|| {
            self.traffic.push(Traffic { link: *link, bytes: 0.0 });
            self.shares.add_link(link.bandwidth)
        })
    }
}
