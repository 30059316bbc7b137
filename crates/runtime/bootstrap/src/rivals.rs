//! Other MPI libraries in this process. A rank has one connection to its launcher, so only one may start.

use std::ffi::{CStr, c_int, c_void};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::OnceLock;
use std::{fs, process};

use rustix::fs::{MemfdFlags, memfd_create};
use tutti_error::{Result, bail};
use tutti_launch::libraries::{OPEN_MPI_ADVICE, is_open_mpi};

/// Ends the job if the process holds libraries of both ABIs. It is for a call that looks meant for the other: the
/// two have the same function names, so the loader may give one of them all calls.
///
/// Loading both is no fault by itself, since a program may import a module and never use its MPI.
pub fn refuse_second_abi() {
    let loaded = loaded();
    let is_mpich = |name: &&String| {
        (name.starts_with("libmpi.so") || name.starts_with("libmpich.so")) && !is_open_mpi(name)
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
    if let Some(library) = loaded().into_iter().find(|library| is_open_mpi(library)) {
        bail!(
            Other,
            "a part of this program was built for Open MPI (it loaded {library}). {OPEN_MPI_ADVICE}"
        );
    }
    if engines() > 1 {
        refuse_second_abi();
        bail!(
            Other,
            "another copy of Tutti has already started in this process; build all parts of the program for one \
             library, and the crate tutti-mpi with its feature `system`"
        );
    }
    Ok(())
}

/// How many copies of Tutti have come here, this one included. They share no variable, so each leaves a
/// descriptor with a known name. The process's id in it keeps a forked child from counting its parent's.
fn engines() -> usize {
    static MARK: OnceLock<Option<OwnedFd>> = OnceLock::new();
    let name = format!("tutti-engine-{}", process::id());
    MARK.get_or_init(|| memfd_create(&name, MemfdFlags::CLOEXEC).ok());
    let mark = format!("/memfd:{name} (deleted)");
    let descriptors = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    descriptors.filter(|it| fs::read_link(it.path()).is_ok_and(|target| target == Path::new(&mark))).count()
}

/// The file names of the shared libraries in this process.
fn loaded() -> Vec<String> {
    unsafe extern "C" fn note(library: *mut libc::dl_phdr_info, _: usize, names: *mut c_void) -> c_int {
        // SAFETY: the loader passes a library with a terminated path, and the list that it was given.
        let (path, names) =
            unsafe { (CStr::from_ptr((*library).dlpi_name), &mut *names.cast::<Vec<String>>()) };
        names.extend(path.to_string_lossy().rsplit('/').next().map(str::to_owned));
        0
    }
    let mut names = Vec::<String>::new();
    // SAFETY: `note` takes a list of this type, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut names).cast()) };
    names
}
