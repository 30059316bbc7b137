//! Jobs on several hosts, which are namespaces with real daemons.

mod dead_ranks;
mod fault_tolerance;
mod files;
mod launch;
mod networks;
mod other_launchers;
mod schedulers;
