//! A collective access: the ranks find out whether it pays to aggregate, and end alike.

use std::rc::Rc;

use tutti_error::{Class, Error, Result};
use tutti_objects::Comm;

use crate::Direction;
use crate::access::Transfer;
use crate::background::allgather;
use crate::hints::Hints;
use crate::independent::Rules;
use crate::storage::Storage;
use crate::two_phase::{Summary, TwoPhase};

/// What all ranks know alike when the access starts.
pub struct Collective {
    pub comm: Rc<Comm>,
    pub storage: Rc<Storage>,
    pub direction: Direction,
    pub rules: Rules,
    pub hints: Hints,
}

impl Collective {
    /// Gives the bytes moved. A rank whose arguments are wrong takes part too, so that no other waits for ever.
    pub async fn run(self, transfer: Result<Transfer>) -> Result<usize> {
        let moved = self.move_data(transfer.as_ref().ok()).await;
        self.agree(transfer.and_then(|transfer| transfer.staged.finish(moved?))).await
    }

    async fn move_data(&self, transfer: Option<&Transfer>) -> Result<usize> {
        let Self { comm, rules, hints, .. } = self;
        let alone = || transfer.map_or(Ok(0), Transfer::alone);
        if rules.is_stream {
            return self.in_turn(alone).await;
        }
        if !rules.has_holes || rules.atomic || !hints.collective_buffering() || comm.size() == 1 {
            return alone();
        }
        // A rank that cannot join in does its own part afterwards, and finds its own error there.
        let share = transfer.and_then(|transfer| Some((transfer, Summary::of(transfer)?)));
        let summaries = allgather(comm, share.map(|(_, summary)| summary).unwrap_or_default()).await?;
        let Some(two_phase) = TwoPhase::if_worthwhile(self, summaries) else { return alone() };
        let moved = two_phase.run(share.map(|(transfer, _)| transfer)).await?;
        if share.is_some() { Ok(moved) } else { alone() }
    }

    /// Where bytes have no addresses, only time puts them in the order of the ranks.
    async fn in_turn(&self, access: impl Fn() -> Result<usize>) -> Result<usize> {
        let mut result = Ok(0);
        for turn in 0..self.comm.size() {
            if turn == self.comm.rank {
                result = access();
            }
            allgather(&self.comm, 0_u8).await?;
        }
        result
    }

    /// Fails on every rank if it has failed on any.
    async fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let mine = result.as_ref().map_or_else(|error| error.class() as u8, |_| u8::MAX);
        let classes = allgather(&self.comm, mine).await?;
        let failure =
            classes.iter().enumerate().find_map(|(rank, &it)| Some((rank, *Class::ALL.get(it as usize)?)));
        match (result, failure) {
            (Ok(_), Some((rank, class))) => {
                Err(Error::new(class, format_args!("on rank {rank}: {}", class.text())))
            }
            (result, _) => result,
        }
    }
}
