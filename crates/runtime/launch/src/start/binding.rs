//! Pinning this host's ranks of a job, on the real host or a presented one.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use tutti_error::Result;
use tutti_pmi::Launch;
use tutti_settings::Settings;
use tutti_topology::{CpuSet, Synthetic, Topology};

use crate::placement::Placement;
use crate::placement::claims::Claims;
use crate::placement::cpus::{Layout, LocalRank};
use crate::placement::hosts::Capacity;

/// The variable that presents a host.
const TOPOLOGY: &str = "TUTTI_TOPOLOGY";

const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";

/// The [`TOPOLOGY`] of the first program's ranks.
pub(crate) fn topology_variable(launch: &Launch) -> Option<&OsString> {
    launch.programs.first().and_then(|program| program.variable(TOPOLOGY, &launch.env))
}

/// The host that a value of [`TOPOLOGY`] presents, if any.
pub(crate) fn presented_host(value: Option<&OsString>) -> Result<Option<Synthetic>> {
    let settings = Settings::from_lookup(|name| value.cloned().filter(|_| name == TOPOLOGY))?;
    Ok(settings.topology.map(Synthetic::unpinned))
}

/// What this host can take. If the placement does not fit it at all, [`Pinning::new`] will say why.
pub(crate) fn capacity(placement: &Placement, topology: Option<&OsString>) -> Capacity {
    let layout = presented_host(topology).and_then(|host| Layout::new(placement, Topology::new(host)));
    layout.map_or(Capacity { objects: 1, units: 1, cycle: 1 }, |layout| layout.capacity())
}

/// A program's values of the variables of which each of its ranks gets a version of its own.
pub(crate) struct Templates {
    topology: Option<String>,
    /// How many GPUs each rank gets, and which the host has if a variable lists them.
    gpus: Option<(usize, Option<String>)>,
}

impl Templates {
    /// Takes them out of the program's variables.
    pub fn take(placement: &Placement, env: &mut BTreeMap<OsString, OsString>) -> Self {
        let mut take = |name: &str| Some(env.remove(OsStr::new(name))?.to_string_lossy().into_owned());
        Self {
            topology: placement.pins().then(|| take(TOPOLOGY)).flatten(),
            gpus: placement.gpus_per_rank.map(|count| (count as usize, take(VISIBLE_GPUS))),
        }
    }
}

/// The places of one job, which it holds until this is dropped.
#[derive(Default)]
pub(crate) struct Pinning {
    presented: Option<Synthetic>,
    places: Vec<Option<CpuSet>>,
    _claims: Claims,
}

impl Pinning {
    /// `ranks` has each rank with the number of its program.
    pub fn new(placement: &Placement, launch: &Launch, ranks: &[(u32, usize)]) -> Result<Self> {
        let presented = presented_host(topology_variable(launch))?;
        // The kernel does not tell the CPUs of a very large host.
        if !placement.pins() || Topology::new(presented).affinity().count() == 0 {
            return Ok(Self::default());
        }
        let mut local = Vec::new();
        for same in ranks.chunk_by(|a, b| a.1 == b.1) {
            // A list gives the numbers for nested regions.
            let value = launch.programs[same[0].1].variable("OMP_NUM_THREADS", &launch.env);
            let threads = value.and_then(|list| list.to_str()?.split(',').next()?.trim().parse::<u16>().ok());
            let threads = threads.unwrap_or(1).max(1).into();
            local.extend(same.iter().map(|&(rank, program)| LocalRank { rank, program, threads }));
        }
        let mut claims = Claims::new(presented);
        let places = Layout::new(placement, Topology::new(presented))?.pin(&local, &mut claims)?;
        Ok(Self { presented, places, _claims: claims })
    }

    fn cpus(&self, index: usize) -> Option<CpuSet> {
        *self.places.get(index)?
    }

    /// The CPUs to tell the kernel.
    pub fn real_cpus(&self, index: usize) -> Option<Vec<usize>> {
        self.cpus(index).map(|cpus| Topology::new(self.presented).real_cpus(cpus))
    }

    /// A rank's own versions of its program's variables.
    pub fn variables(
        &self,
        index: usize,
        templates: &Templates,
    ) -> impl Iterator<Item = (&'static str, String)> {
        // The kernel cannot tell a rank its presented CPUs.
        let unpinned = || Topology::new(self.presented).affinity();
        let word = self.presented.map(|_| Synthetic::pinning_word(self.cpus(index).unwrap_or_else(unpinned)));
        let topology = templates.topology.as_ref().map(|host| format!("{host} {}", word.unwrap_or_default()));
        let gpus = templates.gpus.as_ref().map(|(count, visible)| match visible {
            Some(list) => {
                let all = Vec::from_iter(list.split(','));
                Vec::from_iter((index * count..).take(all.len().min(*count)).map(|gpu| all[gpu % all.len()]))
                    .join(",")
            }
            None => Vec::from_iter((index * count..).take(*count).map(|gpu| gpu.to_string())).join(","),
        });
        [(TOPOLOGY, topology), (VISIBLE_GPUS, gpus)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
    }

    /// Such as `pinned to CPUs [0, 8]`.
    pub fn describe(&self, index: usize) -> String {
        let pinned = |cpus: CpuSet| format!("pinned to CPUs {:?}", Vec::from_iter(cpus.iter()));
        self.cpus(index).map_or("not pinned".to_owned(), pinned)
    }
}
