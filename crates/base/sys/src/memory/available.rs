//! How much more memory this process can touch before the kernel would kill for it.

use std::fs::read_to_string;
use std::path::Path;

/// Where one version of cgroups keeps its figures.
struct Controller {
    /// Its name in `/proc/self/cgroup`.
    name: &'static str,
    root: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The lines of `memory.stat` that count cached files, which the kernel can drop.
    caches: [&'static str; 2],
}

const CONTROLLERS: [Controller; 2] = [
    Controller {
        name: "",
        root: "/sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        caches: ["active_file", "inactive_file"],
    },
    Controller {
        name: "memory",
        root: "/sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        caches: ["total_active_file", "total_inactive_file"],
    },
];

/// The sum of the numbers on the lines that start with these keys.
fn sum_of(file: &Path, keys: [&str; 2]) -> Option<u64> {
    let figure = |line: &str| {
        let mut words = line.split_whitespace();
        words.next().filter(|key| keys.contains(key)).and_then(|_| words.next()?.parse::<u64>().ok())
    };
    read_to_string(file).ok()?.lines().filter_map(figure).reduce(u64::saturating_add)
}

impl Controller {
    fn available_in(&self, group: &Path) -> Option<u64> {
        let number = |file| read_to_string(group.join(file)).ok()?.trim().parse::<u64>().ok();
        let (limit, usage) = (number(self.limit)?, number(self.usage)?);
        Some(limit.saturating_sub(usage.saturating_sub(sum_of(&group.join("memory.stat"), self.caches)?)))
    }

    /// The least that is available in this process's group and those above it.
    fn available(&self, memberships: &str) -> Option<u64> {
        let mut groups = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        let (_, own) = groups.find(|(names, _)| names.split(',').any(|name| name == self.name))?;
        Path::new(own)
            .ancestors()
            .filter_map(|group| self.available_in(&Path::new(self.root).join(group)))
            .min()
    }
}

/// The bytes that the host and this process's cgroup can spare, if the system tells.
pub fn available() -> Option<u64> {
    let system = sum_of(Path::new("/proc/meminfo"), ["MemAvailable:", "SwapFree:"]).map(|kib| kib << 10);
    let memberships = read_to_string("/proc/self/cgroup").unwrap_or_default();
    CONTROLLERS.iter().filter_map(|controller| controller.available(&memberships)).chain(system).min()
}
