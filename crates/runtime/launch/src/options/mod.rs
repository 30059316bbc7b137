//! The values that `mpiexec`'s options and `MPI_Comm_spawn`'s info keys share.

pub mod hints;
pub mod hosts;
pub(crate) mod ranges;
pub mod text_file;
