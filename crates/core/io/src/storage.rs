//! One process's descriptor for a file. Every system call is made with the library's lock released.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use bstr::{BStr, ByteSlice};
use parking_lot::Mutex;
use tutti_error::{Class, Error, Result};
use tutti_objects::{SimulatedDisk, blocking};
use tutti_sys::StdioGuard;
use tutti_sys::file::lock::Sharing;
use tutti_sys::file::{self, Caching, Errno, FileSystem, Parallel, Striping};

use crate::Amode;
use crate::hints::Creation;
use crate::locks::{self, Locks, RangeLock};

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
    match Errno::from_io_error(error) {
        Some(Errno::NOENT) => Class::NoSuchFile,
        Some(Errno::EXIST) => Class::FileExists,
        Some(Errno::ACCESS | Errno::PERM) => Class::Access,
        Some(Errno::ROFS) => Class::ReadOnly,
        Some(Errno::NOSPC | Errno::FBIG) => Class::NoSpace,
        Some(Errno::DQUOT) => Class::Quota,
        Some(Errno::NAMETOOLONG | Errno::NOTDIR | Errno::ISDIR | Errno::LOOP) => Class::BadFile,
        Some(Errno::BUSY | Errno::TXTBSY) => Class::FileInUse,
        Some(Errno::SPIPE | Errno::NOLCK | Errno::NOSYS | Errno::OPNOTSUPP) => Class::UnsupportedOperation,
        Some(Errno::NOMEM) => Class::NoMem,
        Some(Errno::FAULT) => Class::Buffer,
        None if error.kind() == ErrorKind::InvalidInput => Class::BadFile,
        _ => Class::Io,
    }
}

fn failure(action: &str, path: &Path, error: &io::Error) -> Error {
    Error::new(class_of(error), format_args!("cannot {action} {path:?}: {error}"))
}

/// Makes a system call, again if a signal interrupts it.
fn attempt<T>(action: &str, path: &Path, mut call: impl FnMut() -> io::Result<T> + Send) -> Result<T> {
    loop {
        match blocking(&mut call) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(failure(action, path, &error)),
            Ok(value) => return Ok(value),
        }
    }
}

/// Makes a call on a name. A network file system remembers that a name was missing until it sees that its directory
/// has changed, so after that failure it is made to ask its server, and the call is repeated.
fn with_fresh_name<T>(path: &Path, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match call() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            file::refresh_directories(&path::absolute(path)?);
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
    /// What its reads and writes take time on, in a simulation.
    disk: Option<SimulatedDisk>,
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
    /// Whether each write takes a guard. If not, no read-modify-write is safe.
    guards_writes: bool,
}

impl Storage {
    pub fn open(name: &BStr, amode: Amode, creation: Creation) -> Result<Self> {
        let storage = Self::open_descriptor(name, amode, creation)?;
        let is_on_lustre = storage.file_system.parallel == Some(Parallel::Lustre);
        match creation.striping.filter(|_| is_on_lustre).map(|it| blocking(|| it.set(&storage.file))) {
            // A site may forbid it. The file still has no stripes, and gets the default ones by a plain open.
            Some(Err(error)) if error.kind() != ErrorKind::AlreadyExists => {
                blocking(|| drop(storage));
                Self::open_descriptor(name, amode - Amode::CREATE, Creation::default())
            }
            _ => Ok(storage),
        }
    }

