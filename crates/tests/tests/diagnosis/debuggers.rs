//! `mpiexec --gdb`, and a tool that attaches by MPIR.

use std::fs::{self, File};
use std::process::Command;

use tutti_tests::{Outcome, has_programs, installed, mpiexec, run, time_limited};

use crate::{RunningJob, line, on_other_hosts, program};

fn debug(job: &mut Command, way: &str, commands: &str) -> Option<Outcome> {
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, commands).unwrap();
    job.arg("--gdb").arg(program()).arg(way).stdin(File::open(&script).unwrap());
    has_programs(&["gdb"]).then(|| run(job))
}

#[track_caller]
fn has_lines(outcome: &Outcome, expected: &[&str]) {
    let mut lines = outcome.stdout.lines();
    for text in expected {
        assert!(lines.any(|line| line.starts_with(text)), "expected {text:?}, but {outcome}");
    }
}

#[test]
fn commands_go_to_chosen_ranks_and_equal_answers_are_folded() {
    let commands = format!(
        "break {}\r\n\n# Stops on both hosts.\nrun\nprint size\nprint rank % 2\n1-2: output rank > 0\nranks 2\nnonsense\n\
         ranks 3\ncommands\nranks ALL\ncontinue\n",
        line("allreduce")
    );
    let Some(outcome) = debug(on_other_hosts(&mut mpiexec(3)), "right", &commands) else { return };
    let outcome =
        outcome.succeeds().says("a job of 3 ranks has no rank 3").says("commands needs several lines");
    let expected = [
        "started",
        "[0-2] $1 = 3",
        "[0,2] $2 = 0",
        "[1] $2 = 1",
        "[1-2] 1",
        "[2] Undefined command: \"nonsense\"",
    ];
    has_lines(&outcome, &expected);
    has_lines(&outcome, &["[0-2] [Inferior 1 exited normally]"]);
}

#[test]
fn a_fatal_error_stops_its_rank_and_the_others_can_be_interrupted() {
    let commands = "0: run &\n1: run\n1: frame function go_wrong\n0: interrupt\nprint rank\nquit\n";
    let Some(outcome) = debug(&mut mpiexec(2), "rank", commands) else { return };
    let outcome = outcome.succeeds().says("about to abort with code 6: MPI_Send: dest is 99");
    let number = line("rank").replace("mishaps.c:", "[1] ");
    has_lines(&outcome, &[&number, "[0] $1 = 0", "[1] $1 = 1"]);
    assert!(!outcome.stderr.contains("mpiexec"), "{outcome}");
}

#[test]
fn a_missing_program_fails_the_job() {
    run(mpiexec(1).args(["--gdb", "./missing"]))
        .exits_with(127)
        .says("cannot find the program \"./missing\"");
}

/// Runs gdb on `mpiexec` with these commands.
fn as_tool(commands: &[&str]) -> Command {
    let mut gdb = time_limited("gdb");
    gdb.args(["-nx", "-batch", "-ex", "set language c"]).args(commands.iter().flat_map(|it| ["-ex", it]));
    gdb
}

const PRINT_TABLE: &str = r#"printf "%d %d %s %s %s\n", MPIR_debug_state, MPIR_proctable_size, MPIR_proctable[0].host_name, MPIR_proctable[1].host_name, MPIR_proctable[1].executable_name"#;

#[test]
fn a_tool_that_starts_mpiexec_gets_the_ranks_before_they_have_initialized() {
    if !has_programs(&["gdb"]) {
        return;
    }
    let mut tool = as_tool(&[
        "starti",
        "set var MPIR_being_debugged = 1",
        "break MPIR_Breakpoint",
        "continue",
        PRINT_TABLE,
        r#"eval "shell grep -z ^PMI_RANK= /proc/%d/environ; echo", MPIR_proctable[1].pid"#,
        "shell sleep 0.5; echo released",
        "continue",
        r#"printf "%d %s\n", MPIR_debug_state, MPIR_debug_abort_string"#,
        "continue",
    ]);
    tool.arg("--args").arg(installed("bin/mpiexec")).args(["-n", "2"]);
    let outcome = run(on_other_hosts(&mut tool).arg(program()).arg("abort")).succeeds();
    let table = format!("1 2 a b {}", program().display());
    has_lines(&outcome, &[&table, "PMI_RANK=1", "released", "started", "2 the job has failed with status 3"]);
}

#[test]
fn a_tool_can_attach_to_a_running_job() {
    if !has_programs(&["gdb"]) {
        return;
    }
    let mut job = RunningJob::start(|it| on_other_hosts(it).arg(program()).arg("runs"));
    let outcome = run(as_tool(&[PRINT_TABLE]).args(["-p", &job.child.id().to_string()]));
    job.signal("TERM");
    job.child.wait().unwrap();
    if outcome.stderr.contains("ptrace: Operation not permitted") {
        return tutti_tests::skip("this user may not attach a debugger");
    }
    has_lines(&outcome, &[&format!("1 2 a b {}", program().display())]);
}
