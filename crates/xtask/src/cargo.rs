//! Asks Cargo to build, and where its files are, so that its own settings decide the paths.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Deserializer, Value};
use tutti_error::{Result, error};

const PACKAGES: &[&str] = &[
    "tutti-libmpi-abi",
    "tutti-mpich-c",
    "tutti-openmpi-c",
    "tutti-fortran",
    "tutti-mpich-fortran",
    "tutti-openmpi-fortran",
    "tutti-mpiexec",
    "tutti-sim-preload",
    "tutti-tools",
];

/// The files that a build made.
#[derive(Clone, Debug)]
pub struct Artifacts(pub Vec<PathBuf>);

impl Artifacts {
    /// The one with this file name.
    pub fn find(&self, name: &str) -> Result<&Path> {
        let path = self.0.iter().find(|path| path.ends_with(name));
        path.map(PathBuf::as_path).ok_or_else(|| error!(NoSuchFile, "the build made no {name}"))
    }
}

/// Builds everything that is installed, in one run of Cargo.
pub fn build(profile: &str) -> Result<Artifacts> {
    let mut arguments = vec!["build", "--message-format=json-render-diagnostics", "--profile", profile];
    arguments.extend(PACKAGES.iter().flat_map(|package| ["--package", package]));
    let messages = cargo(&arguments)?;
    let files = messages.iter().filter_map(|message| message["filenames"].as_array()).flatten();
    Ok(Artifacts(files.filter_map(Value::as_str).map(PathBuf::from).collect()))
}

/// Cargo's `target` folder, wherever `CARGO_TARGET_DIR` puts it.
pub fn target_directory() -> Result<PathBuf> {
    let metadata = cargo(&["metadata", "--format-version=1", "--no-deps"])?;
    let path = metadata.iter().find_map(|metadata| metadata["target_directory"].as_str());
    path.map(PathBuf::from).ok_or_else(|| error!(Other, "cargo metadata names no target_directory"))
}

fn cargo(arguments: &[&str]) -> Result<Vec<Value>> {
    let output = crate::run(Command::new(env!("CARGO")).args(arguments))?;
    let messages = Deserializer::from_slice(&output).into_iter().collect::<serde_json::Result<_>>();
    messages.map_err(|cause| error!(Other, "cannot read Cargo's output: {cause}"))
}
