//! A ring in the receiver's segment, which the sender makes and announces on first use.
//!
//! A full ring may be [continued](crate::overflow) in a new one, which then stays in use. Its last frame tells where.
//! A small ring lies in a [pool](crate::pool). Its sender comes back to it from a continuation, and leaves it for good when promoted.

use std::cell::OnceCell;
use std::io;
use std::mem::replace;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::cells::{Cell, Cells};
use crate::connection::Note;
use crate::endpoint::ChannelList;
use crate::pool::{FULL_RINGS, Share};
use crate::ready::Mark;
use crate::ring::{Consumer, Entry, Producer, Ring};
use crate::segment::Segment;
use tutti_sys::memory::Mapping;
use tutti_transport::{ProcessId, SHORT};

/// The largest payload of all, for long messages through large rings.
pub const LONG_FRAGMENT: usize = 32 << 10;

const SMALL: Geometry = Geometry { entries: 16, bytes: 0 };
pub const SMALL_RING_LEN: usize = size_of::<Front>() + SMALL.entries as usize * size_of::<Entry>();

/// The start of a channel. The entries follow it, then the area for payloads, and then the bounce buffers.
#[repr(C, align(128))]
struct Front {
    credits: AtomicU64,
    info: ChannelInfo,
    unsent: Unsent,
}

/// The cell that the sender of a small ring is filling, or [`Cell::NONE`]. Its receiver looks only once that sender has died.
#[repr(C, align(64))]
struct Unsent(Cell);

fn unsent(share: Share) -> *mut Unsent {
    share.ring.wrapping_add(std::mem::offset_of!(Front, unsent)).cast()
}

/// Shows the receiver which cell to free, should this process die now.
#[inline]
pub fn note_unsent(share: Share, cell: Cell) {
    // SAFETY: the ring's front is mapped, and nobody else uses this part while its sender lives.
    unsafe { unsent(share).write_volatile(Unsent(cell)) }
}

/// Written before the channel is announced, and never again.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChannelInfo {
    pub sender: ProcessId,
    pub mark: Mark,
    /// The offset of the channel announced before this one, or 0.
    pub older: u64,
}

/// Rings shrink as jobs grow, so that a rank spends only a few MiB on all that it has.
#[derive(Clone, Copy)]
struct Geometry {
    entries: u32,
    bytes: u32,
}

impl Geometry {
    fn of(segment: &Segment) -> Self {
        // The bounce buffers take as much again. Where ranks take turns, a ring is never written and read at once,
        // and a small one stays in the cache.
        let budget = if segment.is_oversubscribed() { 1 << 20 } else { 4 << 20 };
        let rings = segment.pools().map_or(segment.local_ranks().next_power_of_two(), |_| 2 * FULL_RINGS);
        let bytes = (budget / rings).clamp(4 * SHORT as u32, 512 << 10);
        Self { entries: (bytes >> 10).max(64), bytes }
    }

    fn area_offset(self) -> usize {
        (size_of::<Front>() + self.entries as usize * size_of::<Entry>()).next_multiple_of(4096)
    }

    fn bounce_buffers(self) -> Range<usize> {
        let first = self.area_offset() + self.bytes as usize;
        first..first + self.bytes as usize
    }

    /// The bytes of a ring that continues another, which has no bounce buffers.
    fn ring_len(self) -> usize {
        self.bounce_buffers().start
    }

    fn len(self) -> usize {
        self.bounce_buffers().end
    }

    fn ring(self, base: *mut u8) -> Ring {
        let Self { entries, bytes } = self;
        let at = |offset| base.wrapping_add(offset);
        let (credits, first_entry) = (at(0).cast(), at(size_of::<Front>()).cast());
        Ring { credits, first_entry, entries, area: at(self.area_offset()), bytes }
    }
}

/// The offset and the mapping of fresh memory.
fn allocate(segment: &Segment, len: usize) -> io::Result<(u64, Rc<Mapping>)> {
    let offset = segment.allocate(len)?;
    Ok((offset, segment.map(offset, len).inspect_err(|_| segment.release(offset, len))?.into()))
}

fn info(base: *mut u8) -> *mut ChannelInfo {
    base.wrapping_add(std::mem::offset_of!(Front, info)).cast()
}

/// The last frame of a full ring.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Continuation {
    /// Where the next ring lies in the segment.
    offset: u64,
    /// The bytes that the full one has added to its receiver's overflow.
    held: u32,
}

