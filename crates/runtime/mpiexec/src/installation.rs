//! The installed tree that this `mpiexec` is in.

use std::path::PathBuf;

use tutti_error::{Result, error};

/// A path in the tree, such as `lib`.
pub fn installed(path: &str) -> Result<PathBuf> {
    let own =
        std::env::current_exe().map_err(|cause| error!(Io, "cannot find mpiexec's own file: {cause}"))?;
    Ok(own.ancestors().nth(2).unwrap_or(&own).join(path))
}
