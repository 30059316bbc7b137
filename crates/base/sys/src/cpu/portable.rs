//! Any processor.

pub use std::ptr::copy_nonoverlapping as stream;

/// Whether [`stream`] goes around the caches.
pub const CAN_STREAM: bool = false;

/// The number of the frame pointer in debug information, where that is known.
pub const DWARF_FRAME_POINTER: Option<u16> = if cfg!(target_arch = "aarch64") { Some(29) } else { None };
/// That of the stack pointer.
pub const DWARF_STACK_POINTER: Option<u16> = if cfg!(target_arch = "aarch64") { Some(31) } else { None };

/// A number that no other living thread has.
pub fn thread_id() -> usize {
    // SAFETY: this call has no conditions.
    unsafe { libc::pthread_self() as usize }
}

/// Starts to fetch a cache line that is about to be written, where the processor can be told to.
pub fn prefetch_for_write(_: *const u8) {}

/// Starts to fetch a cache line that is about to be read, where the processor can be told to.
pub fn prefetch(_: *const u8) {}

/// Tells Valgrind of bytes that another process writes, where that has been implemented.
pub fn declare_written(_: *mut u8, _: usize) {}

/// Whether Valgrind runs this process, where that has been implemented.
pub fn is_under_valgrind() -> bool {
    false
}

/// Gives Valgrind an option, where that has been implemented.
pub fn change_valgrind_option(_: &std::ffi::CStr) {}

/// A fast counter, where the processor has one.
pub fn ticks() -> Option<u64> {
    None
}

/// Whether two cores may have different L3 caches, whatever the kernel says. It matters only where [`CAN_STREAM`].
pub fn hides_l3_caches() -> bool {
    false
}

/// As `copy_nonoverlapping`.
pub unsafe fn copy_long<const INWARD: bool>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the terms are the same.
    unsafe { to.copy_from_nonoverlapping(from, len) }
}

/// Into how many fragments to cut a message, so that one core reads while another writes.
pub fn pipeline_depth() -> usize {
    4
}

/// From this length on, one copy by the kernel is faster than two through shared memory.
pub fn kernel_copies_from() -> usize {
    0
}
