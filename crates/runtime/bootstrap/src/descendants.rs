//! Keeping a rank's identity from the programs that it starts.
//!
//! The rank renames the launcher's variables. Python and Go may still hand a child a copy that they made
//! earlier, so the rank also keeps a named descriptor, which such a child finds among its ancestors'.

use std::ffi::{CStr, CString, c_char};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{env, fs, iter};

use rustix::fs::{MemfdFlags, memfd_create};
use tutti_pmi::variable;

use crate::pmix;

/// A rank may have both kinds, if one launcher runs inside another.
const IDENTITY: [&str; 7] = [
    variable::FD,
    variable::RANK,
    variable::SIZE,
    variable::SPAWNED,
    variable::SOCKET,
    pmix::RANK,
    pmix::NAMESPACE,
];

/// Takes the place of `PMI_` or `PMIX_` in their names.
const RENAMED: &str = "PMI_TUTTI_JOINED_";

/// Takes the place of the variable that leads to the launcher, and holds the [`slurm_step`] of that time.
const JOINED: &str = "PMI_TUTTI_JOINED";

/// From now on, the programs that this process starts are not ranks.
pub(crate) fn disinherit() {
    static MARK: OnceLock<Option<OwnedFd>> = OnceLock::new();
    MARK.get_or_init(|| {
        let mark = memfd_create(mark(), MemfdFlags::CLOEXEC).ok();
        rename_variables();
        mark
    });
}

/// Whether the variables come from a rank that had joined its job, with no `srun` in between.
pub(crate) fn comes_from_a_rank() -> bool {
    env::var(JOINED).is_ok_and(|step| step == slurm_step())
}

fn slurm_step() -> String {
    ["SLURM_JOB_ID", "SLURM_STEP_ID"].map(|name| env::var(name).unwrap_or_default()).join(".")
}

/// Whether a living ancestor is the rank that the variables describe.
pub(crate) fn ancestor_has_joined() -> bool {
    let mark = format!("/memfd:{} (deleted)", mark());
    let parent = |process: &String| {
        let status = fs::read(format!("/proc/{process}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    iter::successors(Some("self".to_owned()), parent)
        .flat_map(|process| fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten())
        .any(|fd| fs::read_link(fd.path()).is_ok_and(|target| target == Path::new(&mark)))
}

fn mark() -> String {
    // A name has room for 249 bytes.
    format!("tutti-rank-{:.200}", IDENTITY.map(|name| env::var(name).unwrap_or_default()).join("-"))
}

/// `unsetenv` moves entries while other threads may read them. Swapping one pointer moves and frees nothing.
fn rename_variables() {
    unsafe extern "C" {
        static mut environ: *const AtomicPtr<c_char>;
    }
    // SAFETY: the list exists, as it holds the identity, and is C strings up to a null. As for `getenv`, nobody
    // may resize it meanwhile. A reader sees the old string or the new, and both stay valid.
    unsafe {
        let slots = (0..).map(|index| &*environ.add(index));
        for slot in slots.take_while(|slot| !slot.load(Ordering::Acquire).is_null()) {
            let entry = CStr::from_ptr(slot.load(Ordering::Acquire)).to_string_lossy();
            if let Some(Ok(renamed)) = renamed(&entry).map(CString::new) {
                slot.store(renamed.into_raw(), Ordering::Release);
            }
        }
    }
}

fn renamed(entry: &str) -> Option<String> {
    match entry.split_once('=')?.0 {
        variable::FD | pmix::NAMESPACE => Some(format!("{JOINED}={}", slurm_step())),
        name if IDENTITY.contains(&name) => Some(format!("{RENAMED}{}", entry.split_once('_')?.1)),
        _ => None,
    }
}
