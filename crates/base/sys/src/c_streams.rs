//! The C library's buffered streams.

use std::ffi::c_char;
use std::ptr;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> usize;
}

const LINE_BUFFER_BYTES: usize = 8 << 10;

/// Has `stdout` write each line at once, unless it is unbuffered.
pub fn buffer_stdout_by_lines() {
    static mut BUFFER: [c_char; LINE_BUFFER_BYTES] = [0; LINE_BUFFER_BYTES];
    // SAFETY: the C library never frees its standard streams, and the buffer is static and only `stdout` has it. Both glibc and musl
    // let a flushed stream change its buffer.
    unsafe {
        // An unbuffered stream has one byte. Any other needs a new buffer, or glibc goes on filling the old one.
        if __fbufsize(stdout) != 1 {
            libc::fflush(stdout);
            libc::setvbuf(stdout, (&raw mut BUFFER).cast(), libc::_IOLBF, LINE_BUFFER_BYTES);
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
