//! Keeping strangers out.

use std::hash::Hasher;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use rustix::process::geteuid;
use siphasher::sip128::{Hasher128, SipHasher24};
pub use tutti_sys::random;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A key that only a job's members, and those whom they tell, know.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Secret(pub [u64; 2]);

impl Secret {
    /// A new one.
    pub fn random() -> Self {
        Self([random(), random()])
    }

    /// What only one who knows the secret can make of these words.
    pub fn sign(self, words: &[u64]) -> [u64; 2] {
        let mut hasher = SipHasher24::new_with_keys(self.0[0], self.0[1]);
        hasher.write(words.as_bytes());
        hasher.finish128().as_u64().into()
    }

    /// Whether a signature is that of these words. The time that it takes tells nothing.
    pub fn has_signed(self, words: &[u64], signature: [u64; 2]) -> bool {
        let right = self.sign(words);
        (right[0] ^ signature[0]) | (right[1] ^ signature[1]) == 0
    }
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
