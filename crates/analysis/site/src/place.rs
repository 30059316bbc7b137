//! A call's place in the source.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Frame;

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
    /// The function that is called there, if that is not MPI but a library that calls MPI.
    pub through: Option<String>,
    /// That library: the name of its file, or of its Python package.
    pub library: Option<String>,
    /// The innermost source line between here and MPI, such as `H5FDmpio.c:1204`.
    pub library_line: Option<String>,
}

/// The last part of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Place {
    /// Such as `ring.c:12`.
    pub(crate) fn source_line(&self) -> Option<String> {
        Some(format!("{}:{}", file_name(self.file.as_ref()?), self.line?))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.source_line(), &self.function) {
            (Some(line), Some(function)) => write!(f, "{line} ({function})"),
            (Some(line), None) => f.write_str(&line),
            (None, Some(function)) => write!(f, "{function}+{:#x}", self.offset),
            (None, None) if self.module.is_empty() => f.write_str("an unknown place"),
            (None, None) => write!(f, "{}+{:#x}", file_name(&self.module), self.offset),
        }?;
        match (&self.through, &self.library) {
            (Some(function), Some(library)) => write!(f, " through {function} in {library}"),
            (Some(name), None) | (None, Some(name)) => write!(f, " through {name}"),
            (None, None) => Ok(()),
        }?;
        self.library_line.iter().try_for_each(|line| write!(f, " ({line})"))
    }
}

impl Frame {
    /// As much of its place as can be told without reading a file.
    pub fn bare_place(&self) -> Place {
        Place { module: self.module.to_string_lossy().into(), offset: self.offset, ..Place::default() }
    }
}
