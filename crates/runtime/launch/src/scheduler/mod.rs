//! The batch job that this process is in: its hosts, and how to start a program on them.

mod flux;
pub(crate) mod slurm;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tutti_error::{Result, ensure, error};
use tutti_pmi::Host;

use crate::options::{hints, hosts};
use crate::start::host_variables::is_about_devices;

/// Variables that name a host file, even in an allocation: MPICH's and Intel MPI's.
const HOST_FILES: [&str; 2] = ["HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE"];

/// Those that count only outside one: Open MPI 5's and 4's.
const DEFAULT_HOST_FILES: [&str; 2] = ["PRTE_MCA_prte_default_hostfile", "OMPI_MCA_orte_default_hostfile"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Scheduler {
    Flux,
    Slurm,
    /// PBS Professional and OpenPBS.
    Pbs,
    Torque,
    Lsf,
    /// Sun's, and all that descend from it.
    GridEngine,
}

/// The hosts of a batch job, with a slot for each task.
#[derive(Clone)]
pub(crate) struct Allocation {
    pub scheduler: Scheduler,
    pub hosts: Vec<Host>,
    /// Under Flux, the rank of each host's broker.
    pub brokers: Vec<usize>,
}

/// A variable's value, unless it is unset or empty.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Where programs run that name no hosts. With none, they run here.
pub fn default_hosts() -> Result<Vec<Host>> {
    let first_file = |names: [&str; 2]| names.into_iter().find_map(|name| host_file(name, &variable));
    let allocation = || Allocation::current().clone().transpose().map(|it| Ok(it?.hosts));
    first_file(HOST_FILES)
        .or_else(allocation)
        .or_else(|| first_file(DEFAULT_HOST_FILES))
        .unwrap_or(Ok(Vec::new()))
}

/// The hosts of the allocation that these variables describe.
pub fn hosts_in(lookup: impl Fn(&str) -> Option<String>) -> Result<Vec<Host>> {
    Ok(Allocation::find(&lookup)?.map(|allocation| allocation.hosts).unwrap_or_default())
}

/// The variables that this host has given its agent. `flux exec` passes on only its caller's, while the job's GPUs on
/// a host are named in those of the host's broker.
pub(crate) fn agents_variables() -> Vec<(OsString, OsString)> {
    let broker = flux::brokers_variables().into_iter().filter(|(name, _)| is_about_devices(name));
    env::vars_os().chain(broker).collect()
}

impl Allocation {
    /// That of this process, if any.
    pub fn current() -> &'static Result<Option<Self>> {
        static CURRENT: LazyLock<Result<Option<Allocation>>> = LazyLock::new(|| Allocation::find(&variable));
        &CURRENT
    }

    /// Flux comes first, as it runs inside the others' jobs. Slurm's wrappers for PBS set that one's variables too.
    fn find(lookup: Lookup) -> Result<Option<Self>> {
        if let Some(allocation) = flux::allocation(lookup)? {
            return Ok(Some(allocation));
        }
        let pbs = if lookup("PBS_NUM_PPN").is_some() { Scheduler::Torque } else { Scheduler::Pbs };
        let found = (slurm::hosts(lookup).map(|hosts| (Scheduler::Slurm, hosts)))
            .or_else(|| Some((pbs, host_file("PBS_NODEFILE", lookup)?)))
            .or_else(|| Some((Scheduler::Lsf, lsf_hosts(lookup)?)))
            .or_else(|| Some((Scheduler::GridEngine, host_file("PE_HOSTFILE", lookup)?)));
        let Some((scheduler, hosts)) = found else { return Ok(None) };
        // A node file has a line for each slot.
        let merged = |same: &[Host]| Host { name: same[0].name.clone(), slots: hosts::slots(same) };
        let hosts = hosts?.chunk_by(|one, next| one.name == next.name).map(merged).collect();
        Ok(Some(Self { scheduler, hosts, brokers: Vec::new() }))
    }
}

fn host_file(name: &str, lookup: Lookup) -> Option<Result<Vec<Host>>> {
    Some(hosts::read_file(Path::new(&lookup(name)?)).map_err(|cause| error!(Arg, "{name}: {cause}")))
}

/// LSF leaves the list out if it would be very long, and the file is only on the job's first host.
fn lsf_hosts(lookup: Lookup) -> Option<Result<Vec<Host>>> {
    const LIST: &str = "LSB_MCPU_HOSTS";
    let Some(list) = lookup(LIST) else { return host_file("LSB_DJOB_HOSTFILE", lookup) };
    let host = |pair: &[&str]| {
        ensure!(pair.len() == 2, Arg, "\"{:.80}\" is not followed by its number of slots", pair[0]);
        hosts::check_name(pair[0])?;
        Ok(Host { name: pair[0].into(), slots: hints::count(pair[1])? })
    };
    let hosts: Result<_> = Vec::from_iter(list.split_whitespace()).chunks(2).map(host).collect();
    Some(hosts.map_err(|cause| error!(Arg, "{LIST}: {cause}")))
}
