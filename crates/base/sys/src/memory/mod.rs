//! Nameless shared memory.
//!
//! It is unmapped through the C library, which is where a fabric's cache of registered memory watches for that.

mod available;
mod fork;
pub mod heap;
pub mod remote;

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::{fs, io, ptr};

pub use available::available;
pub use fork::CopyOnFork;
use rustix::fs::{FallocateFlags, MemfdFlags, Mode, fallocate, fchmod, memfd_create};
use rustix::io::{Errno, retry_on_intr};
use rustix::mm::{
    Advice, MapFlags, MremapFlags, ProtFlags, madvise, mmap, mmap_anonymous, mremap_fixed, munmap,
};
pub use rustix::param::page_size;

/// An empty file in memory, which only this user can open. It belongs to no file system, so the size of `/dev/shm` does
/// not matter and nothing is left behind. Its name shows only in `/proc`.
pub fn file(name: &str) -> io::Result<File> {
    let file = memfd_create(name, MemfdFlags::CLOEXEC)?;
    fchmod(&file, Mode::RUSR | Mode::WUSR)?;
    Ok(file.into())
}

/// Takes the pages of a part of the file now, if the kernel never overcommits. It would else refuse them by a signal.
pub fn commit(file: &File, offset: u64, len: u64) -> io::Result<()> {
    static IS_STRICT: LazyLock<bool> =
        LazyLock::new(|| fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode.starts_with(b"2")));
    let refused = |_| {
        io::Error::new(
            io::ErrorKind::OutOfMemory,
            "the host's commit limit is reached (vm.overcommit_memory is 2)",
        )
    };
    if *IS_STRICT && len > 0 {
        retry_on_intr(|| fallocate(file, FallocateFlags::KEEP_SIZE, offset, len)).map_err(refused)?;
    }
    Ok(())
}

/// Gives the pages of a part of the file back to the system. That part then reads as zeros.
pub fn punch_hole(file: &File, offset: u64, len: u64) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, len)?)
}

/// Whether the CPU can read the byte at an address. Asking takes a few system calls.
pub fn is_readable(address: usize) -> bool {
    // SAFETY: the kernel checks the address.
    io::pipe().is_ok_and(|(_reader, writer)| unsafe { libc::write(writer.as_raw_fd(), address as _, 1) } == 1)
}

/// Has the system provide the pages under some bytes now. Before Linux 5.14, they come only as they are touched.
pub fn populate(start: *mut u8, len: usize) -> io::Result<()> {
    if len == 0 {
        return Ok(());
    }
    let lead = start.addr() % page_size();
    // SAFETY: this advice changes no contents.
    match unsafe { madvise(start.wrapping_sub(lead).cast(), lead + len, Advice::LinuxPopulateWrite) } {
        Err(Errno::INVAL) => Ok(()),
        result => Ok(result?),
    }
}

/// A shared, writable view of part of a file, or private pages.
pub struct Mapping {
    base: *mut u8,
    len: usize,
}

// SAFETY: it only tells the address of its pages, which any thread may unmap.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps `len` bytes from an offset that is a multiple of the page size.
    pub fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED);
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let base = unsafe { mmap(ptr::null_mut(), len, access, flags, file, offset) }?;
        Ok(Self { base: base.cast(), len })
    }

    /// Pages of zeros that belong to no file, and only to this process.
    pub fn private(len: usize) -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let base = unsafe { mmap_anonymous(ptr::null_mut(), len, access, MapFlags::PRIVATE) }?;
        Ok(Self { base: base.cast(), len })
    }

    /// Moves it, if need be, to an address with this alignment.
    pub fn aligned(mut self, alignment: usize) -> io::Result<Self> {
        if self.base.addr().is_multiple_of(alignment) {
            return Ok(self);
        }
        let len = self.len.next_multiple_of(page_size());
        // SAFETY: the mapping moves into a range that is reserved here, whose two ends are then given back.
        unsafe {
            let room =
                mmap_anonymous(ptr::null_mut(), len + alignment, ProtFlags::empty(), MapFlags::PRIVATE)?;
            let lead = room.addr().next_multiple_of(alignment) - room.addr();
            self.base =
                mremap_fixed(self.base.cast(), len, len, MremapFlags::MAYMOVE, room.add(lead))?.cast();
            if lead > 0 {
                munmap(room, lead)?;
            }
            munmap(room.add(lead + len), alignment - lead)?;
        }
        Ok(self)
    }

    /// Leaves it out of core files, which would fill every hole in it.
    pub fn not_dumped(self) -> Self {
        // SAFETY: this changes no byte.
        _ = unsafe { madvise(self.base.cast(), self.len, Advice::LinuxDontDump) };
        self
    }

    /// Takes the pages of some bytes now, which start at a page. Kernels before 5.14 leave that to the first access.
    pub fn populate(&self, bytes: Range<usize>) {
        // SAFETY: this changes no byte.
        _ = unsafe {
            madvise(self.base.wrapping_add(bytes.start).cast(), bytes.len(), Advice::LinuxPopulateWrite)
        };
    }

    /// Its first byte, which is aligned to a page.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the range.
        unsafe { libc::munmap(self.base.cast(), self.len) };
    }
}
