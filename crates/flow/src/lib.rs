//! The flow model of a network: a transfer waits out its route's latency, and then moves at its share of the
//! route's links. `docs/simulation.md` gives the rules, which are those of SimGrid's SMPI.
//!
//! Shares are solved again only among the transfers that a change can reach (`share`). This crate never
//! knows ranks, messages or processes, and has no clock but the times that it is told.

#![forbid(unsafe_code)]

mod agenda;
mod share;

pub use agenda::{Agenda, RESOLUTION};
use rustc_hash::FxHashMap;
use share::{Demand, Shares};
use slab::Slab;
use tutti_error::Result;
use tutti_platform::{Link, LinkId, Platform, Point};

/// The bytes that travel with each payload.
const ENVELOPE: f64 = 16.0;

/// How much of a transfer's rate its acknowledgements take on the way back.
const ACKNOWLEDGEMENTS: f64 = 0.05;

/// What a shared link has carried.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// Which link.
    pub link: Link,
    /// The bytes of the transfers whose route it is on.
    pub bytes: f64,
}

/// The transfers that are under way on a platform, each with a token of its starter's.
pub struct Network<'a, T> {
    platform: &'a Platform,
    transfers: Slab<Transfer<T>>,
    /// When each transfer's present stage ends. An entry is stale if the transfer is due at another time.
    agenda: Agenda<usize>,
    shares: Shares,
    /// The shared links that have been used, by their numbers in `shares`.
    numbers: FxHashMap<LinkId, usize>,
    traffic: Vec<Traffic>,
    now: f64,
}

struct Transfer<T> {
    token: T,
    /// What it will ask of the links, while it still waits out the latency.
    demand: Option<Demand>,
    /// What was left at the time `since`, in bytes over the bandwidth factor.
    left: f64,
    since: f64,
    rate: f64,
    due: f64,
}

impl<'a, T> Network<'a, T> {
    /// An idle network at time 0.
    pub fn new(platform: &'a Platform) -> Self {
        let (transfers, agenda, shares, numbers, traffic) = Default::default();
        Self { platform, transfers, agenda, shares, numbers, traffic, now: 0.0 }
    }

    /// Starts a transfer at the present time. It fails if there is no route.
    pub fn start(&mut self, from: Point, to: Point, payload: u64, token: T) -> Result {
        let (config, size) = (&self.platform.config, payload as f64 + ENVELOPE);
        let mut links = Vec::with_capacity(16);
        self.platform.route(from, to, &mut links)?;
        let hops = links.len();
        if config.cross_traffic {
            self.platform.route(to, from, &mut links)?;
        }
        let (route, back) = links.split_at(hops);
        let latency: f64 = route.iter().map(|link| link.latency).sum();
        let mut demand = Demand { cap: f64::INFINITY, weight: 1.0, uses: Vec::with_capacity(links.len()) };
        if latency > 0.0 {
            let slowness: f64 = route.iter().map(|link| config.weight_size / link.bandwidth).sum();
            demand.weight = 1.0 / (latency + slowness);
            if config.window > 0.0 {
                demand.cap = config.window / (2.0 * latency);
            }
        }
        for link in route {
            demand.cap = demand.cap.min(link.bandwidth);
            self.charge(&mut demand, link, 1.0, size);
        }
        for link in back {
            self.charge(&mut demand, link, ACKNOWLEDGEMENTS, 0.0);
        }
        let due = self.now + latency * config.latency_factors.at(size);
        let left = size / config.bandwidth_factors.at(size);
        let transfer = Transfer { token, demand: Some(demand), left, since: due, rate: 0.0, due };
        self.agenda.add(due, self.transfers.insert(transfer));
        Ok(())
    }

    fn charge(&mut self, demand: &mut Demand, link: &Link, usage: f64, bytes: f64) {
        if link.is_fatpipe {
            demand.cap = demand.cap.min(link.bandwidth / usage);
            return;
        }
        let number = *self.numbers.entry(link.id).or_insert_with(|| {
            self.traffic.push(Traffic { link: *link, bytes: 0.0 });
            self.shares.add_link(link.bandwidth)
        });
        self.traffic[number].bytes += bytes;
        demand.add(number, usage);
    }

    /// When something next happens, if any transfer is under way.
    pub fn next_event(&mut self) -> Option<f64> {
        for (number, rate) in self.shares.solve() {
            let transfer = &mut self.transfers[number];
            if rate != transfer.rate {
                transfer.left = (transfer.left - transfer.rate * (self.now - transfer.since)).max(0.0);
                (transfer.since, transfer.rate) = (self.now, rate);
                transfer.due = self.now + transfer.left / rate;
                self.agenda.add(transfer.due, number);
            }
        }
        if self.agenda.len() > 4 * self.transfers.len() {
            self.agenda = self.transfers.iter().map(|(number, transfer)| (transfer.due, number)).collect();
        }
        while let Some((due, &number)) = self.agenda.first() {
            if self.is_due(number, due) {
                return Some(due);
            }
            self.agenda.take_due(due);
        }
        None
    }

    fn is_due(&self, number: usize, due: f64) -> bool {
        self.transfers.get(number).is_some_and(|transfer| transfer.due == due)
    }

    /// Moves the present to `now`, which is no later than [`Self::next_event`] has just said.
    /// Gives the tokens of the transfers that end.
    pub fn advance(&mut self, now: f64) -> Vec<T> {
        self.now = now;
        let mut ended = Vec::new();
        while let Some((due, number)) = self.agenda.take_due(now) {
            if !self.is_due(number, due) {
                continue;
            }
            if let Some(demand) = self.transfers[number].demand.take() {
                self.transfers[number].due = f64::INFINITY;
                self.shares.insert(number, demand);
            } else {
                self.shares.remove(number);
                ended.push(self.transfers.remove(number).token);
            }
        }
        ended
    }

    /// What each shared link has carried so far.
    pub fn traffic(&self) -> &[Traffic] {
        &self.traffic
    }
}
