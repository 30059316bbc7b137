//! The tool information interface. It has a life of its own, which may begin before MPI's and end after it.

mod category;
mod control;
mod delivery;
mod event;
mod event_type;
mod performance;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::rc::Rc;

use bstr::BStr;
pub use category::*;
pub use control::*;
pub use event::*;
pub use event_type::*;
pub use performance::*;
use tutti_error::{Class, Error};
use tutti_objects::ThreadLevel;

use crate::args::{Out, ToolText, decoder};
use crate::entry::{Call, Routine};

/// One of the `MPI_T_ERR_` codes.
pub struct ToolError(pub c_int);

pub type ToolResult<T = ()> = Result<T, ToolError>;

const BAD_HANDLE: ToolError = ToolError(abi::MPI_T_ERR_INVALID_HANDLE);
const BAD_INDEX: ToolError = ToolError(abi::MPI_T_ERR_INVALID_INDEX);
const INVALID: ToolError = ToolError(abi::MPI_T_ERR_INVALID);

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        if error.class() == Class::NoMem { Self(abi::MPI_T_ERR_MEMORY) } else { INVALID }
    }
}

/// Any of the interface's handles. No number is given out twice, so a stale or misplaced one finds nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct ToolHandle(usize);

decoder!([] ToolHandle => ToolHandle, |_, raw, _| Ok(raw));

impl From<u32> for ToolHandle {
    fn from(constant: u32) -> Self {
        // Open MPI's `MPI_T_PVAR_ALL_HANDLES` is -1.
        Self(constant as i32 as usize)
    }
}

type Handles<T> = RefCell<BTreeMap<ToolHandle, T>>;

/// The interface's state.
#[derive(Default)]
pub struct Tools {
    /// The initializations that have not been finalized.
    users: Cell<u64>,
    handles_made: Cell<usize>,
    controls: Controls,
    experiments: Experiments,
    pub events: Rc<delivery::Events>,
}

impl Tools {
    pub fn require_initialized(&self, routine: &Routine) -> ToolResult {
        let is_open = self.users.get() > 0 || routine.name == "MPI_T_init_thread";
        if is_open { Ok(()) } else { Err(ToolError(abi::MPI_T_ERR_NOT_INITIALIZED)) }
    }

    fn new_handle(&self) -> ToolHandle {
        /// Above all constants and enumerations.
        const FIRST: usize = 1 << 16;
        ToolHandle(FIRST + self.handles_made.replace(self.handles_made.get() + 1))
    }
}

pub fn t_init_thread(cx: &Call, required: ThreadLevel, provided: Answer<i32>) -> ToolResult {
    cx.tools.users.update(|users| users + 1);
    answer(provided, super::world::level_code(required))
}

pub fn t_finalize(cx: &Call) -> ToolResult {
    let tools = &cx.tools;
    tools.users.update(|users| users - 1);
    if tools.users.get() == 0 {
        tools.controls.handles.take();
        tools.experiments.sessions.take();
        tools.events.clear();
    }
    Ok(())
}

/// An output that the caller may decline with a null pointer.
type Answer<T> = Option<Out<T>>;

fn answer<T: Copy>(out: Answer<T>, value: impl Into<T>) -> ToolResult {
    Ok(out.map_or(Ok(()), |out| out.set(value))?)
}

/// Gives as much of a string as fits, and the room that all of it needs.
fn answer_text(ToolText { text: out, len }: ToolText, text: &str) -> ToolResult {
    if let (Some(out), Some(len)) = (out, len) {
        out.write(text, len.get())?;
    }
    answer(len, text.len() as i32 + 1)
}

/// Gives the index of the first name that is the wanted one. `None` stands for an item that is ruled out.
fn answer_index<'a>(
    out: Answer<i32>,
    wanted: &BStr,
    mut names: impl Iterator<Item = Option<&'a str>>,
) -> ToolResult {
    let index = names.position(|name| name.is_some_and(|name| name == wanted));
    answer(out, index.ok_or(ToolError(abi::MPI_T_ERR_INVALID_NAME))? as i32)
}

fn nth<T>(items: &[T], index: i32) -> ToolResult<&T> {
    usize::try_from(index).ok().and_then(|index| items.get(index)).ok_or(BAD_INDEX)
}
