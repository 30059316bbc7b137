//! The receiving half of a link: records from a buffer, and fetched bytes straight into their place.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::slice;

use tutti_transport::Frame;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::record::{ALIGNMENT, MAX_FRAME, RECORD, Record};
use crate::socket::moved;

/// The buffer starts at this size, and grows while reads fill it.
const SMALLEST: usize = 4 << 10;
const LARGEST: usize = 2 * (RECORD + MAX_FRAME);

/// What is at the head of an inbox.
pub enum Item {
    /// It stays until it is consumed.
    Frame(Frame),
    Fetch {
        key: u64,
        len: u64,
    },
    Fetched(u32),
    Finished(bool),
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, align(32))]
struct Aligned([u8; ALIGNMENT]);

struct Fetch {
    into: *mut u8,
    left: usize,
    token: u32,
}

#[derive(Default)]
pub struct Inbox {
    buffer: Vec<Aligned>,
    /// The bytes that have been read and not yet taken.
    start: usize,
    end: usize,
    /// How many it takes, from `start`, to complete the next record.
    needed: usize,
    fetches: VecDeque<Fetch>,
    /// What is left of the present part.
    owed: usize,
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it has sent bytes that make no sense")
}

impl Inbox {
    /// # Safety
    /// `into` has room for `len` bytes until the token comes back or this is dropped.
    pub unsafe fn expect(&mut self, into: *mut u8, len: usize, token: u32) {
        self.fetches.push_back(Fetch { into, left: len, token });
    }

    /// The next thing that has arrived whole.
    #[inline]
    pub fn next(&mut self) -> io::Result<Option<Item>> {
        loop {
            if !self.fetches.is_empty()
                && let Some(token) = self.deliver()
            {
                return Ok(Some(Item::Fetched(token)));
            }
            if !self.start.is_multiple_of(ALIGNMENT) {
                self.compact();
            }
            let waiting = &self.buffer.as_bytes()[self.start..self.end];
            self.needed = RECORD;
            let Some((&record, body)) = waiting.split_first_chunk() else { return Ok(None) };
            let item = match Record::decode(record).ok_or_else(malformed)? {
                Record::Frame(header, len) => {
                    self.needed += len.next_multiple_of(ALIGNMENT);
                    let frame = Frame { header, payload: body.as_ptr(), len };
                    return Ok((waiting.len() >= self.needed).then_some(Item::Frame(frame)));
                }
                Record::Fetch { key, len } => Some(Item::Fetch { key, len }),
                Record::Finished(finished) => Some(Item::Finished(finished)),
                Record::Part(len) => {
                    self.fetches.front().filter(|fetch| len <= fetch.left).ok_or_else(malformed)?;
                    self.owed = len;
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
        self.start += self.needed;
    }

    /// Moves what the buffer holds of the present part to its place. Gives the token of a complete fetch.
    fn deliver(&mut self) -> Option<u32> {
        let waiting = &self.buffer.as_bytes()[self.start..self.end];
        let len = self.owed.min(waiting.len());
        // SAFETY: no more is owed than the fetch has room left for.
        unsafe { self.fetches[0].into.copy_from_nonoverlapping(waiting.as_ptr(), len) };
        self.start += len;
        self.count_delivered(len);
        self.fetches.pop_front_if(|fetch| fetch.left == 0).map(|fetch| fetch.token)
    }

    fn count_delivered(&mut self, len: usize) {
        let fetch = &mut self.fetches[0];
        (fetch.into, fetch.left, self.owed) =
            (fetch.into.wrapping_add(len), fetch.left - len, self.owed - len);
    }

    /// Reads once, after [`Self::next`] has given nothing. Returns whether anything came.
    #[inline]
    pub fn fill(&mut self, socket: &mut impl Read) -> io::Result<bool> {
        if self.owed > 0 {
            // SAFETY: no more is owed than the fetch has room left for.
            let room = unsafe { slice::from_raw_parts_mut(self.fetches[0].into, self.owed) };
            return Ok(moved(socket.read(room))?.map(|len| self.count_delivered(len)).is_some());
        }
        let size = self.buffer.as_bytes().len();
        if self.end == size || self.needed > size {
            let size = (2 * size).max(2 * self.needed).clamp(SMALLEST, LARGEST);
            self.buffer.resize(size.div_ceil(ALIGNMENT), Aligned([0; ALIGNMENT]));
        }
        if self.start == self.end || self.start + self.needed > size {
            self.compact();
        }
        // A part may come next, and little of it should take the way through the buffer.
        let wanted = if self.fetches.is_empty() { usize::MAX } else { self.needed.max(SMALLEST) };
        let room = &mut self.buffer.as_mut_bytes()[self.end..];
        let wanted = wanted.min(room.len());
        Ok(moved(socket.read(&mut room[..wanted]))?.map(|len| self.end += len).is_some())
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
