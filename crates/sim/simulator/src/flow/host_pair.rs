//! The transfers from one host to another. All that move get the same rate, so a change of it costs no more for
//! thousands than for one.

use crate::flow::event_queue::{EventQueue, has_come};
use crate::flow::route::Route;

pub struct HostPair<T> {
    pub route: Route,
    /// How many there are, with those that still wait out the latency.
    pub transfers: usize,
    pub has_changed: bool,
    /// The moving ones, each at the `distance` at which it ends.
    moving: EventQueue<T>,
    /// How far a transfer that was always there would have got by the time `since`.
    distance: f64,
    since: f64,
    rate: f64,
}

impl<T> HostPair<T> {
    pub fn new(route: Route) -> Self {
        let moving = EventQueue::default();
        Self { route, transfers: 0, has_changed: false, moving, distance: 0.0, since: 0.0, rate: 0.0 }
    }

    pub fn moving(&self) -> usize {
        self.moving.len()
    }

    /// That of each moving transfer.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// When its next transfer ends, unless it stands still.
    pub fn due(&self) -> Option<f64> {
        let (end, _) = self.moving.first().filter(|_| self.rate > 0.0)?;
        Some(self.since + (end - self.distance).max(0.0) / self.rate)
    }

    /// Returns whether the rate is new.
    pub fn set_rate(&mut self, rate: f64, now: f64) -> bool {
        let is_new = rate != self.rate;
        if is_new {
            // Starting from 0 whenever it is empty keeps the distances precise.
            self.distance =
                if self.moving() == 0 { 0.0 } else { self.distance + self.rate * (now - self.since) };
            (self.since, self.rate) = (now, rate);
        }
        is_new
    }

    /// Adds a moving transfer, while the host pair stands still. Its length is its bytes over the bandwidth factor.
    pub fn join(&mut self, length: f64, token: T) {
        self.moving.add(self.distance + length, token);
    }

    /// Takes the moving transfers that are chosen, each with the length that is left, while the host pair stands still.
    pub fn take_all(&mut self, is_chosen: impl FnMut(&T) -> bool) -> Vec<(f64, T)> {
        let taken = self.moving.take_all(is_chosen);
        self.transfers -= taken.len();
        taken.into_iter().map(|(end, token)| ((end - self.distance).max(0.0), token)).collect()
    }

    pub fn take_ended(&mut self, now: f64) -> Option<T> {
        self.due().filter(|&due| has_come(due, now))?;
        self.transfers -= 1;
        self.moving.take_due(f64::INFINITY).map(|(_, token)| token)
    }
}
