//! Finding a program's file and working directory.

use std::env::split_paths;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tutti_error::{Result, bail, ensure};
use tutti_pmi::Program;

pub(crate) fn working_directory(program: &Program, caller: &Path) -> Result<PathBuf> {
    // Another host may lack even the caller's.
    let wdir = program.wdir.as_deref().unwrap_or(caller);
    let directory = caller.join(wdir);
    // The dot also makes a plain file fail.
    match directory.join(".").metadata().and_then(|_| directory.canonicalize()) {
        Ok(directory) => Ok(directory),
        Err(cause) => bail!(Spawn, "cannot use the working directory {wdir:?}: {cause}"),
    }
}

/// The file of a command that this process is to start.
pub fn find_program(command: &OsStr, path_variable: Option<&OsStr>) -> Result<PathBuf> {
    executable(&Program::new(command, 1), path_variable, Path::new("."), Path::new("."))
}

/// `path_variable` is the `PATH` that the program will have.
pub(crate) fn executable(
    program: &Program,
    path_variable: Option<&OsStr>,
    wdir: &Path,
    caller: &Path,
) -> Result<PathBuf> {
    let command = &program.command;
    ensure!(!command.is_empty(), Spawn, "the name of the program is empty");
    let bare = !command.as_encoded_bytes().contains(&b'/');
    let lists = program.path.as_deref().into_iter().chain(path_variable.filter(|_| bare));
    let listed = lists.flat_map(split_paths).map(|directory| caller.join(directory));
    let local = [wdir.to_owned(), caller.to_owned()];
    let directories: Vec<_> = match bare {
        true => listed.chain(local).collect(),
        false => local.into_iter().chain(listed).collect(),
    };
    let mut unusable = None;
    for file in directories.iter().map(|directory| directory.join(command)).filter(|file| file.exists()) {
        if tutti_sys::fd::is_executable(&file) {
            return Ok(file.components().collect());
        }
        unusable.get_or_insert(file);
    }
    match unusable {
        Some(file) => bail!(Spawn, "cannot run {command:?}: {file:?} is not an executable file"),
        None if bare => bail!(Spawn, "cannot find the program {command:?} on PATH or in {wdir:?}"),
        None => bail!(Spawn, "cannot find the program {command:?}, starting from {wdir:?}"),
    }
}
