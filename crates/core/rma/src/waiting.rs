//! How a window's synchronization calls wait under the library's lock.

use std::time::Duration;

use tutti_datatype::Operation;
use tutti_error::Result;
use tutti_objects::{Awaited, NeedKind, Poll, Process, ServiceAccess};
use tutti_transport::Peer;

use crate::epoch::TargetEpoch;
use crate::signal::memory_barrier;
use crate::{ByMessages, Synchronizer, Targets, Window};

/// One flush or sync in this many makes progress.
pub const POLLS_PER_PROGRESS: u8 = 128;

impl Synchronizer for Window {
    #[inline(always)]
    fn targets(&self) -> &Targets {
        &self.targets
    }

    #[inline(always)]
    fn by_messages(&self) -> Option<ByMessages<'_>> {
        self.targets.by_messages(|shard| ServiceAccess::Locked(self.comm.process, shard))
    }

    #[inline(always)]
    fn fallible(&self) -> Option<&Self> {
        self.fault_tolerance.as_ref().map(|_| self)
    }

    fn rank_of(&self, peer: Peer) -> Option<u32> {
        self.comm.group.rank_of(peer)
    }

    #[inline]
    fn ring(&self, rank: u32) {
        self.comm.process.engine().transport().ring(self.targets.peer(rank));
    }

    fn barrier(&self) -> Result {
        self.comm.barrier()
    }

    fn sum(&self, value: i64) -> Result<i64> {
        let mut sum = [value];
        self.comm.allreduce(&mut sum, Operation::Sum).map(|()| sum[0])
    }

    #[inline]
    fn wait_for(&self, need: NeedKind, ranks: impl Fn() -> Vec<u32> + Copy, mut ready: impl FnMut() -> bool) {
        self.comm.process.wait_for(move || self.awaited(need, &ranks()), || ready().then_some(()));
    }

    fn wait_at_most(&self, limit: Duration, ready: impl FnMut() -> bool) {
        self.comm.process.wait_at_most(limit, ready);
    }

    fn test_for(&self, mut ready: impl FnMut() -> bool) -> bool {
        self.comm.process.test(Poll::Test, || ready().then_some(())).is_some()
    }

    #[inline(always)]
    fn poll(&self) {
        #[cold]
        fn make_progress(window: &Window) {
            window.comm.process.test(Poll::Window, || None::<()>);
            window.polls.set(Window::first_poll(window.comm.process));
        }
        self.polls.set(self.polls.get().wrapping_add(1));
        if self.polls.get().is_multiple_of(POLLS_PER_PROGRESS) {
            make_progress(self);
        }
    }
}

impl Window {
    /// Where the count of polls starts. In a simulation each must make progress, since only that makes time pass.
    pub(crate) fn first_poll(process: &Process) -> u8 {
        if process.is_simulated { POLLS_PER_PROGRESS - 1 } else { 0 }
    }

    /// [`Epochs::flush`](crate::Epochs::flush), if that needs no progress. Else gives `None`, having done nothing.
    #[inline(always)]
    pub fn flush_now(&self, rank: u32) -> Option<()> {
        let polls = self.polls.get().wrapping_add(1);
        (self.targets.has_locked(rank) && self.is_direct && !polls.is_multiple_of(POLLS_PER_PROGRESS)).then(
            || {
                self.polls.set(polls);
                memory_barrier();
            },
        )
    }

    /// The processes whose locks this one holds or has asked for.
    pub fn locked(&self) -> impl Iterator<Item = Peer> {
        let ranks = (0..self.comm.size())
            .filter(|&rank| self.targets[rank as usize].access.get() == TargetEpoch::Locked);
        ranks.map(|rank| self.comm.group.peer(rank))
    }

    #[cold]
    fn awaited(&self, kind: NeedKind, ranks: &[u32]) -> Vec<Awaited> {
        let peers = ranks.iter().map(|&rank| self.comm.group.peer(rank)).collect();
        vec![Awaited::Other { kind, peers, context: Some(self.comm.context()), tag: None }]
    }
}
