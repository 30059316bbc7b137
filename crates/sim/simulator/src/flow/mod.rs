//! The flow model of a network: a transfer waits out its route's latency, and then moves at its share of the
//! route's links. `docs/simulation.md` gives the rules, which are those of SimGrid's SMPI.
//!
//! Transfers between the same two hosts count as one (`host_pair`), and shares are solved again only among those that a
//! change can reach (`share`). This module never knows ranks, messages or processes, and has no clock
//! but the times that it is told.

mod event_queue;
mod host_pair;
mod share;

use crate::platform::{Link, LinkId, Platform, Point};
pub use event_queue::EventQueue;
use host_pair::{HostPair, Route};
use rustc_hash::FxHashMap;
use share::{Demand, Shares};
use slab::Slab;
use tutti_error::Result;

/// The bytes that travel with each payload.
const ENVELOPE: f64 = 16.0;

/// How much of a transfer's rate its acknowledgements take on the way back.
const ACKNOWLEDGEMENTS: f64 = 0.05;

/// What a shared link has carried.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub link: Link,
    /// The bytes of the transfers whose route it is on.
    pub bytes: f64,
}

/// The transfers that are under way on a platform, each with a token from its starter.
pub struct Network<'a, T> {
    platform: &'a Platform,
    pairs: Slab<HostPair<T>>,
    pair_numbers: FxHashMap<(Point, Point), usize>,
    /// The transfers that wait out their latency, each with its host pair and its length.
    delayed: EventQueue<(usize, f64, T)>,
    /// When each host pair's next transfer ends. An entry is stale if the host pair is due at another time.
    ends: EventQueue<usize>,
    /// The host pairs that have gained or lost a moving transfer since the shares were solved.
    changed: Vec<usize>,
    shares: Shares,
    /// The shared links that have been used, by their numbers in `shares`.
    link_numbers: FxHashMap<LinkId, usize>,
    traffic: Vec<Traffic>,
    now: f64,
}

impl<'a, T> Network<'a, T> {
    /// An idle network at time 0.
    pub fn new(platform: &'a Platform) -> Self {
        let (pairs, pair_numbers, delayed, ends, changed, shares, link_numbers, traffic) = Default::default();
        Self {
            platform,
            pairs,
            pair_numbers,
            delayed,
            ends,
            changed,
            shares,
            link_numbers,
            traffic,
            now: 0.0,
        }
    }

    /// Starts a transfer at the present time. It fails if there is no route.
    pub fn start(&mut self, from: Point, to: Point, payload: u64, token: T) -> Result {
        let number = match self.pair_numbers.get(&(from, to)) {
            Some(&number) => number,
            None => self.add_pair(from, to)?,
        };
        let (pair, config, size) =
            (&mut self.pairs[number], &self.platform.config, payload as f64 + ENVELOPE);
        pair.transfers += 1;
        pair.route.links.iter().for_each(|&link| self.traffic[link].bytes += size);
        let due = self.now + pair.route.latency * config.latency_factors.at(size);
        self.delayed.add(due, (number, size / config.bandwidth_factors.at(size), token));
        Ok(())
    }

    fn add_pair(&mut self, from: Point, to: Point) -> Result<usize> {
        let (config, mut links) = (&self.platform.config, Vec::with_capacity(16));
        self.platform.route(from, to, &mut links)?;
        let hops = links.len();
        if config.cross_traffic {
            self.platform.route(to, from, &mut links)?;
        }
        let (there, back) = links.split_at(hops);
        let latency: f64 = there.iter().map(|link| link.latency).sum();
        let mut demand = Demand { cap: f64::INFINITY, weight: 1.0, uses: Vec::with_capacity(links.len()) };
        if latency > 0.0 {
            let slowness: f64 = there.iter().map(|link| config.weight_size / link.bandwidth).sum();
            demand.weight = 1.0 / (latency + slowness);
            if config.window > 0.0 {
                demand.cap = config.window / (2.0 * latency);
            }
        }
        demand.cap = there.iter().map(|link| link.bandwidth).fold(demand.cap, f64::min);
        let links = there.iter().filter_map(|link| self.charge(&mut demand, link, 1.0)).collect();
        for link in back {
            self.charge(&mut demand, link, ACKNOWLEDGEMENTS);
        }
        let number = self.pairs.insert(HostPair::new(Route { ends: (from, to), latency, demand, links }));
        self.pair_numbers.insert((from, to), number);
        Ok(number)
    }

    /// Gives the link's number, if it is shared.
    fn charge(&mut self, demand: &mut Demand, link: &Link, usage: f64) -> Option<usize> {
        if link.is_fatpipe {
            demand.cap = demand.cap.min(link.bandwidth / usage);
            return None;
        }
        let number = *self.link_numbers.entry(link.id).or_insert_with(|| {
            self.traffic.push(Traffic { link: *link, bytes: 0.0 });
            self.shares.add_link(link.bandwidth)
        });
        demand.add(number, usage);
        Some(number)
    }

    /// When something next happens, if any transfer is under way.
    pub fn next_event(&mut self) -> Option<f64> {
        self.solve_shares();
        if self.ends.len() > 4 * self.pairs.len() {
            self.ends = EventQueue::default();
            for (number, pair) in &self.pairs {
                pair.due().inspect(|&due| self.ends.add(due, number));
            }
        }
        while let Some((due, &number)) = self.ends.first()
            && !self.is_due(number, due)
        {
            self.ends.take_due(due);
        }
        let (end, delay) = (self.ends.first().map(|it| it.0), self.delayed.first().map(|it| it.0));
        end.into_iter().chain(delay).reduce(f64::min)
    }

    fn solve_shares(&mut self) {
        for number in self.changed.drain(..) {
            match &self.pairs[number] {
                HostPair { transfers: 0, .. } => {
                    _ = self.pair_numbers.remove(&self.pairs.remove(number).route.ends)
                }
                pair if pair.moving() > 0 => {
                    self.shares.insert(number, pair.route.demand.times(pair.moving()))
                }
                _ => {}
            }
            self.pairs.get_mut(number).into_iter().for_each(|pair| pair.has_changed = false);
        }
        for (number, rate) in self.shares.solve() {
            if self.pairs[number].set_rate(rate, self.now) {
                self.pairs[number].due().inspect(|&due| self.ends.add(due, number));
            }
        }
    }

    fn is_due(&self, number: usize, due: f64) -> bool {
        self.pairs.get(number).is_some_and(|pair| pair.due() == Some(due))
    }

    /// Moves the present to `now`, which is no later than [`Self::next_event`] has just said.
    /// Gives the tokens of the transfers that end.
    pub fn advance(&mut self, now: f64) -> Vec<T> {
        self.now = now;
        let mut ended = Vec::new();
        while let Some((due, number)) = self.ends.take_due(now) {
            if self.is_due(number, due) {
                ended.extend(std::iter::from_fn(|| self.pairs[number].take_ended(now)));
                self.note_change(number);
            }
        }
        while let Some((_, (number, length, token))) = self.delayed.take_due(now) {
            self.note_change(number);
            self.pairs[number].join(length, token);
        }
        ended
    }

    /// Stops a host pair until the shares are solved again.
    fn note_change(&mut self, number: usize) {
        if !std::mem::replace(&mut self.pairs[number].has_changed, true) {
            self.pairs[number].set_rate(0.0, self.now);
            self.shares.remove(number);
            self.changed.push(number);
        }
    }

    /// What each shared link has carried so far.
    pub fn traffic(&self) -> &[Traffic] {
        &self.traffic
    }
}
