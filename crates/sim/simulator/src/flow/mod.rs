//! The flow model of a network: a transfer waits out its route's latency, and then moves at its share of the
//! route's links. `docs/platforms.md` gives the rules, which are those of SimGrid's SMPI.
//!
//! Transfers between the same two hosts count as one (`host_pair`), and shares are solved again only among those that a
//! change can reach (`share`). Links that change with time, or whose energy counts, are `tracked`. This module never
//! knows ranks, messages or processes, and has no clock but the times that it is told.

mod event_queue;
mod host_pair;
mod route;
mod share;
mod tracked;

use std::collections::hash_map::Entry;
use std::rc::Rc;

use crate::platform::{Link, LinkId, Platform, Point};
pub use event_queue::EventQueue;
use host_pair::HostPair;
use route::Route;
use rustc_hash::FxHashMap;
use share::Shares;
use slab::Slab;
use tracked::{Change, TrackedLinks};
use tutti_error::Result;

/// The bytes that travel with each payload.
const ENVELOPE: f64 = 16.0;

/// What a shared link has carried.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub link: Link,
    /// The bytes of the transfers whose route it is on.
    pub bytes: f64,
}

/// What is left of a transfer that has stopped.
pub struct Stopped<T> {
    pub token: T,
    pub ends: (Point, Point),
    /// Its bytes, over the bandwidth factor.
    length: f64,
}

/// The transfers that are under way on a platform, each with a token from its starter.
pub struct Network<'a, T> {
    platform: &'a Platform,
    pairs: Slab<HostPair<T>>,
    /// The host pairs that new transfers join. One leaves this when a link on its route changes.
    pair_numbers: FxHashMap<(Point, Point), usize>,
    routes: FxHashMap<(Point, Point), Rc<Route>>,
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
    tracked: TrackedLinks<'a>,
    /// The transfers that have met a link that is off.
    failed: Vec<(Stopped<T>, LinkId)>,
    now: f64,
}

impl<'a, T> Network<'a, T> {
    /// An idle network at time 0.
    pub fn new(platform: &'a Platform) -> Self {
        let (pairs, pair_numbers, delayed, ends, changed, shares, link_numbers, traffic) = Default::default();
        let mut network = Self {
            platform,
            pairs,
            pair_numbers,
            routes: FxHashMap::default(),
            delayed,
            ends,
            changed,
            shares,
            link_numbers,
            traffic,
            tracked: TrackedLinks::new(platform),
            failed: Vec::new(),
            now: 0.0,
        };
        network.follow_profiles();
        network
    }

    /// Starts a transfer at the present time, which waits `delay` seconds longer than its route asks. It fails if there
    /// is no route.
    pub fn start(&mut self, from: Point, to: Point, payload: u64, delay: f64, token: T) -> Result {
        let number = match self.pair(from, to)? {
            Ok(number) => number,
            Err(link) => {
                let size = payload as f64 + ENVELOPE;
                let length = size / self.platform.config.factors(from == to)[1].at(size);
                self.failed.push((Stopped { token, ends: (from, to), length }, link));
                return Ok(());
            }
        };
        let (pair, size) = (&mut self.pairs[number], payload as f64 + ENVELOPE);
        let [latency_factors, bandwidth_factors] = self.platform.config.factors(from == to);
        pair.transfers += 1;
        pair.route.links.iter().for_each(|&link| self.traffic[link].bytes += size);
        let due = self.now + (pair.route.latency * latency_factors.at(size) + delay).max(0.0);
        let length = if pair.route.has_links { size / bandwidth_factors.at(size) } else { 0.0 };
        self.delayed.add(due, (number, length, token));
        self.tracked.read_meters(&pair.route, self.now);
        Ok(())
    }

    /// Has a transfer go on from where it has stopped.
    pub fn resume(&mut self, stopped: Stopped<T>) -> Result {
        match self.pair(stopped.ends.0, stopped.ends.1)? {
            Ok(number) => {
                let pair = &mut self.pairs[number];
                pair.transfers += 1;
                self.delayed.add(self.now + pair.route.latency, (number, stopped.length, stopped.token));
                self.tracked.read_meters(&pair.route, self.now);
            }
            Err(link) => self.failed.push((stopped, link)),
        }
        Ok(())
    }

    /// The number of the host pair that a new transfer joins, or else a link on its route that is off.
    fn pair(&mut self, from: Point, to: Point) -> Result<std::result::Result<usize, LinkId>> {
        if let Some(&number) = self.pair_numbers.get(&(from, to)) {
            return Ok(Ok(number));
        }
        let route = self.find_route(from, to)?;
        if let Some(link) = self.tracked.first_off(&route) {
            return Ok(Err(link));
        }
        let number = self.pairs.insert(HostPair::new(route));
        self.pair_numbers.insert((from, to), number);
        Ok(Ok(number))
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
        let next = end.into_iter().chain(delay).reduce(f64::min);
        // A profile may go on for ever, but matters only while something is under way.
        let next = next.map(|next| next.min(self.tracked.next_change()));
        if self.failed.is_empty() { next } else { Some(self.now) }
    }

