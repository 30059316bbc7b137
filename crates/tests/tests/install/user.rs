//! A user with a folder of their own, and no variable set that leads to MPI but `PATH`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tutti_tests::{has_programs, prefix, repository, run};

/// What each `examples/pi.*` prints on three ranks.
const PI: &str = "pi is 3.14159265 on 3 ranks\n";

pub struct User {
    folder: TempDir,
}

impl User {
    /// One whose folder has the examples and the projects that build them, if the machine has these programs.
    pub fn with(programs: &[&str]) -> Option<Self> {
        has_programs(programs).then_some(())?;
        let user = Self { folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap() };
        user.runs(r#"cp -r "$CHECKOUT"/examples/* "$CHECKOUT"/crates/tests/projects/* ."#);
        Some(user)
    }

    /// The same, with a copy of the installation in `prefix`, far from where it was installed.
    pub fn with_moved_tree(programs: &[&str]) -> Option<Self> {
        Self::with(programs).inspect(|user| _ = user.runs(r#"cp -a "$INSTALLED" prefix"#))
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A shell script in the user's folder, with `prefix/bin` first on `PATH`.
    pub fn command(&self, script: &str) -> Command {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([self.path("prefix/bin")].into_iter().chain(env::split_paths(&inherited)));
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(&self.folder);
        bash.env("PATH", path.unwrap()).env_remove("LD_LIBRARY_PATH");
        bash.env("CHECKOUT", repository()).env("INSTALLED", prefix());
        bash
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn runs(&self, script: &str) -> String {
        run(&mut self.command(script)).succeeds().stdout
    }

    #[track_caller]
    pub fn computes_pi(&self, program: &str) {
        assert_eq!(self.runs(&format!("timeout 60 mpiexec -n 3 {program}")), PI, "{program}");
    }

    /// The program must also load the library in `prefix`, and no other.
    #[track_caller]
    pub fn has_built(&self, program: &str) {
        self.computes_pi(program);
        let library = self.runs(&format!(r"ldd {program} | sed -n 's/.*libmpi_abi.* => \(.*\) (.*/\1/p'"));
        let [loaded, own] = [library.trim().into(), self.path("prefix/lib/libmpi_abi.so.1")];
        assert_eq!(loaded.canonicalize().unwrap(), own.canonicalize().unwrap(), "{program}");
    }
}
