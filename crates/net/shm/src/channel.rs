//! A ring in the receiver's segment, which the sender makes and announces on first use.
//!
//! A full ring may be [continued](crate::overflow) in a new one, which then stays in use. Its last frame tells where.

use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::connection::Note;
use crate::ring::{Consumer, Producer, Ring, Slot};
use crate::segment::{CachePadded, Segment};
use tutti_sys::memory::Mapping;
use tutti_transport::{ProcessId, SHORT};

/// The largest payload of all, for long messages through large rings.
pub const LONG_FRAGMENT: usize = 32 << 10;

/// The start of a channel. The slots follow it, then the area for payloads, and then the bounce buffers.
#[repr(C)]
struct Front {
    credits: CachePadded<AtomicU64>,
    label: CachePadded<Label>,
}

/// Written before the channel is announced, and never again.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Label {
    pub sender: ProcessId,
    /// The offset of the channel announced before this one, or 0.
    pub older: u64,
}

/// Rings shrink as jobs grow, so that a rank which hears from everyone still spends only a few MiB.
#[derive(Clone, Copy)]
struct Geometry {
    slots: u32,
    bytes: u32,
}

impl Geometry {
    fn of(segment: &Segment) -> Self {
        // The bounce buffers take as much again. Where ranks take turns, a ring is never written and read at once,
        // and a small one stays in the cache.
        let budget = if segment.is_oversubscribed() { 1 << 20 } else { 4 << 20 };
        let bytes = (budget / segment.local_ranks().next_power_of_two()).clamp(4 * SHORT as u32, 512 << 10);
        Self { slots: (bytes >> 10).max(64), bytes }
    }

    fn area_offset(self) -> usize {
        (size_of::<Front>() + self.slots as usize * size_of::<Slot>()).next_multiple_of(4096)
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

    fn ring(self, memory: &Mapping) -> Ring {
        let Self { slots, bytes } = self;
        let at = |offset| memory.base().wrapping_add(offset);
        let (credits, first_slot) = (at(0).cast(), at(size_of::<Front>()).cast());
        Ring { credits, first_slot, slots, area: at(self.area_offset()), bytes }
    }
}

fn label(memory: &Mapping) -> *mut Label {
    memory.base().wrapping_add(std::mem::offset_of!(Front, label)).cast()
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
    geometry: Geometry,
    memory: Mapping,
    /// That of the ring, once it has been continued.
    continued: Option<Mapping>,
}

impl Outbound {
    /// Opens a channel from `sender` to the rank `to` of a segment's job.
    pub fn open(segment: &Segment, to: u32, sender: ProcessId) -> io::Result<Self> {
        let geometry = Geometry::of(segment);
        let offset = segment.allocate(geometry.len())?;
        let memory = segment.map(offset, geometry.len())?;
        let announce = |older| {
            // SAFETY: nobody else knows of this memory until the exchange succeeds.
            unsafe { label(&memory).write(Label { sender, older }) };
            Some(offset)
        };
        let _ = segment.inbox(to).newest_channel.fetch_update(Release, Relaxed, announce);
        // SAFETY: the memory is fresh, and is kept beside the producer.
        Ok(Self { ring: unsafe { Producer::new(geometry.ring(&memory)) }, geometry, memory, continued: None })
    }

    /// Leaves a full ring to the rank `to`, and goes on in a new one.
    pub fn continue_in_new_ring(&mut self, segment: &Segment, to: u32) -> io::Result<()> {
        let (len, held) = (self.geometry.ring_len(), self.ring.held());
        let offset = segment.allocate(len)?;
        let memory = segment.map(offset, len).inspect_err(|_| segment.release(offset, len))?;
        segment.inbox(to).overflow.count_left(held);
        self.ring.close(Note::Continuation(Continuation { offset, held }));
        // SAFETY: the memory is fresh, and is kept beside the producer.
        self.ring = unsafe { Producer::new(self.geometry.ring(&memory)) };
        self.continued = Some(memory);
        Ok(())
    }

    pub fn base(&self) -> *mut u8 {
        self.memory.base()
    }

    /// The offsets of the bounce buffers that come with it.
    pub fn bounce_buffers(&self) -> impl Iterator<Item = usize> {
        self.geometry.bounce_buffers().step_by(LONG_FRAGMENT)
    }
}

/// The receiver's end.
pub struct Inbound {
    pub ring: Consumer,
    offset: u64,
    memory: Mapping,
    /// The offset and memory of the ring, once it has been continued.
    continued: Option<(u64, Mapping)>,
    segment: Rc<Segment>,
    rank: u32,
}

impl Inbound {
    /// Takes up a channel that was announced to this process, which has this rank. Each is taken up once.
    pub fn accept(segment: &Rc<Segment>, rank: u32, offset: u64) -> io::Result<(Self, Label)> {
        let geometry = Geometry::of(segment);
        let memory = segment.map(offset, geometry.len())?;
        // SAFETY: the announcement published the label, and the memory is kept beside the consumer.
        let (label, ring) = unsafe { (label(&memory).read(), Consumer::new(geometry.ring(&memory))) };
        Ok((Self { ring, offset, memory, continued: None, segment: segment.clone(), rank }, label))
    }

    /// Goes on to the next ring, and frees the one that has been read.
    pub fn follow(&mut self, Continuation { offset, held }: Continuation) -> io::Result<()> {
        let geometry = Geometry::of(&self.segment);
        let memory = self.segment.map(offset, geometry.ring_len())?;
        // SAFETY: the sender has made the ring for this channel alone, and the memory is kept beside the consumer.
        self.ring = unsafe { Consumer::new(geometry.ring(&memory)) };
        self.release_continued();
        self.continued = Some((offset, memory));
        self.segment.inbox(self.rank).overflow.count_read(held);
        Ok(())
    }

    fn release_continued(&mut self) {
        if let Some((offset, _)) = self.continued.take() {
            self.segment.release(offset, Geometry::of(&self.segment).ring_len());
        }
    }

    pub fn base(&self) -> *mut u8 {
        self.memory.base()
    }

    /// Frees a channel whose sender has ended.
    pub fn release(mut self) {
        self.release_continued();
        self.segment.release(self.offset, Geometry::of(&self.segment).len());
    }
}
