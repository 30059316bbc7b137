//! End-to-end tests: C programs built with the installed `mpicc` and run with the installed `mpiexec`.
//!
//! This library holds what the test files share: the installation, the programs under `programs/`, and
//! running a job under a time limit. It sees Tutti as a user does and must never link one of its crates.

mod cluster;
mod file_system;
mod gpu;
mod install;
mod job;
mod mpich;
mod program;
mod skip;
mod slurm;

pub use cluster::Cluster;
pub use file_system::{FILE_SYSTEMS, on_mock_file_system};
pub use gpu::{driver_file, has_gpu, with_gpu, with_mock_gpu};
pub use install::{
    MPICH, OPEN_MPI, debians_mpi, has_fortran, installed, is_dev_build, peer, prefix, python_program,
    repository,
};
pub use job::{Outcome, finish, first_line, has_programs, may_unshare, mpiexec, run, time_limited};
pub use mpich::Mpich;
pub use program::{Launch, Program, compile, compile_with};
pub use skip::skip;
pub use slurm::Slurm;
