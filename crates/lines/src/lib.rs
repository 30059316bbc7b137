//! Turns the [`Trail`] of a call into the [`Place`] that a person wants to see.
//!
//! It reads symbols and DWARF from the files that the trail names, so it runs on the rank's host. It never
//! knows a process: a file that is gone or damaged only makes the place vaguer.

mod module;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use module::Module;
use serde::{Deserialize, Serialize};
use tutti_site::{Frame, Trail};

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

impl Place {
    /// Whether it is in Tutti, or in Rust's standard library.
    fn is_library(&self) -> bool {
        const CRATES: [&str; 4] = ["tutti_", "core::", "std::", "alloc::"];
        const FOLDERS: [&str; 3] = ["/rustc/", "crates/mpi/src/", "/tutti-mpi-"];
        let function = self.function.as_deref().unwrap_or_default().trim_start_matches('<');
        self.is_export()
            || CRATES.iter().any(|name| function.starts_with(name))
            || self.file.as_ref().is_some_and(|file| FOLDERS.iter().any(|folder| file.contains(folder)))
    }

    /// Whether it is in a function of MPI's C interface: Tutti's, its shim, or a profiling tool's wrapper.
    fn is_export(&self) -> bool {
        let name = self.function.as_deref().and_then(|path| path.rsplit("::").next()).unwrap_or_default();
        ["MPI_", "PMPI_", "shim_MPI_"].iter().any(|prefix| name.starts_with(prefix))
    }
}

/// Finds places, and keeps the tables of each file that it has read.
#[derive(Default)]
pub struct Resolver {
    modules: HashMap<OsString, Module>,
}

impl Resolver {
    /// The innermost frame of the program that has a source line, or failing that a name.
    pub fn place(&mut self, trail: &Trail) -> Place {
        let mut places: Vec<Place> = trail.frames.iter().flat_map(|frame| self.places(frame)).collect();
        // A built-in library has inlined functions of any name, up to its export.
        if trail.starts_in_library {
            places.drain(..places.iter().position(Place::is_export).unwrap_or(0));
        }
        places.retain(|place| !place.is_library());
        let Some(lined) = places.iter().position(|place| place.line.is_some()) else {
            let module = places.first().map(|place| place.module.clone()).unwrap_or_default();
            let named = places.iter().position(|place| place.function.is_some() && place.module == module);
            return places.into_iter().nth(named.unwrap_or(0)).unwrap_or_default();
        };
        let through = places[..lined].iter().rev().find_map(|place| place.function.clone());
        Place { through, ..places.swap_remove(lined) }
    }

    fn places(&mut self, frame: &Frame) -> Vec<Place> {
        let module = self.modules.entry(frame.module.clone());
        module.or_insert_with_key(|path| Module::read(path.as_ref())).places(frame.offset)
    }
}
