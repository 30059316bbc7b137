//! A ring with one producer and one consumer.
//!
//! Each frame takes one entry: a cache line with a stamp, the header and a small payload, published by one
//! release store. A larger payload goes in a second, circular area, at a place that both ends compute. The
//! consumer never writes to either; it returns credits in batches, on a line of their own. One entry is kept free, so that even
//! a full ring can be closed with a note. A ring with no area returns each credit at once.
//!
//! Threads that take turns at one end can still copy at once: a frame is *reserved* before its payload is written, or *pinned* until it is read.

use std::sync::atomic::Ordering::{Acquire, Release};

use crate::sync::{AtomicU32, AtomicU64, UnsafeCell};
use tutti_transport::{Frame, Header};

/// The largest payload that travels in its entry.
pub const INLINE: usize = 32;
/// The length of a frame whose entry holds a note from one end to the other, in place of a payload.
pub const NOTE: usize = (1 << LEN_BITS) - 1;
/// The bits of a stamp that hold a length.
const LEN_BITS: u32 = 20;
const LINE: u32 = 64;

#[repr(C, align(64))]
pub struct Entry {
    /// The low bits of the frame's number, counted from 1, above the length of its payload.
    pub stamp: AtomicU32,
    pub body: UnsafeCell<Body>,
}

#[derive(Default)]
#[repr(C)]
pub struct Body {
    header: Header,
    inline: [u8; INLINE],
}

/// Where a ring's parts lie. Both counts are powers of two, unless `bytes` is 0, and a payload is at most a quarter of `bytes`.
#[derive(Clone, Copy)]
pub struct Ring {
    pub credits: *const AtomicU64,
    pub first_entry: *const Entry,
    pub entries: u32,
    pub area: *mut u8,
    pub bytes: u32,
}

/// How much has passed through a ring. The counts wrap.
#[derive(Clone, Copy, Default, PartialEq)]
struct Position {
    frames: u32,
    bytes: u32,
}

impl Ring {
    /// Panics unless a stamp can tell a frame from the one a lap before, and can hold any length.
    fn check(&self) {
        assert!(self.entries < 1 << (u32::BITS - LEN_BITS) && (self.bytes as usize / 4) < NOTE);
    }

    #[inline]
    fn entry(&self, at: Position) -> &Entry {
        // SAFETY: the index is masked, and the makers of `Producer` and `Consumer` vouch for the memory.
        unsafe { &*self.first_entry.add((at.frames & (self.entries - 1)) as usize) }
    }

    fn credits(&self) -> &AtomicU64 {
        // SAFETY: as for `entry`.
        unsafe { &*self.credits }
    }

    /// Where the payload of the frame at `at` lies unless it is inline, and the position after that frame.
    #[inline(always)]
    fn place(&self, at: Position, len: usize) -> (Option<*mut u8>, Position) {
        let frames = at.frames.wrapping_add(1);
        if len <= INLINE || len == NOTE {
            return (None, Position { frames, ..at });
        }
        let size = (len as u32).next_multiple_of(LINE);
        let before_end = self.bytes - (at.bytes & (self.bytes - 1));
        let start = at.bytes.wrapping_add(if size > before_end { before_end } else { 0 });
        let payload = self.area.wrapping_add((start & (self.bytes - 1)) as usize);
        (Some(payload), Position { frames, bytes: start.wrapping_add(size) })
    }
}

#[inline(always)]
fn write_note<Note>(inline: *mut u8, note: Note) {
    const { assert!(size_of::<Note>() <= INLINE) };
    // SAFETY: the place of an inline payload is so large, and is aligned to its size.
    unsafe { inline.cast::<Note>().write(note) }
}

/// A frame that has its place, and that its consumer cannot see yet. Nor can it see any later one.
#[must_use]
pub struct Reservation {
    entry: *const Entry,
    stamp: u32,
}

impl Reservation {
    /// # Safety
    /// Its ring's memory is still there.
    #[inline(always)]
    pub unsafe fn publish(self) {
        // SAFETY: passed on from the caller.
        unsafe { &*self.entry }.stamp.store(self.stamp, Release);
    }
}

pub struct Producer {
    ring: Ring,
    written: Position,
    /// What the consumer had finished with when it was last asked.
    freed: Position,
}

