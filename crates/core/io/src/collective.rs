//! A collective access: the ranks find out whether it pays to aggregate, and end alike.

use std::rc::Rc;
use std::sync::Arc;

use tutti_error::{Class, Error, Result};
use tutti_objects::{Comm, Worker};
use tutti_rma::{blame_death, break_off_at_fault};

use crate::Direction;
use crate::access::FileTransfer;
use crate::background::{allgather, until};
use crate::hints::Hints;
use crate::independent::Rules;
use crate::storage::Storage;
use crate::two_phase::{Summary, TwoPhase};

/// What all ranks know alike when the access starts.
pub struct CollectiveAccess {
    pub comm: Rc<Comm>,
    pub storage: Arc<Storage>,
    pub direction: Direction,
    pub rules: Rules,
    pub hints: Hints,
    /// For the I/O, unless the call is a blocking one.
    pub worker: Option<Rc<Worker>>,
}

impl CollectiveAccess {
    /// Gives the bytes moved. A rank whose arguments are wrong takes part too, so that no other waits for ever.
    pub async fn run(self, transfer: Result<FileTransfer>) -> Result<usize> {
        let moved = break_off_at_fault(&self.comm, self.move_data(transfer.as_ref().ok()).await);
        let result = self.agree(transfer.and_then(|transfer| transfer.finish(moved))).await;
        // A rank must be able to read its own data, which an aggregator on another host may have written.
        if self.direction == Direction::Write {
            self.storage.invalidate_cache();
        }
        result.map_err(|error| blame_death(&self.comm, error))
    }

    /// Does something to so many bytes of the file.
    pub async fn perform<R: Send + 'static>(
        &self,
        span: u64,
        job: impl FnOnce(&Storage) -> R + Send + 'static,
    ) -> R {
        let Some(worker) = self.worker.as_ref().filter(|_| !self.storage.is_quick(span)) else {
            return job(&self.storage);
        };
        let storage = self.storage.clone();
        let submitted = worker.submit(move || job(&storage));
        until(|| submitted.take()).await
    }

    /// The size of the stripes, if hosts would take them from each other. One host at a time may write to a stripe.
    pub fn contended_stripe(&self) -> Option<u64> {
        self.hints
            .stripe()
            .filter(|_| self.direction == Direction::Write && self.comm.group.hosts().is_some())
    }

    async fn write_back(&self) -> Result {
        if self.storage.needs_write_back() {
            self.perform(u64::MAX, Storage::write_back).await
        } else {
            Ok(())
        }
    }

    async fn independently(&self, transfer: Option<&FileTransfer>) -> Result<usize> {
        match transfer {
            Some(transfer) => transfer.start_independently(self.worker.as_deref()).result(transfer).await,
            None => Ok(0),
        }
    }

    async fn move_data(&self, transfer: Option<&FileTransfer>) -> Result<usize> {
        let Self { comm, rules, hints, .. } = self;
        if rules.is_stream {
            return self.in_rank_order(transfer).await;
        }
        let may_pay = rules.has_holes || self.contended_stripe().is_some();
        if !may_pay || rules.atomic.is_some() || !hints.collective_buffering() || comm.size() == 1 {
            return self.independently(transfer).await;
        }
        // An aggregator acts for this rank, so it must see what this rank has written.
        let written_back = self.write_back().await;
        // A rank that cannot join in does its own part afterwards, and finds its own error there.
        let share = transfer.and_then(|transfer| Some((transfer, Summary::of(transfer)?)));
        let summaries = allgather(comm, share.map(|(_, summary)| summary).unwrap_or_default()).await?;
        let Some(two_phase) = TwoPhase::if_worthwhile(self, summaries) else {
            return written_back.and(self.independently(transfer).await);
        };
        if self.storage.is_writable {
            self.storage.invalidate_cache();
        }
        let moved = two_phase.run(share.map(|(transfer, _)| transfer)).await?;
        written_back.and(self.write_back().await)?;
        if share.is_some() { Ok(moved) } else { self.independently(transfer).await }
    }

    /// Where bytes have no addresses, only time puts them in the order of the ranks.
    async fn in_rank_order(&self, transfer: Option<&FileTransfer>) -> Result<usize> {
        let mut result = Ok(0);
        for turn in 0..self.comm.size() {
            if turn == self.comm.rank {
                result = self.independently(transfer).await;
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
