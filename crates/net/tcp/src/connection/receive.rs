//! The receiving half of a connection: records from a buffer, and the bytes of gets straight into their place.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::slice;

use tutti_sys::socket::transferred;
use tutti_transport::{Frame, Header};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::record::{ALIGNMENT, MAX_FRAME, RECORD, Record};

/// The buffer starts at this size, and grows while reads fill it.
const SMALLEST: usize = 4 << 10;
const LARGEST: usize = 2 * (RECORD + MAX_FRAME);

/// Copying so many bytes out of the buffer takes longer than another read.
const MIN_IN_PLACE: usize = 24 << 10;

/// What is at the head of the buffer.
pub enum Item {
    /// It stays until it is consumed.
    Frame(Frame),
    /// The header and length of a frame that is mostly still to come. It stays until it is told where to go.
    Header(Header, usize),
    Get {
        key: u64,
        len: u64,
    },
    GetDone(u32),
    Finished(bool),
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(32))]
struct Aligned([u8; ALIGNMENT]);

struct Get {
    into: *mut u8,
    left: usize,
    token: u32,
}

#[derive(Default)]
pub struct ReceiveBuffer {
    buffer: Vec<Aligned>,
    /// The bytes that have been read and not yet taken.
    start: usize,
    end: usize,
    /// How many it takes, from `start`, to complete the next record.
    needed: usize,
    gets: VecDeque<Get>,
    /// What is left of the present part, or of a payload that is received in place.
    part_left: usize,
    /// What is left of the padding after such a payload.
    padding: usize,
    /// Whether the next frame is to arrive in the buffer, however long it is.
    is_buffering: bool,
    /// Whether the last frame was long enough to be received in place, so that the next may well be.
    was_long: bool,
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it has sent bytes that make no sense")
}

impl ReceiveBuffer {
    /// # Safety
    /// `into` has room for `len` bytes until the token comes back or this is dropped.
    pub unsafe fn expect_get(&mut self, into: *mut u8, len: usize, token: u32) {
        self.gets.push_back(Get { into, left: len, token });
    }

    /// The next thing that has arrived whole.
    #[inline]
    pub fn next(&mut self) -> io::Result<Option<Item>> {
        loop {
            if !self.gets.is_empty()
                && let Some(token) = self.deliver()
            {
                return Ok(Some(Item::GetDone(token)));
            }
            let skipped = self.padding.min(self.end - self.start);
            (self.start, self.padding) = (self.start + skipped, self.padding - skipped);
            if !self.start.is_multiple_of(ALIGNMENT) {
                self.compact();
            }
            let waiting = &self.buffer.as_bytes()[self.start..self.end];
            self.needed = RECORD;
            let Some((&record, body)) = waiting.split_first_chunk() else { return Ok(None) };
            let item = match Record::decode(record).ok_or_else(malformed)? {
                Record::Frame(header, len) => {
                    self.needed += len.next_multiple_of(ALIGNMENT);
                    self.was_long = len >= SMALLEST + MIN_IN_PLACE;
                    return Ok(match self.needed.saturating_sub(waiting.len()) {
                        0 => Some(Item::Frame(Frame { header, payload: body.as_ptr(), len })),
                        MIN_IN_PLACE.. if !self.is_buffering => Some(Item::Header(header, len)),
                        _ => None,
                    });
                }
                Record::Get { key, len } => Some(Item::Get { key, len }),
                Record::Finished(finished) => Some(Item::Finished(finished)),
                Record::Part(len) => {
                    self.gets.front().filter(|get| len <= get.left).ok_or_else(malformed)?;
                    self.part_left = len;
                    None
                }
            };
            self.start += RECORD;
            if item.is_some() {
                return Ok(item);
            }
        }
    }

    /// Drops the frame that [`Self::next`] gave.
    #[inline]
    pub fn consume(&mut self) {
        (self.start, self.is_buffering) = (self.start + self.needed, false);
    }

    /// Lets the frame whose header has been peeked arrive in the buffer.
    pub fn buffer_frame(&mut self) {
        self.is_buffering = true;
    }

    /// Makes a get of the payload of the frame whose header has been peeked.
    ///
    /// # Safety
    /// As for [`Self::expect_get`].
    pub unsafe fn receive_in_place(&mut self, into: *mut u8, token: u32) {
        let record = self.buffer.as_bytes()[self.start..].first_chunk().and_then(|&it| Record::decode(it));
        let Some(Record::Frame(_, len)) = record else { unreachable!("a header has been peeked") };
        self.gets.push_front(Get { into, left: len, token });
        (self.part_left, self.padding) = (len, self.needed - RECORD - len);
        (self.start, self.is_buffering) = (self.start + RECORD, false);
    }

    /// Moves what the buffer holds of the present part to its place. Gives the token of a complete get.
    fn deliver(&mut self) -> Option<u32> {
        let waiting = &self.buffer.as_bytes()[self.start..self.end];
        let len = self.part_left.min(waiting.len());
        // SAFETY: the get has room for the rest of the part.
        unsafe { self.gets[0].into.copy_from_nonoverlapping(waiting.as_ptr(), len) };
        self.start += len;
        self.count_delivered(len);
        self.gets.pop_front_if(|get| get.left == 0).map(|get| get.token)
    }

    fn count_delivered(&mut self, len: usize) {
        let get = &mut self.gets[0];
        (get.into, get.left, self.part_left) =
            (get.into.wrapping_add(len), get.left - len, self.part_left - len);
    }

    /// Reads once, after [`Self::next`] has given nothing. Returns whether anything came.
    #[inline]
    pub fn fill(&mut self, socket: &mut impl Read) -> io::Result<bool> {
        if self.part_left > 0 {
            // SAFETY: the get has room for the rest of the part.
            let room = unsafe { slice::from_raw_parts_mut(self.gets[0].into, self.part_left) };
            let len = transferred(socket.read(room))?;
            self.count_delivered(len);
            return Ok(len > 0);
        }
        let size = self.buffer.as_bytes().len();
        if self.end == size || self.needed > size {
            let size = (2 * size).max(2 * self.needed).clamp(SMALLEST, LARGEST);
            self.buffer.resize(size.div_ceil(ALIGNMENT), Aligned([0; ALIGNMENT]));
        }
        if self.start == self.end || self.start + self.needed > size {
            self.compact();
        }
        // A part or a long frame may come next, and little of it should take the way through the buffer.
        let expects_long = self.was_long || !self.gets.is_empty();
        let wanted = if expects_long { self.needed.max(SMALLEST) } else { usize::MAX };
        let room = &mut self.buffer.as_mut_bytes()[self.end..];
        let wanted = wanted.min(room.len());
        let len = transferred(socket.read(&mut room[..wanted]))?;
        self.end += len;
        Ok(len > 0)
    }

    fn compact(&mut self) {
        self.buffer.as_mut_bytes().copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
    }

    /// Frees the buffer, if it is empty.
    pub fn shrink(&mut self) {
        if self.start == self.end {
            (self.buffer, self.start, self.end) = (Vec::new(), 0, 0);
        }
    }
}
