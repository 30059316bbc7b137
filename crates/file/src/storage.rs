//! One process's descriptor for a file. Every system call is made with the library's lock released.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};

use bstr::{BStr, ByteSlice};
use parking_lot::{Mutex, MutexGuard};
use tutti_error::{Class, Error, Result};
use tutti_objects::Haste;
use tutti_objects::lock::unlocked;

use crate::Amode;

/// Other MPIs choose a driver by such a prefix. Here they all mean the same.
const FILE_SYSTEMS: [&str; 8] = ["ufs", "nfs", "xfs", "gpfs", "lustre", "panfs", "beegfs", "pvfs2"];

fn path_of(name: &BStr) -> &Path {
    let is_known = |prefix: &[u8]| FILE_SYSTEMS.iter().any(|it| prefix.eq_ignore_ascii_case(it.as_bytes()));
    let path = name.split_once_str(":").filter(|(prefix, _)| is_known(prefix)).map_or(&**name, |it| it.1);
    Path::new(OsStr::from_bytes(path))
}

fn class_of(error: &io::Error) -> Class {
    match error.raw_os_error() {
        Some(libc::ENOENT) => Class::NoSuchFile,
        Some(libc::EEXIST) => Class::FileExists,
        Some(libc::EACCES | libc::EPERM) => Class::Access,
        Some(libc::EROFS) => Class::ReadOnly,
        Some(libc::ENOSPC | libc::EFBIG) => Class::NoSpace,
        Some(libc::EDQUOT) => Class::Quota,
        Some(libc::ENAMETOOLONG | libc::ENOTDIR | libc::EISDIR | libc::ELOOP) => Class::BadFile,
        Some(libc::EBUSY | libc::ETXTBSY) => Class::FileInUse,
        Some(libc::ESPIPE | libc::ENOLCK | libc::ENOSYS | libc::EOPNOTSUPP) => Class::UnsupportedOperation,
        Some(libc::ENOMEM) => Class::NoMem,
        Some(libc::EFAULT) => Class::Buffer,
        None if error.kind() == ErrorKind::InvalidInput => Class::BadFile,
        _ => Class::Io,
    }
}

/// Makes a system call, again if a signal interrupts it.
fn attempt<T>(verb: &str, path: &Path, mut call: impl FnMut() -> io::Result<T>) -> Result<T> {
    loop {
        match unlocked(&mut call) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => {
                return Err(Error::new(class_of(&error), format_args!("cannot {verb} {path:?}: {error}")));
            }
            Ok(value) => return Ok(value),
        }
    }
}

fn checked(returned: libc::c_int) -> io::Result<()> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// `MPI_File_delete`
pub fn delete(name: &BStr) -> Result {
    attempt("delete", path_of(name), || fs::remove_file(path_of(name)))
}

pub struct Storage {
    file: fs::File,
    /// Absolute, since the process may change its directory before the file is deleted on close.
    path: PathBuf,
    is_readable: bool,
    /// Whether it is a pipe or the like, where bytes have no addresses.
    pub is_stream: bool,
    /// Whether this process may have changed the file since the last sync that succeeded.
    is_dirty: Cell<bool>,
    /// Byte-range locks belong to the descriptor, so they do not keep this process's threads apart.
    turn: Mutex<()>,
}

