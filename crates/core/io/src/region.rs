//! The bytes of a file that one access touches, as a range of a tiled type map. Nothing here flattens it.

use std::ops::Range;

use tutti_datatype::{Arrangement, Buffer, Constructor, Predefined, TypeMap};
use tutti_error::{Result, error};
use zerocopy::{FromBytes, IntoBytes};

use crate::partition_point;

/// A system call costs about as much as copying this many bytes. Runs that come closer than this together are
/// better moved in one piece with their gaps.
pub const CALL_COST: u64 = 16 << 10;

/// `len` bytes from `start` on in the packed stream of `map`, which is repeated from the address `origin` on.
#[derive(Clone)]
pub struct FileRegion {
    map: TypeMap,
    origin: u64,
    start: usize,
    len: usize,
}

impl FileRegion {
    /// Nothing, unless all of it lies at addresses that a file can have.
    pub fn new(map: &TypeMap, origin: u64, start: usize, len: usize) -> Option<Self> {
        if len > 0 {
            let end = start.checked_add(len).filter(|&end| end <= isize::MAX as usize)?;
            let (low, span) = map.span((end - 1).checked_div(map.size())? + 1).ok()?;
            i64::try_from(origin.checked_add_signed(low as i64)?.checked_add(span as u64)?).ok()?;
        }
        Some(Self { map: map.clone(), origin, start, len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// What [`Self::new`] takes beside the map.
    pub fn place(&self) -> (u64, usize, usize) {
        (self.origin, self.start, self.len)
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { start: self.start + range.start, len: range.len(), ..self.clone() }
    }

    /// The address and length of each contiguous run.
    pub fn runs(&self) -> impl Iterator<Item = (u64, usize)> + use<> {
        let origin = self.origin;
        self.map.runs(self.start, self.len).map(move |(at, len)| (origin.wrapping_add_signed(at as i64), len))
    }

    /// Where one of its bytes lies.
    pub fn address(&self, index: usize) -> u64 {
        self.slice(index..index + 1).runs().next().expect("a byte is a run").0
    }

    /// Whether each byte lies above the one before it. A view for reading may go back, and so may the next
    /// tile of any view.
    pub fn is_ascending(&self) -> bool {
        let Self { map, start, len, .. } = self;
        *len == 0
            || map.arrangement() == Arrangement::Ascending
                && (map.extent() >= map.true_extent() || start % map.size() + len <= map.size())
    }

    /// Addresses that it lies within: the fewest, if it is ascending.
    pub fn span(&self) -> Range<u64> {
        match self.len {
            0 => 0..0,
            len if self.is_ascending() => self.address(0)..self.address(len - 1) + 1,
            _ => 0..i64::MAX as u64,
        }
    }

    /// How many bytes of an ascending region lie below an address.
    pub fn below(&self, address: u64) -> usize {
        partition_point(self.len, |index| self.address(index) < address)
    }

    /// Which bytes of an ascending region lie at some addresses.
    pub fn within(&self, addresses: &Range<u64>) -> Range<usize> {
        self.below(addresses.start)..self.below(addresses.end)
    }

    /// About how many runs it has, going by the first few.
    pub fn estimated_runs(&self) -> u64 {
        let (runs, len) =
            self.runs().take(64).fold((0, 0), |(runs, total), (_, len)| (runs + 1, total + len));
        (runs * self.len as u128).checked_div(len as u128).unwrap_or(0) as u64
    }

    /// Its bytes in a copy of the file from `address` on.
    ///
    /// # Safety
    /// The copy covers the region's span, and outlives the buffer.
    pub unsafe fn in_copy(&self, copy: *mut u8, address: u64) -> Buffer {
        let base = copy.wrapping_add(self.origin.wrapping_sub(address) as usize);
        let tiles = (self.start + self.len).div_ceil(self.map.size());
        // SAFETY: only the slice is used, and the caller vouches for that.
        unsafe { Buffer::new(base, tiles, &self.map) }.slice(self.start, self.len)
    }

    /// For another process, given its map's own [`TypeMap::to_bytes`].
    pub fn to_bytes(&self, map: &[u8]) -> Vec<u8> {
        [[self.origin as usize, self.start, self.len].as_bytes(), map].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let garbled = || error!(Intern, "another rank's part of a collective access arrived garbled");
        let ([origin, start, len], map) = <[usize; 3]>::read_from_prefix(bytes).map_err(|_| garbled())?;
        Self::new(&TypeMap::from_bytes(map)?, origin as u64, start, len).ok_or_else(garbled)
    }

    /// Its runs, for another process. It lies within 4 GiB from `origin` on.
    pub fn to_runs(&self, origin: u64) -> Vec<[u32; 2]> {
        self.runs().map(|(address, len)| [(address - origin) as u32, len as u32]).collect()
    }

    pub fn from_runs(origin: u64, runs: &[[u32; 2]]) -> Result<Self> {
        let (displacements, blocklengths) =
            runs.iter().map(|&[at, len]| (i64::from(at), i64::from(len))).unzip();
        let old = TypeMap::predefined(Predefined::Byte);
        let map = TypeMap::new(&Constructor::Hindexed { blocklengths, displacements, old })?;
        Ok(Self { origin, start: 0, len: map.size(), map })
    }
}
