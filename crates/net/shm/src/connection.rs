//! The two channels between this process and one peer, and where each payload goes in them.

use std::ptr;
use std::rc::Rc;

use crate::bounce::{Bases, BounceBuffer};
use crate::channel::{Continuation, Inbound, Outbound};
use crate::ring::NOTE;
use crate::segment::{Inbox, Segment};
use crate::single_copy::HelpRequest;
use crate::{SharedMemory, or_abort, streaming};
use tutti_transport::{Frame, Frames, Header, Payload, Peer, Stall};

/// What one end tells the other in a frame that has no payload in the ring.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Note {
    /// The frame's payload, of this length, lies in a bounce buffer.
    Bounced(BounceBuffer, u32),
    Continuation(Continuation),
    /// The first word of the header holds the time of the request.
    Help(u32, HelpRequest),
}

#[derive(Default)]
pub struct Connection {
    pub sender: Option<Sender>,
    pub inbound: Option<Inbound>,
    /// Those that this process may fill, the one that it read last on top.
    bounce_buffers: Vec<BounceBuffer>,
    /// That of the frame which has been peeked at.
    arriving: Option<BounceBuffer>,
    /// The peer's process id if its memory can be reached, once that has been tried.
    pub pid: Option<Option<u32>>,
}

/// All that a send needs.
pub struct Sender {
    pub outbound: Outbound,
    /// Whether large payloads in the ring are written with streaming stores, once that has been asked.
    streams: Option<bool>,
    inbox: *const Inbox,
    segment: Rc<Segment>,
    rank: u32,
    /// By the ring's credits, and the bytes that have been read of the receiver's overflow.
    stall: Stall<(u64, u64)>,
    /// Those bytes, when the ring was last continued.
    continued_at: Option<u64>,
}

impl Connection {
    /// Takes a channel that has been opened to a rank of a segment's job.
    pub fn open(&mut self, outbound: Outbound, segment: Rc<Segment>, rank: u32) {
        self.bounce_buffers.splice(..0, outbound.bounce_buffers().map(BounceBuffer::new));
        let inbox = ptr::from_ref(segment.inbox(rank));
        self.sender = Some(Sender {
            outbound,
            streams: None,
            inbox,
            segment,
            rank,
            stall: Stall::default(),
            continued_at: None,
        });
    }

    fn bases(&self) -> Bases {
        Bases {
            outbound: self.sender.as_ref().map_or(ptr::null_mut(), |sender| sender.outbound.base()),
            inbound: self.inbound.as_ref().map_or(ptr::null_mut(), Inbound::base),
        }
    }

    fn send_large<P: Payload + ?Sized>(
        &mut self,
        header: Header,
        payload: &P,
        streams: impl FnOnce() -> bool,
    ) -> bool {
        let (bases, len) = (self.bases(), payload.size());
        let Some(sender) = &mut self.sender else { return false };
        let sent = if self.bounce_buffers.is_empty() {
            // SAFETY: the ring lends room for `len` bytes, aligned to a line.
            sender.outbound.ring.push(header, len, |room| unsafe {
                match len >= streaming::MIN_STREAMED && *sender.streams.get_or_insert_with(streams) {
                    true => streaming::write(payload, room),
                    false => payload.write(room),
                }
            })
        } else {
            assert!(len <= crate::channel::LONG_FRAGMENT);
            sender.outbound.ring.push_note(header, || {
                let buffer = self.bounce_buffers.pop().expect("there are some");
                let room = buffer.address(bases);
                if payload.address().is_none() {
                    // Gathering writes in small pieces, which would take the lines from the peer one by one.
                    (0..len)
                        .step_by(64)
                        .for_each(|at| tutti_sys::cpu::prefetch_for_write(room.wrapping_add(at)));
                }
                // SAFETY: the peer leaves a bounce buffer alone until it is sent, and each has room for any fragment.
                unsafe { payload.write(room) };
                Note::Bounced(buffer.mirrored(), len as u32)
            })
        };
        if sent {
            sender.announce(0);
        }
        sent
    }

