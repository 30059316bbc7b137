//! Offered messages that the kernel copies from buffer to buffer.
//!
//! The receiver does so in one go, and never needs its sender. A sender that happens to be in MPI takes a share of the work.

use tutti_transport::{Exposure, Peer, Transport};

use crate::Engine;
use crate::wire::{Packet, Serial};

impl<T: Transport> Engine<T> {
    /// Copies the first `len` bytes of an offered message. Returns `false` if the kernel refuses.
    ///
    /// # Safety
    /// `into` has room for them.
    pub(crate) unsafe fn copy_once(
        &mut self,
        from: Peer,
        serial: Serial,
        message: Exposure,
        into: *mut u8,
        len: usize,
    ) -> bool {
        // If bytes go both ways, both cores have work already.
        let wants_help = self.awaiting.is_empty();
        // SAFETY: the caller gives the room, and the read follows.
        let loan = wants_help.then(|| unsafe { self.transport.lend(from, into, len) }).flatten();
        if let Some(room) = loan {
            // A request that finds no room is dropped, since it would come too late.
            let _ = self.send_control(from, Packet::Help { serial, len, room });
        }
        // SAFETY: passed on from the caller.
        unsafe { self.transport.read(from, message, into, len, loan) }
    }

    pub(crate) fn on_help(&mut self, from: Peer, serial: Serial, len: usize, room: Exposure) {
        let data = &self.ops[self.awaiting[&serial]].send().data;
        assert!(len <= data.len(), "a peer asked for what was not offered");
        // SAFETY: the bytes lie within the send buffer.
        unsafe { self.transport.help(from, room, data.contiguous().expect("it is exposed"), len) };
    }
}
