//! The receiving half of a link: records from a buffer, and fetched bytes straight into their place.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::slice;

use tutti_transport::{Frame, Header};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::record::{ALIGNMENT, MAX_FRAME, RECORD, Record};
use crate::socket::moved;

/// The buffer starts at this size, and grows while reads fill it.
const SMALLEST: usize = 4 << 10;
const LARGEST: usize = 2 * (RECORD + MAX_FRAME);

/// Copying so many bytes out of the buffer takes longer than another read.
const WORTH_A_READ: usize = 24 << 10;

/// What is at the head of an inbox.
pub enum Item {
    /// It stays until it is consumed.
    Frame(Frame),
    /// The header and length of a frame that is mostly still to come. It stays until it is diverted or let pass.
    Glimpse(Header, usize),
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
    /// What is left of the present part, or diverted payload.
    owed: usize,
    /// What is left of the padding after such a payload.
    padding: usize,
    /// Whether the next frame is to arrive in the buffer, however long it is.
    lets_pass: bool,
    /// Whether the last frame was long enough for a glimpse, so that the next may well be.
    was_long: bool,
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
                    self.was_long = len >= SMALLEST + WORTH_A_READ;
                    return Ok(match self.needed.saturating_sub(waiting.len()) {
                        0 => Some(Item::Frame(Frame { header, payload: body.as_ptr(), len })),
                        WORTH_A_READ.. if !self.lets_pass => Some(Item::Glimpse(header, len)),
                        _ => None,
                    });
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
        (self.start, self.lets_pass) = (self.start + self.needed, false);
    }

    /// Lets the frame that has been glimpsed arrive in the buffer.
    pub fn let_pass(&mut self) {
        self.lets_pass = true;
    }

    /// Makes a fetch of the payload of the frame that has been glimpsed.
    ///
    /// # Safety
    /// As for [`Self::expect`].
    pub unsafe fn divert(&mut self, into: *mut u8, token: u32) {
        let record = self.buffer.as_bytes()[self.start..].first_chunk().and_then(|&it| Record::decode(it));
        let Some(Record::Frame(_, len)) = record else { unreachable!("a frame has been glimpsed") };
        self.fetches.push_front(Fetch { into, left: len, token });
        (self.owed, self.padding) = (len, self.needed - RECORD - len);
        (self.start, self.lets_pass) = (self.start + RECORD, false);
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
        // A part or a long frame may come next, and little of it should take the way through the buffer.
        let is_wary = self.was_long || !self.fetches.is_empty();
        let wanted = if is_wary { self.needed.max(SMALLEST) } else { usize::MAX };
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
