//! The [race](crate::race) where many long messages are in flight.
//!
//! The time of one then says little, so a way's pace is how long each message keeps the receiver busy: for the kernel's
//! copies the time of its own part, and for a stream the time since the last one ended.

use std::time::Duration;

use tutti_transport::{Peer, Transport};

use crate::race::{Race, Way, class_of, pace};
use crate::{Engine, OpId};

impl<T: Transport> Engine<T> {
    /// The race for a message to a receive with no gaps, if that could come either way and is one of many.
    pub(crate) fn relay(&mut self, from: Peer, len: usize) -> Option<&mut Race> {
        (self.is_busy() && len > self.transport.eager_limit(from) && self.transport.can_share_copies(from))
            .then(|| &mut self.link(from).races.get_or_insert_default().relays[class_of(len) as usize])
    }

    /// Counts a message that has kept this process busy until now.
    pub(crate) fn time_leg(&mut self, from: Peer, len: usize, way: Way, since: Duration) {
        let busy = self.transport.now() - since;
        // Many messages have set out by the time that a heat ends, and those are no part of the next.
        if let Some(race) = self.relay(from, len).filter(|race| race.wanted() == way) {
            race.record(way, since.as_nanos() as u64, pace(busy, len));
        }
    }

    /// Called as the last bytes of a stream arrive.
    pub(crate) fn time_stream(&mut self, receive: OpId) {
        let since = std::mem::replace(&mut self.last_stream_end, self.transport.now());
        let op = self.op(receive);
        if let (len, Some(from), Some(_)) = (op.outcome.len, op.receive().from, op.receive().sink.address()) {
            self.time_leg(from, len, Way::Streamed, since);
        }
    }
}
