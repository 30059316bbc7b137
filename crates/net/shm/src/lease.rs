//! Payloads that a thread writes or reads while other threads use the transport. Those in a pool cannot be.
//!
//! A lease keeps its ring mapped, since the channel may go on in another ring meanwhile, or its peer may die.

use std::rc::Rc;

use tutti_sys::memory::Mapping;
use tutti_transport::{Header, Lease, Peer};

use crate::SharedMemory;
use crate::bounce::BounceBuffer;
use crate::channel::InboundMemory;
use crate::ring::{Pinned, Reservation};

enum State {
    Outgoing {
        frame: Reservation,
        _memory: Rc<Mapping>,
    },
    Incoming {
        frame: Pinned,
        _memory: Rc<InboundMemory>,
    },
    /// It may lie in either channel.
    Bounced {
        buffer: BounceBuffer,
        _memory: (Option<Rc<Mapping>>, Option<Rc<InboundMemory>>),
    },
}

impl SharedMemory {
    pub(crate) fn reserve(&mut self, to: Peer, header: Header, len: usize) -> Option<Lease> {
        let outbound = &mut self.sender(to)?.outbound;
        let memory = outbound.ring_memory()?;
        let (payload, frame) = outbound.ring.reserve(header, len)?;
        Some(Lease { payload, state: Box::new(State::Outgoing { frame, _memory: memory }) })
    }

    pub(crate) fn pin(&mut self, from: Peer, payload: *const u8) -> Option<Lease> {
        let connection = self.connections.get(from)?;
        let (bounced, inbound) = (connection.take_arriving(payload), connection.inbound.as_mut()?);
        let state = match bounced {
            Some(buffer) => {
                let outbound = connection.sender.as_ref().and_then(|sender| sender.outbound.memory.clone());
                State::Bounced { buffer, _memory: (outbound, inbound.memory.clone()) }
            }
            None => State::Incoming { _memory: inbound.ring_memory()?, frame: inbound.ring.pin(payload)? },
        };
        Some(Lease { payload: payload.cast_mut(), state: Box::new(state) })
    }

    pub(crate) fn release_lease(&mut self, peer: Peer, lease: Lease) {
        let connection = self.connections.get(peer);
        match *lease.state.downcast().expect("it is this transport's") {
            State::Outgoing { frame, _memory } => {
                // SAFETY: the lease has kept its ring mapped.
                unsafe { frame.publish() };
                connection.and_then(|it| it.sender.as_ref()).inspect(|sender| sender.announce(0));
            }
            State::Bounced { buffer, _memory } => connection.into_iter().for_each(|it| it.reuse(buffer)),
            State::Incoming { frame, _memory } => {
                if connection.and_then(|it| it.inbound.as_mut()).is_some_and(|it| it.ring.unpin(frame)) {
                    self.inbox_of(peer).inspect(|inbox| inbox.ring());
                }
            }
        }
    }
}
