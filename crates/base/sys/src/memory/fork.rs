//! Shared memory that the program takes for its own, so that a child of `fork` must get a copy of it.
//!
//! The parent makes the copies just before it forks, since it may write again as soon as `fork` returns.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard};
use std::{ptr, slice};

use rustix::mm::{
    MapFlags, MprotectFlags, MremapFlags, ProtFlags, mmap_anonymous, mprotect, mremap_fixed, munmap,
};

struct Entry {
    file: RawFd,
    offset: u64,
    len: usize,
    /// The address of its copy, during a fork.
    copy: Option<usize>,
}

/// By the address of each mapping.
type Entries = BTreeMap<usize, Entry>;

static ENTRIES: Mutex<Entries> = Mutex::new(BTreeMap::new());

thread_local! {
    static HELD_ACROSS_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, Entries>>>> = const { Cell::new(None) };
}

/// Handlers that are installed later, as the program's own are, find the copies in place in a child.
// SAFETY: the loader calls what this section lists, and the function needs no other initializer to have run.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn install() {
        // SAFETY: the handlers touch only what the makers of entries vouch for.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    install
};

fn entries() -> MutexGuard<'static, Entries> {
    ENTRIES.lock().expect("a panic ends the process")
}

/// Keeps a mapping from being shared with children, until it is dropped.
pub struct CopyOnFork(usize);

impl CopyOnFork {
    /// Gives each child a copy of `len` bytes.
    ///
    /// # Safety
    /// `base` maps this part of the file, and both stay as they are for as long as the result lives.
    pub unsafe fn new(base: *mut u8, file: RawFd, offset: u64, len: usize) -> Self {
        entries().insert(base as usize, Entry { file, offset, len, copy: None });
        Self(base as usize)
    }
}

impl Drop for CopyOnFork {
    fn drop(&mut self) {
        entries().remove(&self.0);
    }
}

impl Entry {
    /// Reads the file, since a look at the mapping would fill its holes, and the program may have protected it.
    fn make_copy(&self) -> Option<usize> {
        // SAFETY: the kernel chooses the address, the new memory is this function's alone, and the file is open.
        unsafe {
            let access = ProtFlags::READ | ProtFlags::WRITE;
            let copy = mmap_anonymous(ptr::null_mut(), self.len, access, MapFlags::PRIVATE).ok()?;
            let file = ManuallyDrop::new(File::from_raw_fd(self.file));
            let read = file.read_exact_at(slice::from_raw_parts_mut(copy.cast(), self.len), self.offset);
            read.inspect_err(|_| _ = munmap(copy, self.len)).ok().map(|()| copy as usize)
        }
    }
}

extern "C" fn before() {
    let mut entries = entries();
    entries.values_mut().for_each(|entry| entry.copy = entry.make_copy());
    HELD_ACROSS_FORK.set(Some(ManuallyDrop::new(entries)));
}

/// Nothing is held if the handlers were installed while the fork was under way.
fn held() -> Option<MutexGuard<'static, Entries>> {
    HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner)
}

extern "C" fn in_parent() {
    for entry in held().iter_mut().flat_map(|entries| entries.values_mut()) {
        // SAFETY: only the child has a use for the copy.
        entry.copy.take().inspect(|&copy| _ = unsafe { munmap(copy as *mut c_void, entry.len) });
    }
}

extern "C" fn in_child() {
    for (base, Entry { len, copy, .. }) in
        held().iter_mut().flat_map(|entries| std::mem::take(&mut **entries))
    {
        let base = base as *mut c_void;
        // SAFETY: the copy takes the place of the same bytes. If there was no memory for one, a child that touches them
        // crashes and changes nothing of its parent's, while one that only runs another program is not harmed.
        unsafe {
            let place = |copy| mremap_fixed(copy as *mut c_void, len, len, MremapFlags::MAYMOVE, base).ok();
            if copy.and_then(place).is_none() {
                let _ = mprotect(base, len, MprotectFlags::empty());
            }
        }
    }
}
