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

use crate::{Activity, Comm, Process, Source, Status, Task};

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
    outbox: Outbox,
}

impl BufferSlot {
    /// Whether it has a buffer.
    pub fn is_attached(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// `MPI_Buffer_attach`
    pub fn attach(&self, space: Space) -> Result {
        ensure!(!self.is_attached(), Buffer, "a buffer is already attached; detach that one first");
        self.0.replace(Some(Rc::new(Attached { space, used: Rc::default(), outbox: Outbox::default() })));
        Ok(())
    }

    /// `MPI_Buffer_iflush`
    pub fn start_flush(&self) -> Result<Activity> {
        Ok(self.attached()?.outbox.start_flush())
    }

    /// `MPI_Buffer_detach`
    pub fn detach(&self, process: &Process) -> Result<Space> {
        let attached = self.attached()?;
        self.0.take();
        attached.outbox.flush(process).map(|()| attached.space)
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
    /// Fails unless `cost` more bytes fit, now or after a look at what has been transmitted.
    fn make_room(&self, process: &Process, cost: usize) -> Result {
        let Space::Given { size, .. } = self.space else { return Ok(()) };
        let free = || size - self.used.get();
        if cost > free() {
            // Only the engine: `MPI_Start` must not release the lock for a user's operation.
            process.engine().progress();
            self.outbox.trim();
        }
        if cost > free() {
            self.outbox.sweep();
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
        if dest.is_none() {
            return Ok(Activity::Done(None));
        }
        self.check_ranks(dest, Source::ProcNull)?;
        let slots = [&self.buffer, &self.session.buffer, &self.process.buffer];
        let attached = slots.iter().find_map(|slot| slot.0.borrow().clone()).ok_or_else(|| {
            error!(Buffer, "no buffer is attached to the communicator, its session or the process")
        })?;
        let cost = data.len();
        attached.make_room(self.process, cost + overhead)?;
        let sending = match self.start_send_copy(data, dest, tag)? {
            Activity::Send(sending @ Sending { op: Some(_), .. }) => sending,
            gone => return Ok(gone),
        };
        attached.used.update(|used| used + cost);
        let letter = Rc::new(Letter {
            process: self.process,
            sending: Cell::new(sending),
            cost: Cell::new(cost),
            used: attached.used.clone(),
            cancelling: Cell::new(false),
            status: RefCell::new(Status::EMPTY),
        });
        attached.outbox.push(letter.clone());
        self.session.outbox.push(letter.clone());
        Ok(Activity::Task(letter))
    }
}

/// A buffered message that could not leave at once. As a task it is complete, unless it is being cancelled.
struct Letter {
    process: &'static Process,
    sending: Cell<Sending>,
    /// Its share of `used`, until it has been transmitted.
    cost: Cell<usize>,
    used: Rc<Cell<usize>>,
    cancelling: Cell<bool>,
    status: RefCell<Status>,
}

impl Letter {
    /// Whether the engine is done with it. The first to notice frees its copy and its room.
    fn settle(&self) -> bool {
        let mut sending = self.sending.get();
        let Some(op) = sending.op.take() else { return true };
        let Some(outcome) = self.process.engine().finish(op) else { return false };
        self.sending.set(sending);
        self.status.replace(Status::ended(outcome));
        self.used.update(|used| used - self.cost.take());
        true
    }
}

impl Task for Letter {
    fn is_done(&self) -> bool {
        self.settle() || !self.cancelling.get()
    }

    fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    fn cancel(&self) -> Result {
        if !self.cancelling.replace(true) {
            let mut sending = self.sending.get();
            self.process.engine().cancel_send(&mut sending);
            self.sending.set(sending);
        }
        Ok(())
    }
}

impl Drop for Letter {
    fn drop(&mut self) {
        self.sending.get().op.inspect(|&op| self.process.engine().abandon(op));
    }
}

/// Letters that may still be under way, oldest first.
#[derive(Default)]
pub(crate) struct Outbox {
    letters: RefCell<VecDeque<Rc<Letter>>>,
    /// How many the last sweep left. The next waits for twice that, so each letter costs constant time.
    survivors: Cell<usize>,
}

impl Outbox {
    fn push(&self, letter: Rc<Letter>) {
        self.trim();
        if self.letters.borrow().len() > 2 * self.survivors.get() {
            self.sweep();
        }
        self.letters.borrow_mut().push_back(letter);
    }

    /// Drops the settled letters at the front.
    fn trim(&self) {
        let mut letters = self.letters.borrow_mut();
        while letters.pop_front_if(|letter| letter.settle()).is_some() {}
        self.survivors.update(|survivors| survivors.min(letters.len()));
    }

    /// Drops all settled letters.
    fn sweep(&self) {
        let mut letters = self.letters.borrow_mut();
        letters.retain(|letter| !letter.settle());
        self.survivors.set(letters.len());
    }

    fn start_flush(&self) -> Activity {
        self.sweep();
        let letters = self.letters.borrow().iter().cloned().collect();
        Activity::Task(Rc::new(Flush { letters, settled: Cell::new(0) }))
    }

    /// Waits until the letters that it has now have been transmitted.
    pub fn flush(&self, process: &Process) -> Result {
        self.start_flush().wait(process).error.map_or(Ok(()), Err)
    }
}

struct Flush {
    letters: Vec<Rc<Letter>>,
    settled: Cell<usize>,
}

impl Task for Flush {
    fn is_done(&self) -> bool {
        let newly = self.letters[self.settled.get()..].iter().take_while(|letter| letter.settle()).count();
        self.settled.update(|settled| settled + newly);
        self.settled.get() == self.letters.len()
    }

    fn status(&self) -> Status {
        Status { error: self.letters.iter().find_map(|letter| letter.status().error), ..Status::EMPTY }
    }
}
