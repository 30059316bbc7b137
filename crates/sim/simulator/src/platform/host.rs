//! What a file says of a host. A cluster's hosts share one description.

use std::sync::{Arc, OnceLock};

use tutti_sim_protocol::{Overhead, Overheads, Profile};

/// What a host computes with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Processor {
    /// Of one core, in flop/s.
    pub speed: f64,
    /// How many cores there are.
    pub cores: u32,
}

/// A host's `<disk>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Disk {
    /// Its id.
    pub name: String,
    /// In bytes/s.
    pub read_bandwidth: f64,
    /// Likewise.
    pub write_bandwidth: f64,
    /// The folder that it holds.
    pub mount: Option<String>,
}

/// A disk of another host, which a host's `remote_disk` property names.
#[derive(Clone, Debug, PartialEq)]
pub struct RemoteDisk {
    /// The folder that it holds.
    pub mount: String,
    /// Its id.
    pub disk: String,
    /// The name of its host.
    pub host: String,
}

/// The watts that a host draws in its power state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wattage {
    /// While it is off.
    pub off: f64,
    /// While no core computes.
    pub idle: f64,
    /// At the least load above none.
    pub epsilon: f64,
    /// While all cores compute.
    pub full: f64,
}

/// A host, but for its name and its place.
#[derive(Clone, Debug)]
pub struct Host {
    /// In its power state.
    pub processor: Processor,
    /// In the file's order.
    pub disks: Vec<Disk>,
    /// The other host's disk that it uses.
    pub remote_disk: Option<RemoteDisk>,
    /// Multiplies its speed.
    pub speed_profile: Option<Arc<Profile>>,
    /// It is off while this is 0.
    pub state_profile: Option<Arc<Profile>>,
    /// Without this, its energy is not counted.
    pub wattage: Option<Wattage>,
    /// Its own `smpi/os`, `smpi/ois` and `smpi/or`.
    pub(super) own_overheads: [Option<Overhead>; 3],
    /// Those and the platform's. It is filled on first use, since settings may follow the file.
    pub(super) overheads: OnceLock<Overheads>,
}

impl Host {
    pub(super) fn overheads<'a>(&'a self, common: &'a Overheads) -> &'a Overheads {
        let [send, isend, receive] = &self.own_overheads;
        if send.is_none() && isend.is_none() && receive.is_none() {
            return common;
        }
        self.overheads.get_or_init(|| {
            let mut all = common.clone();
            for (place, own) in [(&mut all.send, send), (&mut all.isend, isend), (&mut all.receive, receive)]
            {
                own.as_ref().inspect(|own| place.clone_from(own));
            }
            all
        })
    }
}
