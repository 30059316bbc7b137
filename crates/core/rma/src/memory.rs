//! The memory that a window or the heap owns.

use std::alloc::{self, Layout};

use tutti_error::{Result, ensure, error};
use tutti_objects::{Comm, Process};
use tutti_shm::Region;
use tutti_sys::memory;

/// A window of less than this in all is not worth asking the system about, any more than for `malloc`.
pub const LARGE: usize = 1 << 20;

pub enum Memory {
    /// A region that all ranks of a window map: their words and, if it allocates it, their data.
    Shared(Region),
    /// A region with the same of this rank alone.
    Own(Region),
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

    /// Gives `None` if the host's shared memory has no room to spare.
    pub fn own(process: &Process, len: usize, alignment: usize) -> Option<Self> {
        own_region(process, len, alignment).map(Self::Own)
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
            Self::Shared(region) | Self::Own(region) => region.base(),
            Self::Private(base, _) => *base,
        }
    }

    /// Makes every later [`require_available`] on this host count its `len` bytes of data, but not the gaps that align them.
    /// The kernel does not tell other processes how much of private memory is untouched, so there the data, which
    /// comes last, gets its pages now.
    pub fn reserve(&mut self, len: usize, is_leader: bool) -> Result {
        match self {
            Self::Shared(_) if !is_leader => {}
            Self::Shared(region) | Self::Own(region) => region.reserve(len),
            Self::Private(..) if len < LARGE => {}
            Self::Private(base, layout) => memory::populate(base.wrapping_add(layout.size() - len), len)
                .map_err(|cause| error!(NoMem, "cannot get {len} bytes of memory: {cause}"))?,
        }
        Ok(())
    }

    /// Gives it back, once no rank uses it. The leader does so for all.
    pub fn release(self, is_leader: bool) {
        if let (Self::Shared(region), true) | (Self::Own(region), _) = (&self, is_leader) {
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

/// A new region of this process's, unless `ulimit -f` makes the room for regions scarce.
pub fn own_region(process: &Process, len: usize, alignment: usize) -> Option<Region> {
    let mut engine = process.engine();
    let shm = Some(engine.transport().shm()).filter(|shm| !shm.is_limited())?;
    shm.map_region(process.me(), shm.allocate_region(len).ok()?, len, alignment).ok()
}

/// Fails unless the host, and this process's cgroup, can spare so many bytes beside those that are reserved.
/// The kernel refuses no memory when it is mapped, but kills when it is touched.
pub fn require_available(process: &Process, len: u128) -> Result {
    let available = memory::available().unwrap_or(u64::MAX).min(isize::MAX as u64 / 2);
    let available = available.saturating_sub(process.engine().transport().shm().untouched());
    ensure!(
        len <= available.into(),
        NoMem,
        "{len} bytes are needed on this host, but only {available} are available"
    );
    Ok(())
}
