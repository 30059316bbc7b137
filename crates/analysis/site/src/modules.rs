//! The program and the shared libraries in this process, and which of them are Tutti's.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::sync::LazyLock;
use std::{env, fs};

use tutti_sys::dynamic::{Module, modules};

pub fn path(Module { name, .. }: &Module) -> OsString {
    let file = if name.as_os_str().is_empty() { env::current_exe() } else { Ok(name.clone()) };
    file.and_then(fs::canonicalize).unwrap_or_else(|_| name.clone()).into()
}

/// Whether it is named as one of MPI's libraries, for C, C++ or Fortran.
fn is_mpi(module: &Module) -> bool {
    let stem = module.name.file_prefix().and_then(OsStr::to_str).unwrap_or_default();
    let language = stem.strip_prefix("libmpi").map(|it| it.trim_start_matches("ch").trim_end_matches("_abi"));
    matches!(language, Some("" | "cxx" | "fort"))
}

/// Tutti's shared libraries.
pub struct Own {
    spans: Vec<Range<usize>>,
    /// Whether this code is in none of them, but part of a Rust program or library.
    pub is_built_in: bool,
}

impl Own {
    pub fn contains(&self, address: usize) -> bool {
        self.spans.iter().any(|span| span.contains(&address))
    }
}

pub fn own() -> &'static Own {
    static OWN: LazyLock<Own> = LazyLock::new(|| {
        let spans: Vec<_> = modules().into_iter().filter(is_mpi).map(|module| module.span).collect();
        Own { is_built_in: !spans.iter().any(|span| span.contains(&(own as *const () as usize))), spans }
    });
    &OWN
}
