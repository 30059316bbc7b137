//! Charging the ranks' cores for their messages, on a platform that has [`Costs`](tutti_sim_protocol::Costs).
//!
//! A core does its part of a message while the rank waits for it. Only what does not fit into that idle time delays
//! the rank. The sender of a detached message does not wait, and so pays in full at once.

use tutti_sim_protocol::{MessageCosts, PathCosts, Sender};
use tutti_transport::simulated::Work;

use crate::model::Model;

/// A rank's core.
#[derive(Default)]
pub struct Core {
    sender: Sender,
    /// How much of the rank's [idle time](crate::rank::Rank::idle) has been used, or is past using.
    spent: f64,
}

/// How a transfer's sender takes part in it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sending {
    /// Its send ends with the transfer.
    #[default]
    Attached,
    /// Its send was complete at once.
    Detached,
    /// It has published the bytes in a slot.
    Published,
}

/// What a transfer will cost its two ends.
pub struct Charge {
    pub costs: MessageCosts,
    sending: Sending,
    /// The idle times of its sender and its receiver when it started.
    idle_at_start: [f64; 2],
}

impl<'a> Model<'a> {
    pub fn path_costs(&self, from: u32, to: u32) -> Option<&'a PathCosts> {
        let costs = self.platform.config.costs.as_ref()?;
        Some(costs.path(self.placement.host(from) == self.placement.host(to)))
    }

    /// The seconds that work on so many bytes takes a rank.
    pub fn cost_of(&self, rank: u32, work: Work, len: usize) -> f64 {
        let Some(costs) = &self.platform.config.costs else { return 0.0 };
        costs.of_work(work, len, self.placement.cores(self.platform, rank))
    }

    pub fn charge_transfer(
        &mut self,
        [from, to]: [u32; 2],
        len: usize,
        sending: Sending,
    ) -> Option<Box<Charge>> {
        let path = self.path_costs(from, to)?;
        let sender = &mut self.ranks[from as usize].core.sender;
        let costs = match sending {
            Sending::Published => path.of_publication(len),
            _ => sender.send(path, to, len, sending == Sending::Detached, self.now),
        };
        Some(Charge { costs, sending, idle_at_start: [from, to].map(|rank| self.idle(rank)) }.into())
    }

    /// The seconds that the sender and the receiver must still work, now that the transfer has ended.
    pub fn settle(&mut self, [from, to]: [u32; 2], charge: &Charge) -> [f64; 2] {
        let Charge { costs, sending, idle_at_start } = *charge;
        self.ranks[to as usize].core.sender.note_arrival();
        if sending == Sending::Attached {
            return [
                self.work_while_idle(from, idle_at_start[0], costs.send),
                self.work_while_idle(to, idle_at_start[1], costs.receive),
            ];
        }
        // A short message comes in one piece, so the work on it is the last part of its way.
        let since = idle_at_start[1].max(self.idle(to) - costs.receive);
        [0.0, self.work_while_idle(to, since, costs.receive)]
    }

    /// Keeps the next seconds of a rank's waiting from being used for other work.
    pub fn reserve_core(&mut self, rank: u32, seconds: f64) {
        let idle = self.idle(rank);
        let core = &mut self.ranks[rank as usize].core;
        core.spent = core.spent.max(idle) + seconds;
    }

    /// Does as much as fits into the idle time from `since` on, and gives the rest.
    fn work_while_idle(&mut self, rank: u32, since: f64, seconds: f64) -> f64 {
        let idle = self.idle(rank);
        let core = &mut self.ranks[rank as usize].core;
        let start = core.spent.max(since);
        let done = (idle - start).clamp(0.0, seconds);
        core.spent = start + done;
        seconds - done
    }

    fn idle(&mut self, rank: u32) -> f64 {
        self.ranks[rank as usize].count_time(self.now);
        self.ranks[rank as usize].idle
    }
}
