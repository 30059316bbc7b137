//! The sending half of a connection: what the socket has not taken yet.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};
use std::slice;

use tutti_sys::socket::transferred;
use tutti_transport::{Header, Payload};

use super::record::{ALIGNMENT, MAX_PART, RECORD, Record};

/// From this length on, a payload is written from where it lies.
const MIN_VECTORED: usize = 4 << 10;

/// Bytes of the user's that a peer may get.
#[derive(Clone, Copy)]
pub struct Span {
    pub bytes: *const u8,
    pub len: usize,
}

// SAFETY: the bytes are only read, and belong to the process, not to a thread.
unsafe impl Send for Span {}

impl Span {
    fn take(&mut self, len: usize) -> Self {
        let first = Self { bytes: self.bytes, len };
        *self = Self { bytes: self.bytes.wrapping_add(len), len: self.len - len };
        first
    }
}

/// What is written next is the rest of `head`, then `part`, then `tail`.
#[derive(Default)]
pub struct SendQueue {
    head: Vec<u8>,
    written: usize,
    part: Option<Span>,
    /// The records that have come since the part was begun.
    tail: Vec<u8>,
    spans: VecDeque<Span>,
}

impl SendQueue {
    /// How many bytes of its own it holds.
    #[inline]
    pub fn buffered(&self) -> usize {
        self.head.len() - self.written + self.tail.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffered() == 0 && self.part.is_none() && self.spans.is_empty()
    }

    #[inline]
    fn end(&mut self) -> &mut Vec<u8> {
        if self.part.is_some() { &mut self.tail } else { &mut self.head }
    }

    /// Queues a record that has no body.
    pub fn push(&mut self, record: Record) {
        self.end().extend(record.encode());
    }

    /// Queues a frame.
    #[inline]
    pub fn push_frame(&mut self, header: Header, payload: &dyn Payload) {
        let (len, queue) = (payload.size(), self.end());
        queue.reserve(RECORD + len + ALIGNMENT);
        queue.extend(Record::Frame(header, len).encode());
        // SAFETY: the room has just been reserved, and is written before it counts.
        unsafe {
            payload.write(queue.as_mut_ptr().add(queue.len()));
            queue.set_len(queue.len() + len);
        }
        queue.extend(padding(len));
    }

    /// Writes a frame, and queues what the socket does not take.
    #[inline]
    pub fn write_frame(
        &mut self,
        socket: &mut impl Write,
        header: Header,
        payload: &dyn Payload,
    ) -> io::Result<()> {
        let len = payload.size();
        let Some(address) = (len >= MIN_VECTORED && self.is_empty()).then(|| payload.address()).flatten()
        else {
            self.push_frame(header, payload);
            return self.flush(socket);
        };
        // SAFETY: the payload has so many bytes there.
        let bytes = unsafe { slice::from_raw_parts(address, len) };
        let record = Record::Frame(header, len).encode();
        let mut parts = &mut [&record, bytes, padding(len)].map(IoSlice::new)[..];
        let written = transferred(socket.write_vectored(parts))?;
        IoSlice::advance_slices(&mut parts, written);
        parts.iter().for_each(|part| self.head.extend_from_slice(part));
        Ok(())
    }

    /// Queues the answer to a get.
    ///
    /// # Safety
    /// The bytes, which are some, stay readable until they have been written or this is dropped.
    pub unsafe fn push_span(&mut self, span: Span) {
        self.spans.push_back(span);
    }

    /// Writes until it is empty or the socket is full.
    #[inline]
    pub fn flush(&mut self, socket: &mut impl Write) -> io::Result<()> {
        while !self.is_empty() {
            if self.part.is_none()
                && let Some(span) = self.spans.front_mut()
            {
                let part = self.part.insert(span.take(span.len.min(MAX_PART)));
                self.head.extend(Record::Part(part.len).encode());
                self.spans.pop_front_if(|span| span.len == 0);
            }
            // SAFETY: the caller of `push_span` has vouched for the bytes.
            let part =
                self.part.map_or(&[][..], |part| unsafe { slice::from_raw_parts(part.bytes, part.len) });
            let head = &self.head[self.written..];
            let result = if part.is_empty() {
                socket.write(head)
            } else {
                socket.write_vectored(&[head, part].map(IoSlice::new))
            };
            let (written, offered) = (transferred(result)?, head.len() + part.len());
            self.count_written(written);
            if written < offered {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn count_written(&mut self, len: usize) {
        let of_head = len.min(self.head.len() - self.written);
        self.written += of_head;
        if self.written > self.head.len() / 2 {
            self.head.drain(..std::mem::take(&mut self.written));
        }
        if let Some(part) = &mut self.part {
            part.take(len - of_head);
            if part.len == 0 {
                self.part = None;
                std::mem::swap(&mut self.head, &mut self.tail);
            }
        }
    }
}

fn padding(len: usize) -> &'static [u8] {
    &[0; ALIGNMENT][..len.next_multiple_of(ALIGNMENT) - len]
}
