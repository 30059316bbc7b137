//! The bytes of this process that peers may reach: those of long messages, and windows.

use rustc_hash::FxHashMap;
use tutti_transport::{Peer, RemoteKey};

use crate::attributes::LongMessages;
use crate::endpoint::Region;
use crate::ffi::{FI_REMOTE_READ, FI_REMOTE_WRITE};
use crate::wire::Pull;
use crate::worker::Worker;

/// By their keys. A provider that caches regions gives the same bytes the same key twice.
type Regions = FxHashMap<[u64; 2], Vec<Region>>;

#[derive(Default)]
pub struct Registrations {
    messages: Regions,
    windows: Regions,
    /// The messages that the provider is not told of until their receivers pull them.
    to_pull: FxHashMap<u64, (Peer, *const u8, usize)>,
}

impl Registrations {
    pub fn has_messages(&self) -> bool {
        !(self.messages.is_empty() && self.to_pull.is_empty())
    }

    /// Where the bytes are that a peer asks for, if it may have them.
    pub fn find(&self, peer: Peer, Pull { key, offset, len, .. }: Pull) -> Option<*const u8> {
        let &(receiver, bytes, whole) = self.to_pull.get(&key)?;
        (receiver == peer && offset.checked_add(len.into())? <= whole as u64)
            .then(|| bytes.wrapping_add(offset as usize))
    }
}

impl Worker {
    /// A process of another job is sent its bytes in frames. Either side may outlive the other, and a transfer cannot be
    /// cancelled.
    ///
    /// # Safety
    /// The bytes stay readable until they are deregistered.
    pub unsafe fn register(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<RemoteKey> {
        if len == 0 || to.0 >= self.member.ranks {
            return None;
        }
        match self.endpoint.attributes().long_messages {
            LongMessages::Frames => None,
            LongMessages::Pulled => {
                let key = self.endpoint.draw();
                self.registrations.to_pull.insert(key, (to, bytes, len));
                Some(RemoteKey([0, key]))
            }
            LongMessages::Read => {
                // SAFETY: passed on from the caller.
                let (key, region) = unsafe { self.open_region(bytes, len, FI_REMOTE_READ) }?;
                self.registrations.messages.entry(key.0).or_default().push(region);
                Some(key)
            }
        }
    }

    pub fn deregister(&mut self, key: RemoteKey) {
        self.registrations.to_pull.remove(&key.0[1]);
        remove(&mut self.registrations.messages, key);
    }

    /// # Safety
    /// The bytes, at least one, stay mapped until they are deregistered.
    pub unsafe fn register_window(&mut self, bytes: *mut u8, len: usize) -> Option<RemoteKey> {
        // SAFETY: passed on from the caller.
        let (key, region) = unsafe { self.open_region(bytes, len, FI_REMOTE_READ | FI_REMOTE_WRITE) }?;
        self.registrations.windows.entry(key.0).or_default().push(region);
        Some(key)
    }

    pub fn deregister_window(&mut self, key: RemoteKey) {
        remove(&mut self.registrations.windows, key);
    }

    /// # Safety
    /// The bytes, at least one, stay mapped while the region lives.
    unsafe fn open_region(
        &mut self,
        bytes: *const u8,
        len: usize,
        access: u64,
    ) -> Option<(RemoteKey, Region)> {
        // SAFETY: passed on from the caller.
        let region = unsafe { self.endpoint.register(bytes, len, access) }.ok()?;
        let start = if self.endpoint.attributes().uses_addresses { bytes.addr() as u64 } else { 0 };
        Some((RemoteKey([start, region.key()]), region))
    }
}

fn remove(regions: &mut Regions, RemoteKey(key): RemoteKey) {
    let Some(alike) = regions.get_mut(&key) else { return };
    alike.pop();
    if alike.is_empty() {
        regions.remove(&key);
    }
}
