//! The program and the shared libraries in this process, and which of them are Tutti's.

use std::ffi::OsString;
use std::ops::Range;
use std::sync::LazyLock;
use std::{env, fs};

use tutti_sys::dynamic::{Module, modules};

use crate::origin::is_mpi_library;

pub fn path(Module { name, .. }: &Module) -> OsString {
    let file = if name.as_os_str().is_empty() { env::current_exe() } else { Ok(name.clone()) };
    file.and_then(fs::canonicalize).unwrap_or_else(|_| name.clone()).into()
}

/// Tutti's shared libraries.
pub struct Own {
    spans: Vec<Range<usize>>,
    /// Whether this code is in none of them, but part of a Rust program or library.
    pub is_built_in: bool,
    /// The addresses of the program itself.
    pub program: Range<usize>,
}

impl Own {
    pub fn contains(&self, address: usize) -> bool {
        self.spans.iter().any(|span| span.contains(&address))
    }
}

pub fn own() -> &'static Own {
    static OWN: LazyLock<Own> = LazyLock::new(|| {
        let modules = modules();
        let own = modules.iter().filter(|module| is_mpi_library(&module.name.to_string_lossy()));
        let spans = Vec::from_iter(own.map(|module| module.span.clone()));
        let is_built_in = !spans.iter().any(|span| span.contains(&(self::own as *const () as usize)));
        Own { spans, is_built_in, program: modules.first().map_or(0..0, |module| module.span.clone()) }
    });
    &OWN
}
