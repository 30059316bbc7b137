//! Asking the dynamic loader about the program and the shared libraries in this process.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::{mem, slice};

/// For what a C library has allocated for its caller.
pub use libc::free;

/// The address of a global symbol of the program or its libraries.
pub fn symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string.
    NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// The address of a symbol of `library`, if that is loaded, even if only for a plug-in.
pub fn symbol_in(library: &CStr, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: both are C strings, and no library is loaded that was not there.
    unsafe {
        let library = NonNull::new(libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
        NonNull::new(libc::dlsym(library.as_ptr(), name.as_ptr()))
    }
}

/// The file from which the code or data at an address was loaded.
pub fn file_at(address: usize) -> Option<PathBuf> {
    // SAFETY: zeros are a valid record, dladdr takes any address, and on success the name is null or a C string.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        let is_known = libc::dladdr(address as *const c_void, &mut found) != 0 && !found.dli_fname.is_null();
        is_known.then(|| path(found.dli_fname))
    }
}

/// # Safety
/// `name` is a C string.
unsafe fn path(name: *const c_char) -> PathBuf {
    // SAFETY: the caller vouches for it.
    OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into()
}

/// The program, or a shared library.
pub struct Module {
    /// Its path as the loader knows it, which is empty for the program.
    pub name: PathBuf,
    /// What the loader has added to the file's addresses.
    pub bias: usize,
    /// The addresses of its segments.
    pub span: Range<usize>,
}

/// All that are in this process.
pub fn modules() -> Vec<Module> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, modules: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module, and passes on the vector below.
        let (info, modules) = unsafe { (&*info, &mut *modules.cast::<Vec<Module>>()) };
        // SAFETY: a description has a name, and that many headers.
        let (name, headers) =
            unsafe { (path(info.dlpi_name), slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into())) };
        let bias = info.dlpi_addr as usize;
        let mut segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        if let Some(first) = segments.next() {
            let last = segments.next_back().unwrap_or(first);
            let [start, end] =
                [first.p_vaddr, last.p_vaddr + last.p_memsz].map(|it| bias.wrapping_add(it as usize));
            modules.push(Module { name, bias, span: start..end });
        }
        0
    }
    let mut modules = Vec::new();
    // SAFETY: `add` takes the data for what it is.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut modules).cast()) };
    modules
}
