//! Jobs that are judged by what they print, or that need a special place to run.

use tutti_tests::Launch::{self, Alone, Ranks};
use tutti_tests::{
    Program, compile, installed, is_dev_build, may_unshare, mpiexec, repository, run, skip, time_limited,
};

use crate::presented::{TWO_PACKAGES, VARIABLE};
use crate::{Test, ofi};

pub const TESTS: &[Test] = &[
    ("example/heat", heat_equals_its_serial_result),
    ("job/failure/abort", || fails(Ranks(4), "abort", 42, &["rank 3", "42"])),
    ("job/failure/abort_alone", || fails(Alone, "abort", 42, &["42"])),
    ("job/failure/fatal_error", an_error_ends_the_job_with_its_class),
    ("job/failure/killed", || fails(Ranks(4), "killed", 128 + SIGKILL, &["rank 3"])),
    ("limits/confined/small_dev_shm", a_small_dev_shm_is_enough),
    ("limits/small_stack/alone", || a_small_stack_is_enough(Alone, &[("TUTTI_TRANSPORT", "auto")])),
    ("limits/small_stack/n2", || a_small_stack_is_enough(Ranks(2), &[("TUTTI_TRANSPORT", "auto")])),
    ("limits/small_stack/tcp", || a_small_stack_is_enough(Ranks(3), &[("TUTTI_TRANSPORT", "tcp")])),
    ("limits/small_stack/ofi", || a_small_stack_is_enough(Ranks(2), &ofi::settings("tcp"))),
    ("limits/small_stack/presented", || a_small_stack_is_enough(Ranks(4), &[(VARIABLE, TWO_PACKAGES)])),
];

const MPI_ERR_RANK: i32 = 6;
const SIGKILL: i32 = 9;

fn heat_equals_its_serial_result() {
    let heat = compile(&repository().join("examples/heat.c"), "heat");
    for ranks in [1, 4, 6, 7] {
        let job = run(mpiexec(ranks).arg(&heat)).succeeds();
        let is_equal = job.stdout.ends_with("equal to the serial result\n");
        assert!(is_equal && job.stdout.lines().count() == 1, "{job}");
    }
}

/// Runs a job whose last rank fails in this `way`. It must give one message, with all these `parts`.
fn fails(launch: Launch, way: &str, code: i32, parts: &[&str]) {
    let job = run(Program::named("job/failure").command(launch).arg(way)).exits_with(code).prints("before\n");
    assert!(
        job.stderr.lines().filter(|line| !line.starts_with("  at ")).count() == 1,
        "expected one message, but {job}"
    );
    parts.iter().fold(job, |job, part| job.says(part));
}

fn an_error_ends_the_job_with_its_class() {
    // In the last two, the world's handler returns errors, but they are not the world's.
    for way in ["errors-abort", "fatal", "fatal-copy", "fatal-self"] {
        fails(Ranks(4), way, MPI_ERR_RANK, &["rank 3", "MPI_Send", "99"]);
    }
}

fn a_small_stack_is_enough(launch: Launch, settings: &[(&str, &str)]) {
    if is_dev_build() {
        return skip("only a release build has small frames");
    }
    ofi::succeeds_unless_absent(
        Program::named("limits/small_stack").command(launch).envs(settings.iter().copied()),
    );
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
