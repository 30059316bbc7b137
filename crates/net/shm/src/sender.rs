//! The sending end of a channel: it tells the receiver of each frame, and finds room where there is none.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use crate::cells::{Cell, Cells};
use crate::channel::{Outbound, note_unsent};
use crate::connection::Note;
use crate::endpoint::{ChannelList, Endpoint};
use crate::pool::{Share, Usage};
use crate::ring::INLINE;
use crate::segment::{Inbox, Segment};
use crate::streaming;
use tutti_transport::{Header, Payload, ProcessId, SHORT, Stall};

/// All that a send needs.
pub struct Sender {
    pub outbound: Outbound,
    /// Whether the present ring is small, so that frames go by [`Self::send_pooled`].
    pub is_in_pool: bool,
    usage: Usage,
    /// Whether large payloads in the ring are written with streaming stores, once that has been asked.
    streams: Option<bool>,
    inbox: *const Inbox,
    channels: *const ChannelList,
    cells: *const Cells,
    segment: Arc<Segment>,
    rank: u32,
    /// Tells whether the receiver has stopped, by the ring's credits and the bytes that it has read of its overflow.
    stall: Stall<(u64, u64)>,
    /// Those bytes, when the ring was last continued.
    continued_at: Option<u64>,
}

impl Sender {
    /// Opens a channel from `me` to a rank of a segment's job. Its endpoint stays mapped as long
    /// as the segment.
    pub fn open(
        segment: Arc<Segment>,
        rank: u32,
        Endpoint { channels, cells, .. }: Endpoint,
        me: ProcessId,
        share: Option<Share>,
    ) -> io::Result<Self> {
        let outbound = Outbound::open(&segment, channels, me, share)?;
        Ok(Self {
            channels,
            cells,
            is_in_pool: outbound.share().is_some(),
            outbound,
            usage: Usage::default(),
            streams: None,
            inbox: ptr::from_ref(segment.inbox(rank)),
            segment,
            rank,
            stall: Stall::default(),
            continued_at: None,
        })
    }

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

    /// The same for a large payload, which is written with streaming stores if it `streams`.
    pub fn send_large<P: Payload + ?Sized>(
        &mut self,
        header: Header,
        payload: &P,
        streams: impl FnOnce() -> bool,
    ) -> bool {
        let len = payload.size();
        // SAFETY: the ring lends room for `len` bytes, aligned to a line.
        let sent = self.outbound.ring.push(header, len, |room| unsafe {
            match len >= streaming::MIN_STREAMED && *self.streams.get_or_insert_with(streams) {
                true => streaming::write(payload, room),
                false => payload.write(room),
            }
        });
        if sent {
            self.announce(0);
        }
        sent
    }

    /// Sends a frame through a small ring, or returns `false` if there is no room in that or in the pool.
    pub fn send_pooled<P: Payload + ?Sized>(&mut self, share: Share, header: Header, payload: &P) -> bool {
        let len = payload.size();
        assert!(len <= SHORT);
        if len <= INLINE {
            return self.send(header, payload);
        }
        if !self.outbound.ring.has_free_entry() {
            return false;
        }
        // SAFETY: they stay mapped as long as the segment, which the sender keeps.
        let Some(cell) = unsafe { &*self.cells }.take(len, share.sender) else {
            // The receiver wakes the sender of each entry that it reads, so one must be there.
            if self.outbound.ring.is_drained() {
                self.send_note(Header::default(), || Note::WakeMe);
            }
            return false;
        };
        note_unsent(share, cell);
        // SAFETY: the cell has the room, and is this sender's until the note has been read.
        unsafe { payload.write(share.cells.add(cell.offset())) };
        // A death between this and the note loses the cell, which is better than freeing it twice.
        note_unsent(share, Cell::NONE);
        self.send_note(header, || Note::Pooled(cell))
    }

    /// Sends a note, or returns `false` if there is no room. `make` is called only if there is.
    #[inline(always)]
    pub fn send_note(&mut self, header: Header, make: impl FnOnce() -> Note) -> bool {
        let sent = self.outbound.ring.push_note(header, make);
        if sent {
            self.announce(0);
        }
        sent
    }

    /// Counts a frame that has gone through the small ring. Returns whether that has earned a ring of full size.
    pub fn try_promote(&mut self, len: usize, total_usage: &mut u64) -> bool {
        // SAFETY: it stays mapped as long as the segment, which the sender keeps.
        let channels = unsafe { &*self.channels };
        let is_promoted = self.usage.count(len, total_usage)
            && !self.segment.is_limited()
            && self.outbound.try_promote(&self.segment, channels);
        is_promoted.then(|| self.note_new_ring()).is_some()
    }

    /// As [`Outbound::try_return`].
    pub fn try_return(&mut self) -> bool {
        self.outbound.try_return().then(|| self.note_new_ring()).is_some()
    }

    /// As [`Transport::make_room`](tutti_transport::Transport::make_room).
    pub fn make_room(&mut self, limit: usize, is_urgent: bool) -> bool {
        let overflow = &self.segment.inbox(self.rank).overflow;
        let read = overflow.read();
        // Where ranks take turns, most are stalled at any time. A ring from each to each would undo the pools.
        let is_coming = self.outbound.is_pooled() && self.inbox().is_waiting.0.load(Relaxed);
        // A segment that `ulimit -f` has made small keeps its room for the rings that a job cannot do without.
        let has_continued = (self.stall.lasts((self.outbound.ring.credits(), read)) && !is_coming
            || is_urgent)
            && overflow.held() + u64::from(self.outbound.held()) <= limit as u64
            && !self.segment.is_limited()
            && self.outbound.continue_in_new_ring(&self.segment, self.rank).is_ok();
        if has_continued {
            self.stall.restate((self.outbound.ring.credits(), read));
            self.continued_at = Some(read);
            self.note_new_ring();
        }
        has_continued
    }

    /// As [`Transport::has_stalled`](tutti_transport::Transport::has_stalled).
    pub fn has_stalled(&self) -> bool {
        self.continued_at.is_some_and(|read| read == self.segment.inbox(self.rank).overflow.read())
    }

    fn note_new_ring(&mut self) {
        self.is_in_pool = self.outbound.share().is_some();
        self.announce(0);
    }

    #[inline(always)]
    fn inbox(&self) -> &Inbox {
        // SAFETY: the sender keeps the inbox's segment mapped.
        unsafe { &*self.inbox }
    }

    /// Has the receiver poll this channel, and wakes it, after a frame with a payload of `len` bytes in the ring.
    #[inline(always)]
    pub fn announce(&self, len: usize) {
        // SAFETY: it stays mapped as long as the segment, which the sender keeps.
        unsafe { &*self.channels }.ready.ensure(self.outbound.mark);
        self.inbox().ring();
        // Taking lines back from the reader now keeps that out of the next send's way.
        self.outbound.ring.look_ahead(len, tutti_sys::cpu::prefetch_for_write);
    }
}
