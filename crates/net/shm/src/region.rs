//! Memory that processes load from and store to directly, beside the rings.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tutti_sys::memory::{CopyOnFork, Mapping, page_size};

use crate::SharedMemory;
use crate::segment::Segment;
use tutti_transport::Peer;

const MOST_MAPPED: usize = 16 << 10;

/// This process's view of a region.
pub struct Region {
    /// It is dropped before the mapping is.
    copy_on_fork: Option<CopyOnFork>,
    mapping: Mapping,
    segment: Arc<Segment>,
    offset: u64,
    len: usize,
    reserved: u64,
}

impl Region {
    /// Its first byte.
    pub fn base(&self) -> *mut u8 {
        self.mapping.base().wrapping_add(self.offset as usize % page_size())
    }

    /// How many bytes it has.
    pub fn size(&self) -> usize {
        self.len
    }

    /// Gives each child of `fork` a copy of it, as of ordinary memory. It must be a whole region.
    pub fn copied_on_fork(mut self) -> Self {
        let (file, len) = (self.segment.file().as_raw_fd(), self.len.next_multiple_of(page_size()));
        // SAFETY: this value keeps the mapping and the file for longer.
        self.copy_on_fork = Some(unsafe { CopyOnFork::new(self.mapping.base(), file, self.offset, len) });
        self
    }

    /// Counts so many of its bytes in [`SharedMemory::untouched`] until it is released. Only its owner does so, once.
    pub fn reserve(&mut self, len: usize) {
        self.reserved = len as u64;
        self.segment.reserved().fetch_add(self.reserved, Relaxed);
    }

    /// The name of a part of it, if that lies within it.
    pub fn name_of(&self, start: usize, len: usize) -> Option<u64> {
        (len <= self.len.checked_sub(start)?).then(|| self.offset + start as u64)
    }

    /// Undoes [`Self::reserve`], in place of [`Self::release`].
    pub fn unreserve(&self) {
        self.segment.reserved().fetch_sub(self.reserved, Relaxed);
    }

    /// Gives its memory back, once no process uses it any more, but not its name. So any of them may, and several.
    pub fn discard(&self) {
        self.segment.release(self.offset, self.len);
    }

    /// Gives its memory and its name back, once no process uses it any more. Only its owner does so, once.
    pub fn release(&self) {
        self.unreserve();
        self.segment.recycle(self.offset, self.len);
    }
}

impl SharedMemory {
    /// Whether regions could use up the room that rings need.
    pub fn is_limited(&self) -> bool {
        self.segment.is_limited()
    }

    /// Whether so many more regions would leave enough of a process's 65,530 mappings for rings and for the program.
    pub fn can_map(&self, regions: usize) -> bool {
        // Each region of this job's holds its segment.
        Arc::strong_count(&self.segment) + regions <= MOST_MAPPED
    }

    /// The bytes that the job's reserved regions on this host have yet to take. The kernel tells only what the whole
    /// segment has taken, so this is too low by the rings' pages.
    pub fn untouched(&self) -> u64 {
        let taken = self.segment.file().metadata().map_or(0, |file| file.blocks() * 512);
        self.segment.reserved().load(Relaxed).saturating_sub(taken)
    }

    /// Sets aside zeroed bytes, which take no memory until they are touched. Gives the region's name.
    pub fn allocate_region(&self, len: usize) -> io::Result<u64> {
        self.segment.allocate(len)
    }

    /// Maps a region that `owner` has allocated, or a part of one. Its first page gets this alignment, a power of two.
    pub fn map_region(&self, owner: Peer, name: u64, len: usize, alignment: usize) -> io::Result<Region> {
        let segment = self.jobs.locate(owner).map(|(segment, _)| segment.clone());
        let segment =
            segment.ok_or_else(|| io::Error::other("its owner shares no memory with this process"))?;
        let lead = name as usize % page_size();
        let mapping = segment.map(name - lead as u64, lead + len)?.aligned(alignment)?;
        Ok(Region { copy_on_fork: None, mapping, segment, offset: name, len, reserved: 0 })
    }

    /// Wakes a peer that may be waiting for a word in a region. Call this after the word has changed.
    pub fn ring(&self, peer: Peer) {
        self.inbox_of(peer).inspect(|inbox| inbox.ring());
    }
}
