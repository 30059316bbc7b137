//! Long messages, which the receiver reads straight out of the sender's memory.

use rustc_hash::FxHashMap;
use tutti_transport::{GetRequest, Peer, RemoteKey};

use crate::endpoint::{Local, Region};
use crate::ffi::{FI_READ, FI_REMOTE_READ};
use crate::slots::Operation;
use crate::worker::{Posted, Worker};

/// The longest read, and the most in flight from one peer. Acks must not wait long behind them.
const PIECE: usize = 1 << 20;
const READS: u16 = 8;

/// The regions that peers may read. A provider that caches them gives the same bytes the same key twice.
pub type Registrations = FxHashMap<[u64; 2], Vec<Region>>;

/// A copy that is under way.
pub struct Get {
    token: u32,
    /// Where the bytes that no read has been posted for are, where they go, and how many they are.
    from: [u64; 2],
    into: *mut u8,
    left: usize,
    in_flight: u16,
}

impl Worker {
    /// A process of another job is sent its bytes in frames. Either side may outlive the other, and a read cannot be
    /// cancelled.
    ///
    /// # Safety
    /// The bytes stay readable until they are deregistered.
    pub unsafe fn register(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<RemoteKey> {
        if len == 0 || to.0 >= self.member.ranks || !self.endpoint.attributes().allows_reads {
            return None;
        }
        // SAFETY: passed on from the caller.
        let region = unsafe { self.endpoint.register(bytes, len, FI_REMOTE_READ) }.ok()?;
        let name =
            [if self.endpoint.attributes().uses_addresses { bytes.addr() as u64 } else { 0 }, region.key()];
        self.registrations.entry(name).or_default().push(region);
        Some(RemoteKey(name))
    }

    pub fn deregister(&mut self, RemoteKey(name): RemoteKey) {
        let Some(regions) = self.registrations.get_mut(&name) else { return };
        regions.pop();
        if regions.is_empty() {
            self.registrations.remove(&name);
        }
    }

    /// # Safety
    /// `into` has room for `len` bytes until the get is complete, or the peer is forgotten.
    pub unsafe fn get(
        &mut self,
        peer: Peer,
        GetRequest { key: RemoteKey(from), into, len, token, .. }: GetRequest,
    ) {
        let Some(state) = self.peers.get(peer) else { return };
        state.gets.push_back(Get { token, from, into, left: len, in_flight: 0 });
        self.flush_peer(peer);
    }

    /// Posts as many reads as may be in flight, and tells whether none was deferred.
    pub fn post_reads(&mut self, peer: Peer) -> bool {
        while let Some(state) = self.peers.get(peer).filter(|state| state.reads < READS)
            && let Some(index) = state.gets.iter().position(|get| get.left > 0)
        {
            let slot_len = self.message_len;
            let is_posted = self.transmit(peer, |endpoint, state, slot| {
                let Some(source) = state.destination(endpoint)? else { return Ok(Posted::Later) };
                let get = &mut state.gets[index];
                let len = get.left.min(PIECE).min(endpoint.attributes().longest);
                // SAFETY: the bytes stay valid until the get is complete, which takes this read.
                let (local, len, operation) = match unsafe { endpoint.register_local(get.into, len, FI_READ) }
                {
                    Ok(region) => {
                        let local = Local {
                            bytes: get.into,
                            descriptor: Region::descriptor(region.as_ref()),
                            ..slot
                        };
                        (local, len, Operation::Read(peer, get.token, region))
                    }
                    // The limit on locked memory has been reached, or this is memory that cannot be pinned.
                    Err(_) => {
                        let len = len.min(slot_len);
                        (slot, len, Operation::Bounce(peer, get.token, get.into, len))
                    }
                };
                // SAFETY: likewise.
                if !unsafe { endpoint.read(source, get.from, local, len)? } {
                    return Ok(Posted::Later);
                }
                get.from[0] = get.from[0].wrapping_add(len as u64);
                get.into = get.into.wrapping_add(len);
                get.left -= len;
                get.in_flight += 1;
                state.reads += 1;
                Ok(Posted::InFlight(operation))
            });
            if !is_posted {
                return false;
            }
        }
        true
    }

    /// Whether a get still has its room. It may, though its peer is broken or closed.
    pub fn is_getting(&mut self, peer: Peer, token: u32) -> bool {
        self.peers.get(peer).is_some_and(|state| state.gets.iter().any(|get| get.token == token))
    }

    /// Notes that one read of a get has succeeded.
    pub fn has_read(&mut self, peer: Peer, token: u32) {
        let Some(state) = self.peers.get(peer) else { return };
        let Some(index) = state.gets.iter().position(|get| get.token == token) else { return };
        state.stream.has_received = true;
        let get = &mut state.gets[index];
        get.in_flight -= 1;
        if get.left == 0 && get.in_flight == 0 {
            state.gets.remove(index);
            self.completed.push_back(token);
        }
        self.flush_peer(peer);
    }
}
