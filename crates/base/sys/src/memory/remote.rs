//! Copies from and to another address space. Containers often forbid them, so failure is ordinary.

use libc::iovec;
use rustix::process::{PTracer, getppid, set_ptracer};

/// Lets the parent's other descendants copy from and to this process, where Yama would allow it only to ancestors.
pub fn allow_siblings() {
    if let Some(parent) = getppid() {
        // Without Yama this fails, and is not needed.
        _ = set_ptracer(PTracer::ProcessID(parent));
    }
}

/// Copies bytes from an address in a process. Returns whether all have come.
///
/// # Safety
/// `local` has room for them.
pub unsafe fn read(pid: u32, remote: u64, local: *mut u8, len: usize) -> bool {
    // SAFETY: passed on from the caller.
    copy(remote, local, len, |here, there| unsafe { libc::process_vm_readv(pid as _, here, 1, there, 1, 0) })
}

/// Copies bytes to an address in a process. Returns whether all have gone.
///
/// # Safety
/// That process expects them there.
pub unsafe fn write(pid: u32, remote: u64, local: *const u8, len: usize) -> bool {
    // SAFETY: passed on from the caller.
    copy(remote, local, len, |here, there| unsafe { libc::process_vm_writev(pid as _, here, 1, there, 1, 0) })
}

fn copy(remote: u64, local: *const u8, len: usize, call: impl Fn(&iovec, &iovec) -> isize) -> bool {
    let mut done = 0;
    while done < len {
        let here = iovec { iov_base: local.wrapping_add(done) as *mut _, iov_len: len - done };
        let there = iovec { iov_base: (remote as usize + done) as *mut _, iov_len: len - done };
        match call(&here, &there) {
            ..=0 => return false,
            copied => done += copied as usize,
        }
    }
    true
}
