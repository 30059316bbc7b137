//! The byte-range locks of `fcntl`. No call here waits, and no range may be empty.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use libc::{F_GETLK, F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_SETLK, F_UNLCK, F_WRLCK, c_int};

/// Whether a lock admits others.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// A read lock, which needs a descriptor that can read.
    Shared = F_RDLCK as isize,
    /// A write lock.
    Exclusive = F_WRLCK as isize,
}

/// What a lock belongs to. Two locks of one owner never conflict: the later replaces the earlier.
#[derive(Clone, Copy)]
pub enum Owner {
    /// The open file description.
    Descriptor,
    /// The process, which loses it by closing any descriptor of the file.
    Process,
}

/// A lock that is in the way.
pub struct Conflict {
    /// Its kind.
    pub sharing: Sharing,
    /// It ends at `u64::MAX` if it reaches to the end of the file.
    pub range: Range<u64>,
    /// The process that owns it, unless a descriptor does.
    pub process: Option<u32>,
}

impl Conflict {
    /// Whether one of this process's descriptors has it. The kernel lists each of their locks in a line such as
    /// `lock: 1: OFDLCK ADVISORY WRITE -1 fe:00:INODE FIRST LAST`.
    pub fn is_of_own_descriptor(&self, file: &File) -> bool {
        let (Ok(metadata), Ok(descriptors)) = (file.metadata(), fs::read_dir("/proc/self/fdinfo")) else {
            return false;
        };
        let last = if self.range.end == u64::MAX { "EOF".into() } else { (self.range.end - 1).to_string() };
        let ending = format!(":{} {} {last}", metadata.ino(), self.range.start);
        let mut texts = descriptors.flatten().flat_map(|entry| fs::read_to_string(entry.path()));
        texts.any(|text| text.lines().any(|line| line.contains("OFDLCK") && line.ends_with(&ending)))
    }
}

impl Owner {
    /// Returns `false` if another owner's lock is in the way.
    pub fn try_lock(self, file: &File, sharing: Sharing, range: &Range<u64>) -> io::Result<bool> {
        match self.fcntl(file, [F_OFD_SETLK, F_SETLK], sharing as c_int, range) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// Releases what it holds of a range.
    pub fn unlock(self, file: &File, range: &Range<u64>) -> io::Result<()> {
        self.fcntl(file, [F_OFD_SETLK, F_SETLK], F_UNLCK, range).map(drop)
    }

    /// One of the locks that would make [`Self::try_lock`] fail.
    pub fn conflict(self, file: &File, sharing: Sharing, range: &Range<u64>) -> io::Result<Option<Conflict>> {
        let libc::flock { l_type, l_start, l_len, l_pid, .. } =
            self.fcntl(file, [F_OFD_GETLK, F_GETLK], sharing as c_int, range)?;
        let sharing = [Sharing::Shared, Sharing::Exclusive].into_iter().find(|&it| it as i16 == l_type);
        let range = l_start as u64..if l_len == 0 { u64::MAX } else { l_start as u64 + l_len as u64 };
        Ok(sharing.map(|sharing| Conflict { sharing, range, process: (l_pid != -1).then_some(l_pid as u32) }))
    }

    /// `commands` has one for each kind of owner.
    fn fcntl(
        self,
        file: &File,
        commands: [c_int; 2],
        kind: c_int,
        range: &Range<u64>,
    ) -> io::Result<libc::flock> {
        let (l_start, l_len) = (range.start as _, (range.end - range.start) as _);
        let mut lock =
            libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start, l_len, l_pid: 0 };
        // SAFETY: the descriptor is open, and these commands take a `flock`.
        let returned = unsafe { libc::fcntl(file.as_raw_fd(), commands[self as usize], &mut lock) };
        if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(lock) }
    }
}
