//! A shard's copy of a communicator: from ranks and tags to peers and envelopes.

use tutti_engine::{Context, Envelope, Pattern, RankMap};
use tutti_transport::Peer;

use crate::Source;

pub(crate) struct Route {
    pub context: Context,
    pub rank: u32,
    pub peers: RankMap,
}

/// Where a message goes. `None` is `MPI_PROC_NULL`.
#[derive(Clone, Copy)]
pub struct SendTo(pub(super) Option<(Peer, Envelope)>);

/// What a receive asks for. `None` is `MPI_PROC_NULL`.
#[derive(Clone, Copy)]
pub struct ReceiveFrom(pub(super) Option<(Option<Peer>, Pattern)>);

/// Each gives `None` if there is no such rank.
impl Route {
    #[inline(always)]
    fn peer(&self, rank: u32) -> Option<Peer> {
        (rank < self.peers.size()).then(|| self.peers.peer(rank))
    }

    #[inline(always)]
    pub fn send_to(&self, dest: Option<u32>, tag: u32) -> Option<SendTo> {
        let Some(dest) = dest else { return Some(SendTo(None)) };
        Some(SendTo(Some((self.peer(dest)?, Envelope { context: self.context, source: self.rank, tag }))))
    }

    #[inline(always)]
    pub fn receive_from(&self, source: Source, tag: Option<u32>) -> Option<ReceiveFrom> {
        Some(ReceiveFrom(match source {
            Source::Rank(rank) => Some((Some(self.peer(rank)?), Pattern::new(self.context, Some(rank), tag))),
            Source::Any => Some((None, Pattern::new(self.context, None, tag))),
            Source::ProcNull => None,
        }))
    }
}
