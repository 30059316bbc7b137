//! What ranks have written, but not flushed, when their job fails.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tutti_tests::{
    Program, compile_with, has_fortran, installed, mpiexec, python_program, repository, run, time_limited,
};

/// How a job may end, with its exit status.
type Way = (&'static str, i32);

const CRASH: Way = ("crash", 139);
const ABORT: Way = ("abort", 3);
const DEADLOCK: Way = ("deadlock", 1);
const KILLED: Way = ("killed", 137);

/// Runs a job in an empty folder, and checks that all that its ranks wrote has arrived, once.
#[track_caller]
fn keeps_output(job: &mut Command, ranks: usize, (way, status): Way) -> String {
    let folder = tempfile::tempdir().unwrap();
    let outcome = run(job.arg(way).env_remove("PYTHONUNBUFFERED").current_dir(&folder)).exits_with(status);
    for rank in 0..ranks {
        let count = |text: &str| outcome.stdout.matches(&format!("{text}{rank}")).count();
        assert_eq!(count("line"), 1, "{outcome}");
        // Nothing can run after SIGKILL.
        if (way, rank) != (KILLED.0, 0) {
            let log = fs::read_to_string(folder.path().join(format!("log{rank}"))).unwrap();
            assert_eq!((count("unfinished"), &*log), (1, "logged\n"), "rank {rank}: {outcome}");
        }
    }
    outcome.stderr
}

/// A command with no launcher, whose standard output is a file. That is printed afterwards.
fn alone(program: &Path) -> Command {
    let mut command = time_limited("sh");
    command.args(["-c", r#""$0" "$@" >out; status=$?; cat out; exit $status"#]).arg(program);
    command
}

fn in_c() -> &'static Path {
    Program::named("job/last_output").binary()
}

fn compiled_by(wrapper: &str, extension: &str) -> PathBuf {
    let compiler = Command::new(installed(&format!("bin/{wrapper}")));
    compile_with(compiler, format!("job/last_output.{extension}"), &format!("job/last_output-{extension}"))
}

#[test]
fn from_c() {
    for way in [CRASH, ("assert", 134), KILLED, ABORT, DEADLOCK] {
        keeps_output(mpiexec(3).arg(in_c()), 3, way);
        keeps_output(&mut alone(in_c()), 1, way);
    }
}

#[test]
fn a_flush_changes_no_end_and_repeats_nothing() {
    let program = Program::named("job/flush_hazards").binary();
    for (way, status) in [("freed", 139), ("overwritten", 134), ("reading", 134)] {
        run(mpiexec(1).arg(program).arg(way)).exits_with(status);
    }
    run(mpiexec(2).arg(program).arg("exit")).exits_with(3).prints("once\n");
    let program =
        compile_with(Command::new(installed("bin/mpicxx")), "job/two_flushes.cpp", "job/two_flushes");
    run(mpiexec(2).arg(program)).exits_with(3).prints("once\n");
}

#[test]
fn from_behind_wrappers_on_other_hosts() {
    let hop = repository().join("crates/runtime/mpiexec/tests/launcher/hop");
    for way in [CRASH, ABORT, DEADLOCK] {
        let mut job = mpiexec(3);
        job.args(["-genv", "TUTTI_INTERFACE", "lo", "--hosts", "a,b,c", "--fan-out", "1", "--ssh"]).arg(&hop);
        job.args(["sh", "-c", r#"[ $PMI_RANK = 0 ] && exec "$0" "$@"; "$0" "$@"; exit"#]);
        keeps_output(job.arg(in_c()), 3, way);
    }
}

#[test]
fn from_a_simulation() {
    let platform = repository().join("crates/tests/programs/simulation/flat.xml");
    for way in [CRASH, ABORT, DEADLOCK] {
        keeps_output(mpiexec(2).arg("--simulate").arg(&platform).arg(in_c()), 2, way);
    }
}

#[test]
fn from_cpp() {
    let program = compiled_by("mpicxx", "cpp");
    for way in [CRASH, ABORT, DEADLOCK] {
        keeps_output(mpiexec(3).arg(&program), 3, way);
    }
}

#[test]
fn from_fortran() {
    if !has_fortran() {
        return;
    }
    let program = compiled_by("mpifort", "f90");
    for way in [CRASH, ABORT, DEADLOCK] {
        let stderr = keeps_output(mpiexec(3).arg(&program), 3, way);
        assert_eq!(stderr.contains("Backtrace for this error"), way == CRASH, "{stderr}");
        keeps_output(&mut alone(&program), 1, way);
    }
}

#[test]
fn from_python() {
    let Some(program) = python_program("job/last_output.py") else { return };
    for way in [CRASH, KILLED, ABORT, DEADLOCK] {
        keeps_output(mpiexec(3).args(&program), 3, way);
    }
}
