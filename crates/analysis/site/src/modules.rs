//! The program and the shared libraries in this process, and which of them are Tutti's.

use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, slice};

pub struct Module {
    /// As the loader knows it, which is empty for the program.
    name: PathBuf,
    /// What the loader has added to the file's addresses.
    pub bias: usize,
    pub span: Range<usize>,
}

impl Module {
    pub fn path(&self) -> OsString {
        let name = if self.name.as_os_str().is_empty() { Path::new("/proc/self/exe") } else { &self.name };
        fs::canonicalize(name).unwrap_or_else(|_| self.name.clone()).into()
    }

    /// Whether it is named as one of MPI's libraries, for C, C++ or Fortran.
    fn is_mpi(&self) -> bool {
        let stem = self.name.file_prefix().and_then(OsStr::to_str).unwrap_or_default();
        let language =
            stem.strip_prefix("libmpi").map(|it| it.trim_start_matches("ch").trim_end_matches("_abi"));
        matches!(language, Some("" | "cxx" | "fort"))
    }
}

pub fn loaded() -> Vec<Module> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, modules: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module, and passes on the vector below.
        let (info, modules) = unsafe { (&*info, &mut *modules.cast::<Vec<Module>>()) };
        // SAFETY: a description has a name, and that many headers.
        let (name, headers) = unsafe {
            (CStr::from_ptr(info.dlpi_name), slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()))
        };
        let bias = info.dlpi_addr as usize;
        let mut segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        if let Some(first) = segments.next() {
            let last = segments.next_back().unwrap_or(first);
            let [start, end] =
                [first.p_vaddr, last.p_vaddr + last.p_memsz].map(|it| bias.wrapping_add(it as usize));
            modules.push(Module { name: OsStr::from_bytes(name.to_bytes()).into(), bias, span: start..end });
        }
        0
    }
    let mut modules = Vec::new();
    // SAFETY: `add` takes the data for what it is.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut modules).cast()) };
    modules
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
        let spans: Vec<_> = loaded().into_iter().filter(Module::is_mpi).map(|module| module.span).collect();
        Own { is_built_in: !spans.iter().any(|span| span.contains(&(own as *const () as usize))), spans }
    });
    &OWN
}
