//! Sets of CPUs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, fmt, iter};

/// CPUs are numbered below this, as in the C library's `cpu_set_t`.
pub const MAX_CPUS: u32 = 1024;

const WORDS: usize = MAX_CPUS as usize / 64;

/// A set of CPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CpuSet([u64; WORDS]);

impl CpuSet {
    /// Reads the kernel's list format, such as `0-3,8`.
    pub fn parse(list: &str) -> Option<Self> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last && last < MAX_CPUS).then_some(first..=last)
        };
        let ranges: Option<Vec<_>> = list.trim().split(',').map(range).collect();
        Some(ranges?.into_iter().flatten().collect())
    }

    /// In rising order.
    pub fn iter(self) -> impl Iterator<Item = u32> {
        (0..).zip(self.0).flat_map(|(index, word)| {
            let rests = iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros())
        })
    }

    /// The lowest CPU.
    pub fn first(self) -> Option<u32> {
        self.iter().next()
    }

    /// How many CPUs it has.
    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub(crate) fn contains(&self, cpu: u32) -> bool {
        self.0[cpu as usize / 64] & 1 << (cpu % 64) != 0
    }

    /// Whether they have a CPU in common.
    pub fn intersects(self, other: Self) -> bool {
        self.without(other) != self
    }

    /// Those of its CPUs that `other` lacks.
    pub fn without(self, other: Self) -> Self {
        Self(array::from_fn(|index| self.0[index] & !other.0[index]))
    }
}

/// Such as `0,1,8`.
impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.iter().map(|cpu| cpu.to_string())).join(","))
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        let mut set = Self::default();
        cpus.into_iter().for_each(|cpu| set.0[cpu as usize / 64] |= 1 << (cpu % 64));
        set
    }
}

/// A set of CPUs that can lie in shared memory, where zeroes are the empty set. Its users order their accesses themselves.
#[repr(C)]
pub struct AtomicCpuSet([AtomicU64; WORDS]);

impl AtomicCpuSet {
    /// Adds CPUs.
    pub fn add(&self, cpus: CpuSet) {
        self.0.iter().zip(cpus.0).for_each(|(word, bits)| _ = word.fetch_or(bits, Relaxed));
    }

    /// All that have been added.
    pub fn load(&self) -> CpuSet {
        CpuSet(self.0.each_ref().map(|word| word.load(Relaxed)))
    }
}
