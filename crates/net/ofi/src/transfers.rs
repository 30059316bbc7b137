//! Bytes that go between two processes' own buffers, in pieces: long messages, and accesses to windows.
//!
//! The receiver of a long message reads it. Where registering it would cost too much, the receiver *pulls* it instead: it
//! posts a tagged receive for each piece, and asks the sender for a message with that tag.

use std::collections::VecDeque;
use std::io;

use tutti_transport::{Access, Atomic, Completion, GetRequest, Peer, RemoteKey};

use crate::attributes::LongMessages;
use crate::endpoint::{ATOMIC_RESULT, Destination, Endpoint, Local, Region};
use crate::ffi::{FI_READ, FI_RECV, FI_WRITE};
use crate::slots::Operation;
use crate::wire::{PULL, Pull};
use crate::worker::{PULLS, Posted, Worker};

/// The longest piece, and the most bytes in flight for one peer. Acks must not wait long behind them.
const PIECE: usize = 4 << 20;
const IN_FLIGHT: usize = 2 * PIECE;

/// The bits of a tag that every provider matches.
const TAG_MASK: u64 = (1 << 46) - 1;

#[derive(Clone, Copy)]
enum Kind {
    Read,
    Pull,
    Write,
    Atomic(Atomic),
}

/// How the end of a transfer is told.
enum Notice {
    Token(u32),
    Completion(Completion),
}

struct Transfer {
    kind: Kind,
    notice: Notice,
    /// Where the bytes that no piece has been posted for are, at the peer and here, and how many they are.
    there: [u64; 2],
    here: *mut u8,
    left: usize,
    pieces: u32,
}

/// Those with one peer.
#[derive(Default)]
pub struct Transfers {
    /// In the order in which they are posted. One that has ended leaves a gap until those before it have.
    queue: VecDeque<Option<Transfer>>,
    /// The numbers of the first in the queue, and of the first that has bytes left.
    first: usize,
    next: usize,
    in_flight: usize,
    /// The pulls that the peer has yet to be told of.
    unsent: VecDeque<Pull>,
}

impl Transfers {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    fn get(&mut self, number: usize) -> Option<&mut Transfer> {
        self.queue.get_mut(number.checked_sub(self.first)?)?.as_mut()
    }

    /// Lets go of the buffers, for good.
    pub fn abandon(&mut self) {
        self.first += self.queue.drain(..).len();
        self.next = self.first;
        self.unsent.clear();
    }
}

/// A piece that is in flight.
pub struct Piece {
    transfer: usize,
    len: usize,
    pub is_pull: bool,
    pub region: Option<Region>,
    /// Where the bytes belong that come to the slot, since that place could not be registered.
    bounces_to: Option<*mut u8>,
}

impl Transfer {
    /// Posts the next piece, unless the provider cannot take it yet.
    fn post(
        &mut self,
        number: usize,
        endpoint: &mut Endpoint,
        peer: Destination,
        (slot, slot_len): (Local, usize),
        unsent: &mut VecDeque<Pull>,
    ) -> io::Result<Option<Piece>> {
        let mut len = self.left.min(PIECE).min(endpoint.attributes().longest);
        // SAFETY: the bytes stay valid until the transfer has ended, which takes this piece.
        let mut register = |access| unsafe { endpoint.register_local(self.here, len, access) }.ok();
        // That fails at the limit on locked memory, or for memory that cannot be pinned.
        let registered = match self.kind {
            Kind::Read => register(FI_READ),
            Kind::Pull => register(FI_RECV),
            Kind::Write => register(FI_WRITE),
            Kind::Atomic(_) => None,
        };
        let local = match &registered {
            Some(region) => {
                Local { bytes: self.here, descriptor: Region::descriptor(region.as_ref()), ..slot }
            }
            None => {
                len = len.min(slot_len);
                slot
            }
        };
        // SAFETY: likewise, and a slot has room for so many bytes.
        let is_taken = unsafe {
            match self.kind {
                Kind::Read => endpoint.read(peer, self.there, local, len)?,
                Kind::Pull => {
                    let ([offset, key], tag) = (self.there, endpoint.draw() & TAG_MASK);
                    let is_taken = endpoint.receive_tagged(tag, local, len)?;
                    unsent.extend(is_taken.then_some(Pull { key, offset, tag, len: len as u32 }));
                    is_taken
                }
                Kind::Write => {
                    if registered.is_none() {
                        slot.bytes.copy_from_nonoverlapping(self.here, len);
                    }
                    endpoint.write(peer, self.there, local, len)?
                }
                Kind::Atomic(atomic) => endpoint.atomic(peer, self.there, atomic, local, len)?,
            }
        };
        if !is_taken {
            return Ok(None);
        }
        let bounces = registered.is_none() && matches!(self.kind, Kind::Read | Kind::Pull);
        let (is_pull, bounces_to) = (matches!(self.kind, Kind::Pull), bounces.then_some(self.here));
        self.there[0] = self.there[0].wrapping_add(len as u64);
        self.here = self.here.wrapping_add(len);
        self.left -= len;
        self.pieces += 1;
        Ok(Some(Piece { transfer: number, len, is_pull, region: registered.flatten(), bounces_to }))
    }
}

impl Worker {
    /// # Safety
    /// `into` has room for `len` bytes until the get is complete.
    pub unsafe fn get(&mut self, peer: Peer, GetRequest { key, into, len, token, .. }: GetRequest) {
        let is_pulled = self.endpoint.attributes().long_messages == LongMessages::Pulled;
        self.start(
            peer,
            if is_pulled { Kind::Pull } else { Kind::Read },
            Notice::Token(token),
            key,
            into,
            len,
        );
    }

