//! Jobs on several hosts, which are namespaces with real daemons.

mod launch;
mod networks;
mod other_launchers;
