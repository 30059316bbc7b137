//! Where a program called MPI: a [`Site`] within the process, and a [`CallStack`] to send to another.
//!
//! Both are only return addresses. [`lines`] turns a call stack into places, of which a report shows the user's own
//! [`Place`], or a whole [`Backtrace`]. Only the launcher calls that module, so the library stays free of a DWARF reader.

#![deny(unsafe_code)]

mod backtrace;
pub mod lines;
mod modules;
mod origin;
mod place;
#[expect(unsafe_code)]
mod python;
#[expect(unsafe_code)]
mod stack;
mod storage;
pub mod variables;

use std::ffi::OsString;
use std::ops::ControlFlow;

pub use backtrace::{Backtrace, ThreadStack, printable};
pub use origin::users_line_in_script;
pub use place::Place;
pub use python::{
    give_up_python, has_python, prepare_to_give_up_python, python_place, python_stack, run_python,
    run_python_soon, uncaught_exception, watch_for_uncaught_exception,
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
pub use stack::{StackFrame, walk};
pub use storage::{LiveFrame, Storage, StorageFinder};

/// Enough frames to get past a binding, such as Rust's or Boost's.
const NEAR: usize = 8;

/// How many frames of shared libraries are searched for one of the program itself.
const FAR: usize = 64;

/// The most frames that a built-in library puts on the stack, when it is not optimized.
const BUILT_IN: usize = 48;

/// The innermost calls of a thread that are outside Tutti's shared libraries. It can be a key of a map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(SmallVec<[usize; NEAR]>);

/// A site in a form that means the same to any process of the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallStack {
    /// Innermost first.
    pub frames: Vec<Frame>,
    /// Whether the first of them are Tutti's own, as when it is built into the program.
    pub starts_in_library: bool,
}

/// A call instruction in a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// The path of the program or shared library.
    pub module: OsString,
    /// An address within the instruction, as the file's own tables count.
    pub offset: u64,
}

impl Site {
    /// Where this thread called MPI. The cost is that of unwinding a dozen frames.
    pub fn here() -> Self {
        Self::with_depth(NEAR)
    }

    /// The instruction at an address, unless it is in Tutti's shared libraries.
    pub fn at(address: usize) -> Option<Self> {
        (!modules::own().contains(address)).then(|| Self(SmallVec::from_slice(&[address])))
    }

    /// As [`Self::here`], with `depth` frames, or as many more as lead through libraries to the program.
    pub fn with_depth(depth: usize) -> Self {
        let own = modules::own();
        // The frames of a built-in library can be told from the program's only by their names.
        let depth = if own.is_built_in { depth + BUILT_IN } else { depth };
        let (mut calls, mut has_program) = (SmallVec::new(), false);
        walk(|StackFrame { address, .. }| {
            if !(calls.is_empty() && own.contains(address)) {
                calls.push(address);
            }
            has_program |= own.program.contains(&address);
            let wanted = if has_program { depth } else { depth.max(FAR) };
            if calls.len() < wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        Self(calls)
    }

    /// Finds the file of each frame.
    pub fn call_stack(&self) -> CallStack {
        CallStack { starts_in_library: modules::own().is_built_in, ..CallStack::of(self.0.iter().copied()) }
    }
}

impl CallStack {
    /// Finds the files of addresses in this process. Code that is in none, such as a JIT compiler's, is left out.
    pub fn of(addresses: impl Iterator<Item = usize>) -> Self {
        let modules = tutti_sys::dynamic::modules();
        let frame = |address: usize| {
            let module = modules.iter().find(|module| module.span.contains(&address))?;
            Some(Frame { module: modules::path(module), offset: address.wrapping_sub(module.bias) as u64 })
        };
        Self { frames: addresses.filter_map(frame).collect(), starts_in_library: false }
    }

    /// That of this thread, with the frames that tell which MPI call it is in.
    pub fn here() -> Self {
        let mut addresses = Vec::new();
        walk(|frame| {
            addresses.push(frame.address);
            if addresses.len() < BUILT_IN + FAR { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        Self { starts_in_library: true, ..Self::of(addresses.into_iter()) }
    }
}
