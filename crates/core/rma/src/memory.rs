//! The memory that a window or the heap owns.

use std::alloc::{self, Layout};

use tutti_error::{Result, ensure, error};
use tutti_objects::Comm;
use tutti_shm::Region;
use tutti_sys::memory;

/// A window of less than this in all is not worth asking the system about, any more than for `malloc`.
pub const LARGE: usize = 1 << 20;

pub enum Memory {
    /// In a window, the words of all ranks and, if it allocates it, their data.
    Shared(Region),
    /// In a window, the same of this rank alone.
    Private(*mut u8, Layout),
}

impl Memory {
    /// Collective. Only rank 0 can tell every rank to give up, so the caller must agree on the result.
    pub fn shared(comm: &Comm, len: usize, alignment: usize) -> Result<Self> {
        let failed = |cause| error!(NoMem, "cannot get {len} bytes of shared memory: {cause}");
        let allocate = || comm.process.engine().transport().shm().allocate_region(len).map_err(failed);
        let name = comm.share(0, || Ok(vec![allocate()?]))?[0];
        let region =
            comm.process.engine().transport().shm().map_region(comm.group.peer(0), name, len, alignment);
        region.map(Self::Shared).map_err(failed)
    }

    /// Of its bytes, which must be some, the first `zeroed` are zero.
    pub fn private(len: usize, alignment: usize, zeroed: usize) -> Result<Self> {
        let failed = || error!(NoMem, "cannot get {len} bytes of memory");
        let layout = Layout::from_size_align(len, alignment).map_err(|_| failed())?;
        assert!(0 < len && zeroed <= len);
        // SAFETY: the layout is not empty, and holds the bytes that are written.
        unsafe {
            let base = Some(alloc::alloc(layout)).filter(|base| !base.is_null()).ok_or_else(failed)?;
            base.write_bytes(0, zeroed);
            Ok(Self::Private(base, layout))
        }
    }

    pub fn base(&self) -> *mut u8 {
        match self {
            Self::Shared(region) => region.base(),
            Self::Private(base, _) => *base,
        }
    }

    /// Has the system provide part of it now. A shortage is then an error rather than a signal, the next
    /// window's [`require_available`] counts this one, and the pages lie near the rank that owns them.
    pub fn populate(&self, offset: usize, len: usize) -> Result {
        memory::populate(self.base().wrapping_add(offset), len)
            .map_err(|cause| error!(NoMem, "cannot get {len} bytes of memory: {cause}"))
    }

    /// Gives it back, once no rank uses it. Only one rank must do so for all.
    pub fn release(self, for_all: bool) {
        if let (Self::Shared(region), true) = (&self, for_all) {
            region.release();
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Self::Private(base, layout) = *self {
            // SAFETY: it was allocated with this layout.
            unsafe { alloc::dealloc(base, layout) }
        }
    }
}

/// Fails unless the host, and this process's cgroup, can spare so many bytes.
pub fn require_available(len: u128) -> Result {
    let available = memory::available().unwrap_or(u64::MAX).min(isize::MAX as u64 / 2);
    ensure!(
        len <= available.into(),
        NoMem,
        "the ranks' sizes add up to {len} bytes, but only {available} are available"
    );
    Ok(())
}
