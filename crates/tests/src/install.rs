//! The installation under test.

use std::env;
use std::fs::File;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::run;

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate lies in crates/")
}

/// Cargo's target directory.
pub(crate) fn target() -> PathBuf {
    let test = env::current_exe().expect("the test has a path");
    test.ancestors().nth(3).expect("tests run from <target>/<profile>/deps").to_owned()
}

/// Where Tutti is installed: `$TEST_PREFIX` if that is set, or else a fresh installation in `target/prefix`.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("TEST_PREFIX") {
        Some(prefix) => path::absolute(prefix).expect("TEST_PREFIX is a path"),
        None => install(),
    });
    &PREFIX
}

/// The path of an installed file, such as `bin/mpicc`.
pub fn installed(file: &str) -> PathBuf {
    prefix().join(file)
}

fn install() -> PathBuf {
    let prefix = target().join("prefix");
    // Several test processes may get here at once.
    let lock = File::create(target().join("prefix.lock")).expect("the target directory is writable");
    lock.lock().expect("the target directory supports locks");
    run(Command::new(env!("CARGO"))
        .current_dir(repository())
        .args(["xtask", "install", "--prefix"])
        .arg(&prefix))
    .succeeds();
    prefix
}