    fn solve_shares(&mut self) {
        for number in std::mem::take(&mut self.changed) {
            match &self.pairs[number] {
                HostPair { transfers: 0, .. } => {
                    self.retire(number);
                    self.pairs.remove(number);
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

    /// Lets no further transfer join a host pair.
    fn retire(&mut self, number: usize) {
        if let Entry::Occupied(entry) = self.pair_numbers.entry(self.pairs[number].route.ends)
            && *entry.get() == number
        {
            entry.remove();
        }
    }

    fn is_due(&self, number: usize, due: f64) -> bool {
        self.pairs.get(number).is_some_and(|pair| pair.due() == Some(due))
    }

    /// Moves the present to `now`, which is no later than [`Self::next_event`] has just said.
    /// Gives the tokens of the transfers that end.
    pub fn advance(&mut self, now: f64) -> Vec<T> {
        if now > self.now {
            self.tracked.measure_loads(self.pairs.iter().map(|(_, pair)| pair));
        }
        self.now = now;
        let mut ended = Vec::new();
        while let Some((due, number)) = self.ends.take_due(now) {
            if self.is_due(number, due) {
                ended.extend(std::iter::from_fn(|| self.pairs[number].take_ended(now)));
                self.tracked.read_meters(&self.pairs[number].route, now);
                self.note_change(number);
            }
        }
        self.follow_profiles();
        while let Some((_, (number, length, token))) = self.delayed.take_due(now) {
            self.note_change(number);
            self.pairs[number].join(length, token);
        }
        ended
    }

    /// The transfers that have stopped since the last call because a link is off, each with that link.
    pub fn take_failed(&mut self) -> Vec<(Stopped<T>, LinkId)> {
        std::mem::take(&mut self.failed)
    }

    /// Drops the transfers that are chosen by their tokens.
    pub fn cancel(&mut self, mut is_chosen: impl FnMut(&T) -> bool) -> Vec<T> {
        let numbers: Vec<usize> = self.pairs.iter().map(|(number, _)| number).collect();
        let mut dropped = self.take_transfers(&numbers, &mut is_chosen);
        dropped.extend(self.failed.extract_if(.., |(it, _)| is_chosen(&it.token)).map(|(it, _)| it));
        dropped.into_iter().map(|it| it.token).collect()
    }

    /// Takes the chosen transfers of some host pairs, whose numbers are in rising order.
    fn take_transfers(
        &mut self,
        numbers: &[usize],
        mut is_chosen: impl FnMut(&T) -> bool,
    ) -> Vec<Stopped<T>> {
        let mut taken = Vec::new();
        for &number in numbers {
            self.note_change(number);
            let (ends, moving) = (self.pairs[number].route.ends, self.pairs[number].take_all(&mut is_chosen));
            taken.extend(moving.into_iter().map(|(length, token)| Stopped { token, ends, length }));
        }
        let delayed = self.delayed.take_all(|it| numbers.binary_search(&it.0).is_ok() && is_chosen(&it.2));
        for (_, (number, length, token)) in delayed {
            self.pairs[number].transfers -= 1;
            taken.push(Stopped { token, ends: self.pairs[number].route.ends, length });
        }
        taken
    }

    /// Brings the links that have profiles up to the present, and with them the transfers that cross them.
    fn follow_profiles(&mut self) {
        while let Some(Change { number, before, after, is_on }) = self.tracked.take_change(self.now) {
            let crosses = |pair: &HostPair<T>| pair.route.tracked.iter().any(|it| it.number == number);
            let numbers: Vec<usize> = self.pairs.iter().filter(|it| crosses(it.1)).map(|it| it.0).collect();
            for &pair in &numbers {
                self.note_change(pair);
                self.retire(pair);
                Rc::make_mut(&mut self.pairs[pair].route).adjust(
                    &self.platform.config,
                    &self.tracked,
                    &before,
                    &after,
                );
            }
            if let Some(&shared) = self.link_numbers.get(&after.id) {
                self.shares.set_bandwidth(shared, after.bandwidth);
            }
            if !is_on {
                let failed = self.take_transfers(&numbers, |_| true);
                self.failed.extend(failed.into_iter().map(|it| (it, after.id)));
            }
        }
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

    /// The joules that each link with a wattage has used by a time at which nothing is under way.
    pub fn energy(&self, end: f64) -> impl Iterator<Item = (LinkId, f64)> {
        self.tracked.energy(end)
    }
}
