//! Copies from and to another address space by the kernel. Containers often forbid them, so failure is ordinary.

use std::sync::atomic::Ordering::Relaxed;

use libc::{iovec, pid_t};
use rustix::process::{PTracer, getppid, set_ptracer};

use super::segment::Inbox;
use crate::trust::random;

/// Lets the launcher's other descendants copy, where Yama would allow it only to ancestors.
pub fn allow_siblings() {
    if let Some(parent) = getppid() {
        // Without Yama this fails, and is not needed.
        let _ = set_ptracer(PTracer::ProcessID(parent));
    }
}

/// Leaves in this process's inbox what [`probe`] looks for.
pub fn leave_proof(inbox: &Inbox) {
    let proof: &u64 = Box::leak(Box::new(random()));
    inbox.proof.store(*proof, Relaxed);
    inbox.proof_address.store(std::ptr::from_ref(proof) as u64, Relaxed);
}

/// The process behind an inbox, if its memory can be read from here.
pub fn probe(inbox: &Inbox) -> Option<pid_t> {
    let (pid, address, mut found) = (inbox.pid.load(Relaxed), inbox.proof_address.load(Relaxed), 0u64);
    // SAFETY: `found` has room for the eight bytes.
    let readable = unsafe { read(pid, address, (&raw mut found).cast(), 8) };
    (readable && found == inbox.proof.load(Relaxed)).then_some(pid)
}

/// # Safety
/// `local` has room for `len` bytes.
pub unsafe fn read(pid: pid_t, remote: u64, local: *mut u8, len: usize) -> bool {
    // SAFETY: passed on from the caller.
    copy(remote, local, len, |here, there| unsafe { libc::process_vm_readv(pid, here, 1, there, 1, 0) })
}

/// # Safety
/// The other process has lent the room.
pub unsafe fn write(pid: pid_t, remote: u64, local: *const u8, len: usize) -> bool {
    // SAFETY: passed on from the caller.
    copy(remote, local.cast_mut(), len, |here, there| unsafe {
        libc::process_vm_writev(pid, here, 1, there, 1, 0)
    })
}

fn copy(remote: u64, local: *mut u8, len: usize, call: impl Fn(&iovec, &iovec) -> isize) -> bool {
    let mut done = 0;
    while done < len {
        let here = iovec { iov_base: local.wrapping_add(done).cast(), iov_len: len - done };
        let there = iovec { iov_base: (remote as usize + done) as *mut _, iov_len: len - done };
        match call(&here, &there) {
            ..=0 => return false,
            copied => done += copied as usize,
        }
    }
    true
}