impl Storage {
    pub fn open(name: &BStr, amode: Amode, permissions: Option<u32>) -> Result<Self> {
        let open = |read: bool| {
            let mut options = OpenOptions::new();
            options.read(read).write(!amode.contains(Amode::RDONLY)).mode(permissions.unwrap_or(0o666));
            options
                .create(amode.contains(Amode::CREATE))
                .create_new(amode.contains(Amode::CREATE | Amode::EXCL));
            let path = path::absolute(path_of(name))?;
            let file = options.open(path_of(name))?;
            if file.metadata()?.is_dir() {
                return Err(io::Error::from_raw_os_error(libc::EISDIR));
            }
            let is_stream = (&file).stream_position().is_err();
            if is_stream && !amode.contains(Amode::SEQUENTIAL) {
                return Err(io::Error::from_raw_os_error(libc::ESPIPE));
            }
            Ok(Self {
                file,
                path,
                is_readable: read,
                is_stream,
                is_dirty: Cell::new(false),
                turn: Mutex::new(()),
            })
        };
        // Sieving reads what it is about to write around, so it asks for more than MPI_MODE_WRONLY does.
        let read = !amode.contains(Amode::WRONLY | Amode::SEQUENTIAL);
        attempt("open", path_of(name), || match open(read) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && amode.contains(Amode::WRONLY) => {
                open(false)
            }
            opened => opened,
        })
    }

    fn attempt<T>(&self, verb: &str, call: impl FnMut() -> io::Result<T>) -> Result<T> {
        attempt(verb, &self.path, call)
    }

    /// The mark follows the call, as another thread may sync meanwhile. A call that fails may have done a part.
    fn change(&self, verb: &str, call: impl FnMut() -> io::Result<()>) -> Result {
        let result = self.attempt(verb, call);
        self.is_dirty.set(true);
        result
    }

    /// Fills `bytes` as far as the file reaches, and tells how far that is.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < bytes.len() {
            let rest = &mut bytes[done..];
            match self.attempt("read", || match self.is_stream {
                true => (&self.file).read(rest),
                false => self.file.read_at(rest, address + done as u64),
            })? {
                0 => break,
                len => done += len,
            }
        }
        Ok(done)
    }

    /// Writes all of `bytes`, in as many calls as that takes.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result {
        self.change("write", || match self.is_stream {
            true => (&self.file).write_all(bytes),
            false => self.file.write_all_at(bytes, address),
        })
    }

    /// Reads a range into `bytes`, lets `change` alter it, and writes it back. The caller holds its lock.
    pub fn patch(&self, address: u64, bytes: &mut [u8], change: impl FnOnce(&mut [u8])) -> Result {
        let len = self.read(address, bytes)?;
        bytes[len..].fill(0);
        change(bytes);
        self.write(address, bytes)
    }

    /// Whether a write may go through [`Self::patch`].
    pub fn can_patch(&self) -> bool {
        self.is_readable && self.require_locks().is_ok()
    }

    pub fn require_locks(&self) -> Result {
        self.attempt("lock", || self.control_lock(libc::F_OFD_GETLK, libc::F_WRLCK, &(0..1)))
    }

    /// Waits for a range, which must not be empty. Never wait for another rank while holding it.
    pub fn lock(&self, range: Range<u64>, sharing: Sharing) -> Result<RangeLock<'_>> {
        let haste = Haste::begin();
        let turn = unlocked(|| self.turn.lock());
        // A shared lock needs a descriptor that can read.
        let kind = if sharing == Sharing::Shared && self.is_readable { libc::F_RDLCK } else { libc::F_WRLCK };
        self.attempt("lock", || self.control_lock(libc::F_OFD_SETLKW, kind, &range))?;
        Ok(RangeLock { storage: self, range, _turn: turn, _haste: haste })
    }

    fn control_lock(&self, command: libc::c_int, kind: libc::c_int, range: &Range<u64>) -> io::Result<()> {
        let mut lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: range.start as _,
            l_len: (range.end - range.start) as _,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and these commands take a `flock`.
        checked(unsafe { libc::fcntl(self.file.as_raw_fd(), command, &mut lock) })
    }

    pub fn size(&self) -> Result<u64> {
        // Unlike `fstat`, this also knows the size of a block device.
        if self.is_stream { Ok(0) } else { self.attempt("measure", || (&self.file).seek(SeekFrom::End(0))) }
    }

    pub fn set_size(&self, size: u64) -> Result {
        self.change("resize", || self.file.set_len(size))
    }

    pub fn preallocate(&self, size: u64) -> Result {
        if size == 0 {
            return Ok(());
        }
        // SAFETY: the descriptor is open.
        let reserve = || unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, size as _) };
        self.change("reserve room for", || match reserve() {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        })
    }

    pub fn sync(&self) -> Result {
        if !self.is_dirty.take() {
            return Ok(());
        }
        self.attempt("sync", || match self.file.sync_data() {
            // A pipe or a terminal has no storage to reach.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            result => result,
        })
        .inspect_err(|_| self.is_dirty.set(true))
    }

    /// Closes it and, unlike a drop, tells of a failure: a network file system may report a write's only now.
    /// Gives a way to delete the file.
    pub fn close(self) -> (Result, impl FnOnce() -> Result) {
        let (mut descriptor, path) = (Some(self.file.into_raw_fd()), self.path);
        // SAFETY: the descriptor is ours, and is closed once. It is gone even if the call is interrupted.
        let close = |descriptor| checked(unsafe { libc::close(descriptor) });
        let closed = attempt("close", &path, || descriptor.take().map_or(Ok(()), close));
        (closed, move || attempt("delete", &path, || fs::remove_file(&path)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Shared,
    Exclusive,
}

pub struct RangeLock<'a> {
    storage: &'a Storage,
    range: Range<u64>,
    _turn: MutexGuard<'a, ()>,
    _haste: Option<Haste>,
}

impl Drop for RangeLock<'_> {
    fn drop(&mut self) {
        // If this fails the file system is gone, which the next access will report.
        _ = unlocked(|| self.storage.control_lock(libc::F_OFD_SETLK, libc::F_UNLCK, &self.range));
    }
}