/// The sender's end.
pub struct Outbound {
    pub ring: Producer,
    pub mark: Mark,
    geometry: Geometry,
    /// Absent while the channel has no ring of full size.
    pub memory: Option<Rc<Mapping>>,
    /// Present until then.
    share: Option<Share>,
    /// That of the ring, once it has been continued.
    continued: Option<Rc<Mapping>>,
    /// The small ring, while it is continued.
    small: Option<Producer>,
}

impl Outbound {
    /// Opens a channel from `sender` to an endpoint in a segment. With a share in a pool, its ring is small.
    pub fn open(
        segment: &Segment,
        to: &ChannelList,
        sender: ProcessId,
        share: Option<Share>,
    ) -> io::Result<Self> {
        let geometry = Geometry::of(segment);
        let (offset, base, first, memory) = match share {
            Some(share) => (share.offset, share.ring, SMALL, None),
            None => allocate(segment, geometry.len()).map(|(at, it)| (at, it.base(), geometry, Some(it)))?,
        };
        let mark = to.ready.assign();
        let announce = |older| {
            // SAFETY: nobody else knows of this memory until the exchange succeeds.
            unsafe { info(base).write(ChannelInfo { sender, mark, older }) };
            Some(offset)
        };
        let _ = to.newest.fetch_update(Release, Relaxed, announce);
        to.ready.set(mark);
        // SAFETY: the memory is fresh, and is kept beside the producer or by the transport.
        let ring = unsafe { Producer::new(first.ring(base)) };
        Ok(Self { ring, mark, geometry, memory, share, continued: None, small: None })
    }

    /// Its share in the receiver's pool, if the present ring is the small one.
    #[inline]
    pub fn share(&self) -> Option<Share> {
        self.share.filter(|_| self.small.is_none())
    }

    /// Whether it began with a small ring, and has not been promoted.
    pub fn is_pooled(&self) -> bool {
        self.share.is_some()
    }

    /// What leaving the present ring would add to the receiver's overflow. For a small one, the new ring is all extra.
    pub fn held(&self) -> u32 {
        if self.share().is_some() { self.geometry.ring_len() as u32 } else { self.ring.held() }
    }

    /// Leaves a full ring to the rank `to`, and goes on in a new one.
    pub fn continue_in_new_ring(&mut self, segment: &Segment, to: u32) -> io::Result<()> {
        let ((offset, memory), held) = (allocate(segment, self.geometry.ring_len())?, self.held());
        segment.inbox(to).overflow.count_left(held);
        let full = self.go_on_in(&memory, Note::Continuation(Continuation { offset, held }));
        if self.share().is_some() {
            self.small = Some(full);
        }
        self.continued = Some(memory);
        Ok(())
    }

    /// Goes back to the small ring if the receiver has read all of that, and tells whether it has.
    pub fn try_return(&mut self) -> bool {
        let Some(small) = self.small.take_if(|small| small.is_drained()) else { return false };
        replace(&mut self.ring, small).close(Note::Return);
        self.continued = None;
        true
    }

    /// Leaves the small ring for one of full size, if its endpoint may have another. Tells whether it has.
    pub fn try_promote(&mut self, segment: &Segment, to: &ChannelList) -> bool {
        let one_more = |count| (count < FULL_RINGS).then_some(count + 1);
        if to.promotions.fetch_update(Relaxed, Relaxed, one_more).is_err() {
            return false;
        }
        let Ok((offset, memory)) = allocate(segment, self.geometry.len()) else { return false };
        self.go_on_in(&memory, Note::Promotion(offset));
        (self.memory, self.share) = (Some(memory), None);
        true
    }

    /// Closes the present ring, and gives it. The caller keeps the fresh `memory` beside the new one.
    fn go_on_in(&mut self, memory: &Mapping, note: Note) -> Producer {
        self.ring.close(note);
        // SAFETY: as the callers see to.
        replace(&mut self.ring, unsafe { Producer::new(self.geometry.ring(memory.base())) })
    }

    /// Where its bounce buffers are counted from.
    pub fn base(&self) -> Option<*mut u8> {
        self.memory.as_deref().map(Mapping::base)
    }

    /// The memory of the present ring, unless that is small.
    pub fn ring_memory(&self) -> Option<Rc<Mapping>> {
        self.continued.clone().or_else(|| self.memory.clone())
    }

    /// The offsets of the bounce buffers that come with it.
    pub fn bounce_buffers(&self) -> impl Iterator<Item = usize> {
        self.memory.iter().flat_map(|_| self.geometry.bounce_buffers().step_by(LONG_FRAGMENT))
    }
}

/// The memory of a ring that this process reads.
pub struct InboundMemory {
    mapping: Mapping,
    place: (u64, usize),
    /// Set once the channel has no more use for it. It is then freed there, when its last lease has ended.
    spent_in: OnceCell<Arc<Segment>>,
}

