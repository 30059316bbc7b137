//! Long messages, which the receiver reads straight out of the sender's memory.

use rustc_hash::FxHashMap;
use tutti_transport::{Exposure, Peer};

use crate::endpoint::{Local, Region};
use crate::slots::Purpose;
use crate::station::{Station, Transmitted};
use crate::sys::{FI_READ, FI_REMOTE_READ};

/// The longest read, and the most in flight from one peer. Notes must not wait long behind them.
const PIECE: usize = 1 << 20;
const READS: u16 = 8;

/// The regions that peers may read. A provider that caches them gives the same bytes the same key twice.
pub type Exposures = FxHashMap<[u64; 2], Vec<Region>>;

/// A copy that is under way.
pub struct Fetch {
    token: u32,
    /// Where the bytes that no read has been posted for are, where they go, and how many they are.
    from: [u64; 2],
    into: *mut u8,
    left: usize,
    in_flight: u16,
}

impl Station {
    /// A process of another job is sent its bytes in frames. Either side may outlive the other, and a read cannot be
    /// cancelled.
    ///
    /// # Safety
    /// The bytes stay readable until they are concealed.
    pub unsafe fn expose(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<Exposure> {
        if len == 0 || to.0 >= self.member.ranks || !self.endpoint.rules().allows_reads {
            return None;
        }
        // SAFETY: passed on from the caller.
        let region = unsafe { self.endpoint.register(bytes, len, FI_REMOTE_READ) }.ok()?;
        let name = [if self.endpoint.rules().uses_addresses { bytes.addr() as u64 } else { 0 }, region.key()];
        self.exposures.entry(name).or_default().push(region);
        Some(Exposure(name))
    }

    pub fn conceal(&mut self, Exposure(name): Exposure) {
        let Some(regions) = self.exposures.get_mut(&name) else { return };
        regions.pop();
        if regions.is_empty() {
            self.exposures.remove(&name);
        }
    }

    /// # Safety
    /// `into` has room for `len` bytes until the fetch is complete, or the peer is forgotten.
    pub unsafe fn fetch(
        &mut self,
        peer: Peer,
        Exposure(from): Exposure,
        into: *mut u8,
        len: usize,
        token: u32,
    ) {
        let Some(link) = self.links.get(peer) else { return };
        link.fetches.push_back(Fetch { token, from, into, left: len, in_flight: 0 });
        self.serve(peer);
    }

    /// Posts as many reads as may be in flight, and tells whether none was put off.
    pub fn post_reads(&mut self, peer: Peer) -> bool {
        while let Some(link) = self.links.get(peer).filter(|link| link.reads < READS)
            && let Some(index) = link.fetches.iter().position(|fetch| fetch.left > 0)
        {
            let slot_len = self.message_len;
            let is_posted = self.transmit(peer, |endpoint, link, slot| {
                let Some(source) = link.destination(endpoint)? else { return Ok(Transmitted::Not) };
                let fetch = &mut link.fetches[index];
                let len = fetch.left.min(PIECE).min(endpoint.rules().longest);
                // SAFETY: the bytes are lent until the fetch is complete, which takes this read.
                let (local, len, purpose) = match unsafe { endpoint.register_local(fetch.into, len, FI_READ) }
                {
                    Ok(region) => {
                        let local = Local {
                            bytes: fetch.into,
                            descriptor: Region::descriptor(region.as_ref()),
                            ..slot
                        };
                        (local, len, Purpose::Read(peer, fetch.token, region))
                    }
                    // The limit on locked memory has been reached, or this is memory that cannot be pinned.
                    Err(_) => {
                        let len = len.min(slot_len);
                        (slot, len, Purpose::Bounce(peer, fetch.token, fetch.into, len))
                    }
                };
                // SAFETY: likewise.
                if !unsafe { endpoint.read(source, fetch.from, local, len)? } {
                    return Ok(Transmitted::Not);
                }
                fetch.from[0] = fetch.from[0].wrapping_add(len as u64);
                fetch.into = fetch.into.wrapping_add(len);
                fetch.left -= len;
                fetch.in_flight += 1;
                link.reads += 1;
                Ok(Transmitted::Until(purpose))
            });
            if !is_posted {
                return false;
            }
        }
        true
    }

    /// Whether a fetch still has its room. It may, though its link is broken or closed.
    pub fn is_fetching(&mut self, peer: Peer, token: u32) -> bool {
        self.links.get(peer).is_some_and(|link| link.fetches.iter().any(|fetch| fetch.token == token))
    }

    /// Notes that one read of a fetch has succeeded.
    pub fn has_read(&mut self, peer: Peer, token: u32) {
        let Some(link) = self.links.get(peer) else { return };
        let Some(index) = link.fetches.iter().position(|fetch| fetch.token == token) else { return };
        link.stream.is_heard = true;
        let fetch = &mut link.fetches[index];
        fetch.in_flight -= 1;
        if fetch.left == 0 && fetch.in_flight == 0 {
            link.fetches.remove(index);
            self.fetched.push_back(token);
        }
        self.serve(peer);
    }
}
