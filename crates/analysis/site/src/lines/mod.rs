//! Turns the [`CallStack`] of a call into the [`Place`] that a person wants to see.
//!
//! It reads symbols and DWARF from the files that the call stack names, so it runs on the rank's host. It never
//! knows a process: a file that is gone or damaged only makes the place vaguer.

mod module;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;

use crate::{CallStack, Frame, Place};
use module::Module;

/// Whether it is in Tutti, or in Rust's standard library.
fn is_library(place: &Place) -> bool {
    const CRATES: [&str; 4] = ["tutti_", "core::", "std::", "alloc::"];
    const FOLDERS: [&str; 3] = ["/rustc/", "crates/bindings/rust/mpi/src/", "/tutti-mpi-"];
    let function = place.function.as_deref().unwrap_or_default().trim_start_matches('<');
    is_export(place)
        || CRATES.iter().any(|name| function.starts_with(name))
        || place.file.as_ref().is_some_and(|file| FOLDERS.iter().any(|folder| file.contains(folder)))
}

/// Whether it is in a function of MPI's C interface: Tutti's, its shim, or a profiling tool's wrapper.
fn is_export(place: &Place) -> bool {
    let name = place.function.as_deref().and_then(|path| path.rsplit("::").next()).unwrap_or_default();
    ["MPI_", "PMPI_", "shim_MPI_", "MPIX_", "PMPIX_", "shim_MPIX_"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// The places that a frame stands for. The tables of each file are kept as long as the thread.
fn places(frame: &Frame) -> Vec<Place> {
    thread_local!(static MODULES: RefCell<HashMap<OsString, Module>> = RefCell::default());
    MODULES.with_borrow_mut(|modules| {
        let module = modules.entry(frame.module.clone());
        module.or_insert_with_key(|path| Module::read(path.as_ref())).places(frame.offset)
    })
}

/// The innermost frame of the program that has a source line, or failing that a name.
pub fn locate(call_stack: &CallStack) -> Place {
    let mut places: Vec<Place> = call_stack.frames.iter().flat_map(places).collect();
    // A built-in library has inlined functions of any name, up to its export.
    if call_stack.starts_in_library {
        places.drain(..places.iter().position(is_export).unwrap_or(0));
    }
    places.retain(|place| !is_library(place));
    let Some(lined) = places.iter().position(|place| place.line.is_some()) else {
        let module = places.first().map(|place| place.module.clone()).unwrap_or_default();
        let named = places.iter().position(|place| place.function.is_some() && place.module == module);
        return places.into_iter().nth(named.unwrap_or(0)).unwrap_or_default();
    };
    let through = places[..lined].iter().rev().find_map(|place| place.function.clone());
    Place { through, ..places.swap_remove(lined) }
}
