//! Long eager messages that a network puts straight into the buffers of their receives, which saves a copy.

use std::ptr;

use tutti_transport::{Frame, Header, Peer, Transport};

use crate::Engine;
use crate::wire::Packet;

impl<T: Transport> Engine<T> {
    /// Decides on a frame of which only the start has come.
    #[inline(never)]
    pub(crate) fn on_glimpse(&mut self, from: Peer, header: Header, len: usize) {
        let to = self.match_early(from, header, len);
        // SAFETY: the message fits the buffer, which its operation keeps until it is settled.
        unsafe { self.transport.divert(from, to) };
    }

    /// Matches a frame that is a whole message, if its receive is posted and has no gaps. Gives its buffer and number.
    fn match_early(&mut self, from: Peer, header: Header, len: usize) -> Option<(*mut u8, u32)> {
        let packet = Packet::decode(&Frame { header, payload: ptr::null(), len: 0 });
        let Packet::Eager { envelope, len: whole, synchronous: false, .. } = packet else { return None };
        let sink = &self.ops[self.posted.foresee(&envelope)?].receive().sink;
        let into = sink.address().filter(|_| whole as usize == len && sink.fits(len))?;
        let receive = self.posted.take(&envelope)?;
        self.matched(from, receive, &envelope, len);
        self.fetching.insert(receive.0, None);
        Some((into, receive.0))
    }
}
