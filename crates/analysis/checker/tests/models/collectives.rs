//! Collectives that the library has refused.

use fastrand::Rng;
use tutti_journal::Outcome;

use crate::job::{Job, routine};

/// How many errors there are if two ranks make these calls, of which those that end in `!` fail.
fn errors(programs: [&str; 2]) -> usize {
    let mut job = Job::new(2);
    for (rank, program) in (0..).zip(programs) {
        for call in program.split(' ') {
            let at = job.call(rank, routine(&format!("MPI_{}", call.trim_end_matches('!'))), 0);
            job.collective(rank, at, if call.ends_with('!') { Outcome::Withdrawn } else { Outcome::Done });
        }
    }
    job.check(&mut Rng::with_seed(0)).errors
}

#[test]
fn a_rank_may_try_again_or_not() {
    assert_eq!(errors(["Reduce! Reduce Gather", "Reduce Gather"]), 0);
    assert_eq!(errors(["Reduce! Gather", "Reduce Gather"]), 0);
}

#[test]
fn a_failure_of_all_leaves_them_in_step() {
    assert_eq!(errors(["Reduce! Barrier", "Reduce! Gather"]), 1);
}
