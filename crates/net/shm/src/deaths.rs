//! Letting go of a peer that has died, whatever it was doing.
//!
//! A frame or a publication shows only once it is whole, so a death leaves none torn. What is left is to take back
//! what the peer held: its rings, a cell of this process's pool, and the slots that it had yet to read.

use std::sync::atomic::Ordering::Relaxed;

use tutti_transport::Peer;

use crate::SharedMemory;

impl SharedMemory {
    pub(crate) fn forget_dead(&mut self, peer: Peer) {
        self.accept_channels();
        self.dead.insert(peer);
        if let Some(inbox) = self.inbox_of(peer) {
            inbox.is_dead.store(true, Relaxed);
        }
        self.poll_set.remove(|other| other == peer);
        if let Some(inbound) = self.connections.remove(peer).and_then(|connection| connection.inbound) {
            inbound.free_unsent_cell();
            inbound.release();
        }
    }

    /// Whether a peer that has no channel is to get none, so that its frames are dropped.
    #[cold]
    pub(crate) fn is_dead(&self, peer: Peer) -> bool {
        self.dead.contains(&peer)
    }
}
