//! Buffered sends.
//!
//! The engine keeps its own copy of what cannot leave at once, so an attached buffer is never written. It only
//! sets how much may be under way.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use tutti_datatype::Buffer;
use tutti_engine::Sending;
use tutti_error::{Result, ensure, error};

use crate::{Activity, Comm, Process, Shard, Status, Task};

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

struct Attached {
    space: Space,
    used: Rc<Cell<usize>>,
    buffered: BufferedSends,
}

impl BufferSlot {
    /// Whether it has a buffer.
    pub fn is_attached(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// `MPI_Buffer_attach`
    pub fn attach(&self, space: Space) -> Result {
        ensure!(!self.is_attached(), Buffer, "a buffer is already attached; detach that one first");
        self.0.replace(Some(Rc::new(Attached {
            space,
            used: Rc::default(),
            buffered: BufferedSends::default(),
        })));
        Ok(())
    }

    /// `MPI_Buffer_iflush`
    pub fn start_flush(&self) -> Result<Activity> {
        Ok(self.attached()?.buffered.start_flush())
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
        let free = || size - self.used.get();
        if cost > free() {
            // Only the engines: `MPI_Start` must not release the lock for a user's operation.
            process.for_each_engine(|engine| _ = engine.progress());
            self.buffered.trim();
        }
        if cost > free() {
            self.buffered.sweep();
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
}

impl Comm {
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
        let slots = [&self.buffer, &self.session.buffer, &self.process.buffer];
        let attached = slots.iter().find_map(|slot| slot.0.borrow().clone()).ok_or_else(|| {
            error!(Buffer, "no buffer is attached to the communicator, its session or the process")
        })?;
        let cost = data.len();
        attached.make_room(self.process, cost + overhead)?;
        let (sending, shard) = self.send_copy(data, to, tag)?;
        let activity = self.send_activity(to, (sending, shard));
        if sending.op.is_none() {
            return Ok(activity);
        }
        attached.used.update(|used| used + cost);
        let send = Rc::new(BufferedSend {
            process: self.process,
            shard,
            sending: Cell::new(sending),
            cost: Cell::new(cost),
            used: attached.used.clone(),
            cancelling: Cell::new(false),
            status: RefCell::new(Status::EMPTY),
        });
        attached.buffered.push(send.clone());
        self.session.buffered.push(send.clone());
        Ok(Activity::Task(send))
    }
}

/// A buffered message that could not leave at once. As a task it is complete, unless it is being cancelled.
struct BufferedSend {
    process: &'static Process,
    /// Absent for the main engine.
    shard: Option<&'static Shard>,
    sending: Cell<Sending>,
    /// Its share of `used`, until it has been transmitted.
    cost: Cell<usize>,
    used: Rc<Cell<usize>>,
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
        self.used.update(|used| used - self.cost.take());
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

/// Sends that may still be under way, oldest first.
#[derive(Default)]
pub(crate) struct BufferedSends {
    sends: RefCell<VecDeque<Rc<BufferedSend>>>,
    /// How many the last sweep left. The next waits for twice that, so each send costs constant time.
    left: Cell<usize>,
}

impl BufferedSends {
    fn push(&self, send: Rc<BufferedSend>) {
        self.trim();
        if self.sends.borrow().len() > 2 * self.left.get() {
            self.sweep();
        }
        self.sends.borrow_mut().push_back(send);
    }

    /// Drops the complete sends at the front.
    fn trim(&self) {
        let mut sends = self.sends.borrow_mut();
        while sends.pop_front_if(|send| send.poll()).is_some() {}
        self.left.update(|left| left.min(sends.len()));
    }

    /// Drops all complete sends.
    fn sweep(&self) {
        let mut sends = self.sends.borrow_mut();
        sends.retain(|send| !send.poll());
        self.left.set(sends.len());
    }

    fn start_flush(&self) -> Activity {
        self.sweep();
        let sends = self.sends.borrow().iter().cloned().collect();
        Activity::Task(Rc::new(Flush { sends, complete: Cell::new(0) }))
    }

    /// Waits until the sends that it has now have been transmitted, or are lost with a dead receiver or a revoked communicator.
    pub fn flush(&self, process: &Process) -> Result {
        self.start_flush().wait(process).error.filter(|it| !it.class().is_fault()).map_or(Ok(()), Err)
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
