//! The two channels between this process and one peer, and where each payload goes in them.

use crate::bounce::{Bases, BounceBuffer};
use crate::cells::Cell;
use crate::channel::{Continuation, Inbound};
use crate::ring::NOTE;
use crate::sender::Sender;
use crate::single_copy::HelpRequest;
use crate::{SharedMemory, or_abort, streaming};
use tutti_transport::{Frame, Frames, Header, Payload, Peer};

/// What one end tells the other in a frame that has no payload in the ring.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Note {
    /// The frame's payload, of this length, lies in a bounce buffer.
    Bounced(BounceBuffer, u32),
    /// The frame's payload lies in the receiver's pool.
    Pooled(Cell),
    /// The sender has found no cell there.
    WakeMe,
    Continuation(Continuation),
    /// The next frame is in the small ring again.
    Return,
    /// The next frame is in the ring of full size at this offset.
    Promotion(u64),
    /// The first word of the header holds the time of the request.
    Help(u32, HelpRequest),
}

/// Where a payload lies, if not in its ring.
#[derive(Clone, Copy)]
enum Lent {
    Bounced(BounceBuffer),
    Pooled(Cell),
}

/// It has cache lines of its own, since other threads use the connections of other shards.
#[derive(Default)]
#[repr(align(128))]
pub struct Connection {
    pub sender: Option<Sender>,
    pub inbound: Option<Inbound>,
    /// Those that this process may fill, the one that it read last on top.
    bounce_buffers: Vec<BounceBuffer>,
    /// That of the frame which has been peeked at.
    arriving: Option<Lent>,
    /// The peer's process id if its memory can be reached, once that has been tried.
    pub pid: Option<Option<u32>>,
    /// When a copy last found that id to be the peer's still, in milliseconds.
    pub probed_at: u32,
}

impl Connection {
    pub fn open(&mut self, sender: Sender) {
        self.sender = Some(sender);
        self.add_bounce_buffers();
    }

    fn add_bounce_buffers(&mut self) {
        let new = self.sender.iter().flat_map(|sender| sender.outbound.bounce_buffers());
        self.bounce_buffers.splice(..0, new.map(BounceBuffer::new));
    }

    fn bases(&self) -> Bases {
        Bases {
            outbound: self.sender.as_ref().and_then(|sender| sender.outbound.base()).unwrap_or_default(),
            inbound: self.inbound.as_ref().and_then(Inbound::base).unwrap_or_default(),
        }
    }

    fn send_large<P: Payload + ?Sized>(
        &mut self,
        header: Header,
        payload: &P,
        streams: impl FnOnce() -> bool,
        pool_usage: &mut u64,
    ) -> bool {
        let (bases, len) = (self.bases(), payload.size());
        let Some(sender) = &mut self.sender else { return false };
        if let Some(share) = sender.outbound.share() {
            let sent = sender.send_pooled(share, header, payload);
            if sent && sender.try_promote(len, pool_usage) {
                self.add_bounce_buffers();
            }
            sent
        } else if self.bounce_buffers.is_empty() {
            sender.send_large(header, payload, streams)
        } else {
            assert!(len <= crate::channel::LONG_FRAGMENT);
            sender.send_note(header, || {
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
        }
    }

    /// Takes the bounce buffer of the frame that has been peeked at, if that lies at this address. The frame must be consumed next.
    pub fn take_arriving(&mut self, payload: *const u8) -> Option<BounceBuffer> {
        let Some(Lent::Bounced(buffer)) = self.arriving else { return None };
        (buffer.address(self.bases()).cast_const() == payload).then(|| (self.arriving = None, buffer).1)
    }

    /// Lets this process fill a bounce buffer that it has read.
    pub fn reuse(&mut self, buffer: BounceBuffer) {
        self.bounce_buffers.push(buffer);
    }

    #[inline]
    pub fn has_frame(&self) -> bool {
        self.inbound.as_ref().is_some_and(|inbound| inbound.ring.ready().is_some())
    }

    /// Drops the frame last peeked at. Returns whether the peer may have been waiting for that.
    #[inline(always)]
    pub fn consume(&mut self) -> bool {
        if self.arriving.is_some() {
            self.finish_arriving();
        }
        self.inbound.as_mut().is_some_and(|inbound| inbound.ring.pop())
    }

    #[inline(never)]
    fn finish_arriving(&mut self) {
        match (self.arriving.take(), &self.inbound) {
            (Some(Lent::Bounced(buffer)), _) => self.reuse(buffer),
            (Some(Lent::Pooled(cell)), Some(inbound)) => inbound.free(cell),
            _ => {}
        }
    }
}

impl SharedMemory {
    /// Sends a frame that [`Sender::send`] does not take.
    #[inline(never)]
    pub(crate) fn send_large<P: Payload + ?Sized>(&mut self, to: Peer, header: Header, payload: &P) -> bool {
        let streams =
            || !self.segment.is_oversubscribed() && streaming::pays(&self.homes, self.me.rank, to.0);
        self.connections
            .get(to)
            .is_some_and(|connection| connection.send_large(header, payload, streams, &mut self.pool_usage))
    }

    /// The next frame, if the next entry has a note.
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
                    connection.arriving = Some(Lent::Bounced(buffer));
                    return Some(Frame {
                        payload: buffer.address(connection.bases()),
                        len: len as usize,
                        ..frame
                    });
                }
                Note::Pooled(cell) => {
                    connection.arriving = Some(Lent::Pooled(cell));
                    let payload = inbound.share?.cells.wrapping_add(cell.offset());
                    return Some(Frame { payload, len: cell.len as usize, ..frame });
                }
                Note::WakeMe => self.consume(from),
                Note::Continuation(continuation) => or_abort(inbound.follow(continuation)),
                Note::Return => inbound.follow_return(),
                Note::Promotion(offset) => or_abort(inbound.follow_promotion(offset)),
                Note::Help(number, request) => {
                    self.help(from, frame.header[0], number, request);
                    self.consume(from);
                }
            }
        }
    }
}
