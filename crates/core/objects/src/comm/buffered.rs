//! Buffered sends.
//!
//! The engine keeps its own copy of what cannot leave at once, so an attached buffer is never written. It only
//! sets how much may be under way.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tutti_datatype::Buffer;
use tutti_engine::Sending;
use tutti_error::{Result, ensure, error};

use crate::shard::{Budget, Unfinished};
use crate::{Activity, Comm, Object, Process, Session, Shard, Status, Task};

/// What a user attaches.
#[derive(Clone, Copy)]
pub enum Space {
    /// `MPI_BUFFER_AUTOMATIC`
    Automatic,
    /// Memory of the user's.
    Given {
        /// Where it starts.
        address: usize,
        /// Its bytes.
        size: usize,
    },
}

/// Where a process, a session or a communicator has its buffer attached.
#[derive(Default)]
pub struct BufferSlot(RefCell<Option<Rc<Attached>>>);

/// The buffers whose budgets shards have, by the handles of the communicators that use them, with those communicators' sessions.
pub(crate) type LentBuffers = RefCell<FxHashMap<u32, (Rc<Attached>, Rc<Session>)>>;

pub(crate) struct Attached {
    space: Space,
    budget: Arc<Budget>,
    buffered: BufferedSends,
}

impl BufferSlot {
    /// Whether it has a buffer.
    pub fn is_attached(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// `MPI_Buffer_attach`
    pub fn attach(&self, process: &Process, space: Space) -> Result {
        ensure!(!self.is_attached(), Buffer, "a buffer is already attached; detach that one first");
        // It may take the place of another for some communicators.
        process.recall_buffers();
        let size = if let Space::Given { size, .. } = space { size } else { usize::MAX };
        self.0.replace(Some(Rc::new(Attached {
            space,
            budget: Budget::new(size).into(),
            buffered: BufferedSends::default(),
        })));
        Ok(())
    }

    /// `MPI_Buffer_iflush`
    pub fn start_flush(&self, process: &Process) -> Result<Activity> {
        Ok(self.attached()?.buffered.start_flush(process))
    }

    /// `MPI_Buffer_detach`
    pub fn detach(&self, process: &Process) -> Result<Space> {
        let attached = self.attached()?;
        self.0.take();
        attached.buffered.flush(process).map(|()| attached.space)
    }

    /// Detaches the buffer, if there is one, because its owner is ending.
    pub fn close(&self, process: &Process) -> Result {
        if self.is_attached() { self.detach(process).map(drop) } else { Ok(()) }
    }

    fn attached(&self) -> Result<Rc<Attached>> {
        self.0.borrow().clone().ok_or_else(|| error!(Buffer, "no buffer is attached"))
    }
}

impl Attached {
    /// Fails unless `cost` more bytes fit, now or once what has been transmitted is freed.
    fn make_room(&self, process: &Process, cost: usize) -> Result {
        let Space::Given { size, .. } = self.space else { return Ok(()) };
        let free = || self.budget.free();
        if cost > free() {
            process.recall_buffers();
            // Only the engines: `MPI_Start` must not release the lock for a user's operation.
            process.for_each_engine(|engine| _ = engine.progress());
            self.buffered.0.borrow_mut().trim(|send| send.poll());
        }
        if cost > free() {
            self.buffered.0.borrow_mut().sweep(|send| send.poll());
        }
        ensure!(
            cost <= free(),
            Buffer,
            "the message needs {cost} bytes with MPI_BSEND_OVERHEAD, but only {} of the attached buffer's {size} \
             are free",
            free()
        );
        Ok(())
    }

    /// Keeps track of a send that has been charged to the budget, for this buffer's flushes and a session's.
    fn track(
        &self,
        session: &Session,
        shard: Option<&'static Shard>,
        sending: Sending,
        cost: usize,
    ) -> Rc<BufferedSend> {
        let send = Rc::new(BufferedSend {
            process: session.process,
            shard,
            sending: Cell::new(sending),
            cost: Cell::new(cost),
            budget: self.budget.clone(),
            cancelling: Cell::new(false),
            status: RefCell::new(Status::EMPTY),
        });
        for list in [&self.buffered, &session.buffered] {
            list.0.borrow_mut().push(send.clone(), |send| send.poll());
        }
        send
    }
}

impl Process {
    /// Takes the budgets back from the shards, and takes over their buffered sends.
    pub(crate) fn recall_buffers(&self) {
        let lent = self.shards.buffers.take();
        for shard in self.shards().filter(|_| !lent.is_empty()) {
            for send in shard.with_locked(|state| std::mem::take(&mut state.buffers)).unfinished.sends {
                let (attached, session) = &lent[&send.comm];
                attached.track(session, Some(shard), send.sending, send.cost);
            }
        }
    }
}

impl Comm {
    fn attached_buffer(&self) -> Option<Rc<Attached>> {
        [&self.buffer, &self.session.buffer, &self.process.buffer]
            .iter()
            .find_map(|slot| slot.0.borrow().clone())
    }

