//! What `std` lacks for files: control of the caches, byte-range locks, stripes, and the kind of file system.
//!
//! The tests mock file systems by standing in for the C library's `fcntl`, `fstatfs`, `posix_fadvise`, `ioctl` and
//! `fgetxattr`.

mod file_system;
pub mod lock;
mod striping;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::path::Path;

pub use file_system::{Caching, FileSystem, Parallel};
use rustix::fs::{AtFlags, CWD, OFlags, StatxFlags, fcntl_getfl, fcntl_setfl, statx};
pub use rustix::io::Errno;
pub use striping::{DELAY_STRIPING, Striping};

/// Has a network file system ask its server for a file's attributes.
pub fn refresh_attributes(file: &File) {
    _ = statx(file, "", AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC, StatxFlags::BASIC_STATS);
}

/// The same for each directory of an absolute path, from the root down.
pub fn refresh_directories(path: &Path) {
    if let Some(directory) = path.parent() {
        refresh_directories(directory);
        _ = statx(CWD, directory, AtFlags::STATX_FORCE_SYNC, StatxFlags::BASIC_STATS);
    }
}

/// Drops a file's clean pages from this host's cache.
pub fn drop_cached_pages(file: &File) {
    // SAFETY: the descriptor is open.
    unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
}

/// Runs something while the descriptor bypasses the cache.
pub fn with_direct_io<T>(file: &File, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let flags = fcntl_getfl(file)?;
    fcntl_setfl(file, flags | OFlags::DIRECT)?;
    let (result, restored) = (work(), fcntl_setfl(file, flags));
    result.and_then(|value| Ok(restored.map(|()| value)?))
}

/// Reserves storage for the first `size` bytes, by writing them if the file system has no better way.
pub fn preallocate(file: &File, size: u64) -> io::Result<()> {
    // SAFETY: the descriptor is open.
    match if size == 0 { 0 } else { unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, size as _) } } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

/// Unlike a drop, this tells of a failure: a network file system may report a write's only now.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and is closed once. It is gone even if the call is interrupted.
    let failure = (unsafe { libc::close(file.into_raw_fd()) } < 0).then(io::Error::last_os_error);
    failure.filter(|error| error.kind() != io::ErrorKind::Interrupted).map_or(Ok(()), Err)
}
