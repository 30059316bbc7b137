//! A shard's tables. Each call looks in them, so none hashes in the common case.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tutti_error::require_memory;
use tutti_transport::SHARDS;

const SERIAL_BITS: u32 = Key::BITS - SHARDS.ilog2();
const SERIALS: u32 = 1 << SERIAL_BITS;

/// A table of handles grows only while there is this much memory for each one that it can then take. That covers the small
/// allocations of their objects, none of which can fail by itself.
pub const BYTES_PER_HANDLE: usize = 1024;

/// Names a request or a matched message in a shard: the shard's number, and a serial number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(pub u32);

impl Key {
    /// How many bits it has.
    pub const BITS: u32 = 26;

    /// The number of its shard.
    #[inline]
    pub fn shard(self) -> u8 {
        (self.0 >> SERIAL_BITS) as u8 + 1
    }
}

/// Values by their keys, whose low bits are the index.
pub struct Keyed<T> {
    /// A power of two of them, at most about half of them taken.
    places: Vec<Option<(Key, T)>>,
    len: usize,
    last: Key,
}

impl<T> Keyed<T> {
    pub fn new(shard: u8) -> Self {
        let places = std::iter::repeat_with(|| None).take(64).collect();
        Self { places, len: 0, last: Key(u32::from(shard - 1) << SERIAL_BITS) }
    }

    #[inline(always)]
    fn index(&self, key: Key) -> usize {
        key.0 as usize & (self.places.len() - 1)
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<&T> {
        self.places.get(self.index(key))?.as_ref().filter(|it| it.0 == key).map(|it| &it.1)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let index = self.index(key);
        self.places.get_mut(index)?.as_mut().filter(|it| it.0 == key).map(|it| &mut it.1)
    }

    #[inline(always)]
    pub fn remove(&mut self, key: Key) -> Option<T> {
        let index = self.index(key);
        let (_, value) = self.places.get_mut(index)?.take_if(|it| it.0 == key)?;
        self.len -= 1;
        Some(value)
    }

    /// Drops the value of a key that has one, where it lies.
    #[inline(always)]
    pub fn discard(&mut self, key: Key) {
        let index = self.index(key);
        self.places[index] = None;
        self.len -= 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Key, T)> {
        self.places.iter().flatten()
    }

    /// Whether it can take the few values of one more call.
    #[inline(always)]
    pub fn make_room(&mut self) -> bool {
        2 * self.len < self.places.len() || self.grow()
    }

    #[cold]
    fn grow(&mut self) -> bool {
        let len = self.places.len();
        if len == SERIALS as usize || require_memory(len / 2, BYTES_PER_HANDLE).is_err() {
            return false;
        }
        let doubled = std::iter::repeat_with(|| None).take(2 * len).collect();
        for entry in std::mem::replace(&mut self.places, doubled).into_iter().flatten() {
            let index = self.index(entry.0);
            self.places[index] = Some(entry);
        }
        true
    }

    /// There must be [room](Self::make_room).
    #[inline(always)]
    pub fn add(&mut self, value: T) -> Key {
        loop {
            self.last.0 = self.last.0 / SERIALS * SERIALS + (self.last.0 + 1) % SERIALS;
            let index = self.index(self.last);
            if let free @ None = &mut self.places[index] {
                *free = Some((self.last, value));
                self.len += 1;
                return self.last;
            }
        }
    }
}

/// Copies of objects by their handles. The one that was last used is tried first.
pub struct Copies<T> {
    all: IndexMap<u32, T, FxBuildHasher>,
    last_used: usize,
}

impl<T> Default for Copies<T> {
    fn default() -> Self {
        Self { all: IndexMap::default(), last_used: 0 }
    }
}

impl<T> Copies<T> {
    #[inline(always)]
    pub fn get(&mut self, handle: u32) -> Option<&T> {
        if self.all.get_index(self.last_used).is_none_or(|(&known, _)| known != handle) {
            self.last_used = self.index_of(handle)?;
        }
        Some(self.all.get_index(self.last_used)?.1)
    }

    #[inline(never)]
    fn index_of(&self, handle: u32) -> Option<usize> {
        self.all.get_index_of(&handle)
    }

    pub fn insert(&mut self, handle: u32, copy: T) {
        self.all.insert(handle, copy);
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, handle: u32) -> bool {
        self.all.swap_remove(&handle).is_some()
    }
}
