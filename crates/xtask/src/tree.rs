//! The installed tree. Nothing in it names the prefix, so it can be moved.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use tutti_error::{Result, error};

use crate::Artifacts;

pub enum Entry<'a> {
    Built(&'a Path),
    Text(String),
    Bytes(Vec<u8>),
    /// To a file in the same folder.
    Link(&'static str),
}

/// Puts the tree at `prefix`. Jobs that are running from an older one keep the files that they have open.
pub fn lay_out(artifacts: &Artifacts, prefix: &Path) -> Result {
    use Entry::{Built, Link, Text};
    let entries = [
        ("lib/libmpi_abi.so.1", Built(artifacts.find("libmpi_abi.so")?)),
        ("lib/libmpi_abi.so", Link("libmpi_abi.so.1")),
        ("lib/libtutti_sim.so", Built(artifacts.find("libtutti_sim.so")?)),
        ("lib/pkgconfig/tutti.pc", pkg_config("Tutti", "-lmpi_abi")),
        ("lib/pkgconfig/mpi.pc", Link("tutti.pc")),
        ("lib/pkgconfig/mpi-c.pc", Link("tutti.pc")),
        ("lib/pkgconfig/mpi-cxx.pc", Link("tutti.pc")),
        ("include/mpi.h", Text(tutti_codegen::header())),
        ("include/mpi-ext.h", Text(include_str!("../../bindings/codegen/mpi-ext.h").into())),
        ("bin/mpiexec", Built(artifacts.find("mpiexec")?)),
        ("bin/mpirun", Link("mpiexec")),
        ("bin/mpicc", Built(artifacts.find("mpicc")?)),
        // A copy, since the wrapper takes its language from its file's name once links are followed.
        ("bin/mpicxx", Built(artifacts.find("mpicc")?)),
        ("bin/mpic++", Link("mpicxx")),
        ("bin/tutti", Built(artifacts.find("tutti")?)),
    ];
    install(entries, prefix)?;
    for (from, to) in
        [("crates/sim/preload/include", "include"), ("examples/platforms", "share/tutti/platforms")]
    {
        copy_folder(&crate::workspace().join(from), &prefix.join(to))?;
    }
    install(crate::manuals::files().iter().map(|(name, text)| (name.as_str(), Text(text.clone()))), prefix)
}

/// Copies a folder of the checkout, with the folders in it.
fn copy_folder(from: &Path, to: &Path) -> Result {
    let failed = |cause| error!(Io, "cannot read {}: {cause}", from.display());
    for entry in fs::read_dir(from).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let (path, name) = (entry.path(), entry.file_name());
        if path.is_dir() {
            copy_folder(&path, &to.join(name))?;
        } else {
            install([(&*name.to_string_lossy(), Entry::Bytes(fs::read(path).map_err(failed)?))], to)?;
        }
    }
    Ok(())
}

pub fn pkg_config(name: &str, libraries: &str) -> Entry<'static> {
    let text = include_str!("tutti.pc.in").replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    Entry::Text(text.replace("@NAME@", name).replace("@LIBS@", libraries))
}

pub fn install<'a>(entries: impl IntoIterator<Item = (&'a str, Entry<'a>)>, prefix: &Path) -> Result {
    for (name, entry) in entries {
        let path = prefix.join(name);
        replace(&path, &entry).map_err(|cause| error!(Io, "cannot install {}: {cause}", path.display()))?;
    }
    Ok(())
}

/// Makes the entry beside `path` and renames it into place, so that no reader sees half of it.
fn replace(path: &Path, entry: &Entry) -> io::Result<()> {
    let folder = path.parent().expect("every entry is in a folder");
    fs::create_dir_all(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let new = staging.path().join("new");
    match entry {
        Entry::Built(source) => {
            fs::copy(source, &new)?;
            fs::set_permissions(&new, Permissions::from_mode(0o755))?;
        }
        Entry::Text(text) => return replace(path, &Entry::Bytes(text.as_bytes().into())),
        // A header with a new date would make users' projects rebuild.
        Entry::Bytes(bytes) if fs::read(path).is_ok_and(|old| old == *bytes) => return Ok(()),
        Entry::Bytes(bytes) => {
            fs::write(&new, bytes)?;
            fs::set_permissions(&new, Permissions::from_mode(0o644))?;
        }
        Entry::Link(target) => symlink(target, &new)?,
    }
    fs::rename(new, path)
}
