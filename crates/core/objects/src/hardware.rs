//! The names of hardware resources, and which of them this process is restricted to.

use tutti_error::Result;
use tutti_settings::Settings;
use tutti_topology::{Level, Topology};

use crate::Info;

/// The names are hwloc's, which the standard's examples and other MPIs use.
const PROVIDER: &str = "hwloc://";

pub(crate) fn name_of(level: Level) -> String {
    match level {
        Level::NumaNode => format!("{PROVIDER}NUMANode"),
        Level::HardwareThread => format!("{PROVIDER}PU"),
        _ => format!("{PROVIDER}{level:?}"),
    }
}

/// The level with a name, in either case and with or without its provider.
pub(crate) fn level_named(name: &str) -> Option<Level> {
    let name = name.to_ascii_lowercase();
    match name.strip_prefix(PROVIDER).unwrap_or(&name) {
        "mpi_shared_memory" => Some(Level::Machine),
        "socket" => Some(Level::Package),
        "hwthread" => Some(Level::HardwareThread),
        bare => Level::ALL.into_iter().find(|&it| name_of(it)[PROVIDER.len()..].eq_ignore_ascii_case(bare)),
    }
}

/// The one instance of a level that the calling thread is restricted to, if it is.
pub(crate) fn own_instance(settings: &Settings, level: Level) -> Option<u32> {
    let host = Topology::new(settings.topology);
    if level == Level::Machine { Some(0) } else { host.common_instance(level, host.affinity()) }
}

/// `MPI_Get_hw_resource_info`, which may be called before any session is open.
pub fn hardware_info() -> Result<Info> {
    let settings = Settings::from_env()?;
    Ok(Level::ALL
        .iter()
        .map(|&it| (name_of(it), own_instance(&settings, it).is_some().to_string()))
        .collect())
}
