//! The two channels between this process and one peer, and where each payload goes in them.

use std::array::from_fn;
use std::ptr;
use std::rc::Rc;

use crate::bounce::{Bases, Shuttle, WORTH_A_SHUTTLE};
use crate::channel::{Continuation, Inbound, Outbound};
use crate::or_abort;
use crate::ring::{NOTE, Note};
use crate::segment::{Inbox, Segment};
use crate::stores::Stores;
use tutti_transport::{Frame, Header, Payload, Stall};

#[derive(Default)]
pub struct Connection {
    pub route: Option<Route>,
    pub inbound: Option<Inbound>,
    /// Those that this process may fill, the one that it read last on top.
    shuttles: Vec<Shuttle>,
    /// That of the frame which has been peeked at.
    arriving: Option<Shuttle>,
    /// The peer's process id if its memory can be reached, once that has been tried.
    pub reach: Option<Option<u32>>,
}

/// All that a send needs.
pub struct Route {
    pub outbound: Outbound,
    /// Absent where ranks share cores, since the reader may then find the lines in the writer's own cache.
    stores: Option<Stores>,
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
        self.shuttles.splice(..0, outbound.shuttles().map(Shuttle::new));
        let inbox = ptr::from_ref(segment.inbox(rank));
        let stores = (!segment.is_oversubscribed()).then(Stores::default);
        self.route = Some(Route {
            outbound,
            stores,
            inbox,
            segment,
            rank,
            stall: Stall::default(),
            continued_at: None,
        });
    }

    fn bases(&self) -> Bases {
        Bases {
            outbound: self.route.as_ref().map_or(ptr::null_mut(), |route| route.outbound.base()),
            inbound: self.inbound.as_ref().map_or(ptr::null_mut(), Inbound::base),
        }
    }

    /// Sends a frame, or returns `false` if there is no room or no route.
    #[inline(always)]
    pub fn send<P: Payload + ?Sized>(&mut self, header: Header, payload: &P) -> bool {
        let len = payload.size();
        if len >= WORTH_A_SHUTTLE {
            // Copied word by word, or the header of a short frame would have to go through the stack as well.
            return self.send_large(from_fn(|at| header[at]), payload);
        }
        let Some(route) = &mut self.route else { return false };
        let sent = route.outbound.ring.push(
            header,
            len,
            #[inline(always)]
            // SAFETY: the ring lends room for `len` bytes.
            |room| unsafe { payload.write(room) },
        );
        if sent {
            route.announce(len);
        }
        sent
    }

    #[inline(never)]
    fn send_large<P: Payload + ?Sized>(&mut self, header: Header, payload: &P) -> bool {
        let (bases, len) = (self.bases(), payload.size());
        let Some(route) = &mut self.route else { return false };
        let sent = if self.shuttles.is_empty() {
            // SAFETY: the ring lends room for `len` bytes, aligned to a line.
            route.outbound.ring.push(header, len, |room| unsafe {
                match &mut route.stores {
                    Some(stores) => stores.write(payload, room),
                    None => payload.write(room),
                }
            })
        } else {
            assert!(len <= crate::channel::LONG_FRAGMENT);
            route.outbound.ring.push_note(header, || {
                let shuttle = self.shuttles.pop().expect("there are some");
                let room = shuttle.address(bases);
                if payload.address().is_none() {
                    // Gathering writes in small pieces, which would take the lines from the peer one by one.
                    (0..len)
                        .step_by(64)
                        .for_each(|at| tutti_sys::cpu::prefetch_for_write(room.wrapping_add(at)));
                }
                // SAFETY: the peer leaves a shuttle alone until it is sent, and each has room for any fragment.
                unsafe { payload.write(room) };
                shuttle.note(len)
            })
        };
        if sent {
            route.announce(0);
        }
        sent
    }

    #[inline]
    pub fn has_frame(&self) -> bool {
        self.inbound.as_ref().is_some_and(|inbound| inbound.ring.ready().is_some())
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Option<Frame> {
        let ring = &mut self.inbound.as_mut()?.ring;
        let mut frame = ring.peek()?;
        tutti_sys::cpu::prefetch(ring.next_slot());
        if frame.len == NOTE {
            // Copied word by word, or every other frame would have to go through the stack as well.
            frame = self.follow_notes().map(|it| Frame { header: from_fn(|at| it.header[at]), ..it })?;
        }
        Some(frame)
    }

    /// The next frame, if the next slot has a note.
    #[inline(never)]
    fn follow_notes(&mut self) -> Option<Frame> {
        loop {
            let inbound = self.inbound.as_mut()?;
            let frame = inbound.ring.peek()?;
            if frame.len != NOTE {
                return Some(frame);
            }
            // SAFETY: such a frame's payload is a note.
            let note = unsafe { frame.payload.cast::<Note>().read() };
            let Some(continuation) = Continuation::from_note(note) else {
                let (shuttle, len) = Shuttle::from_note(note);
                self.arriving = Some(shuttle);
                return Some(Frame { payload: shuttle.address(self.bases()), len, ..frame });
            };
            or_abort(inbound.follow(continuation));
        }
    }

    /// Drops the frame last peeked at. Returns whether the peer may have been waiting for that.
    #[inline(always)]
    pub fn consume(&mut self) -> bool {
        if let Some(shuttle) = self.arriving {
            self.arriving = None;
            self.shuttles.push(shuttle);
        }
        self.inbound.as_mut().is_some_and(|inbound| inbound.ring.pop())
    }
}

impl Route {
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
        // SAFETY: the route keeps the inbox's segment mapped.
        unsafe { &*self.inbox }.ring();
        // Taking lines back from the reader now keeps that out of the next send's way.
        self.outbound.ring.look_ahead(len, tutti_sys::cpu::prefetch_for_write);
    }
}
