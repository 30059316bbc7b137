//! One process's descriptor for a file. Every system call is made with the library's lock released.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use bstr::{BStr, ByteSlice};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, OFlags, StatxFlags, fcntl_getfl, fcntl_setfl, statx};
use tutti_error::{Class, Error, Result};
use tutti_objects::blocking;
use tutti_sys::StdioGuard;

use crate::Amode;
use crate::file_system::{Caching, FileSystem};
use crate::locks::{self, Locks, RangeLock, Sharing};

/// The most bytes for which a call to a local file system is quicker than a hand-over to another thread and back.
const QUICK: u64 = 64 << 10;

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

fn failure(verb: &str, path: &Path, error: &io::Error) -> Error {
    Error::new(class_of(error), format_args!("cannot {verb} {path:?}: {error}"))
}

/// Makes a system call, again if a signal interrupts it.
fn attempt<T>(verb: &str, path: &Path, mut call: impl FnMut() -> io::Result<T> + Send) -> Result<T> {
    loop {
        match blocking(&mut call) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(failure(verb, path, &error)),
            Ok(value) => return Ok(value),
        }
    }
}

fn checked(returned: libc::c_int) -> io::Result<()> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Makes a call on a name. A network file system remembers that a name was missing until it sees that its directory
/// has changed, so after that failure it is made to look, and the call is repeated.
fn with_fresh_name<T>(path: &Path, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match call() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let path = path::absolute(path)?;
            for directory in path.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
                _ = statx(CWD, directory, AtFlags::STATX_FORCE_SYNC, StatxFlags::BASIC_STATS);
            }
            call()
        }
        result => result,
    }
}

/// `MPI_File_delete`
pub fn delete(name: &BStr) -> Result {
    let path = path_of(name);
    attempt("delete", path, || with_fresh_name(path, || fs::remove_file(path)))
}

pub struct Storage {
    file: fs::File,
    /// Absolute, since the process may change its directory before the file is deleted on close.
    path: PathBuf,
    file_system: FileSystem,
    is_readable: bool,
    pub is_writable: bool,
    /// Whether it is a pipe or the like, where bytes have no addresses.
    pub is_stream: bool,
    /// Whether this process may have changed the file since the last sync that succeeded.
    is_dirty: AtomicBool,
    /// Whether this host's cache may lack what another host has written.
    is_stale: AtomicBool,
    /// Keeps another thread's read behind the one that drops the cache.
    refreshing: Mutex<()>,
    locks: Locks,
}