impl InboundMemory {
    fn map(segment: &Segment, offset: u64, len: usize) -> io::Result<Rc<Self>> {
        Ok(Rc::new(Self {
            mapping: segment.map(offset, len)?,
            place: (offset, len),
            spent_in: OnceCell::new(),
        }))
    }

    fn release(&self, segment: &Arc<Segment>) {
        self.spent_in.get_or_init(|| segment.clone());
    }
}

impl Drop for InboundMemory {
    fn drop(&mut self) {
        self.spent_in.get().inspect(|segment| segment.release(self.place.0, self.place.1));
    }
}

/// The receiver's end. Its fields are as the sender's.
pub struct Inbound {
    pub ring: Consumer,
    pub memory: Option<Rc<InboundMemory>>,
    pub share: Option<Share>,
    continued: Option<Rc<InboundMemory>>,
    small: Option<Consumer>,
    segment: Arc<Segment>,
    rank: u32,
    cells: &'static Cells,
}

impl Inbound {
    /// Takes up a channel that was announced to this process, which has this rank. Each is taken up once.
    pub fn accept(
        segment: &Arc<Segment>,
        rank: u32,
        cells: &'static Cells,
        offset: u64,
        share: Option<Share>,
    ) -> io::Result<(Self, ChannelInfo)> {
        let geometry = Geometry::of(segment);
        let (base, first, memory) = match share {
            Some(share) => (share.ring, SMALL, None),
            None => InboundMemory::map(segment, offset, geometry.len())
                .map(|it| (it.mapping.base(), geometry, Some(it)))?,
        };
        // SAFETY: the announcement published the info, and the memory is kept beside the consumer or by the transport.
        let (info, ring) = unsafe { (info(base).read(), Consumer::new(first.ring(base))) };
        Ok((
            Self { ring, memory, share, continued: None, small: None, segment: segment.clone(), rank, cells },
            info,
        ))
    }

    /// Goes on to the next ring, and frees the one that has been read, unless that is small.
    pub fn follow(&mut self, Continuation { offset, held }: Continuation) -> io::Result<()> {
        let (mut read, memory) = self.go_on_at(offset, Geometry::ring_len)?;
        if self.share.is_some() && self.small.is_none() {
            read.pop();
            self.small = Some(read);
        }
        self.release_continued();
        self.continued = Some(memory);
        self.segment.inbox(self.rank).overflow.count_read(held);
        Ok(())
    }

    /// Goes back to the small ring, and frees the one that has been read.
    pub fn follow_return(&mut self) {
        self.ring = self.small.take().expect("a sender returns only to a ring that it has left");
        self.release_continued();
    }

    pub fn follow_promotion(&mut self, offset: u64) -> io::Result<()> {
        let (_, memory) = self.go_on_at(offset, Geometry::len)?;
        (self.memory, self.share) = (Some(memory), None);
        Ok(())
    }

    /// Gives the ring that has been read, and the memory of the new one, which the caller keeps beside that.
    fn go_on_at(
        &mut self,
        offset: u64,
        len: fn(Geometry) -> usize,
    ) -> io::Result<(Consumer, Rc<InboundMemory>)> {
        let geometry = Geometry::of(&self.segment);
        let memory = InboundMemory::map(&self.segment, offset, len(geometry))?;
        // SAFETY: the sender has made the ring for this channel alone.
        Ok((replace(&mut self.ring, unsafe { Consumer::new(geometry.ring(memory.mapping.base())) }), memory))
    }

    fn release_continued(&mut self) {
        self.continued.take().inspect(|memory| memory.release(&self.segment));
    }

    /// Where its bounce buffers are counted from.
    pub fn base(&self) -> Option<*mut u8> {
        self.memory.as_ref().map(|memory| memory.mapping.base())
    }

    /// The memory of the present ring, unless that is small.
    pub fn ring_memory(&self) -> Option<Rc<InboundMemory>> {
        self.continued.clone().or_else(|| self.memory.clone())
    }

    pub fn free(&self, cell: Cell) {
        self.cells.free(cell);
    }

    /// Frees the cell that a sender was filling when it died.
    pub fn free_unsent_cell(&self) {
        // SAFETY: the ring's front is mapped, and its sender writes no more.
        let cell = self.share.map(|share| unsafe { unsent(share).read_volatile().0 });
        cell.into_iter().filter(|cell| cell.len > 0).for_each(|cell| self.free(cell));
    }

    /// Frees a channel whose sender has ended.
    pub fn release(mut self) {
        self.release_continued();
        self.memory.inspect(|memory| memory.release(&self.segment));
    }
}
