//! Jobs on several hosts, which are namespaces with real daemons.

mod networks;
mod sandbox;
