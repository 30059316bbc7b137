//! A call's place in the source.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::CallStack;

/// Where a call is. It prints as `ring.c:12 (main)`, else `main+0x4f`, else `a.out+0x11c9`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The path of the source file.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
    /// The function, demangled.
    pub function: Option<String>,
    /// The path of the program or shared library.
    pub module: String,
    /// The distance from the start of the function's symbol, or without one the address in the module.
    pub offset: u64,
    /// The function that is called there, if that is not MPI but code without source lines that calls MPI.
    pub through: Option<String>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = |path| Path::new::<String>(path).file_name().unwrap_or_default().display();
        match (self.file.as_ref().zip(self.line), &self.function) {
            (Some((file, line)), Some(function)) => write!(f, "{}:{line} ({function})", base(file)),
            (Some((file, line)), None) => write!(f, "{}:{line}", base(file)),
            (None, Some(function)) => write!(f, "{function}+{:#x}", self.offset),
            (None, None) if self.module.is_empty() => f.write_str("an unknown place"),
            (None, None) => write!(f, "{}+{:#x}", base(&self.module), self.offset),
        }?;
        self.through.iter().try_for_each(|function| write!(f, " through {function}"))
    }
}

impl CallStack {
    /// As much of its place as can be told without reading a file.
    pub fn bare_place(&self) -> Place {
        let Some(frame) = self.frames.first().filter(|_| !self.starts_in_library) else {
            return Place::default();
        };
        Place { module: frame.module.to_string_lossy().into(), offset: frame.offset, ..Place::default() }
    }
}
