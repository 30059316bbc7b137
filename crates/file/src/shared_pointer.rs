//! The shared file pointer: an atomic counter in a window, so no file is needed for it, and no help from a
//! rank that is computing.

use std::ptr;
use std::rc::Rc;

use tutti_datatype::{Operation, Predefined};
use tutti_error::Result;
use tutti_objects::{Comm, Datatype, Errhandler, Info};
use tutti_window::{Agent, Completion, Contribution, Flavor, Location, Transfer, Verb, Window};

use crate::background::buffer_of;

/// The rank that holds it.
const HOME: u32 = 0;

pub struct SharedPointer {
    window: Rc<Window>,
    datatype: Rc<Datatype>,
}

impl SharedPointer {
    /// Collective. No rank may use it before it has heard from rank 0 again.
    pub fn new(comm: &Comm, value: u64, agent: &'static Agent) -> Result<Self> {
        let size = if comm.rank == HOME { size_of::<u64>() as i64 } else { 0 };
        let contribution =
            Contribution { flavor: Flavor::Allocate, base: ptr::null_mut(), size, disp_unit: 1, name: None };
        // SAFETY: the window has its own memory.
        let window = unsafe {
            Window::new(comm, &contribution, &Info::default(), Rc::new(Errhandler::Return), agent)
        }?;
        window.lock_all(true)?;
        let pointer = Self { window, datatype: Datatype::named(Predefined::Uint64T) };
        if comm.rank == HOME {
            pointer.store(value)?;
        }
        Ok(pointer)
    }

    pub fn fetch_add(&self, etypes: u64) -> Result<u64> {
        self.update(Operation::Sum, etypes)
    }

    pub fn store(&self, value: u64) -> Result {
        self.update(Operation::Replace, value).map(drop)
    }

    fn update(&self, operation: Operation, mut operand: u64) -> Result<u64> {
        let mut old = 0;
        // SAFETY: the flush ends all use of both.
        let (operand, result) = unsafe { (buffer_of(&mut operand), buffer_of(&mut old)) };
        let transfer = Transfer { verb: Verb::Accumulate(operation), operand, result: Some(result) };
        self.window
            .issue(&transfer, Location { rank: Some(HOME), disp: 0, count: 1, datatype: &self.datatype })?;
        self.window.flush(Some(HOME), Completion::Remote)?;
        Ok(old)
    }

    /// Collective.
    pub fn free(&self) -> Result {
        self.window.unlock_all().and(self.window.free())
    }
}
