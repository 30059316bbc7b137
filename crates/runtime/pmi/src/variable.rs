//! The environment variables that a launcher sets for each rank.

/// Whether a variable gives a place in some launcher's job. A launcher does not pass those on.
pub fn is_identity(name: &[u8]) -> bool {
    let names = [FD, RANK, SIZE, SPAWNED, "PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_KVSNAME", "PMIX_NAMESPACE"];
    name.starts_with(b"PMI_TUTTI_") || names.map(str::as_bytes).contains(&name)
}

/// The descriptor of a stream socket to the launcher.
pub const FD: &str = "PMI_FD";

/// The rank in its job.
pub const RANK: &str = "PMI_RANK";

/// The number of ranks in the job.
pub const SIZE: &str = "PMI_SIZE";

/// The number of the job's ranks on this host, by Hydra's name. Open MPI's launcher does not set it.
pub const LOCAL_SIZE: &str = "MPI_LOCALNRANKS";

/// [`SIZE`] by Open MPI's name.
pub const OPEN_MPI_SIZE: &str = "OMPI_COMM_WORLD_SIZE";

/// `1` in a job that another job started.
pub const SPAWNED: &str = "PMI_SPAWNED";

/// `descriptor:inode` of the socket, which tells it from any other that has the same descriptor.
/// Only Tutti's launcher sets it.
pub const SOCKET: &str = "PMI_TUTTI_SOCKET";

/// Where to [`rejoin`](crate::rejoin) Tutti's launcher.
pub const AGENT: &str = "PMI_TUTTI_AGENT";

/// The version of the launcher, if it has a tool that wants each rank to keep a journal.
pub const JOURNAL: &str = "PMI_TUTTI_JOURNAL";

/// Followed by a key, an entry of `MPI_INFO_ENV`.
pub const INFO_PREFIX: &str = "PMI_TUTTI_INFO_";

/// Set under `mpiexec --gdb`, where a rank that aborts stops in the debugger first.
pub const DEBUGGER: &str = "PMI_TUTTI_DEBUGGER";
