//! All that is kept for a peer that has been introduced or heard from.

use std::collections::VecDeque;
use std::io;

use tutti_tcp::Address;

use crate::address;
use crate::endpoint::{Destination, Endpoint};
use crate::reads::Fetch;
use crate::silence::Silence;
use crate::stream::Stream;
use crate::wire::Proof;

/// The way to a peer.
pub enum Route {
    Unknown,
    /// Its address, which the provider is given on first use.
    Known(Box<[u8]>),
    Inserted(Destination),
}

/// How far a link is through its life.
#[derive(PartialEq)]
pub enum Phase {
    Open,
    /// Nothing more can be sent, for this reason. What the peer had sent may still come.
    Broken(String),
    /// Nothing more is sent or taken.
    Closed,
}

pub struct Link {
    /// What messages to the peer carry.
    pub proof: Proof,
    pub route: Route,
    pub stream: Stream,
    pub phase: Phase,
    pub fetches: VecDeque<Fetch>,
    /// The sends and the reads that are in flight.
    pub sends: u16,
    pub reads: u16,
    /// How long the peer has been watched and not heard.
    pub silence: Silence,
    /// Where to probe it.
    pub responder: Option<Address>,
    /// Whether no hello has gone either way.
    pub is_untried: bool,
    /// Whether it is in each of the station's lists.
    pub is_watched: bool,
    pub is_ready: bool,
    pub is_pending: bool,
}

impl Link {
    pub fn new(proof: Proof) -> Self {
        Self {
            proof,
            route: Route::Unknown,
            stream: Stream::default(),
            phase: Phase::Open,
            fetches: VecDeque::new(),
            sends: 0,
            reads: 0,
            silence: Silence::default(),
            responder: None,
            is_untried: true,
            is_watched: false,
            is_ready: false,
            is_pending: false,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open) && !self.stream.has_peer_gone()
    }

    /// Keeps the first address that it is told.
    pub fn learn(&mut self, address: &[u8]) {
        if let Route::Unknown = self.route {
            let (endpoint, responder) = address::split(address);
            (self.route, self.responder) = (Route::Known(endpoint.into()), responder);
        }
    }

    pub fn destination(&mut self, endpoint: &mut Endpoint) -> io::Result<Option<Destination>> {
        match &self.route {
            Route::Unknown => Ok(None),
            Route::Inserted(destination) => Ok(Some(*destination)),
            Route::Known(address) => {
                let destination = endpoint.insert(address)?;
                self.route = Route::Inserted(destination);
                Ok(Some(destination))
            }
        }
    }

    #[cold]
    pub fn fail(&mut self, error: &io::Error) {
        if self.phase == Phase::Open {
            self.phase = Phase::Broken(error.to_string());
        }
    }
}