impl Storage {
    pub fn open(name: &BStr, amode: Amode, permissions: Option<u32>) -> Result<Self> {
        let open = |read: bool| {
            let (mut options, _guard) = (OpenOptions::new(), StdioGuard::hold());
            options.read(read).write(!amode.contains(Amode::RDONLY)).mode(permissions.unwrap_or(0o666));
            options
                .create(amode.contains(Amode::CREATE))
                .create_new(amode.contains(Amode::CREATE | Amode::EXCL));
            let path = path::absolute(path_of(name))?;
            let file = with_fresh_name(&path, || options.open(path_of(name)))?;
            if file.metadata()?.is_dir() {
                return Err(io::Error::from_raw_os_error(libc::EISDIR));
            }
            let is_stream = (&file).stream_position().is_err();
            if is_stream && !amode.contains(Amode::SEQUENTIAL) {
                return Err(io::Error::from_raw_os_error(libc::ESPIPE));
            }
            let file_system = FileSystem::of(&file);
            Ok(Self {
                file,
                path,
                file_system,
                is_readable: read,
                is_writable: !amode.contains(Amode::RDONLY),
                is_stream,
                is_dirty: AtomicBool::new(false),
                is_stale: AtomicBool::new(!file_system.is_coherent()),
                refreshing: Mutex::new(()),
                locks: Locks::new(read),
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

    /// Opens a file that rank 0 has opened.
    ///
    /// NFS misses a change to a directory within one tick of the server's clock, but a creation asks the server
    /// anyway. Nothing is created elsewhere, since a missing file then means that the directory is not shared.
    pub fn open_after_root(name: &BStr, amode: Amode, permissions: Option<u32>) -> Result<Self> {
        let is_on_nfs = || {
            let directory =
                path::absolute(path_of(name)).ok().and_then(|it| fs::File::open(it.parent()?).ok());
            directory.is_some_and(|directory| FileSystem::of(&directory).caching == Caching::Nfs)
        };
        match Self::open(name, amode - Amode::CREATE, None) {
            Err(error)
                if error.class() == Class::NoSuchFile
                    && amode.contains(Amode::CREATE)
                    && blocking(is_on_nfs) =>
            {
                Self::open(name, amode - Amode::EXCL, permissions)
            }
            opened => opened,
        }
    }

    /// Whether an access within so many bytes waits for nothing but this host, and not for long.
    pub fn is_quick(&self, span: u64) -> bool {
        span <= QUICK && self.file_system.caching == Caching::Local && !self.is_stream
    }

    fn attempt<T>(&self, verb: &str, call: impl FnMut() -> io::Result<T> + Send) -> Result<T> {
        attempt(verb, &self.path, call)
    }

    /// The mark follows the call, as another thread may sync meanwhile. A call that fails may have done a part.
    fn change(&self, verb: &str, call: impl FnMut() -> io::Result<()> + Send) -> Result {
        let result = self.attempt(verb, call);
        self.is_dirty.store(true, SeqCst);
        result
    }

    /// Fills `bytes` as far as the file reaches, and tells how far that is.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<usize> {
        self.refresh();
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
    fn write(&self, address: u64, bytes: &[u8]) -> Result {
        self.change("write", || match self.is_stream {
            true => (&self.file).write_all(bytes),
            false => self.file.write_all_at(bytes, address),
        })
    }

    /// With no lock held, NFS would write whole pages from its cache, with old bytes of other hosts, and only later.
    /// The caller has the turn of the guards, so no other thread writes.
    fn write_exactly(&self, address: u64, bytes: &[u8]) -> Result {
        if self.file_system.caching != Caching::Nfs {
            return self.write(address, bytes);
        }
        let flags = self.attempt("write", || Ok(fcntl_getfl(&self.file)?))?;
        let set = |flags| self.attempt("write", || Ok(fcntl_setfl(&self.file, flags)?));
        set(flags | OFlags::DIRECT).and_then(|()| self.write(address, bytes)).and(set(flags))
    }

    /// A device such as `/dev/zero` does not give back what it was given.
    fn can_read_back(&self) -> bool {
        self.is_readable && blocking(|| self.file.metadata()).is_ok_and(|facts| facts.is_file())
    }

    /// Whether the file has these bytes, as far as it reaches.
    fn holds(&self, address: u64, bytes: &[u8]) -> Result<bool> {
        const PIECE: usize = 1 << 20;
        let mut room = vec![0; bytes.len().min(PIECE)];
        self.expire();
        for (address, piece) in (address..).step_by(PIECE).zip(bytes.chunks(PIECE)) {
            let len = self.read(address, &mut room[..piece.len()])?;
            if room[..len] != piece[..len] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The means to write within a range, where no read-modify-write can undo it.
    pub fn writer(&self, range: &Range<u64>) -> Writer<'_> {
        let guard = (!self.is_stream).then(|| self.locks.guard(&self.file, range, Sharing::Shared));
        Writer { storage: self, range: range.clone(), guard }
    }

    /// Reads a range into `bytes`, lets `change` alter it, and writes it back, with no other write in between.
    /// Returns `false`, and does nothing, if a program's lock is in the way or the file system refuses to lock.
    /// `is_locked` says that the caller holds an [atomic lock](Self::lock) on the range.
    pub fn patch(
        &self,
        address: u64,
        bytes: &mut [u8],
        is_locked: bool,
        change: impl FnOnce(&mut [u8]),
    ) -> Result<bool> {
        let range = address..address + bytes.len() as u64;
        let mut guard = self.locks.guard(&self.file, &range, Sharing::Exclusive);
        if !(guard.is_held() && (is_locked || guard.try_lock_bytes(&range))) {
            return Ok(false);
        }
        self.expire();
        let len = self.read(address, bytes)?;
        bytes[len..].fill(0);
        change(bytes);
        self.write(address, bytes).and_then(|()| self.publish()).map(|()| true)
    }

    /// Whether [`Self::patch`] is safe. The user may vouch for the locks of a file system that is not known to have
    /// global ones.
    pub fn can_patch(&self, is_vouched_for: bool) -> bool {
        self.is_readable && self.is_writable && self.has_locks(is_vouched_for)
    }

    pub fn has_locks(&self, is_vouched_for: bool) -> bool {
        (is_vouched_for || self.file_system.has_global_locks)
            && !self.is_stream
            && locks::are_supported(&self.file)
    }

    /// Locks the bytes of an access in atomic mode.
    pub fn lock(&self, range: &Range<u64>, sharing: Sharing) -> Result<RangeLock<'_>> {
        self.locks.atomic(&self.file, range, sharing).map_err(|error| failure("lock", &self.path, &error))
    }

    /// Waits until no other process has a lock on these bytes.
    pub fn await_other_processes(&self, range: &Range<u64>) -> Result {
        locks::await_other_processes(&self.file, range).map_err(|error| failure("lock", &self.path, &error))
    }

    /// Makes this process's writes visible to any host that then lets its cache [expire](Self::expire).
    pub fn publish(&self) -> Result {
        if self.must_publish() { self.sync() } else { Ok(()) }
    }

    pub fn must_publish(&self) -> bool {
        self.file_system.caching == Caching::Unknown && self.is_dirty.load(SeqCst)
    }

    /// Has the next read ask for what other hosts have written.
    pub fn expire(&self) {
        self.is_stale.store(!self.file_system.is_coherent(), SeqCst);
    }

    /// The pages go even if the attributes are the same, since a server's clock may be too coarse to show a change.
    fn refresh(&self) {
        if self.file_system.is_coherent() {
            return;
        }
        blocking(|| {
            let _turn = self.refreshing.lock();
            if self.is_stale.swap(false, SeqCst) {
                self.refresh_attributes();
                // SAFETY: the descriptor is open.
                unsafe { libc::posix_fadvise(self.file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
            }
        });
    }

    fn refresh_attributes(&self) {
        let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
        _ = statx(&self.file, "", flags, StatxFlags::BASIC_STATS);
    }

    pub fn size(&self) -> Result<u64> {
        if !self.file_system.is_coherent() {
            blocking(|| self.refresh_attributes());
        }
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
        if !self.is_dirty.swap(false, SeqCst) {
            return Ok(());
        }
        self.attempt("sync", || match self.file.sync_data() {
            // A pipe or a terminal has no storage to reach.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            result => result,
        })
        .inspect_err(|_| self.is_dirty.store(true, SeqCst))
    }

    /// Closes it and, unlike a drop, tells of a failure: a network file system may report a write's only now.
    /// Gives a way to delete the file, unless the program has done so.
    pub fn close(self) -> (Result, impl FnOnce() -> Result) {
        let (mut descriptor, path) = (Some(self.file.into_raw_fd()), self.path);
        // SAFETY: the descriptor is ours, and is closed once. It is gone even if the call is interrupted.
        let close = |descriptor| checked(unsafe { libc::close(descriptor) });
        let closed = attempt("close", &path, || descriptor.take().map_or(Ok(()), close));
        let delete = move || match attempt("delete", &path, || fs::remove_file(&path)) {
            Err(error) if error.class() == Class::NoSuchFile => Ok(()),
            deleted => deleted,
        };
        (closed, delete)
    }
}

pub struct Writer<'a> {
    storage: &'a Storage,
    range: Range<u64>,
    /// A stream needs none.
    guard: Option<RangeLock<'a>>,
}

impl Writer<'_> {
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result {
        let storage = self.storage;
        if self.guard.as_ref().is_none_or(RangeLock::is_held) {
            return storage.write(address, bytes);
        }
        // A program's lock keeps every read-modify-write out, but may be released at any time. While it is in the way
        // none is under way, so the bytes that are in the file then will stay.
        loop {
            storage.write_exactly(address, bytes)?;
            self.guard = None;
            let guard = self.guard.insert(storage.locks.guard(&storage.file, &self.range, Sharing::Shared));
            if guard.is_held() {
                return storage.write(address, bytes);
            }
            if let Some(error) = &guard.refusal {
                // Where there are no locks, nobody sieves.
                return if storage.has_locks(false) {
                    Err(failure("lock", &storage.path, error))
                } else {
                    Ok(())
                };
            }
            if !storage.can_read_back() || storage.holds(address, bytes)? {
                return Ok(());
            }
        }
    }
}
