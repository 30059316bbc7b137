//! Jobs on several hosts, which are namespaces with real daemons.

mod files;
mod launch;
mod networks;
mod other_launchers;
mod schedulers;
