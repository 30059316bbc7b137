//! Programs that were built for Open MPI, which both the launcher and a rank refuse.

/// What to do about a program that was built for Open MPI.
pub const ADVICE: &str = "Tutti does not have Open MPI's ABI; rebuild it with Tutti's mpicc, or run a build for MPICH with --drop-in";

/// Whether a library's file name is one of Open MPI's, from version 2 on.
pub fn is_library(library: &str) -> bool {
    let Some((stem, version)) = library.split_once(".so.") else { return false };
    stem.starts_with("libopen-pal")
        || stem.starts_with("libmpi") && matches!(version.split('.').next(), Some("20" | "40"))
}
