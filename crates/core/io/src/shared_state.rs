//! What the ranks of a file share: the shared pointer, and a mutex for atomic mode where the file system's locks
//! will not do. Each is a word in a window, so it needs no file, and no help from a rank that is computing.

use std::ptr;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tutti_datatype::{Operation, Predefined};
use tutti_error::Result;
use tutti_objects::{Comm, Datatype, Errhandler, Info, Process, buffer_of};
use tutti_rma::{Action, Completion, Contribution, Epochs, Flavor, Location, RmaTransfer, Window};

/// The rank that holds the words.
const HOME: u32 = 0;

/// The time between two polls of the mutex.
const PAUSE: Duration = Duration::from_micros(20);

/// The mutex is a ticket lock, so that every rank gets its turn.
#[derive(Clone, Copy)]
enum Word {
    Pointer,
    NextTicket,
    NowServing,
}

const WORDS: [Word; 3] = [Word::Pointer, Word::NextTicket, Word::NowServing];

/// Whether this process holds or awaits the mutex of any file. It makes progress meanwhile, so an access that goes on
/// in the background must not ask for one too.
static HAS_TICKET: AtomicBool = AtomicBool::new(false);

pub fn has_ticket() -> bool {
    HAS_TICKET.load(Relaxed)
}

pub struct SharedState {
    process: &'static Process,
    window: Rc<Window>,
    datatype: Rc<Datatype>,
}

impl SharedState {
    /// Collective. No rank may use it before its next message from rank 0.
    pub fn new(comm: &Comm, pointer: u64) -> Result<Self> {
        let size = if comm.rank == HOME { (WORDS.len() * size_of::<u64>()) as i64 } else { 0 };
        let contribution = Contribution {
            flavor: Flavor::Allocate,
            base: ptr::null_mut(),
            size,
            disp_unit: size_of::<u64>() as _,
            name: None,
        };
        // SAFETY: the window has its own memory.
        let window =
            unsafe { Window::new(comm, &contribution, &Info::default(), Rc::new(Errhandler::Return)) }?;
        let state = Self { process: comm.process, window, datatype: Datatype::named(Predefined::Uint64T) };
        state.initialize(pointer).inspect_err(|_| _ = state.free())?;
        Ok(state)
    }

    fn initialize(&self, pointer: u64) -> Result {
        self.window.lock_all(true)?;
        let mut words = WORDS.into_iter().zip([pointer, 0, 0]).filter(|_| self.window.comm.rank == HOME);
        words.try_for_each(|(word, value)| self.update(word, Operation::Replace, value).map(drop))
    }

    /// Moves the shared pointer on, and tells where it was.
    pub fn advance(&self, etypes: u64) -> Result<u64> {
        self.update(Word::Pointer, Operation::Sum, etypes)
    }

    pub fn seek(&self, position: u64) -> Result {
        self.update(Word::Pointer, Operation::Replace, position).map(drop)
    }

    /// Does something while no other rank does, which must not wait for another rank.
    pub fn exclusively<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.process.wait_until(|| !HAS_TICKET.swap(true, Relaxed));
        let result = self.await_turn().and_then(|()| {
            let result = work();
            self.update(Word::NowServing, Operation::Sum, 1).and(result)
        });
        HAS_TICKET.store(false, Relaxed);
        self.process.wake_threads();
        result
    }

    fn await_turn(&self) -> Result {
        let ticket = self.update(Word::NextTicket, Operation::Sum, 1)?;
        while self.update(Word::NowServing, Operation::Sum, 0)? != ticket {
            // A dead rank may have a ticket.
            self.window.comm.require_healthy()?;
            self.process.wait_at_most(PAUSE, || false);
        }
        Ok(())
    }

    fn update(&self, word: Word, operation: Operation, mut operand: u64) -> Result<u64> {
        let mut old = 0;
        // SAFETY: the flush ends all use of both.
        let (operand, result) = unsafe { (buffer_of(&mut operand), buffer_of(&mut old)) };
        let transfer = RmaTransfer { action: Action::Accumulate(operation), operand, result: Some(result) };
        self.window.issue(
            &transfer,
            Location { rank: Some(HOME), disp: word as _, count: 1, datatype: &self.datatype },
        )?;
        self.window.flush(Some(HOME), Completion::Remote)?;
        Ok(old)
    }

    /// Collective.
    pub fn free(&self) -> Result {
        self.window.unlock_all().and(self.window.free())
    }
}
