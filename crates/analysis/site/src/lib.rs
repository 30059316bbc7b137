//! Where a program called MPI: a [`Site`] within the process, and a [`CallStack`] to send to another.
//!
//! Both are only return addresses. [`lines::locate`] turns a call stack into a [`Place`]. Only the launcher calls that, so
//! the library stays free of a DWARF reader.

#![deny(unsafe_code)]

pub mod lines;
mod modules;
mod place;
#[expect(unsafe_code)]
mod python;
#[expect(unsafe_code)]
mod stack;

use std::ffi::OsString;
use std::ops::ControlFlow;

pub use place::Place;
pub use python::{
    give_up_python, has_python, prepare_to_give_up_python, python_place, run_python, run_python_soon,
};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
pub use stack::{StackFrame, walk};

/// Enough frames to get past a binding, such as Rust's or Boost's.
const NEAR: usize = 8;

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
    /// Whether the first of them are Tutti's own, since it is built into the program.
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

    /// As [`Self::here`], with at most `depth` frames of the program.
    pub fn with_depth(depth: usize) -> Self {
        let own = modules::own();
        // The frames of a built-in library can be told from the program's only by their names.
        let depth = if own.is_built_in { depth + BUILT_IN } else { depth };
        let mut calls = SmallVec::new();
        walk(|StackFrame { address, .. }| {
            if !(calls.is_empty() && own.contains(address)) {
                calls.push(address);
            }
            if calls.len() < depth { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        Self(calls)
    }

    /// Finds the file of each frame. Code that is in none, such as a JIT compiler's, is left out.
    pub fn call_stack(&self) -> CallStack {
        let modules = tutti_sys::dynamic::modules();
        let frame = |&address: &usize| {
            let module = modules.iter().find(|module| module.span.contains(&address))?;
            Some(Frame { module: modules::path(module), offset: address.wrapping_sub(module.bias) as u64 })
        };
        CallStack {
            frames: self.0.iter().filter_map(frame).collect(),
            starts_in_library: modules::own().is_built_in,
        }
    }
}
