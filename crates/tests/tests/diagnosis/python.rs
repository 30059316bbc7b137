//! The same for a script that calls MPI through a package.

use tutti_tests::{Outcome, mpiexec, python_program, run};

use crate::{RunningJob, line_in};

const SCRIPT: &str = "diagnosis/script.py";

fn goes_wrong(way: &str) -> Option<Outcome> {
    Some(run(mpiexec(2).args(python_program(SCRIPT)?).arg(way)))
}

fn line(comment: &str) -> String {
    line_in("script.py", comment)
}

#[test]
fn only_an_uncaught_exception_ends_the_job() {
    let Some(outcome) = goes_wrong("exception") else { return };
    outcome.exits_with(1).says("ValueError: exception\n").says("has ended with an uncaught ValueError\n");
    goes_wrong("caught").unwrap().succeeds();
}

#[test]
fn reports_have_the_scripts_own_lines() {
    let Some(outcome) = goes_wrong("crash") else { return };
    outcome.exits_with(139).says(&format!("\n  at {} (go_wrong)\n  at script.py:", line("crash")));
    let inside = line_in("site-packages/solver.py", "meet");
    let stack = format!("(MPI_ERR_COMM)\n  at {inside} (meet)\n  at {} (go_wrong)\n", line("error"));
    goes_wrong("error").unwrap().fails().says(&stack);
    let place = format!("MPI_Barrier at {} (<module>) through meet in solver ({inside}) ", line("deadlock"));
    goes_wrong("deadlock").unwrap().exits_with(1).says(&place);
}

#[test]
fn a_signal_shows_the_line_that_runs() {
    let Some(program) = python_program(SCRIPT) else { return };
    let mut job = RunningJob::start(|it| it.args(program).arg("sleeps"));
    job.signal("URG");
    job.says(&format!("\n    at {} (go_wrong)\n", line("sleeps")));
    job.signal("TERM");
    job.child.wait().unwrap();
}
