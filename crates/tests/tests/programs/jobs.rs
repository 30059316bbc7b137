//! Jobs that are judged by what they print, or that need a special place to run.

use tutti_tests::{
    Launch, Outcome, Program, compile, installed, may_unshare, mpiexec, repository, run, time_limited,
};

use crate::Test;

pub const TESTS: &[Test] = &[
    ("example/heat", heat_equals_its_serial_result),
    ("job/failure/abort", abort_gives_one_message_and_its_code),
    ("job/failure/abort_alone", abort_works_with_no_launcher),
    ("job/failure/fatal_error", a_fatal_error_gives_one_message_and_its_class),
    ("job/failure/errors_abort", the_aborting_handler_ends_the_job),
    ("job/failure/killed", a_killed_rank_ends_the_job),
    ("limits/confined/small_dev_shm", a_small_dev_shm_is_enough),
];

const MPI_ERR_RANK: i32 = 6;
const SIGKILL: i32 = 9;

fn heat_equals_its_serial_result() {
    let heat = compile(&repository().join("examples/heat.c"), "heat");
    for ranks in [1, 4, 6, 7] {
        let job = run(mpiexec(ranks).arg(&heat)).succeeds();
        assert!(
            job.stdout.ends_with("equal to the serial result\n") && job.stdout.lines().count() == 1,
            "{job}"
        );
    }
}

/// Runs a job whose last rank fails in the given way.
fn failure(launch: Launch, way: &str) -> Outcome {
    run(Program::named("job/failure").command(launch).arg(way))
}

#[track_caller]
fn assert_one_message(job: &Outcome, parts: &[&str]) {
    assert!(job.stderr.lines().count() == 1, "expected one message, but {job}");
    assert!(parts.iter().all(|part| job.stderr.contains(part)), "expected all of {parts:?}, but {job}");
    assert!(job.stdout == "before\n", "expected only the output from before the failure, but {job}");
}

fn abort_gives_one_message_and_its_code() {
    assert_one_message(&failure(Launch::Ranks(4), "abort").exits_with(42), &["rank 3", "42"]);
}

fn abort_works_with_no_launcher() {
    assert_one_message(&failure(Launch::Alone, "abort").exits_with(42), &["42"]);
}

fn a_fatal_error_gives_one_message_and_its_class() {
    // In the last two, the world's handler returns errors, but they are not the world's.
    for way in ["fatal", "fatal-copy", "fatal-self"] {
        let job = failure(Launch::Ranks(4), way).exits_with(MPI_ERR_RANK);
        assert_one_message(&job, &["rank 3", "MPI_Send", "99"]);
    }
}

fn the_aborting_handler_ends_the_job() {
    let job = failure(Launch::Ranks(4), "errors-abort").exits_with(MPI_ERR_RANK);
    assert_one_message(&job, &["rank 3", "MPI_Send", "99"]);
}

fn a_killed_rank_ends_the_job() {
    assert_one_message(&failure(Launch::Ranks(4), "killed").exits_with(128 + SIGKILL), &["rank 3"]);
}

fn a_small_dev_shm_is_enough() {
    const PRIVATE_MOUNTS: [&str; 2] = ["--map-root-user", "--mount"];
    if !may_unshare(&PRIVATE_MOUNTS) {
        return;
    }
    let script = r#"mount -t tmpfs -o size=1m tmpfs /dev/shm && exec "$0" -n 4 "$1""#;
    let mut job = time_limited("unshare");
    job.args(PRIVATE_MOUNTS).args(["sh", "-c", script]);
    run(job.arg(installed("bin/mpiexec")).arg(Program::named("limits/confined").binary())).succeeds();
}