    #[inline]
    pub fn has_frame(&self) -> bool {
        self.inbound.as_ref().is_some_and(|inbound| inbound.ring.ready().is_some())
    }

    /// Drops the frame last peeked at. Returns whether the peer may have been waiting for that.
    #[inline(always)]
    pub fn consume(&mut self) -> bool {
        if let Some(buffer) = self.arriving {
            self.arriving = None;
            self.bounce_buffers.push(buffer);
        }
        self.inbound.as_mut().is_some_and(|inbound| inbound.ring.pop())
    }
}

impl SharedMemory {
    #[inline(never)]
    pub(crate) fn send_large<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool {
        let streams =
            || !self.segment.is_oversubscribed() && streaming::pays(&self.homes, self.me.rank, to.0);
        self.connections.get(to).is_some_and(|connection| connection.send_large(header, payload, streams))
    }

    /// The next frame, if the next slot has a note.
    #[inline(never)]
    pub(crate) fn follow_notes(&mut self, from: Peer) -> Option<Frame> {
        loop {
            let connection = self.connections.get(from)?;
            let inbound = connection.inbound.as_mut()?;
            let frame = inbound.ring.peek()?;
            if frame.len != NOTE {
                return Some(frame);
            }
            // SAFETY: such a frame's payload is a note.
            match unsafe { frame.payload.cast::<Note>().read() } {
                Note::Bounced(buffer, len) => {
                    connection.arriving = Some(buffer);
                    return Some(Frame {
                        payload: buffer.address(connection.bases()),
                        len: len as usize,
                        ..frame
                    });
                }
                Note::Continuation(continuation) => or_abort(inbound.follow(continuation)),
                Note::Help(number, request) => {
                    self.help(from, frame.header[0], number, request);
                    self.consume(from);
                }
            }
        }
    }
}

impl Sender {
    /// Sends a frame with its payload in the ring, or returns `false` if there is no room.
    #[inline(always)]
    pub fn send<P: Payload + ?Sized>(&mut self, header: Header, payload: &P) -> bool {
        let len = payload.size();
        let sent = self.outbound.ring.push(
            header,
            len,
            #[inline(always)]
            // SAFETY: the ring lends room for `len` bytes.
            |room| unsafe { payload.write(room) },
        );
        if sent {
            self.announce(len);
        }
        sent
    }

    /// Sends a note, unless there is no room.
    pub fn try_send_note(&mut self, header: Header, note: Note) {
        if self.outbound.ring.push_note(header, || note) {
            self.announce(0);
        }
    }

    /// As [`Transport::make_room`](tutti_transport::Transport::make_room).
    pub fn make_room(&mut self, limit: usize, is_urgent: bool) -> bool {
        let overflow = &self.segment.inbox(self.rank).overflow;
        let read = overflow.read();
        // A segment that `ulimit -f` has made small keeps its room for the rings that a job cannot do without.
        let has_continued = (self.stall.lasts((self.outbound.ring.credits(), read)) || is_urgent)
            && overflow.held() + u64::from(self.outbound.ring.held()) <= limit as u64
            && !self.segment.is_limited()
            && self.outbound.continue_in_new_ring(&self.segment, self.rank).is_ok();
        if has_continued {
            self.stall.restate((self.outbound.ring.credits(), read));
            self.continued_at = Some(read);
        }
        has_continued
    }

    /// As [`Transport::has_stalled`](tutti_transport::Transport::has_stalled).
    pub fn has_stalled(&self) -> bool {
        self.continued_at.is_some_and(|read| read == self.segment.inbox(self.rank).overflow.read())
    }

    /// Follows a frame with a payload of `len` bytes in the ring.
    #[inline(always)]
    fn announce(&self, len: usize) {
        // SAFETY: the sender keeps the inbox's segment mapped.
        unsafe { &*self.inbox }.ring();
        // Taking lines back from the reader now keeps that out of the next send's way.
        self.outbound.ring.look_ahead(len, tutti_sys::cpu::prefetch_for_write);
    }
}
