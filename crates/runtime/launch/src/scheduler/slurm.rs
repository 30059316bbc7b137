//! The nodes of a Slurm allocation, and the one step that starts the agents on them.

use std::iter;
use std::ops::RangeInclusive;
use std::process::{Command, Stdio};

use tutti_error::{Result, error};
use tutti_pmi::Host;

use super::{Lookup, variable};
use crate::options::hosts::{MAX_ENTRIES as MAX_NODES, check_name};
use crate::options::{hints, ranges};

const NODES: &str = "SLURM_JOB_NODELIST";

/// Inside a step, the first may describe only some of the nodes.
const SLOTS: [&str; 2] = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"];

/// The step shares all the job's CPUs with any other.
const STEP: [&str; 9] = [
    "--ntasks-per-node=1",
    "--overlap",
    "--whole",
    "--cpu-bind=none",
    "--mpi=none",
    "--export=ALL",
    "--input=none",
    "--wait=0",
    "--job-name=tutti-agent",
];

/// An agent fails only if it cannot start or call back, or is lost. Only a fault-tolerant launch goes on then.
const ENDS_AT_FAILURE: &[&str] = &["--kill-on-bad-exit=1"];
const SURVIVES_FAILURE: &[&str] = &["--kill-on-bad-exit=0", "--no-kill"];

/// From 23.11 on, Slurm has steps for launchers, which get all that the job has on their nodes. It puts the flag in
/// these variables for other MPIs.
const EXTERNAL: &str = "--external-launcher";
const EXTERNAL_HINTS: [&str; 4] = [
    "PRTE_MCA_plm_slurm_args",
    "OMPI_MCA_plm_slurm_args",
    "HYDRA_LAUNCHER_EXTRA_ARGS",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS",
];

/// An ordinary step repeats the job's request for GPUs, which with one of these fails or gets too few. Slurm does not
/// count a step's GPUs by socket, so it answers such a request with all that the job has on each node.
const GPUS_NOT_BY_NODE: [&str; 3] = ["SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU"];
const ALL_GPUS: [&str; 2] = ["--gpus-per-socket=1", "--sockets-per-node=1"];

/// How the variables begin that `srun` reads as options, after `SLURM_` or `SRUN_`, and that are meant for a step
/// of ranks: its size, its resources and its streams.
const OPTIONS_FOR_RANKS: &str = "ARBITRARY_NODELIST BCAST CPU_BIND CPUS_PER_ DISTRIBUTION ERROR EXACT EXCLUSIVE GPU_BIND \
    GPUS GRES HINT HOSTFILE INPUT JOB_GPUS JOB_NUM_NODES LABELIO MEM_ NCORES_ NNODES NPROCS NSOCKETS_ NTASKS OUTPUT \
    SRUN_MULTI STDERRMODE STDINMODE STDOUTMODE THREADS TRES_";

pub(super) fn hosts(lookup: Lookup) -> Option<Result<Vec<Host>>> {
    let list = lookup(NODES).filter(|list| !list.is_empty())?;
    let Some(names) = ranges::expand(&list).filter(|all| all.iter().all(|name| check_name(name).is_ok()))
    else {
        return Some(Err(error!(
            Arg,
            "{NODES} is \"{list:.80}\", but must be a list such as a[1-4,07],b of up to {MAX_NODES} nodes"
        )));
    };
    let slots =
        SLOTS.iter().filter_map(|name| counts(&lookup(name)?)).find(|slots| slots.len() == names.len());
    let slots = slots.into_iter().flatten().chain(iter::repeat(1));
    Some(Ok(names.into_iter().zip(slots).map(|(name, slots)| Host { name, slots }).collect()))
}

/// The counts in a list such as `4(x3),2`.
fn counts(list: &str) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for entry in list.split(',') {
        let (count, times) =
            entry.strip_suffix(')').and_then(|it| it.split_once("(x")).unwrap_or((entry, "1"));
        let times = times.parse().ok().filter(|&times| times <= MAX_NODES - counts.len())?;
        counts.extend(iter::repeat_n(hints::count(count).ok()?, times));
    }
    Some(counts)
}

/// The ports that a site's firewall leaves open for `srun` on a login node. On a job's own node there is no need to ask.
pub(crate) fn srun_ports() -> Option<RangeInclusive<u16>> {
    if variable("SLURMD_NODENAME").is_some() {
        return None;
    }
    let config = Command::new("scontrol").args(["show", "config"]).stdin(Stdio::null()).output().ok()?.stdout;
    let config = String::from_utf8_lossy(&config);
    let range = config.lines().find_map(|line| line.strip_prefix("SrunPortRange")?.split_once('='))?.1;
    let (first, last) = range.trim().split_once('-')?;
    Some(first.parse().ok()?..=last.parse().ok()?)
}

/// Whether a variable must be kept from the agents' `srun`.
pub(crate) fn is_option_for_ranks(name: &str) -> bool {
    let option = name.strip_prefix("SLURM_").or_else(|| name.strip_prefix("SRUN_"));
    option.is_some_and(|option| OPTIONS_FOR_RANKS.split(' ').any(|start| option.starts_with(start)))
}

/// The flags of an `srun` that has one task on each of these nodes, with all that the job has there.
pub(crate) fn step_flags(nodes: &[&str], is_fault_tolerant: bool) -> Vec<String> {
    let resources: &[&str] =
        if EXTERNAL_HINTS.into_iter().filter_map(variable).any(|it| it.contains(EXTERNAL)) {
            &[EXTERNAL]
        } else if GPUS_NOT_BY_NODE.into_iter().any(|name| variable(name).is_some()) {
            &ALL_GPUS
        } else {
            &[]
        };
    let (count, list) = (nodes.len(), ranges::compress(nodes));
    let size = [format!("--nodes={count}"), format!("--ntasks={count}"), format!("--nodelist={list}")];
    let failure = if is_fault_tolerant { SURVIVES_FAILURE } else { ENDS_AT_FAILURE };
    size.into_iter().chain(STEP.iter().chain(failure).chain(resources).map(|&flag| flag.into())).collect()
}
