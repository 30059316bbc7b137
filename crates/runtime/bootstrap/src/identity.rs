//! Whether this process is a rank of a launcher's job.

use std::env;
use std::os::fd::{BorrowedFd, RawFd};
use std::sync::OnceLock;

use tutti_error::{Result, ensure, error};
use tutti_pmi::variable;
use tutti_sys::fd::{close_on_exec, socket_inode};

use crate::{descendants, pmix, rejoin, unjoinable};

/// A place in the job of a launcher that serves PMI-1.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    pub socket: BorrowedFd<'static>,
    pub rank: u32,
    pub size: u32,
    pub spawned: bool,
    /// The launcher is Tutti's, so it knows Tutti's additions to PMI-1.
    pub native: bool,
}

/// What started this process.
#[derive(Clone, Copy)]
pub(crate) enum Launcher {
    Absent,
    Pmi(Identity),
    /// Only its library can tell who this process is.
    Pmix,
}

/// What a process found out when it first joined. The variables no longer say.
static CLAIMED: OnceLock<Result<Launcher>> = OnceLock::new();

impl Launcher {
    /// Finds it and keeps it from this process's children.
    pub fn claim() -> Result<Self> {
        let launcher = CLAIMED.get_or_init(inspect).clone()?;
        match launcher {
            Self::Absent => return Ok(launcher),
            Self::Pmi(Identity { socket, .. }) => {
                close_on_exec(socket).map_err(|cause| error!(Other, "PMI_FD: {cause}"))?;
            }
            // The library reads the variables, so it goes first.
            Self::Pmix => _ = pmix::Client::connect()?,
        }
        descendants::hide_identity();
        Ok(launcher)
    }

    /// Finds it and changes nothing. One that cannot be joined counts as absent.
    pub fn peek() -> Self {
        CLAIMED.get().map_or_else(inspect, Clone::clone).unwrap_or(Self::Absent)
    }
}

fn inspect() -> Result<Launcher> {
    if env::var_os(variable::FD).is_some() {
        inspect_socket()
    } else if env::var_os(pmix::NAMESPACE).is_none() || env::var_os("PMI_PORT").is_some() {
        unjoinable::refuse().map(|()| Launcher::Absent)
    } else if descendants::ancestor_has_joined() {
        Ok(Launcher::Absent)
    } else {
        Ok(Launcher::Pmix)
    }
}

fn inspect_socket() -> Result<Launcher> {
    let (fd, rank, size) = (number(variable::FD)?, number(variable::RANK)?, number(variable::SIZE)?);
    ensure!(rank < size, Other, "PMI_RANK is {rank}, but must be less than PMI_SIZE, which is {size}");

    // The variable is stale if another maker's launcher runs inside a job of ours.
    let inode = env::var(variable::SOCKET)
        .ok()
        .and_then(|socket| socket.strip_prefix(&format!("{fd}:"))?.parse::<u64>().ok());
    let native = inode.is_some();
    let intact = socket_inode(fd as RawFd).is_some_and(|found| inode.is_none_or(|inode| inode == found));

    if !intact && descendants::ancestor_has_joined() {
        return Ok(Launcher::Absent);
    }
    // Tutti's launcher passes no namespace on, so one that serves PMIx has been started by its rank.
    if !intact && native && env::var_os(pmix::NAMESPACE).is_some() {
        return Ok(Launcher::Pmix);
    }
    let socket = if intact {
        // SAFETY: the descriptor is open, the launcher gave it to this library, and it is never closed.
        unsafe { BorrowedFd::borrow_raw(fd as RawFd) }
    } else {
        rejoin::socket(fd as RawFd, rank, native).map_err(|cause| {
            error!(
                Other,
                "this is rank {rank} of {size}, but descriptor {fd} (PMI_FD) is no longer the launcher's socket, \
                 and there is no other way to the launcher ({cause}): a wrapper must pass it on (in Python, \
                 close_fds=False), or unset the PMI_ variables to run alone"
            )
        })?
    };
    let spawned = env::var_os(variable::SPAWNED).is_some_and(|value| value == "1");
    Ok(Launcher::Pmi(Identity { socket, rank, size, spawned, native }))
}

fn number(name: &str) -> Result<u32> {
    let value = env::var_os(name).unwrap_or_default();
    let number = value.to_str().and_then(|text| text.parse().ok());
    number
        .ok_or_else(|| error!(Other, "PMI_FD is set, so {name} must be a whole number, but it is {value:?}"))
}
