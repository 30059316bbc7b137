//! Taking frames from the transport, and passing each to its handler.

use tutti_transport::{Frame, Peer, Transport};

use crate::Engine;
use crate::eager::Eager;
use crate::wire::Packet;

/// The frames taken from one peer before the next has its turn.
const BATCH: usize = 64;

impl<T: Transport> Engine<T> {
    /// Does whatever can be done now. Returns whether there was anything.
    #[inline]
    pub fn progress(&mut self) -> bool {
        let (mut moved, mut cursor) = (false, 0);
        while let Some(peer) = self.transport.poll(&mut cursor) {
            moved |= self.drain(peer);
        }
        if !self.gets.is_empty() {
            moved |= self.finish_gets();
        }
        if self.faults.is_polled {
            moved |= self.poll_faults();
        }
        if !self.polled.is_empty() {
            moved |= self.poll_runs();
        }
        if !self.resumable.is_empty() {
            self.resume_runs();
            moved = true;
        }
        if !self.backlogged.is_empty() {
            moved |= self.flush_backlog();
        }
        if self.gpu.is_polled {
            moved |= self.poll_gpu();
        }
        moved || !self.streamers.is_empty() && self.take_over_streams()
    }

    /// Takes some frames from a peer. Returns `false` if it has come to one that must wait.
    #[inline(never)]
    pub(crate) fn drain(&mut self, from: Peer) -> bool {
        for _ in 0..BATCH {
            let Some(frame) = self.transport.peek(from) else {
                if let Some((header, len)) = self.transport.peek_header(from) {
                    self.on_header(from, header, len);
                }
                break;
            };
            let unfinished = self.unfinished;
            if !self.handle(from, &frame) {
                return false;
            }
            self.transport.consume(from);
            // The caller may now post the receive for the next frame, which saves that frame a copy.
            if self.unfinished < unfinished && self.posted.len() == 0 {
                break;
            }
        }
        true
    }

    #[inline(always)]
    fn handle(&mut self, from: Peer, frame: &Frame) -> bool {
        // SAFETY: the frame is consumed only after this.
        let bytes = unsafe { frame.bytes() };
        if self.faults.any && self.has_died(from) {
            // All that it was about has ended.
            return true;
        }
        match Packet::decode(frame) {
            Packet::Eager { envelope, serial, len, synchronous } => {
                self.on_eager(from, Eager { envelope, serial, len: len as usize, synchronous }, bytes);
            }
            Packet::More => self.on_more(from, bytes),
            Packet::Rts { envelope, serial, data } => self.on_rts(from, envelope, serial, data),
            Packet::Cts { serial, len, awaits_fin } => self.on_cts(from, serial, len, awaits_fin),
            Packet::PutRequest { serial, receive, len, key } => {
                self.on_put_request(from, serial, receive, len, key)
            }
            Packet::PutReply { serial, receive, is_done } => {
                self.on_put_reply(from, serial, receive, is_done)
            }
            Packet::Data { serial, offset } => self.on_data(from, serial, offset, bytes),
            Packet::Abort { class } => self.on_abort(from, class),
            Packet::ChunkRequest { serial, offset, len, gpu } => {
                self.on_chunk_request(from, serial, offset, len, gpu)
            }
            Packet::Chunk { serial, len } => self.on_chunk(from, serial, len, bytes),
            Packet::Simulated { receive } => self.on_simulated(receive, bytes),
            Packet::Fin { serial } => self.on_fin(from, serial),
            Packet::Cancel { serial } => self.on_cancel(from, serial),
            Packet::CancelReply { serial, cancelled } => self.on_cancel_reply(from, serial, cancelled),
            Packet::Withdraw { serial, closure } => self.on_withdraw(from, serial, closure),
            Packet::Refuse { serial, closure } => self.on_refuse(from, serial, closure),
            Packet::Pause { paused } => {
                let state = self.peer(from);
                (state.paused, state.allowance) = (paused, 0);
            }
            Packet::Invite { shard } => self.on_invite(from, shard, bytes),
            Packet::Switch { shard } => self.on_switch(from, shard),
            Packet::Hold => return !self.must_hold(from),
        }
        true
    }
}
