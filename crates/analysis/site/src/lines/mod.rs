//! Turns a [`CallStack`] into places in the source, and reads that of another process.
//!
//! It reads symbols and DWARF from the files that the call stack names, so it runs on the rank's host. A file that is gone
//! or damaged only makes a place vaguer.

mod module;
mod unwind;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;

use module::Module;
pub(crate) use module::debug_information;
use tutti_sys::process::Pid;

use crate::origin::mpi_call;
use crate::{CallStack, Frame, Place};

/// This module's work, for code that must not always be linked with it.
#[derive(Clone, Copy)]
pub struct Reader {
    /// The places of all frames, from the innermost.
    pub resolve: fn(&CallStack) -> Vec<Place>,
    /// The stack of the main thread of each of these processes, unless the system forbids tracing it.
    pub sample: fn(&[Pid]) -> Vec<CallStack>,
}

/// The one that there is.
pub const READER: Reader = Reader { resolve, sample: unwind::sample };

/// The tables of each file are kept as long as the thread.
fn with_module<R>(frame: &Frame, work: impl FnOnce(&Module) -> R) -> R {
    thread_local!(static MODULES: RefCell<HashMap<OsString, Module>> = RefCell::default());
    MODULES.with_borrow_mut(|modules| {
        let module = modules.entry(frame.module.clone());
        work(module.or_insert_with_key(|path| Module::read(path.as_ref())))
    })
}

/// The places that a frame stands for.
pub(crate) fn places(frame: &Frame) -> Vec<Place> {
    with_module(frame, |module| module.places(frame.offset))
}

/// Whether the innermost frame is known to be compiled without optimization. Only GCC records its options by default.
pub fn is_unoptimized(call_stack: &CallStack) -> bool {
    let producer = |frame: &Frame| with_module(frame, |module| module.producer(frame.offset));
    call_stack.frames.first().and_then(producer).is_some_and(|producer| has_not_optimized(&producer))
}

/// `producer` is how a unit of debug information names its compiler.
pub(crate) fn has_not_optimized(producer: &str) -> bool {
    let options = || producer.split(' ').filter(|word| word.starts_with('-'));
    let level = options().rfind(|option| option.starts_with("-O"));
    producer.starts_with("GNU ") && options().next().is_some() && level.is_none_or(|level| level == "-O0")
}

fn resolve(call_stack: &CallStack) -> Vec<Place> {
    let mut places: Vec<Place> = call_stack.frames.iter().flat_map(places).collect();
    // A built-in library has inlined functions of any name, up to its export.
    if call_stack.starts_in_library {
        places.drain(..places.iter().position(|place| mpi_call(place).is_some()).unwrap_or(0));
    }
    places
}

/// The [user's place](Place::of_user) in a call stack.
pub fn locate(call_stack: &CallStack) -> Place {
    Place::of_user(resolve(call_stack))
}
