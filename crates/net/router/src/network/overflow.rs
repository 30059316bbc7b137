//! The frames for which a fabric has had no room, so that a sender need not wait for a receiver that is outside MPI.
//!
//! Shared memory continues in a new ring instead, since its receiver must reach the frames while the sender is away.

use std::collections::{HashMap, VecDeque};

use tutti_transport::{Header, Payload, Peer, Stall};

use super::Network;

type Frame = (Header, Vec<u8>);

#[derive(Default)]
struct Queue {
    frames: VecDeque<Frame>,
    /// How many of them the fabric has taken.
    taken: u64,
    stall: Stall<u64>,
    /// Whether one more frame may be added.
    has_room: bool,
}

/// A peer has a queue from when the fabric refuses a frame until it takes one at once again.
#[derive(Default)]
pub struct Overflow {
    queues: HashMap<Peer, Queue>,
    bytes: usize,
}

fn cost((_, payload): &Frame) -> usize {
    size_of::<Frame>() + payload.len()
}

impl Overflow {
    #[inline]
    pub fn is_in_use(&self) -> bool {
        !self.queues.is_empty()
    }

    #[inline]
    pub fn has_frames(&self) -> bool {
        self.bytes > 0
    }

    /// As [`Transport::make_room`](tutti_transport::Transport::make_room), with one limit for all peers.
    pub fn make_room(&mut self, to: Peer, limit: usize, is_urgent: bool) -> bool {
        let queue = self.queues.entry(to).or_default();
        queue.has_room = (queue.stall.lasts(queue.taken) || is_urgent) && self.bytes < limit;
        queue.has_room
    }

    /// Drops what waits for a peer.
    pub fn remove(&mut self, to: Peer) {
        let frames = self.queues.remove(&to).unwrap_or_default().frames;
        self.bytes -= frames.iter().map(cost).sum::<usize>();
    }

    fn push(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        let Some(queue) = self.queues.get_mut(&to).filter(|queue| queue.has_room) else { return false };
        let mut frame = (header, vec![0; payload.size()]);
        // SAFETY: the vector is as long as the payload.
        unsafe { payload.write(frame.1.as_mut_ptr()) };
        (queue.has_room, self.bytes) = (false, self.bytes + cost(&frame));
        queue.frames.push_back(frame);
        true
    }
}

impl Network {
    /// Sends a frame behind those that are waiting.
    #[cold]
    pub(super) fn send_after_queue(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool {
        if self.flush_queue(to) && self.send_directly(to, header, payload) {
            self.overflow.queues.remove(&to);
            return true;
        }
        self.overflow.push(to, header, payload)
    }

    #[cold]
    pub(super) fn flush_overflow(&mut self) {
        for peer in Vec::from_iter(self.overflow.queues.keys().copied()) {
            self.flush_queue(peer);
        }
    }

    /// Returns whether nothing waits for a peer any more.
    fn flush_queue(&mut self, to: Peer) -> bool {
        let Some(mut queue) = self.overflow.queues.remove(&to) else { return true };
        while let Some(frame) =
            queue.frames.pop_front_if(|(header, payload)| self.send_directly(to, *header, &&payload[..]))
        {
            self.overflow.bytes -= cost(&frame);
            queue.taken += 1;
            self.note_progress();
        }
        self.overflow.queues.entry(to).or_insert(queue).frames.is_empty()
    }
}