    /// # Safety
    /// As for [`tutti_transport::RemoteWindows::access`].
    pub unsafe fn access(
        &mut self,
        peer: Peer,
        key: RemoteKey,
        len: usize,
        access: Access,
        completion: Completion,
    ) {
        let (kind, here) = match access {
            Access::Read(into) => (Kind::Read, into),
            Access::Write(from) => (Kind::Write, from.cast_mut()),
            Access::Atomic(atomic) => (Kind::Atomic(atomic), std::ptr::null_mut()),
        };
        self.start(peer, kind, Notice::Completion(completion), key, here, len);
    }

    fn start(&mut self, peer: Peer, kind: Kind, notice: Notice, key: RemoteKey, here: *mut u8, len: usize) {
        let Some(state) = self.peers.get(peer) else { return };
        state.transfers.queue.push_back(Some(Transfer {
            kind,
            notice,
            there: key.0,
            here,
            left: len,
            pieces: 0,
        }));
        self.flush_peer(peer);
    }

    /// Posts as many pieces as may be in flight, and tells whether none was deferred.
    pub fn post_pieces(&mut self, peer: Peer) -> bool {
        let slot_len = self.message_len;
        while let Some(transfers) = self.peers.get(peer).map(|state| &mut state.transfers) {
            if let Some(&pull) = transfers.unsent.front() {
                if !self.post(peer, PULL, zerocopy::transmute!(pull), &[0u8; 0].as_slice()) {
                    return false;
                }
                self.peers.get(peer).and_then(|state| state.transfers.unsent.pop_front());
                continue;
            }
            let (number, has_room) = (transfers.next, transfers.in_flight < IN_FLIGHT);
            let Some(transfer) = transfers.get(number).filter(|_| has_room) else { break };
            // A peer's silence counts from the hello.
            let is_posted = (self.pulls < PULLS || !matches!(transfer.kind, Kind::Pull))
                && self.send_hello(peer)
                && self.transmit(peer, |endpoint, state, slot| {
                    let Some(destination) = state.destination(endpoint)? else { return Ok(Posted::Later) };
                    let Transfers { queue, first, next, in_flight, unsent } = &mut state.transfers;
                    let transfer = queue[number - *first].as_mut().expect("it has bytes left");
                    let Some(piece) =
                        transfer.post(number, endpoint, destination, (slot, slot_len), unsent)?
                    else {
                        return Ok(Posted::Later);
                    };
                    *next += usize::from(transfer.left == 0);
                    *in_flight += piece.len;
                    Ok(Posted::InFlight(Operation::Piece(peer, piece)))
                });
            if !is_posted {
                return false;
            }
        }
        true
    }

    /// Sends what a peer has pulled, and tells whether none of it was deferred.
    pub fn answer_pulls(&mut self, peer: Peer) -> bool {
        while let Some(&pull) = self.peers.get(peer).and_then(|state| state.stream.pulls.front()) {
            let bytes = self.registrations.find(peer, pull);
            let is_posted = self.transmit(peer, |endpoint, state, slot| {
                let bytes = bytes
                    .ok_or_else(|| io::Error::other("it has asked for bytes that are not registered"))?;
                let Some(destination) = state.destination(endpoint)? else { return Ok(Posted::Later) };
                let local = Local { bytes: bytes.cast_mut(), descriptor: Region::descriptor(None), ..slot };
                // SAFETY: the bytes stay registered until the peer has them all. A provider that pulls needs no region.
                if !unsafe { endpoint.send_tagged(destination, pull.tag, local, pull.len as usize)? } {
                    return Ok(Posted::Later);
                }
                state.stream.pulls.pop_front();
                state.sends += 1;
                Ok(Posted::InFlight(Operation::Send(peer)))
            });
            if !is_posted {
                return false;
            }
        }
        true
    }

    /// Notes that a piece has succeeded. Its transfer goes on, though the peer may be broken or closed.
    ///
    /// # Safety
    /// `slot` is the buffer of the slot that it was posted with.
    pub unsafe fn end_piece(&mut self, peer: Peer, piece: Piece, slot: *const u8) {
        let Some(state) = self.peers.get(peer) else { return };
        let transfers = &mut state.transfers;
        let Some(transfer) = transfers.get(piece.transfer) else { return };
        // SAFETY: the provider is done with the slot, and the room is still the transfer's.
        let fetched = unsafe {
            piece.bounces_to.inspect(|into| into.copy_from_nonoverlapping(slot, piece.len));
            matches!(transfer.kind, Kind::Atomic(_)).then(|| slot.add(ATOMIC_RESULT).cast::<[u8; 8]>().read())
        };
        drop(piece.region);
        transfer.pieces -= 1;
        if transfer.left == 0 && transfer.pieces == 0 {
            match &transfer.notice {
                Notice::Token(token) => self.completed.push_back((peer, *token)),
                Notice::Completion(completion) => completion.set(fetched.unwrap_or_default()),
            }
            transfers.queue[piece.transfer - transfers.first] = None;
            while transfers.queue.pop_front_if(|transfer| transfer.is_none()).is_some() {
                transfers.first += 1;
            }
        }
        transfers.in_flight -= piece.len;
        state.stream.has_received = true;
    }
}
