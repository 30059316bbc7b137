//! Keeping the pinned jobs of a host off each other's CPUs.
//!
//! A job claims a place by binding an abstract socket name, which vanishes with the process.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use tutti_topology::{CpuSet, Level, Synthetic, Topology};

/// The places of one job, which it holds until this is dropped.
#[derive(Default)]
pub(crate) struct Claims {
    presented: Option<Synthetic>,
    cpus: HashMap<u32, UnixDatagram>,
    shared: Vec<UnixDatagram>,
}

impl Claims {
    pub fn new(presented: Option<Synthetic>) -> Self {
        Self { presented, ..Self::default() }
    }

    /// Takes all of these CPUs, unless another job has one.
    pub fn take_exclusive(&mut self, cpus: CpuSet) -> bool {
        let new = cpus.iter().filter(|cpu| !self.cpus.contains_key(cpu));
        let claims: io::Result<Vec<_>> =
            new.map(|cpu| Ok((cpu, self.claim(&format!("cpu-{cpu}"))?))).collect();
        claims.map(|claims| self.cpus.extend(claims)).is_ok()
    }

    /// Takes up to `count` instances of a level that jobs share. Each job in one holds a number there, and those with the
    /// lowest free numbers come first.
    pub fn take_least_used(
        &mut self,
        level: Level,
        mut places: Vec<CpuSet>,
        count: usize,
    ) -> io::Result<Vec<CpuSet>> {
        let (host, mut taken, mut number) = (Topology::new(self.presented), Vec::new(), 0);
        while !places.is_empty() {
            for cpus in std::mem::take(&mut places) {
                if taken.len() == count {
                    return Ok(taken);
                }
                let instance = host.common_instance(level, cpus).unwrap_or(0);
                match self.claim(&format!("{level:?}-{instance}-{number}")) {
                    Ok(claim) => {
                        self.shared.push(claim);
                        taken.push(cpus);
                    }
                    Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => places.push(cpus),
                    Err(cause) => return Err(cause),
                }
            }
            number += 1;
        }
        Ok(taken)
    }

    /// Jobs on a presented host compete only with those on the same one, under the same name.
    fn claim(&self, name: &str) -> io::Result<UnixDatagram> {
        let hash = |host| {
            format!("{:x}-", BuildHasherDefault::<DefaultHasher>::new().hash_one((host, tutti_sys::host())))
        };
        let name = format!("tutti-{}{name}", self.presented.map(hash).unwrap_or_default());
        UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?)
    }
}