impl Producer {
    /// # Safety
    /// The ring's memory is zeroed, outlives this value, and has no other producer.
    pub unsafe fn new(ring: Ring) -> Self {
        ring.check();
        Self { ring, written: Position::default(), freed: Position::default() }
    }

    /// Lends room for `len` bytes to `fill` and publishes the frame, or returns `false` if the ring is full.
    #[inline(always)]
    pub fn push(&mut self, header: Header, len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        assert!(len <= INLINE || len == NOTE || len <= self.ring.bytes as usize / 4);
        let (payload, next) = self.ring.place(self.written, len);
        if !self.finds_room_until(next) {
            return false;
        }
        self.publish(header, len, (payload, next), fill);
        true
    }

    /// Gives room in the area for `len` bytes, and their frame, unless the ring is full or they are too few for the area.
    pub fn reserve(&mut self, header: Header, len: usize) -> Option<(*mut u8, Reservation)> {
        assert!(len <= self.max_payload());
        let (Some(payload), next) = self.ring.place(self.written, len) else { return None };
        let frame =
            self.finds_room_until(next).then(|| self.write(header, len, (Some(payload), next), |_| ()))?;
        self.written = next;
        Some((payload, frame))
    }

    /// Puts a note in the entry that was kept free. Nothing may follow it until it has been read.
    pub fn close<Note>(&mut self, note: Note) {
        self.publish(Header::default(), NOTE, self.ring.place(self.written, NOTE), |room| {
            write_note(room, note)
        });
    }

    /// Writes a frame for which there is room, at its [place](Ring::place).
    #[inline(always)]
    fn publish(
        &mut self,
        header: Header,
        len: usize,
        place: (Option<*mut u8>, Position),
        fill: impl FnOnce(*mut u8),
    ) {
        // SAFETY: the ring's memory outlives this value.
        unsafe { self.write(header, len, place, fill).publish() };
        self.written = place.1;
    }

    #[inline(always)]
    fn write(
        &self,
        header: Header,
        len: usize,
        (payload, next): (Option<*mut u8>, Position),
        fill: impl FnOnce(*mut u8),
    ) -> Reservation {
        let entry = self.ring.entry(self.written);
        // SAFETY: the credits show that the consumer is done with this entry and this part of the area.
        entry.body.with_mut(
            #[inline(always)]
            |body| unsafe {
                // The consumer polls the entry, so its line is taken as late and as briefly as possible.
                fill(payload.unwrap_or((&raw mut (*body).inline).cast()));
                // Wider moves would have to wait for the header's words to be stored, behind all earlier misses.
                for (at, word) in header.into_iter().enumerate() {
                    (&raw mut (*body).header[at]).write_volatile(word);
                }
            },
        );
        Reservation { entry, stamp: next.frames << LEN_BITS | len as u32 }
    }

    /// As [`Self::push`], for a note. `make` is called only if there is room.
    #[inline(always)]
    pub fn push_note<Note>(&mut self, header: Header, make: impl FnOnce() -> Note) -> bool {
        self.push(header, NOTE, |room| write_note(room, make()))
    }

    /// Shows `visit` the lines that the next frames will be written to, if they are like the last one.
    /// The entries just ahead are left out, since the consumer is polling there.
    #[inline(always)]
    pub fn look_ahead(&self, last_len: usize, visit: impl Fn(*const u8)) {
        let ahead = Position { frames: self.written.frames.wrapping_add(4), ..self.written };
        visit(std::ptr::from_ref(self.ring.entry(ahead)).cast());
        if let (Some(payload), _) = self.ring.place(self.written, last_len) {
            (0..last_len).step_by(LINE as usize).for_each(|at| visit(payload.wrapping_add(at)));
        }
    }

    /// The largest payload that leaves room for several more.
    pub fn max_payload(&self) -> usize {
        self.ring.bytes as usize / 4
    }

    /// A number that changes as the consumer goes on. It is 0 at first.
    #[inline]
    pub fn credits(&self) -> u64 {
        self.ring.credits().load(Acquire)
    }

    /// Whether the consumer has returned all credits.
    pub fn is_drained(&self) -> bool {
        self.credits() as u32 == self.written.frames
    }

    /// The memory that its frames took when the consumer was last asked.
    pub fn held(&self) -> u32 {
        self.written.frames.wrapping_sub(self.freed.frames) * LINE
            + self.written.bytes.wrapping_sub(self.freed.bytes)
    }

