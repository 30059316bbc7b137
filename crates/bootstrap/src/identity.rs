//! Whether this process is a rank of a launcher's job.

use std::env;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::OnceLock;

use rustix::io::{FdFlags, fcntl_setfd};
use tutti_error::{Result, bail, ensure, error};
use tutti_pmi::variable;

use crate::descendants;

/// A place in a launcher's job.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    pub socket: BorrowedFd<'static>,
    pub rank: u32,
    pub size: u32,
    pub spawned: bool,
    /// The launcher is Tutti's, so it knows Tutti's additions to PMI-1.
    pub native: bool,
}

/// What a process found out when it first joined. The variables no longer say.
static CLAIMED: OnceLock<Result<Option<Identity>>> = OnceLock::new();

impl Identity {
    /// Finds it and keeps it from this process's children. A singleton has none.
    pub fn claim() -> Result<Option<Self>> {
        let identity = CLAIMED.get_or_init(inspect).clone()?;
        if let Some(Self { socket, .. }) = identity {
            fcntl_setfd(socket, FdFlags::CLOEXEC).map_err(|cause| error!(Other, "PMI_FD: {cause}"))?;
            descendants::disinherit();
        }
        Ok(identity)
    }

    /// Finds it and changes nothing.
    pub fn peek() -> Result<Option<Self>> {
        CLAIMED.get().map_or_else(inspect, Clone::clone)
    }
}

fn inspect() -> Result<Option<Identity>> {
    if env::var_os(variable::FD).is_none() {
        return refuse_other_launchers().map(|()| None);
    }
    let (fd, rank, size) = (number(variable::FD)?, number(variable::RANK)?, number(variable::SIZE)?);
    ensure!(rank < size, Other, "PMI_RANK is {rank}, but must be less than PMI_SIZE, which is {size}");

    // The variable is stale if another maker's launcher runs inside a job of ours.
    let inode = env::var(variable::SOCKET)
        .ok()
        .and_then(|socket| socket.strip_prefix(&format!("{fd}:"))?.parse::<u64>().ok());
    let native = inode.is_some();
    let intact = std::fs::metadata(format!("/proc/self/fd/{fd}"))
        .is_ok_and(|file| file.file_type().is_socket() && inode.is_none_or(|inode| inode == file.ino()));

    if !intact && descendants::ancestor_has_joined() {
        return Ok(None);
    }
    ensure!(
        intact,
        Other,
        "this is rank {rank} of {size}, but descriptor {fd} (PMI_FD) is no longer the launcher's socket: \
         a wrapper must pass it on (in Python, close_fds=False), or unset the PMI_ variables to run alone"
    );
    // SAFETY: the descriptor is open, the launcher gave it to this library, and it is never closed.
    let socket = unsafe { BorrowedFd::borrow_raw(fd as RawFd) };
    let spawned = env::var_os(variable::SPAWNED).is_some_and(|value| value == "1");
    Ok(Some(Identity { socket, rank, size, spawned, native }))
}

fn number(name: &str) -> Result<u32> {
    let value = env::var_os(name).unwrap_or_default();
    let number = value.to_str().and_then(|text| text.parse().ok());
    number
        .ok_or_else(|| error!(Other, "PMI_FD is set, so {name} must be a whole number, but it is {value:?}"))
}

/// Without this, each process of such a launcher would run as rank 0 of 1.
fn refuse_other_launchers() -> Result {
    const SLURM_TASKS: &str = "SLURM_STEP_NUM_TASKS";
    const LAUNCHERS: [(&str, &str, &str); 3] = [
        ("OMPI_COMM_WORLD_SIZE", "Open MPI's mpiexec", "use Tutti's mpiexec"),
        (variable::SIZE, "a launcher that gave no PMI_FD", "use Tutti's mpiexec, or Hydra without -pmi-port"),
        (SLURM_TASKS, "srun without PMI", "use srun --mpi=pmi2"),
    ];
    for (name, launcher, advice) in LAUNCHERS {
        // A child of one of srun's ranks still has the variables of the step.
        if let Ok(size @ 2..) = number(name)
            && !(name == SLURM_TASKS && descendants::has_renamed_variables())
        {
            bail!(
                Other,
                "started by {launcher} as one of {size} ranks ({name}), which cannot be joined: {advice}"
            );
        }
    }
    Ok(())
}
