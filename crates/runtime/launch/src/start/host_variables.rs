//! The variables that describe one host. A rank has them from its own host's agent, and all others from `mpiexec`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Serialize};

use crate::scheduler::{Allocation, variable};

/// In these lists, a name that ends in `*` stands for all that begin so.
///
/// Only a scheduler sets these, for one host or for one task on it.
const SCHEDULERS: &str = "SLURMD_* SLURM_NODEID SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID SLURM_STEP_ID \
    SLURM_STEPID SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_JOB_GPUS SLURM_STEP_GPUS SLURM_SHARDS_ON_NODE \
    SLURM_TOPOLOGY_ADDR* PBS_NODENUM PBS_VNODENUM PBS_TASKNUM PBS_MOMPORT LSB_BIND_* LSF_PM_TASKID SGE_BINDING \
    SGE_HGR_* SGE_JOB_SPOOL_DIR";

/// A scheduler may set these, and so may the user.
const GPUS: &str = "CUDA_VISIBLE_DEVICES* NVIDIA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES \
    GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK";
const OTHER_DEVICES: &str = "CUDA_MPS_* NVIDIA_IMEX_CHANNELS SLINGSHOT_*";
const PATHS: &str = "TMPDIR FLUX_URI";

/// Shells set these to the name of their host.
const NAMES: [&str; 2] = ["HOSTNAME", "HOST"];

/// Any of these shows that the scheduler has given this job GPUs. PBS only shows it by naming them by their ids.
const GPU_GRANTS: [&str; 6] = [
    "SLURM_GPUS_ON_NODE",
    "SLURM_JOB_GPUS",
    "SLURM_STEP_GPUS",
    "CUDA_VISIBLE_DEVICES_ORIG",
    "SGE_HGR_gpu",
    "SGE_HGR_GPU",
];

fn is_in(list: &str, name: &OsStr) -> bool {
    let matches = |entry: &str| match entry.strip_suffix('*') {
        Some(start) => name.as_encoded_bytes().starts_with(start.as_bytes()),
        None => name == entry,
    };
    list.split(' ').any(matches)
}

/// Whether a variable may name the job's share of a host's GPUs or network adapters.
pub(crate) fn is_about_devices(name: &OsStr) -> bool {
    is_in(GPUS, name) || is_in(OTHER_DEVICES, name)
}

/// What `mpiexec` knows of who has set them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HostVariables {
    /// Those that the command line sets for every host.
    explicit: Vec<OsString>,
    /// The name of its host.
    origin: String,
    is_in_allocation: bool,
    has_granted_gpus: bool,
}

impl HostVariables {
    pub fn new(explicit: &[OsString]) -> Self {
        let is_in_allocation = matches!(Allocation::current(), Ok(Some(_)));
        let has_ids = variable("CUDA_VISIBLE_DEVICES")
            .is_some_and(|it| it.starts_with("GPU-") || it.starts_with("MIG-"));
        let has_granted_gpus =
            is_in_allocation && (has_ids || GPU_GRANTS.into_iter().any(|name| variable(name).is_some()));
        Self { explicit: explicit.into(), origin: tutti_sys::host(), is_in_allocation, has_granted_gpus }
    }

    /// Whether another host's value would be wrong for certain.
    fn stays_behind(&self, name: &OsStr) -> bool {
        is_in(SCHEDULERS, name) || self.is_granted(name)
    }

    /// Whether it names the GPUs that the scheduler has given the job on one host.
    pub fn is_granted(&self, name: &OsStr) -> bool {
        self.has_granted_gpus && is_in(GPUS, name)
    }

    /// Whether a host's own value counts, if it has one.
    fn is_taken_from_host(&self, name: &OsStr) -> bool {
        is_in(SCHEDULERS, name) || self.is_in_allocation && (is_about_devices(name) || is_in(PATHS, name))
    }

    /// Turns the variables of a job into those for the host whose agent has `own`.
    pub fn adapt(
        &self,
        job: &[(OsString, OsString)],
        own: &[(OsString, OsString)],
    ) -> Vec<(OsString, OsString)> {
        let is_free = |name: &OsString| !self.explicit.contains(name);
        let mut env: BTreeMap<_, _> = job.iter().cloned().collect();
        env.retain(|name, _| !(is_free(name) && self.stays_behind(name)));
        env.extend(own.iter().filter(|(name, _)| is_free(name) && self.is_taken_from_host(name)).cloned());
        // Compilers and scripts use these names for other things too.
        let here = tutti_sys::host();
        for (name, value) in env.iter_mut().filter(|_| here != self.origin) {
            if NAMES.iter().any(|it| it == name) && *value == *self.origin && is_free(name) {
                *value = here.clone().into();
            }
        }
        env.into_iter().collect()
    }
}
