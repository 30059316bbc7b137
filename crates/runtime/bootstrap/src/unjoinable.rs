//! Launchers that start many processes but give them no way to meet. Each would run as rank 0 of 1.

use std::env;

use tutti_error::{Result, bail};
use tutti_pmi::variable;

use crate::descendants;

/// Each launcher's variable for the number of ranks, its name, and what to do.
const LAUNCHERS: [(&str, &str, &str); 3] = [
    (variable::SIZE, "a launcher that gave no PMI_FD", "use Tutti's mpiexec"),
    (variable::OPEN_MPI_SIZE, "Open MPI's mpiexec", "let the PMIX_ variables through to the program"),
    ("SLURM_STEP_NUM_TASKS", "srun without PMI", "use srun --mpi=pmi2 or srun --mpi=pmix"),
];

/// The size of the job, as far as a launcher's variables tell.
pub(crate) fn claimed_size() -> Option<u32> {
    LAUNCHERS.iter().find_map(|(name, ..)| env::var(name).ok()?.parse().ok())
}

/// For a process that has found no launcher to join.
pub(crate) fn refuse() -> Result {
    if env::var_os("PMI_PORT").is_some() {
        bail!(
            Other,
            "started by a launcher that gave PMI_PORT, which cannot be joined: use Hydra without -pmi-port"
        );
    }
    // A rank's child still has most of its launcher's variables.
    if descendants::comes_from_a_rank() {
        return Ok(());
    }
    // Tutti's launcher sets Open MPI's variables too, and they stay when a wrapper unsets `PMI_*` to run alone.
    let is_left_over = |name| name == variable::OPEN_MPI_SIZE && env::var_os(variable::LOCAL_SIZE).is_some();
    for (name, launcher, advice) in LAUNCHERS.into_iter().filter(|&(name, ..)| !is_left_over(name)) {
        if let Some(size @ 2..) = env::var(name).ok().and_then(|size| size.parse::<u32>().ok()) {
            bail!(
                Other,
                "started by {launcher} as one of {size} ranks ({name}), which cannot be joined: {advice}"
            );
        }
    }
    Ok(())
}
