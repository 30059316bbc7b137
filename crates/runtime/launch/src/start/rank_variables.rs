//! The variables that tell a rank its place, under each name that wrappers and libraries such as Kokkos look for.

use tutti_pmi::variable;

const RANK: [&str; 3] = [variable::RANK, "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK"];
const SIZE: [&str; 3] = [variable::SIZE, variable::OPEN_MPI_SIZE, "MV2_COMM_WORLD_SIZE"];
const UNIVERSE_SIZE: [&str; 1] = ["OMPI_UNIVERSE_SIZE"];

const LOCAL_RANK: [&str; 5] = [
    "MPI_LOCALRANKID",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_NODE_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PMI_LOCAL_RANK",
];
const LOCAL_SIZE: [&str; 4] =
    [variable::LOCAL_SIZE, "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "PMI_LOCAL_SIZE"];

fn all(names: &'static [&str], value: usize) -> impl Iterator<Item = (&'static str, String)> {
    names.iter().map(move |&name| (name, value.to_string()))
}

/// Those that a job's `local_size` ranks on one host share.
pub(super) fn of_host(size: usize, local_size: usize, universe_size: u32) -> Vec<(&'static str, String)> {
    all(&SIZE, size)
        .chain(all(&LOCAL_SIZE, local_size))
        .chain(all(&UNIVERSE_SIZE, universe_size as usize))
        .collect()
}

/// Those of one rank.
pub(super) fn of_rank(rank: u32, local_rank: usize) -> impl Iterator<Item = (&'static str, String)> {
    all(&RANK, rank as usize).chain(all(&LOCAL_RANK, local_rank))
}

/// Whether [`of_rank`] gives this one.
pub(super) fn is_of_rank(name: &[u8]) -> bool {
    RANK.iter().chain(&LOCAL_RANK).any(|own| own.as_bytes() == name)
}
