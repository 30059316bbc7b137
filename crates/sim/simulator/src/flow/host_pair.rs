//! The transfers from one host to another. All that move get the same rate, so a change of it costs no more for
//! thousands than for one.

use std::rc::Rc;

use crate::flow::event_queue::{EventQueue, has_come};
use crate::flow::route::Route;

pub struct HostPair<T> {
    pub route: Rc<Route>,
    /// How many there are, with those that still wait out the latency.
    pub transfers: usize,
    pub has_changed: bool,
    /// The moving ones, each at the `distance` at which it ends.
    moving: Moving<T>,
    /// How far a transfer that was always there would have got by the time `since`.
    distance: f64,
    since: f64,
    rate: f64,
}

impl<T> HostPair<T> {
    pub fn new(route: Rc<Route>) -> Self {
        let moving = Moving { only: None, several: None };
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
        let end = self.moving.first_end().filter(|_| self.rate > 0.0)?;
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
        let taken = self.moving.queue().take_all(is_chosen);
        self.transfers -= taken.len();
        taken.into_iter().map(|(end, token)| ((end - self.distance).max(0.0), token)).collect()
    }

    pub fn take_ended(&mut self, now: f64) -> Option<T> {
        self.due().filter(|&due| has_come(due, now))?;
        self.transfers -= 1;
        self.moving.take_first()
    }
}

/// Transfers by the distances at which they end. There is seldom more than one, and that needs no allocation.
struct Moving<T> {
    only: Option<(f64, T)>,
    several: Option<Box<EventQueue<T>>>,
}

impl<T> Moving<T> {
    fn len(&self) -> usize {
        self.several.as_ref().map_or(self.only.is_some().into(), |queue| queue.len())
    }

    fn first_end(&self) -> Option<f64> {
        self.only.as_ref().map(|it| it.0).or_else(|| Some(self.several.as_ref()?.first()?.0))
    }

    fn queue(&mut self) -> &mut EventQueue<T> {
        let queue = self.several.get_or_insert_default();
        self.only.take().into_iter().for_each(|(end, token)| queue.add(end, token));
        queue
    }

    fn add(&mut self, end: f64, token: T) {
        match self {
            Self { only: None, several: None } => self.only = Some((end, token)),
            _ => self.queue().add(end, token),
        }
    }

    fn take_first(&mut self) -> Option<T> {
        self.only.take().or_else(|| self.several.as_mut()?.take_due(f64::INFINITY)).map(|it| it.1)
    }
}
