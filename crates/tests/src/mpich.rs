//! MPICH itself, to build programs with as their packagers do.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{MPICH, peer, time_limited};

/// An installation of MPICH 5.
pub struct Mpich(PathBuf);

impl Mpich {
    /// The one that the conformance runner and the benchmarks use. With none, the test is [skipped](skip).
    pub fn find() -> Option<Self> {
        peer(MPICH).map(Self)
    }

    /// Its C compiler. Like conda's, it writes an RPATH, which outranks the library path.
    pub fn mpicc(&self) -> Command {
        let mut command = Command::new(self.0.join("bin/mpicc"));
        command.arg("-Wl,--disable-new-dtags,-z,now,-rpath").arg(self.0.join("lib"));
        command
    }

    /// A time-limited job of a program for the standard ABI, on MPICH's launcher and C library.
    pub fn run_standard_abi(&self, ranks: usize, program: &Path) -> Command {
        let mut command = time_limited(self.0.join("bin/mpiexec"));
        command.args(["-n", &ranks.to_string(), "-env", "LD_PRELOAD"]);
        command.arg(self.0.join("lib/libmpi_abi.so.1")).arg(program);
        command
    }

    /// The folder of its header.
    pub fn include(&self) -> PathBuf {
        self.0.join("include")
    }
}
