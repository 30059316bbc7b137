//! A plan as a simulated network sees it: transfers and work, with lengths but no buffers.

use std::collections::VecDeque;

use tutti_transport::simulated::CollectiveStep;
use tutti_transport::simulated::Work::{Copy, Publish, Reduce, ReduceInsteadOfCopy};

use crate::{Part, Party, Plan, SlotTransfer, Step};

impl Plan {
    /// The steps of the rank whose plan this is. `peer` gives a party's rank in the job.
    pub fn simulated_steps(&self, rank: u32, peer: impl Fn(Party) -> u32) -> VecDeque<CollectiveStep> {
        use CollectiveStep::{Offer, Receive, Send, Wait, Work};
        let others = |transfer: &SlotTransfer| self.others_in(transfer, rank);
        let readings =
            |from: &SlotTransfer| others(from).map(|part| Receive { from: peer(Party::Local(part.rank)) });
        // The reductions that the receives under way will do.
        let (mut steps, mut fused) = (VecDeque::with_capacity(self.steps.len()), Vec::new());
        for step in &self.steps {
            if matches!(step, Step::Wait | Step::Publish(_)) {
                steps.push_back(Wait);
                steps.extend(fused.drain(..));
            }
            match *step {
                Step::Wait => {}
                Step::Send { to, data } => steps.push_back(Send { to: peer(to), len: data.len }),
                Step::Receive { from, .. } => steps.push_back(Receive { from: peer(from) }),
                Step::ReceiveReduce { from, into, .. } => {
                    steps.push_back(Receive { from: peer(from) });
                    fused.push(Work(ReduceInsteadOfCopy, into.len));
                }
                Step::Copy { from, .. } => steps.push_back(Work(Copy, from.len)),
                Step::Reduce { into, .. } => steps.push_back(Work(Reduce, into.len)),
                Step::Publish(ref to) => {
                    let offer = |part: &Part| Offer {
                        to: peer(Party::Local(part.rank)),
                        len: to.piece.of(part.block).len,
                    };
                    steps.extend(others(to).map(offer));
                    steps.push_back(Work(Publish, self.published_len(to, rank)));
                }
                Step::Collect(ref from) => steps.extend(readings(from)),
                Step::CollectReduce { ref from, into, .. } => {
                    steps.extend(readings(from).chain([Wait]));
                    steps.extend(others(from).map(|_| Work(ReduceInsteadOfCopy, into.len)));
                }
            }
        }
        if !fused.is_empty() {
            steps.extend([Wait].into_iter().chain(fused));
        }
        steps
    }

    /// The ranks that a rank meets in a transfer in slots.
    pub fn others_in(&self, transfer: &SlotTransfer, rank: u32) -> impl Iterator<Item = &Part> + use<'_> {
        self.parts_of(transfer).iter().filter(move |part| part.rank != rank)
    }

    /// The bytes that a writer copies into its slot.
    pub fn published_len(&self, transfer: &SlotTransfer, writer: u32) -> usize {
        let lens = self.others_in(transfer, writer).map(|part| transfer.piece.of(part.block).len);
        if transfer.index.is_some() { lens.sum() } else { lens.max().unwrap_or(0) }
    }
}
