//! Other MPI libraries in this process. A rank has one connection to its launcher, so only one may start.

use std::process;
use std::sync::Once;

use tutti_error::{Result, bail};
use tutti_pmi::open_mpi;
use tutti_sys::dynamic;
use tutti_sys::process::Marker;

/// Ends the job if the process holds libraries of both ABIs. It is for a call that looks meant for the other: the
/// two have the same function names, so the loader may give one of them all calls.
///
/// Loading both is no fault by itself, since a program may import a module and never use its MPI.
pub fn refuse_second_abi() {
    let loaded = loaded();
    let is_mpich = |name: &&String| {
        (name.starts_with("libmpi.so") || name.starts_with("libmpich.so")) && !open_mpi::is_library(name)
    };
    let standard = loaded.iter().find(|name| name.starts_with("libmpi_abi.so"));
    if let Some((standard, mpich)) = standard.zip(loaded.iter().find(is_mpich)) {
        crate::abort(
            1,
            &format!(
                "this process has loaded two ABIs of MPI, the standard's ({standard}) and MPICH's ({mpich}), \
                 whose calls cannot be mixed; either build all its parts with Tutti's mpicc and run it without \
                 --drop-in (for mpi4py: pip install --no-binary mpi4py mpi4py), or build all for MPICH and run \
                 it with --drop-in"
            ),
        );
    }
}

pub(crate) fn refuse() -> Result {
    // Preloaded, Tutti gets the calls that an interpreter's module meant for Open MPI.
    if let Some(library) = loaded().into_iter().find(|library| open_mpi::is_library(library)) {
        bail!(
            Other,
            "a part of this program was built for Open MPI (it loaded {library}). {}",
            open_mpi::ADVICE
        );
    }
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
