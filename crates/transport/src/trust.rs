//! Keeping other users out.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use rustix::process::geteuid;
use rustix::rand::{GetRandomFlags, getrandom};

/// A number that no other process can guess.
pub fn random() -> u64 {
    let mut bytes = [0; 8];
    rustix::io::retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty())).expect("getrandom failed");
    u64::from_ne_bytes(bytes)
}

/// Fails unless the process at the other end runs as this user.
pub fn require_same_user(stream: &UnixStream) -> io::Result<()> {
    // Not through rustix, which cannot hold the process id 0 of a peer in another namespace.
    let (mut peer, mut len) =
        (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the pointer and the length are those of `peer`.
    if unsafe {
        libc::getsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut len,
        )
    } != 0
    {
        return Err(io::Error::last_os_error());
    }
    let (theirs, ours) = (peer.uid, geteuid().as_raw());
    if theirs != ours {
        let message = format!("the other process belongs to user {theirs}, not {ours}");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
    }
    Ok(())
}
