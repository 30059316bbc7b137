//! The C library's buffered streams.

use std::ffi::c_char;
use std::ptr;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

const LINE_BUFFER_BYTES: usize = 8 << 10;

/// Has `stdout` write each line at once, unless it is unbuffered. Each call leaks a buffer.
pub fn buffer_stdout_by_lines() {
    // SAFETY: the C library never frees its standard streams, and the buffer is never freed either. Both glibc and musl
    // let a flushed stream change its buffer.
    unsafe {
        // An unbuffered stream has one byte. Any other needs a new buffer, or glibc goes on filling the old one.
        if __fbufsize(stdout) != 1 {
            libc::fflush(stdout);
            let buffer = vec![0 as c_char; LINE_BUFFER_BYTES].leak();
            libc::setvbuf(stdout, buffer.as_mut_ptr(), libc::_IOLBF, buffer.len());
        }
    }
}

/// Flushes `stdout` and `stderr`.
pub fn flush_standard() {
    // SAFETY: the C library never frees its standard streams.
    unsafe { _ = [stdout, stderr].map(|stream| libc::fflush(stream)) }
}

/// Flushes every stream. It waits for the lock of each, even of one that a thread is reading.
pub fn flush_all() {
    // SAFETY: a null stream means all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}
