//! Buffered sends in a shard, which is lent the budgets of attached buffers. A send that cannot leave at once stays here until it has
//! gone, or the library's lock [recalls](crate::Process::recall_buffers) it for a flush.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tutti_datatype::Buffer;
use tutti_engine::{Engine, Sending};
use tutti_router::Router;

use super::tables::Copies;
use super::{SendTo, ShardState, Transfer};

/// How much an attached buffer lets be under way. Threads that ask at the same moment may both get the last bytes, which is harmless,
/// since no message lies in the buffer.
#[repr(align(128))]
pub(crate) struct Budget {
    size: usize,
    used: AtomicUsize,
}

impl Budget {
    pub fn new(size: usize) -> Self {
        Self { size, used: AtomicUsize::new(0) }
    }

    pub fn free(&self) -> usize {
        self.size.saturating_sub(self.used.load(Relaxed))
    }

    pub fn charge(&self, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
    }

    pub fn refund(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}

/// Sends that may still be under way, oldest first. Each method is given a `poll`, which finishes one if it can, and tells whether it has.
pub(crate) struct Unfinished<T> {
    pub sends: VecDeque<T>,
    /// How many the last sweep left. The next waits for twice that, so each send costs constant time.
    left: usize,
}

impl<T> Default for Unfinished<T> {
    fn default() -> Self {
        Self { sends: VecDeque::new(), left: 0 }
    }
}

impl<T> Unfinished<T> {
    pub fn push(&mut self, send: T, mut poll: impl FnMut(&T) -> bool) {
        self.trim(&mut poll);
        if self.sends.len() > 2 * self.left {
            self.sweep(poll);
        }
        self.sends.push_back(send);
    }

    /// Drops the complete sends at the front.
    pub fn trim(&mut self, mut poll: impl FnMut(&T) -> bool) {
        while self.sends.pop_front_if(|send| poll(send)).is_some() {}
        self.left = self.left.min(self.sends.len());
    }

    /// Drops all complete sends.
    pub fn sweep(&mut self, mut poll: impl FnMut(&T) -> bool) {
        self.sends.retain(|send| !poll(send));
        self.left = self.sends.len();
    }
}

/// A send that has been charged to a budget.
pub(crate) struct Charged {
    pub comm: u32,
    pub sending: Sending,
    pub cost: usize,
    budget: Arc<Budget>,
}

impl Charged {
    /// A failure is kept for a flush to report.
    fn poll(&self, engine: &mut Engine<Router>) -> bool {
        let has_gone = self.sending.op.is_none_or(|op| engine.finish_if_ok(op).is_some());
        has_gone.then(|| self.budget.refund(self.cost)).is_some()
    }
}

#[derive(Default)]
pub(crate) struct ShardBuffers {
    /// By the handles of the communicators that use them.
    pub budgets: Copies<Arc<Budget>>,
    pub unfinished: Unfinished<Charged>,
}

impl ShardState {
    /// As [`Comm::start_buffered_send`](crate::Comm::start_buffered_send), if the buffer has been [lent](crate::Comm::lend_buffer) and has room.
    pub fn send_buffered(
        &mut self,
        comm: u32,
        to: SendTo,
        data: &Buffer,
        overhead: usize,
    ) -> Option<Transfer> {
        let cost = data.len();
        self.buffers.unfinished.trim(|send| send.poll(&mut self.engine));
        self.buffers.budgets.get(comm).filter(|budget| cost + overhead <= budget.free())?;
        let sending = match self.send_copy(to, data)? {
            Transfer::Send(sending) if sending.op.is_some() => sending,
            complete => return Some(complete),
        };
        let budget = self.buffers.budgets.get(comm).expect("it has just been found").clone();
        budget.charge(cost);
        self.buffers
            .unfinished
            .push(Charged { comm, sending, cost, budget }, |send| send.poll(&mut self.engine));
        Some(Transfer::Buffered(sending))
    }
}
