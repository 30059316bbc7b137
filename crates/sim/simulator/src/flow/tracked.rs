//! The links that follow profiles, or whose energy counts. Most platforms have none, and pay nothing for them.

use std::sync::Arc;

use tutti_sim_protocol::Profile;

use crate::flow::EventQueue;
use crate::flow::host_pair::HostPair;
use crate::flow::route::Route;
use crate::platform::{Link, LinkDetails, LinkId, Platform};

struct TrackedLink<'a> {
    /// As it is now.
    link: Link,
    details: &'a LinkDetails,
    is_on: bool,
    /// The part of its bandwidth that was in use just before the present.
    load: f64,
    /// What it has used until `read_at`.
    joules: f64,
    read_at: f64,
}

impl TrackedLink<'_> {
    fn watts(&self, load: f64) -> Option<f64> {
        self.details.wattage.map(|[idle, full]| idle + (full - idle) * load)
    }

    /// As in SimGrid, the present load counts for all the time since the last reading.
    fn read_meter(&mut self, now: f64) {
        self.joules += self.watts(self.load).unwrap_or(0.0) * (now - self.read_at);
        self.read_at = now;
    }
}

/// What has happened to the tracked link of some number.
pub struct Change {
    pub number: usize,
    pub before: Link,
    pub after: Link,
    pub is_on: bool,
}

pub struct TrackedLinks<'a> {
    /// In the order of the platform's detailed links.
    links: Vec<TrackedLink<'a>>,
    /// When each may change next.
    changes: EventQueue<usize>,
    has_meters: bool,
}

impl<'a> TrackedLinks<'a> {
    /// With the changes at time 0 still to be taken.
    pub fn new(platform: &'a Platform) -> Self {
        let all = &platform.detailed_links;
        let track = |&(link, ref details): &'a (Link, LinkDetails)| TrackedLink {
            link,
            details,
            is_on: true,
            load: 0.0,
            joules: 0.0,
            read_at: 0.0,
        };
        let mut changes = EventQueue::default();
        (0..all.len()).for_each(|number| changes.add(0.0, number));
        Self {
            links: all.iter().map(track).collect(),
            changes,
            has_meters: all.iter().any(|it| it.1.wattage.is_some()),
        }
    }

    pub fn link(&self, number: usize) -> Link {
        self.links[number].link
    }

    pub fn first_off(&self, route: &Route) -> Option<LinkId> {
        route.tracked.iter().map(|it| &self.links[it.number]).find(|it| !it.is_on).map(|it| it.link.id)
    }

    pub fn next_change(&self) -> f64 {
        self.changes.first().map_or(f64::INFINITY, |(time, _)| time)
    }

    /// Brings one link up to date, however many changes it has missed while nothing was under way.
    pub fn take_change(&mut self, now: f64) -> Option<Change> {
        loop {
            let (due, number) = self.changes.take_due(now)?;
            let (it, mut next) = (&mut self.links[number], f64::INFINITY);
            let mut value = |profile: &Option<Arc<Profile>>| {
                let (value, until) = profile.as_ref()?.at(now.max(due));
                next = next.min(until);
                value
            };
            let (before, was_on) = (it.link, it.is_on);
            it.link.bandwidth = value(&it.details.bandwidth).unwrap_or(before.bandwidth);
            it.link.latency = value(&it.details.latency).unwrap_or(before.latency);
            it.is_on = value(&it.details.state) != Some(0.0);
            if next.is_finite() {
                self.changes.add(next, number);
            }
            if it.is_on != was_on {
                it.read_meter(now);
            } else if it.link == before {
                continue;
            }
            return Some(Change { number, before, after: it.link, is_on: it.is_on });
        }
    }

    /// Notes the loads, just before time moves on.
    pub fn measure_loads<'p, T: 'p>(&mut self, pairs: impl Iterator<Item = &'p HostPair<T>>) {
        if !self.has_meters {
            return;
        }
        self.links.iter_mut().for_each(|it| it.load = 0.0);
        for pair in pairs {
            for used in &pair.route.tracked {
                let it = &mut self.links[used.number];
                let each = used.usage * pair.rate() / it.link.bandwidth;
                it.load = if it.link.is_fatpipe {
                    it.load.max(each)
                } else {
                    it.load + each * pair.moving() as f64
                };
            }
        }
    }

    /// Call this when a transfer starts or ends.
    pub fn read_meters(&mut self, route: &Route, now: f64) {
        route.tracked.iter().filter(|it| it.is_forward).for_each(|it| self.links[it.number].read_meter(now));
    }

    pub fn energy(&self, end: f64) -> impl Iterator<Item = (LinkId, f64)> {
        let joules = move |it: &TrackedLink| Some(it.joules + it.watts(0.0)? * (end - it.read_at).max(0.0));
        self.links.iter().filter_map(move |it| Some((it.link.id, joules(it)?)))
    }
}
