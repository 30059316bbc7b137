//! The receiving side of offered messages that their senders stream through the transport.
//!
//! A stream needs its sender to be in MPI. If one stops, and the kernel can copy that message, its receiver reads the
//! rest from the back, for as long as no frame comes. So a receiver can always finish such a message alone.

use std::ops::Range;
use std::time::Duration;

use tutti_transport::{Exposure, Peer, Transport};

use crate::wire::{Packet, Serial};
use crate::{Engine, OpId};

/// A sender that is in MPI sends its next frame well within this time.
const PATIENCE: Duration = Duration::from_micros(5);

/// The same if bytes go both ways, so that the sender may first have a whole ring to read.
const PATIENCE_IN_EXCHANGE: Duration = Duration::from_micros(100);

/// A receiver that reads alone looks after so many bytes whether the sender is back.
const STRIDE: usize = 128 << 10;

/// A message that has been pulled, and has not come whole. Its sender streams them in the order of the pulls.
pub struct Pulled {
    serial: Serial,
    receive: OpId,
    missing: Range<usize>,
    /// Present while the receiver could read the message itself.
    exposure: Option<Exposure>,
    /// Whether the sender keeps its buffer until it hears `Taken`.
    is_held: bool,
}

/// A sender with streams that could go on without it.
pub struct Streamer {
    peer: Peer,
    /// When a look first found nothing from it, after its last frame.
    quiet_since: Option<Duration>,
}

impl<T: Transport> Engine<T> {
    /// Asks for the first `len` bytes of an offered message. With an `exposure`, the receive has no gaps.
    pub(crate) fn pull(
        &mut self,
        from: Peer,
        serial: Serial,
        receive: OpId,
        len: usize,
        exposure: Option<Exposure>,
    ) {
        let is_held = exposure.is_some();
        self.reply(from, Packet::Pull { serial, len, is_held });
        self.link(from).pulled.push_back(Pulled { serial, receive, missing: 0..len, exposure, is_held });
        if is_held && self.streamers.iter().all(|it| it.peer != from) {
            self.streamers.push(Streamer { peer: from, quiet_since: None });
        }
    }

    pub(crate) fn on_data(&mut self, from: Peer, serial: Serial, offset: usize, bytes: &[u8]) {
        self.streamers.iter_mut().filter(|it| it.peer == from).for_each(|it| it.quiet_since = None);
        // Frames may still come for a message that has been finished without them.
        let Some(pulled) = self.link(from).pulled.front_mut().filter(|it| it.serial == serial) else {
            return;
        };
        let (receive, len) = (pulled.receive, bytes.len().min(pulled.missing.len()));
        pulled.missing.start += len;
        self.op(receive).receive().sink.write(offset, &bytes[..len]);
        self.finish_if_whole(from, 0);
    }

    fn finish_if_whole(&mut self, from: Peer, place: usize) -> bool {
        let queue = &mut self.link(from).pulled;
        let Some(pulled) = queue[place].missing.is_empty().then(|| queue.remove(place)).flatten() else {
            return false;
        };
        if pulled.is_held {
            self.reply(from, Packet::Taken { serial: pulled.serial });
        }
        self.settle(pulled.receive, 1);
        true
    }

    /// Reads what quiet senders have left. Call this when there is nothing else to do. Returns whether there was any.
    #[inline(never)]
    pub(crate) fn take_over_streams(&mut self) -> bool {
        self.streamers.retain(|it| self.links.get(it.peer).is_some_and(|link| !link.pulled.is_empty()));
        let (patience, mut moved) =
            (if self.awaiting.is_empty() { PATIENCE } else { PATIENCE_IN_EXCHANGE }, false);
        for place in (0..self.streamers.len()).rev() {
            let (now, Streamer { peer, quiet_since }) = (self.transport.now(), &mut self.streamers[place]);
            if now - *quiet_since.get_or_insert(now) <= patience {
                continue;
            }
            let from = *peer;
            match self.link(from).pulled.iter().position(|it| it.exposure.is_some()) {
                Some(first) => self.read_rest(from, first),
                None => _ = self.streamers.swap_remove(place),
            }
            moved = true;
        }
        moved
    }

    fn read_rest(&mut self, from: Peer, place: usize) {
        while let Pulled { receive, ref missing, exposure: Some(exposure), .. } =
            self.link(from).pulled[place]
        {
            let part = missing.start.max(missing.end.saturating_sub(STRIDE))..missing.end;
            let into = self.op(receive).receive().sink.address().expect("it has no gaps");
            // SAFETY: the part lies within the receive buffer, which the operation keeps until it is settled.
            if !unsafe {
                self.transport.read(from, exposure.skip(part.start), into.add(part.start), part.len(), None)
            } {
                self.link(from).pulled[place].exposure = None;
                return;
            }
            self.counts.direct_bytes += part.len() as u64;
            self.link(from).pulled[place].missing.end = part.start;
            if self.finish_if_whole(from, place) || self.transport.peek(from).is_some() {
                return;
            }
        }
    }
}
