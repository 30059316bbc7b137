//! Running a program on the mock of a parallel file system in `mock-file-system/`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::{Program, compile_with, repository};

/// What the mock can be: GPFS, or Lustre with a mount option.
pub const FILE_SYSTEMS: [&str; 5] = ["gpfs", "flock", "localflock", "noflock", "nolock"];

/// The words that follow `mpiexec` and its options.
pub fn on_mock_file_system(file_system: &str, program: &str) -> [OsString; 4] {
    static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC"]);
        compile_with(
            compiler,
            repository().join("crates/tests/mock-file-system/mock.c"),
            "mock-file-system.so",
        )
    });
    [
        "env".into(),
        format!("LD_PRELOAD={}", MOCK.display()).into(),
        format!("MOCK_FILE_SYSTEM={file_system}").into(),
        Program::named(program).binary().into(),
    ]
}
