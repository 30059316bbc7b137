//! The hardware that this process may run on. It is read from sysfs each time that a user asks.

use std::fs;

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::Info;

/// The names are hwloc's, which the standard's examples and other MPIs use.
const PROVIDER: &str = "hwloc://";

/// A type of hardware resource.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Resource {
    Machine,
    Package,
    NumaNode,
    Cache(u8),
    Core,
    HardwareThread,
}

impl Resource {
    /// Instances on one host are numbered below this.
    pub const MAX_INSTANCES: u32 = CpuSet::MAX_CPU as u32;

    /// From the largest to the smallest.
    pub const ALL: [Self; 8] = [
        Self::Machine,
        Self::Package,
        Self::NumaNode,
        Self::Cache(3),
        Self::Cache(2),
        Self::Cache(1),
        Self::Core,
        Self::HardwareThread,
    ];

    /// The type with a name, in either case and with or without its provider.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        match name.strip_prefix(PROVIDER).unwrap_or(&name) {
            "mpi_shared_memory" => Some(Self::Machine),
            "socket" => Some(Self::Package),
            "hwthread" => Some(Self::HardwareThread),
            bare => Self::ALL.into_iter().find(|it| it.name()[PROVIDER.len()..].eq_ignore_ascii_case(bare)),
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Cache(level) => format!("{PROVIDER}L{level}Cache"),
            Self::NumaNode => format!("{PROVIDER}NUMANode"),
            Self::HardwareThread => format!("{PROVIDER}PU"),
            Self::Machine | Self::Package | Self::Core => format!("{PROVIDER}{self:?}"),
        }
    }

    /// A number for the one instance that the calling thread is restricted to, if it is.
    pub fn instance(self) -> Option<u32> {
        if let Self::Machine = self {
            return Some(0);
        }
        let allowed = sched_getaffinity(None).ok()?;
        let mut instances =
            (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).map(|cpu| self.around(cpu));
        let first = instances.next()??;
        instances.all(|other| other == Some(first)).then_some(first)
    }

    /// The instance that holds a CPU. Most go by the number of their first CPU.
    fn around(self, cpu: usize) -> Option<u32> {
        let directory = format!("/sys/devices/system/cpu/cpu{cpu}");
        let first_number = |file: &str| -> Option<u32> {
            let text = fs::read_to_string(format!("{directory}/{file}")).ok()?;
            text.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
        };
        match self {
            Self::Machine => Some(0),
            Self::Package => first_number("topology/core_siblings_list"),
            Self::NumaNode => fs::read_dir(&directory)
                .ok()?
                .find_map(|entry| entry.ok()?.file_name().to_str()?.strip_prefix("node")?.parse().ok()),
            Self::Cache(level) => {
                let mut levels = (0..).map_while(|index| first_number(&format!("cache/index{index}/level")));
                let index = levels.position(|found| found == level.into())?;
                first_number(&format!("cache/index{index}/shared_cpu_list"))
            }
            Self::Core => first_number("topology/thread_siblings_list"),
            Self::HardwareThread => Some(cpu as u32),
        }
    }
}

/// `MPI_Get_hw_resource_info`
pub fn hardware_info() -> Info {
    Resource::ALL.iter().map(|it| (it.name(), it.instance().is_some().to_string())).collect()
}
