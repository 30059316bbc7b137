//! Keeping a rank's identity from the programs that it starts.
//!
//! The rank renames the variables that lead to the launcher. Python and Go may still hand a child a copy that they
//! made earlier, so the rank also sets a [`Marker`], which such a child finds among its ancestors'.

use std::env;
use std::sync::Once;

use tutti_pmi::variable;
use tutti_sys::process::{self, Marker};

use crate::pmix;

/// A rank may have both kinds, if one launcher runs inside another.
const IDENTITY: [&str; 7] = [
    variable::FD,
    variable::RANK,
    variable::SIZE,
    variable::SPAWNED,
    variable::SOCKET,
    pmix::RANK,
    pmix::NAMESPACE,
];

/// Takes the place of `PMI_` in the names of those that only MPI reads. The rank and the size stay, for libraries.
const RENAMED: &str = "PMI_TUTTI_JOINED_";

/// Takes the place of the variable that leads to the launcher, and holds the [`slurm_step`] of that time.
const JOINED: &str = "PMI_TUTTI_JOINED";

/// From now on, the programs that this process starts are not ranks.
pub(crate) fn hide_identity() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        marker().set();
        process::replace_variables(renamed);
    });
}

/// Whether the variables come from a rank that had joined its job, with no `srun` in between.
pub(crate) fn comes_from_a_rank() -> bool {
    env::var(JOINED).is_ok_and(|step| step == slurm_step())
}

fn slurm_step() -> String {
    ["SLURM_JOB_ID", "SLURM_STEP_ID"].map(|name| env::var(name).unwrap_or_default()).join(".")
}

/// Whether a living ancestor is the rank that the variables describe.
pub(crate) fn ancestor_has_joined() -> bool {
    marker().is_in_ancestry()
}

fn marker() -> Marker {
    Marker(format!("tutti-rank-{:.200}", IDENTITY.map(|name| env::var(name).unwrap_or_default()).join("-")))
}

fn renamed(entry: &str) -> Option<String> {
    match entry.split_once('=')?.0 {
        variable::FD | pmix::NAMESPACE => Some(format!("{JOINED}={}", slurm_step())),
        variable::SPAWNED | variable::SOCKET => Some(format!("{RENAMED}{}", entry.split_once('_')?.1)),
        _ => None,
    }
}
