//! Other MPI libraries in this process. A rank has one connection to its launcher, so only one may start.

use std::collections::BTreeMap;
use std::process;
use std::sync::Once;

use tutti_error::{Result, bail};
use tutti_pmi::open_mpi;
use tutti_sys::dynamic;
use tutti_sys::process::Marker;

/// Ends the job if the process holds libraries of two ABIs. It is for a call that looks meant for another: all have
/// the same function names, so the loader may give one of them all calls.
///
/// Loading two is no fault by itself, since a program may import a module and never use its MPI.
pub fn refuse_second_abi() {
    let loaded: BTreeMap<_, _> =
        loaded().into_iter().filter_map(|name| Some((abi_of(&name)?, name))).collect();
    if let [(first, its_library), (second, library), ..] = Vec::from_iter(&loaded)[..] {
        crate::abort(
            1,
            &format!(
                "this process has loaded two ABIs of MPI, {first} ({its_library}) and {second} ({library}), whose \
                 calls cannot be mixed; either build all its parts with Tutti's mpicc (for mpi4py: pip install \
                 --no-binary mpi4py mpi4py), or build all for one other MPI and run it with --drop-in"
            ),
        );
    }
}

fn abi_of(library: &str) -> Option<&'static str> {
    match library.split_once(".so")?.0 {
        _ if open_mpi::is_library(library) => Some("Open MPI's"),
        "libmpi_abi" => Some("the standard's"),
        "libmpi" | "libmpich" => Some("MPICH's"),
        _ => None,
    }
}

pub(crate) fn refuse() -> Result {
    if copies() > 1 {
        refuse_second_abi();
        bail!(
            Other,
            "another copy of Tutti has already started in this process; build all parts of the program for one \
             library, and the crate tutti-mpi with its feature `system`"
        );
    }
    Ok(())
}

/// How many copies of Tutti have come here, this one included. They share no variable, so each sets a marker. The
/// process's id in it keeps a forked child from counting its parent's.
fn copies() -> usize {
    static ONCE: Once = Once::new();
    let marker = Marker(format!("tutti-engine-{}", process::id()));
    ONCE.call_once(|| marker.set());
    marker.count()
}

/// The file names of the shared libraries in this process.
fn loaded() -> Vec<String> {
    dynamic::modules()
        .iter()
        .filter_map(|it| Some(it.name.file_name()?.to_string_lossy().into_owned()))
        .collect()
}
