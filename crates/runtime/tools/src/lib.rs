//! What the installed tools, `tutti` and the compiler wrappers, have in common.
//!
//! This crate never knows the library's insides: the tools link no engine.

#![forbid(unsafe_code)]

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use tutti_error::{Result, error};

/// The running tool's place in an installed tree.
pub struct Location {
    /// The folder that holds `bin`, `include` and `lib`.
    pub prefix: PathBuf,
    /// The tool's file name, with links followed.
    pub name: String,
}

impl Location {
    /// Works it out from the executable's path, so that the tree can be moved.
    pub fn find() -> Result<Self> {
        let path = std::env::current_exe().map_err(|cause| error!(Io, "cannot find my own path: {cause}"))?;
        let prefix =
            path.ancestors().nth(2).ok_or_else(|| error!(Io, "{path:?} must be in a prefix's bin"))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { prefix: prefix.to_owned(), name })
    }
}

/// Prints a tool's output or its error. A reader that stops early, such as `head`, is no failure.
pub fn finish(tool: &str, output: Result<impl AsRef<[u8]>>) -> ExitCode {
    let printed = output.and_then(|text| match io::stdout().write_all(text.as_ref()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(error!(Io, "cannot write the output: {cause}"))
        }
        _ => Ok(()),
    });
    match printed {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{tool}: {error}");
            ExitCode::FAILURE
        }
    }
}