    fn open_descriptor(name: &BStr, amode: Amode, creation: Creation) -> Result<Self> {
        let Creation { permissions, striping } = creation;
        let open = |read: bool| -> io::Result<Self> {
            let (mut options, _guard) = (OpenOptions::new(), StdioGuard::hold());
            options.read(read).write(!amode.contains(Amode::RDONLY)).mode(permissions.unwrap_or(0o666));
            options
                .custom_flags(striping.map_or(0, |_| file::DELAY_STRIPING))
                .create(amode.contains(Amode::CREATE))
                .create_new(amode.contains(Amode::CREATE | Amode::EXCL));
            let path = path::absolute(path_of(name))?;
            let file = with_fresh_name(&path, || options.open(path_of(name)))?;
            if file.metadata()?.is_dir() {
                return Err(Errno::ISDIR.into());
            }
            let is_stream = (&file).stream_position().is_err();
            if is_stream && !amode.contains(Amode::SEQUENTIAL) {
                return Err(Errno::SPIPE.into());
            }
            let file_system = FileSystem::of(&file);
            Ok(Self {
                file,
                path,
                file_system,
                disk: SimulatedDisk::of(path_of(name)),
                is_readable: read,
                is_writable: !amode.contains(Amode::RDONLY),
                is_stream,
                is_dirty: AtomicBool::new(false),
                is_stale: AtomicBool::new(!file_system.is_coherent()),
                refreshing: Mutex::new(()),
                locks: Locks::new(read),
                guards_writes: file_system.parallel.is_none(),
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
    pub fn open_after_root(name: &BStr, amode: Amode, creation: Creation) -> Result<Self> {
        let is_on_nfs = || {
            let directory =
                path::absolute(path_of(name)).ok().and_then(|it| fs::File::open(it.parent()?).ok());
            directory.is_some_and(|directory| FileSystem::of(&directory).caching == Caching::Nfs)
        };
        match Self::open(name, amode - Amode::CREATE, Creation::default()) {
            Err(error)
                if error.class() == Class::NoSuchFile
                    && amode.contains(Amode::CREATE)
                    && blocking(is_on_nfs) =>
            {
                Self::open(name, amode - Amode::EXCL, creation)
            }
            opened => opened,
        }
    }

    pub fn is_parallel(&self) -> bool {
        self.file_system.parallel.is_some()
    }

    pub fn striping(&self) -> Option<Striping> {
        self.file_system.parallel.and_then(|kind| blocking(|| Striping::of(&self.file, kind)))
    }

    /// On a parallel file system a guard costs two requests to a server, so writes take none and nothing is sieved.
    /// This brings both back if the locks are global. All that have the file open must do it.
    pub fn allow_sieving(&mut self) {
        self.guards_writes |= self.file_system.has_global_locks;
    }

    /// Whether an access within so many bytes waits for nothing but this host, and not for long.
    pub fn is_quick(&self, span: u64) -> bool {
        span <= QUICK && self.file_system.caching == Caching::Local && !self.is_stream && self.disk.is_none()
    }

    fn attempt<T>(&self, action: &str, call: impl FnMut() -> io::Result<T> + Send) -> Result<T> {
        attempt(action, &self.path, call)
    }

    /// `is_dirty` is set after the call, as another thread may sync meanwhile. A call that fails may have done a part.
    fn change(&self, action: &str, call: impl FnMut() -> io::Result<()> + Send) -> Result {
        let result = self.attempt(action, call);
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
        self.disk.inspect(|disk| disk.access(false, done));
        Ok(done)
    }

    fn write_all(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        if self.is_stream { (&self.file).write_all(bytes) } else { self.file.write_all_at(bytes, address) }
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result {
        self.change("write", || self.write_all(address, bytes))?;
        self.disk.inspect(|disk| disk.access(true, bytes.len()));
        Ok(())
    }

    /// With no lock held, NFS would write whole pages from its cache, with old bytes of other hosts, and only later.
    /// The caller holds the guards' mutex, so no other thread writes.
    fn write_exactly(&self, address: u64, bytes: &[u8]) -> Result {
        if self.file_system.caching != Caching::Nfs {
            return self.write(address, bytes);
        }
        self.change("write", || file::with_direct_io(&self.file, || self.write_all(address, bytes)))
    }

    /// A device such as `/dev/zero` does not give back what it was given.
    fn can_read_back(&self) -> bool {
        self.is_readable && blocking(|| self.file.metadata()).is_ok_and(|it| it.is_file())
    }

    /// Whether the file has these bytes, as far as it reaches.
    fn holds(&self, address: u64, bytes: &[u8]) -> Result<bool> {
        const PIECE: usize = 1 << 20;
        let mut copy = vec![0; bytes.len().min(PIECE)];
        self.invalidate_cache();
        for (address, piece) in (address..).step_by(PIECE).zip(bytes.chunks(PIECE)) {
            let len = self.read(address, &mut copy[..piece.len()])?;
            if copy[..len] != piece[..len] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The means to write within a range, where no read-modify-write can undo it.
    pub fn writer(&self, range: &Range<u64>) -> Writer<'_> {
        let guard = (self.guards_writes && !self.is_stream)
            .then(|| self.locks.guard(&self.file, range, Sharing::Shared));
        Writer { storage: self, range: range.clone(), guard }
    }

    /// Reads a range into `bytes`, lets `change` alter it, and writes it back, with no other write in between.
    /// Returns `false`, and does nothing, if a program's lock is in the way or the file system refuses to lock.
    /// `is_locked` says that the caller holds an [atomic lock](Self::lock) on the range.
    pub fn read_modify_write(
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
        self.invalidate_cache();
        let len = self.read(address, bytes)?;
        bytes[len..].fill(0);
        change(bytes);
        self.write(address, bytes).and_then(|()| self.write_back()).map(|()| true)
    }

    /// Whether [`Self::read_modify_write`] is safe. With `assume_global`, the user says that the locks hold on all hosts.
    pub fn can_read_modify_write(&self, assume_global: bool) -> bool {
        self.guards_writes && self.is_readable && self.is_writable && self.has_locks(assume_global)
    }

    pub fn has_locks(&self, assume_global: bool) -> bool {
        (assume_global || self.file_system.has_global_locks)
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

    /// Makes this process's writes visible to any host that then [invalidates its cache](Self::invalidate_cache).
    pub fn write_back(&self) -> Result {
        if self.needs_write_back() { self.sync() } else { Ok(()) }
    }

    pub fn needs_write_back(&self) -> bool {
        self.file_system.caching == Caching::Unknown && self.is_dirty.load(SeqCst)
    }

    /// Has the next read ask for what other hosts have written.
    pub fn invalidate_cache(&self) {
        self.is_stale.store(!self.file_system.is_coherent(), SeqCst);
    }

    /// The pages go even if the attributes are the same, since a server's clock may be too coarse to show a change.
    fn refresh(&self) {
        if self.file_system.is_coherent() {
            return;
        }
        blocking(|| {
            let _guard = self.refreshing.lock();
            if self.is_stale.swap(false, SeqCst) {
                file::refresh_attributes(&self.file);
                file::drop_cached_pages(&self.file);
            }
        });
    }

    pub fn size(&self) -> Result<u64> {
        if !self.file_system.is_coherent() {
            blocking(|| file::refresh_attributes(&self.file));
        }
        // Unlike `fstat`, this also knows the size of a block device.
        if self.is_stream { Ok(0) } else { self.attempt("measure", || (&self.file).seek(SeekFrom::End(0))) }
    }

    pub fn set_size(&self, size: u64) -> Result {
        self.change("resize", || self.file.set_len(size))
    }

    pub fn preallocate(&self, size: u64) -> Result {
        self.change("reserve room for", || file::preallocate(&self.file, size))
    }

    pub fn sync(&self) -> Result {
        if !self.is_dirty.swap(false, SeqCst) {
            return Ok(());
        }
        self.attempt("sync", || match self.file.sync_data() {
            // A pipe or a terminal has no storage to reach.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => Ok(()),
            result => result,
        })
        .inspect_err(|_| self.is_dirty.store(true, SeqCst))
    }

    /// Closes it, and gives a way to delete the file, unless the program has done so.
    pub fn close(self) -> (Result, impl FnOnce() -> Result) {
        let Self { file, path, .. } = self;
        let closed = blocking(|| file::close(file)).map_err(|error| failure("close", &path, &error));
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
    /// None is needed where nothing is sieved.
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
            if let Some(error) = &guard.error {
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
