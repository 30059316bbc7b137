//! All that is kept for a peer that has been introduced or heard from.

use std::io;

use tutti_tcp::Address;

use crate::address;
use crate::endpoint::{Destination, Endpoint};
use crate::stream::Stream;
use crate::timeout::PeerTimer;
use crate::transfers::Transfers;
use crate::wire::Signature;

/// What can still pass to and from a peer.
#[derive(Default, PartialEq)]
pub enum Phase {
    #[default]
    Open,
    /// Nothing more can be sent, for this reason. What the peer had sent may still come.
    Broken(String),
    /// Nothing more is sent or taken.
    Closed,
}

#[derive(Default)]
pub struct PeerState {
    /// What messages to the peer carry.
    pub signature: Signature,
    /// Its endpoint's address, and the entry that the address vector gets for that on first use.
    pub address: Option<Box<[u8]>>,
    pub destination: Option<Destination>,
    pub stream: Stream,
    pub phase: Phase,
    pub transfers: Transfers,
    /// The sends that are in flight.
    pub sends: u16,
    /// How long the peer has been monitored and silent.
    pub timer: PeerTimer,
    /// Where to ping it.
    pub ping_address: Option<Address>,
    /// Whether a hello has gone either way.
    pub has_hello: bool,
    /// Whether it is in each of the worker's lists.
    pub is_monitored: bool,
    pub is_ready: bool,
    pub is_pending: bool,
}

impl PeerState {
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open) && !self.stream.has_peer_gone()
    }

    /// Keeps the first address that it is told.
    pub fn set_address(&mut self, address: &[u8]) {
        if self.address.is_none() {
            let (endpoint, ping_address) = address::split(address);
            (self.address, self.ping_address) = (Some(endpoint.into()), ping_address);
        }
    }

    #[inline]
    pub fn destination(&mut self, endpoint: &mut Endpoint) -> io::Result<Option<Destination>> {
        if let (None, Some(address)) = (self.destination, &self.address) {
            self.destination = Some(endpoint.insert(address)?);
        }
        Ok(self.destination)
    }

    #[cold]
    pub fn fail(&mut self, error: &io::Error) {
        if self.phase == Phase::Open {
            self.phase = Phase::Broken(error.to_string());
        }
    }
}