    /// Whether a note can be pushed.
    pub fn has_free_entry(&mut self) -> bool {
        self.finds_room_until(self.ring.place(self.written, NOTE).1)
    }

    #[inline(always)]
    fn finds_room_until(&mut self, next: Position) -> bool {
        self.has_room_until(next) || {
            let credits = self.credits();
            self.freed = Position { frames: credits as u32, bytes: (credits >> 32) as u32 };
            self.has_room_until(next)
        }
    }

    #[inline]
    fn has_room_until(&self, next: Position) -> bool {
        next.frames.wrapping_sub(self.freed.frames) < self.ring.entries
            && next.bytes.wrapping_sub(self.freed.bytes) <= self.ring.bytes
    }
}

/// A frame whose room is not credited, though it may have been popped.
#[must_use]
pub struct Pinned {
    ring: *const Entry,
    at: Position,
}

pub struct Consumer {
    ring: Ring,
    read: Position,
    after_peeked: Position,
    /// Credits go back up to here, or else up to the oldest pinned frame.
    credited: Position,
    /// Where the pinned frames start, oldest first.
    pinned: Vec<Position>,
}

impl Consumer {
    /// # Safety
    /// The ring's memory began zeroed, outlives this value, and has no other consumer.
    pub unsafe fn new(ring: Ring) -> Self {
        let start = Position::default();
        Self { ring, read: start, after_peeked: start, credited: start, pinned: Vec::new() }
    }

    /// The length of the next frame's payload, once that frame is there.
    #[inline]
    pub fn ready(&self) -> Option<usize> {
        let stamp = self.ring.entry(self.read).stamp.load(Acquire);
        let len = (stamp ^ self.read.frames.wrapping_add(1) << LEN_BITS) as usize;
        (len <= NOTE).then_some(len)
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Option<Frame> {
        let len = self.ready()?;
        let (payload, next) = self.ring.place(self.read, len);
        self.after_peeked = next;
        // SAFETY: the stamp shows that the producer is done, and it stays away until it is credited.
        Some(self.ring.entry(self.read).body.with(
            #[inline(always)]
            |body| unsafe {
                let payload = payload.map_or((&raw const (*body).inline).cast(), <*mut u8>::cast_const);
                Frame {
                    header: std::array::from_fn(|at| (&raw const (*body).header[at]).read_volatile()),
                    payload,
                    len,
                }
            },
        ))
    }

    /// Where the frame after the one last peeked at will be.
    #[inline(always)]
    pub fn next_entry(&self) -> *const u8 {
        std::ptr::from_ref(self.ring.entry(self.after_peeked)).cast()
    }

    /// Drops the frame last peeked at. Returns whether credits went back, which may unblock the producer.
    #[inline(always)]
    pub fn pop(&mut self) -> bool {
        self.read = self.after_peeked;
        let due = self.read.frames.wrapping_sub(self.credited.frames) >= self.ring.entries / 4
            || self.read.bytes.wrapping_sub(self.credited.bytes) >= self.ring.bytes / 4;
        if due {
            self.credited = self.read;
            self.return_credits();
        }
        due
    }

    #[inline(always)]
    fn return_credits(&self) {
        let until = self.pinned.first().filter(|&&it| self.is_credited(it)).unwrap_or(&self.credited);
        self.ring.credits().store(u64::from(until.bytes) << 32 | u64::from(until.frames), Release);
    }

    #[inline(always)]
    fn is_credited(&self, frame: Position) -> bool {
        self.credited.frames.wrapping_sub(frame.frames).cast_signed() > 0
    }

    /// Pins the next frame, if its payload lies at this address in the area.
    pub fn pin(&mut self, payload: *const u8) -> Option<Pinned> {
        (self.ring.place(self.read, self.ready()?).0?.cast_const() == payload).then(|| {
            self.pinned.push(self.read);
            Pinned { ring: self.ring.first_entry, at: self.read }
        })
    }

    /// Returns whether credits went back. None do for a frame of an earlier ring.
    pub fn unpin(&mut self, frame: Pinned) -> bool {
        let place = self.pinned.iter().position(|&it| it == frame.at && self.ring.first_entry == frame.ring);
        place.inspect(|&place| _ = self.pinned.remove(place));
        let is_due = place == Some(0) && self.is_credited(frame.at);
        if is_due {
            self.return_credits();
        }
        is_due
    }
}
