//! The layout, with small files standing for a build.

use std::fs::{self, File};
use std::io::read_to_string;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use xtask::{Artifacts, lay_out};

fn artifacts(folder: &Path, version: &str) -> Artifacts {
    let paths = ["libmpi_abi.so", "libtutti_sim.so", "mpiexec", "mpicc", "tutti"].map(|name| {
        fs::write(folder.join(name), format!("{version} {name}")).unwrap();
        folder.join(name)
    });
    Artifacts(paths.into())
}

#[test]
fn the_tree_is_whole_after_a_move() {
    let folder = tempfile::tempdir().unwrap();
    let (first, moved) = (folder.path().join("a/first"), folder.path().join("moved"));
    lay_out(&artifacts(folder.path(), "new"), &first).unwrap();
    fs::rename(first, &moved).unwrap();
    for (name, start, mode) in [
        ("bin/mpirun", "new mpiexec", 0o755),
        ("bin/mpic++", "new mpicc", 0o755),
        ("bin/tutti", "new tutti", 0o755),
        ("lib/libmpi_abi.so", "new libmpi_abi.so", 0o755),
        ("lib/pkgconfig/mpi-c.pc", "prefix=${pcfiledir}/", 0o644),
        ("include/mpi.h", "/*\n * mpi.h", 0o644),
    ] {
        assert!(fs::read_to_string(moved.join(name)).unwrap().starts_with(start), "{name}");
        assert_eq!(moved.join(name).metadata().unwrap().permissions().mode() & 0o777, mode, "{name}");
    }
    assert_eq!(fs::read_dir(moved.join("bin")).unwrap().count(), 6);
}

#[test]
fn reinstalling_leaves_open_files_alone() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("prefix");
    let library = prefix.join("lib/libmpi_abi.so.1");
    let header_date = || prefix.join("include/mpi.h").metadata().unwrap().modified().unwrap();
    lay_out(&artifacts(folder.path(), "old"), &prefix).unwrap();
    let (open, date) = (File::open(&library).unwrap(), header_date());
    lay_out(&artifacts(folder.path(), "new"), &prefix).unwrap();
    assert_eq!(read_to_string(open).unwrap(), "old libmpi_abi.so");
    assert_eq!(fs::read_to_string(library).unwrap(), "new libmpi_abi.so");
    assert_eq!(header_date(), date);
}

#[test]
fn failures_name_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut artifacts = artifacts(folder.path(), "new");
    let message = lay_out(&artifacts, &folder.path().join("tutti")).unwrap_err().to_string();
    assert!(message.starts_with("cannot install ") && message.contains("tutti/lib/"), "{message}");

    artifacts.0.pop();
    let prefix = folder.path().join("prefix");
    assert_eq!(lay_out(&artifacts, &prefix).unwrap_err().to_string(), "the build made no tutti");
    assert!(!prefix.exists());
}
