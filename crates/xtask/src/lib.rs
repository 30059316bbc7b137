//! Builds Tutti and installs it, for `cargo xtask` and for tests that need a real tree.
//!
//! This crate never knows the library's insides, only the files that Cargo makes.

#![forbid(unsafe_code)]

mod cargo;
mod drop_in;
mod fortran;
mod manuals;
mod tree;

use std::path::Path;
use std::process::{Command, Stdio};

use tutti_error::{Result, ensure, error};

pub use cargo::{Artifacts, build, target_directory};
pub use tree::lay_out;

/// Builds with a Cargo profile, such as `release` or `dev`, and lays out the tree at `prefix`.
pub fn install(prefix: &Path, profile: &str) -> Result {
    let artifacts = build(profile)?;
    lay_out(&artifacts, prefix)?;
    drop_in::lay_out(&artifacts, prefix)?;
    fortran::lay_out(&artifacts, prefix)
}

/// Installs into `target/prefix`, then compiles `examples/heat.c` and runs it on 4 ranks.
pub fn example(profile: &str) -> Result {
    let target = target_directory()?;
    let (prefix, program) = (target.join("prefix"), target.join("heat"));
    install(&prefix, profile)?;
    let source = workspace().join("examples/heat.c");
    run(Command::new(prefix.join("bin/mpicc")).arg("-O2").arg(source).arg("-o").arg(&program))?;
    run(Command::new(prefix.join("bin/mpiexec")).args(["-n", "4"]).arg(program).stdout(Stdio::inherit()))?;
    Ok(())
}

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

/// Runs a command whose complaints go to the user, and returns its output unless that was sent elsewhere.
fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output();
    let program = command.get_program().display();
    let output = output.map_err(|cause| error!(Io, "cannot run {program}: {cause}"))?;
    ensure!(output.status.success(), Other, "{program} failed ({})", output.status);
    Ok(output.stdout)
}
