//! From a watchpoint's hit to the program's instruction.

use std::ffi::{CStr, c_void};

use tutti_site::Site;
use tutti_sys::dynamic;
use tutti_sys::watchpoint::Hit;

/// These touch just the bytes that they are given, and use no stack.
const EXACT: [&CStr; 3] = [c"memcpy", c"memmove", c"memset"];

unsafe extern "C" {
    fn _Unwind_FindEnclosingFunction(address: *mut c_void) -> *mut c_void;
}

/// Nothing, if the hit is Tutti's own or may be harmless: the C library's string functions load whole vectors, also
/// beyond the end of a string.
pub fn site(hit: Hit, is_store: bool) -> Option<Site> {
    let file = dynamic::file_at(hit.instruction)?;
    let name = file.file_name()?.to_string_lossy();
    if !["libc.", "libc-", "ld-"].iter().any(|start| name.starts_with(start)) {
        return Site::at(hit.instruction);
    }
    // SAFETY: the unwinder only looks the address up in its tables.
    let function = unsafe { _Unwind_FindEnclosingFunction(hit.instruction as *mut c_void) };
    if EXACT.iter().filter_map(|name| dynamic::symbol(name)).any(|exact| exact.as_ptr() == function) {
        Site::at(hit.top_of_stack.checked_sub(1)?)
    } else {
        Site::at(hit.instruction).filter(|_| is_store)
    }
}