    /// Lets a shard make its buffered sends, if it has a buffer.
    pub fn lend_buffer(&self, shard: &Shard) -> Option<()> {
        let (attached, handle) = (self.attached_buffer()?, self.metadata().handle.get());
        self.process.note_known(handle, shard);
        shard.with_locked(|state| state.buffers.budgets.insert(handle, attached.budget.clone()));
        self.process.shards.buffers.borrow_mut().insert(handle, (attached, self.session.clone()));
        Some(())
    }

    /// Starts a buffered send, for which `overhead` bytes of the buffer must be free beyond its own. It holds only
    /// its own, since programs size their buffers for a smaller overhead than the standard ABI's. It is complete at
    /// once, and never releases the lock.
    pub fn start_buffered_send(
        &self,
        data: &Buffer,
        dest: Option<u32>,
        tag: u32,
        overhead: usize,
    ) -> Result<Activity> {
        let Some(dest) = dest else { return Ok(Activity::Done(None)) };
        let to = self.peer("dest", dest)?;
        let attached = self.attached_buffer().ok_or_else(|| {
            error!(Buffer, "no buffer is attached to the communicator, its session or the process")
        })?;
        let cost = data.len();
        attached.make_room(self.process, cost + overhead)?;
        let (sending, shard) = self.send_copy(data, to, tag)?;
        let activity = self.send_activity(to, (sending, shard));
        if sending.op.is_none() {
            return Ok(activity);
        }
        attached.budget.charge(cost);
        Ok(Activity::Task(attached.track(&self.session, shard, sending, cost)))
    }
}

/// A buffered message that could not leave at once. As a task it is complete, unless it is being cancelled.
struct BufferedSend {
    process: &'static Process,
    /// Absent for the main engine.
    shard: Option<&'static Shard>,
    sending: Cell<Sending>,
    /// What it has been charged, until it has been transmitted.
    cost: Cell<usize>,
    budget: Arc<Budget>,
    cancelling: Cell<bool>,
    status: RefCell<Status>,
}

impl BufferedSend {
    /// Whether the engine is done with it. The first to notice frees its copy and its share of the buffer.
    fn poll(&self) -> bool {
        let mut sending = self.sending.get();
        let Some(op) = sending.op.take() else { return true };
        let Some(outcome) = self.process.with_engine_of(self.shard, |it| it.finish(op)) else { return false };
        self.sending.set(sending);
        self.status.replace(Status::ended(outcome));
        self.budget.refund(self.cost.take());
        true
    }
}

impl Task for BufferedSend {
    fn is_done(&self) -> bool {
        self.poll() || !self.cancelling.get()
    }

    fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    fn cancel(&self) -> Result {
        if !self.cancelling.replace(true) {
            let mut sending = self.sending.get();
            self.process.with_engine_of(self.shard, |it| it.cancel_send(&mut sending));
            self.sending.set(sending);
        }
        Ok(())
    }
}

impl Drop for BufferedSend {
    fn drop(&mut self) {
        self.sending.get().op.inspect(|&op| self.process.with_engine_of(self.shard, |it| it.abandon(op)));
    }
}

/// Sends that may still be under way, but for those that shards keep.
#[derive(Default)]
pub(crate) struct BufferedSends(RefCell<Unfinished<Rc<BufferedSend>>>);

impl BufferedSends {
    /// The task of one that has been recalled from a shard, unless its message has gone.
    pub fn find(&self, shard: &Shard, sending: &Sending) -> Option<Rc<dyn Task>> {
        let is_it = |it: &&Rc<BufferedSend>| {
            it.shard.is_some_and(|its| its.number == shard.number) && it.sending.get().is_of(sending)
        };
        Some(self.0.borrow().sends.iter().rfind(is_it)?.clone())
    }

    fn start_flush(&self, process: &Process) -> Activity {
        process.recall_buffers();
        self.0.borrow_mut().sweep(|send| send.poll());
        let sends = self.0.borrow().sends.iter().cloned().collect();
        Activity::Task(Rc::new(Flush { sends, complete: Cell::new(0) }))
    }

    /// Waits until the sends that it has now have been transmitted, or are lost with a dead receiver or a revoked communicator.
    pub fn flush(&self, process: &Process) -> Result {
        self.start_flush(process).wait(process).error.filter(|it| !it.class().is_fault()).map_or(Ok(()), Err)
    }
}

struct Flush {
    sends: Vec<Rc<BufferedSend>>,
    complete: Cell<usize>,
}

impl Task for Flush {
    fn is_done(&self) -> bool {
        let newly = self.sends[self.complete.get()..].iter().take_while(|send| send.poll()).count();
        self.complete.update(|complete| complete + newly);
        self.complete.get() == self.sends.len()
    }

    fn status(&self) -> Status {
        Status { error: self.sends.iter().find_map(|send| send.status().error), ..Status::EMPTY }
    }
}
