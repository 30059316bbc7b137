//! A host that is described in words, such as `package:2 l3:4 core:2 pu:2`.

use std::str::FromStr;

use crate::{CpuSet, Level, MAX_CPUS, parse_size};

/// A host whose instances of each level are all alike. As Linux does on x86, it numbers the first threads of all cores, then
/// the second ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Synthetic {
    /// How many instances of each level the whole host has.
    totals: [u32; Level::ALL.len()],
    l2_size: usize,
    l3_size: usize,
    /// The launcher's affinity.
    pub(crate) allowed: CpuSet,
    /// This process's affinity, if the launcher has pinned it.
    pub(crate) pinned: Option<CpuSet>,
    pub(crate) quota: Option<u32>,
}

impl Synthetic {
    /// The word by which a launcher adds to a description that a process is pinned to `cpus`.
    pub fn pinning_word(cpus: CpuSet) -> String {
        format!("pinned:{cpus}")
    }

    /// The host as the launcher sees it.
    pub fn unpinned(self) -> Self {
        Self { pinned: None, ..self }
    }

    pub(crate) fn instance(&self, level: Level, cpu: u32) -> u32 {
        let cores = self.totals[Level::Core as usize];
        let (core, cores_in_each) = (cpu % cores, cores / self.totals[level as usize]);
        core - core % cores_in_each
    }

    pub(crate) fn cache_size(&self, level: Level) -> Option<usize> {
        match level {
            Level::L2Cache => Some(self.l2_size),
            Level::L3Cache => Some(self.l3_size),
            _ => None,
        }
    }
}

impl FromStr for Synthetic {
    /// What would have been right.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "auto, or counts of package, numa, l3, l2, core and pu, such as \"package:2 core:8 pu:2\"";
        const ORDER: &str =
            "in the order package, numa and l3 either way, l2, core, pu, with each at most once";
        const CPUS: &str = "a host whose cpus: lists some of its own hardware threads, such as cpus:0-3,8";
        const SIZE: &str = "a host with sizes from 1K to 1024G, for l2 and l3 only, such as l3:2(size=32M)";
        let count = |text: &str| {
            text.parse()
                .ok()
                .filter(|&count: &u32| count > 0)
                .ok_or("a host whose counts are whole numbers from 1 on")
        };

        let (mut named, mut total, mut last) = ([None; Level::ALL.len()], 1_u32, Level::Machine);
        let (mut l2_size, mut l3_size, mut allowed, mut pinned, mut quota) =
            (1 << 20, 32 << 20, None, None, None);
        for word in text.to_ascii_lowercase().split_whitespace() {
            let (name, value) = word.split_once(':').ok_or(FORM)?;
            let level = match name {
                "package" => Level::Package,
                "numa" => Level::NumaNode,
                "l3" => Level::L3Cache,
                "l2" => Level::L2Cache,
                "core" => Level::Core,
                "pu" => Level::HardwareThread,
                "cpus" | "pinned" => {
                    *if name == "cpus" { &mut allowed } else { &mut pinned } =
                        Some(CpuSet::parse(value).ok_or(CPUS)?);
                    continue;
                }
                "quota" => {
                    quota = Some(count(value)?);
                    continue;
                }
                _ => return Err(FORM),
            };
            let is_in_order = level > last || (last, level) == (Level::L3Cache, Level::NumaNode);
            if !is_in_order || named[level as usize].is_some() {
                return Err(ORDER);
            }
            let (value, size) =
                value.split_once('(').map_or((value, None), |(value, size)| (value, Some(size)));
            if let Some(size) = size {
                let bytes = size.strip_prefix("size=").and_then(|size| parse_size(size.strip_suffix(')')?));
                match (level, bytes.filter(|&bytes| (1 << 10..=1 << 40).contains(&(bytes as u64)))) {
                    (Level::L2Cache, Some(bytes)) => l2_size = bytes,
                    (Level::L3Cache, Some(bytes)) => l3_size = bytes,
                    _ => return Err(SIZE),
                }
            }
            total = total.saturating_mul(count(value)?);
            (named[level as usize], last) = (Some(total), level);
        }
        if total > MAX_CPUS {
            return Err("a host of at most 1024 hardware threads");
        }

        // A level that is left out has one instance in each larger one, but each core has its own L2 and L1 cache.
        let cores = named[..=Level::Core as usize].iter().flatten().copied().max().unwrap_or(1);
        let mut totals = [1; Level::ALL.len()];
        for (index, level) in Level::ALL.into_iter().enumerate().skip(1) {
            totals[index] =
                named[index].unwrap_or(if level > Level::L3Cache { cores } else { totals[index - 1] });
        }
        let all = (0..total).collect();
        if [allowed, pinned].iter().flatten().any(|cpus| cpus.without(all).count() > 0) {
            return Err(CPUS);
        }
        Ok(Self { totals, l2_size, l3_size, allowed: allowed.unwrap_or(all), pinned, quota })
    }
}
