//! The real host, as sysfs describes it. One list of CPUs is read for each instance that is asked about.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::{CpuSet, Level, MAX_CPUS, parse_size};

/// The entry of a CPU that lacks a level.
const MISSING: u16 = u16::MAX;

/// What has been read: for each level and CPU its instance plus 1, or 0. It can lie in shared memory, starting as zeroes.
#[repr(C)]
pub struct SysfsCache([[AtomicU16; MAX_CPUS as usize]; Level::ALL.len()]);

impl SysfsCache {
    pub(crate) const fn new() -> Self {
        Self([const { [const { AtomicU16::new(0) }; _] }; _])
    }
}

#[derive(Clone, Copy)]
pub struct Sysfs<'a> {
    /// The directory that holds `cpu0`.
    pub root: &'a Path,
    pub cache: &'a SysfsCache,
}

impl Sysfs<'_> {
    /// Afterwards all CPUs of the instance are [`Self::cached`].
    pub fn instance(&self, level: Level, cpu: u32) -> Option<u32> {
        let entries = &self.cache.0[level as usize];
        if entries.get(cpu as usize)?.load(Acquire) == MISSING {
            return None;
        }
        // The lowest CPU's entry is written last, and so vouches for the others.
        self.cached(level, cpu).filter(|&lowest| self.cached(level, lowest).is_some()).or_else(|| {
            let Some(cpus) = self.read_cpus(level, cpu) else {
                entries[cpu as usize].store(MISSING, Release);
                return None;
            };
            let lowest = cpus.first()?;
            for member in cpus.iter().skip(1).chain([lowest]) {
                entries[member as usize].store(lowest as u16 + 1, Release);
            }
            Some(lowest)
        })
    }

    /// The instance, if it has been read.
    pub fn cached(&self, level: Level, cpu: u32) -> Option<u32> {
        let entry = self.cache.0[level as usize][cpu as usize].load(Acquire);
        u32::from(entry).checked_sub(1).filter(|_| entry != MISSING)
    }

    pub fn cache_size(&self, level: Level, cpu: u32) -> Option<usize> {
        parse_size(fs::read_to_string(self.cache_directory(level, cpu)?.join("size")).ok()?.trim())
    }

    fn read_cpus(&self, level: Level, cpu: u32) -> Option<CpuSet> {
        let directory = self.root.join(format!("cpu{cpu}"));
        let file = match level {
            Level::Package => directory.join("topology/core_siblings_list"),
            Level::Core => directory.join("topology/thread_siblings_list"),
            Level::NumaNode => {
                let mut entries = fs::read_dir(directory).ok()?.flatten();
                entries
                    .find(|it| it.file_name().as_encoded_bytes().starts_with(b"node"))?
                    .path()
                    .join("cpulist")
            }
            _ => self.cache_directory(level, cpu)?.join("shared_cpu_list"),
        };
        CpuSet::parse(&fs::read_to_string(file).ok()?)
    }

    fn cache_directory(&self, level: Level, cpu: u32) -> Option<PathBuf> {
        let (number, usual_index) = match level {
            Level::L1Cache => ("1", 0),
            Level::L2Cache => ("2", 2),
            Level::L3Cache => ("3", 3),
            _ => return None,
        };
        let indices = [usual_index].into_iter().chain((0..6).filter(|&index| index != usual_index));
        indices
            .map(|index| self.root.join(format!("cpu{cpu}/cache/index{index}")))
            .find(|directory| fs::read_to_string(directory.join("level")).is_ok_and(|it| it.trim() == number))
    }
}
