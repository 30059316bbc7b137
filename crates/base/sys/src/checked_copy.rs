//! A copy within this process that fails, where a plain one would crash, on memory that is unmapped or read-only.

use std::io;
use std::os::fd::AsRawFd;

/// Has the kernel copy a value through a pipe.
///
/// # Safety
/// Whatever is mapped and writable at `to` may be overwritten.
pub unsafe fn checked_copy(from: *const i64, to: *mut i64) -> io::Result<()> {
    let ((reader, writer), len) = (io::pipe()?, size_of::<i64>());
    // SAFETY: the kernel checks both addresses, and the caller allows the write.
    let is_copied = unsafe {
        libc::write(writer.as_raw_fd(), from.cast(), len) == len as isize
            && libc::read(reader.as_raw_fd(), to.cast(), len) == len as isize
    };
    if is_copied { Ok(()) } else { Err(io::Error::last_os_error()) }
}
