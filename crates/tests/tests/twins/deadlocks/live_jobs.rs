//! Jobs that must not be ended.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use libtest_mimic::Trial;
use tutti_tests::{Cluster, Program, first_line, installed, mpiexec, run};

use super::{source, twin};
use crate::trial;

const WAYS: [&str; 10] = [
    "sleeps",
    "computes",
    "polls",
    "thread",
    "generalized",
    "accepts",
    "stopped",
    "reduces",
    "alternates",
    "late_session",
];

/// The kinds of timers, and the status with which their handler exits.
const TIMERS: [&str; 5] = ["alarm", "setitimer", "timer_signal", "timer_thread", "timerfd"];
const SAVED: i32 = 42;

/// What `mpiexec` exits with when its time is up.
const TIMED_OUT: i32 = 124;

fn program() -> &'static Path {
    Program::named("deadlock/live").binary()
}

fn live_job(way: &str) -> Command {
    let mut command = mpiexec(2);
    command.arg(program()).arg(way);
    command
}

fn goes_on(command: &mut Command) {
    assert_eq!(run(command).succeeds().stderr, "");
}

fn ends_well(job: Child) {
    let output = job.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

fn a_thread_that_may_help_gets_one_warning() {
    let outcome = run(&mut live_job("late_thread")).succeeds();
    let lines: Vec<_> = outcome.stderr.lines().collect();
    let [headline, first, second] = lines[..] else { panic!("{outcome}") };
    assert!(headline.starts_with("mpiexec: warning: possible deadlock"), "{outcome}");
    assert!(headline.ends_with("other threads may yet call MPI"), "{outcome}");
    assert!(first.starts_with("  rank 0 waits in MPI_Recv at live.c:"), "{outcome}");
    assert!(second.ends_with("for a message from rank 0 with tag 0 on MPI_COMM_WORLD"), "{outcome}");
}

/// What is said of a real deadlock that lasts until the time is up.
fn stays(setting: &str, seconds: &str) -> String {
    let mut command = twin("tag").launcher(true);
    command.env("TUTTI_DEADLOCK", setting).args(["--timeout", seconds]).arg(twin("tag").binary());
    run(&mut command).exits_with(TIMED_OUT).stderr
}

fn a_debugger_may_help() {
    let outcome = run(mpiexec(2).args(["--timeout", "3"]).arg(program()).arg("traced")).exits_with(TIMED_OUT);
    assert!(!outcome.stderr.contains("deadlock"), "{outcome}");
}

fn another_job_may_send() {
    let (server, port) = first_line(&mut live_job("serves"));
    goes_on(live_job("connects").arg(port));
    ends_well(server);
}

fn a_message_may_be_in_the_network() {
    let Some(cluster) = Cluster::start(2) else { return };
    let (mut job, _) = first_line(cluster.mpiexec().args(["--hosts", "h1,h2"]).arg(program()).arg("crosses"));
    cluster.block_tcp("h2", "inet");
    drop(job.stdin.take());
    thread::sleep(Duration::from_secs(3));
    assert!(job.try_wait().unwrap().is_none());
    cluster.mend("h2");
    ends_well(job);
}

fn a_signal_shows_a_slow_job() {
    let mut command = Command::new(installed("bin/mpiexec"));
    let (mut job, _) = first_line(command.args(["--timeout", "60", "-n", "4"]).arg(program()).arg("reads"));
    let mut lines = BufReader::new(job.stderr.take().unwrap()).lines().map(Result::unwrap);
    // A rank shows as waiting only once it has done so for a while.
    let waits = loop {
        run(Command::new("sh").args(["-c", "kill -s URG $0"]).arg(job.id().to_string())).succeeds();
        lines.find(|line| line == "mpiexec: what the ranks are doing").unwrap();
        if lines.next().unwrap().starts_with("  rank 0 is running")
            && let Some(line) =
                lines.find(|line| line.starts_with("  rank")).filter(|it| it.contains("1-3 wait"))
        {
            break line;
        }
    };
    assert!(waits.starts_with("  ranks 1-3 wait in MPI_Recv at live.c:"), "{waits}");
    ends_well(job);
}

fn a_timer_goes_off(command: &mut Command) {
    let outcome = run(command).exits_with(SAVED);
    assert!(!outcome.stderr.contains("deadlock"), "{outcome}");
}

fn a_timer_goes_off_in_a_simulation() {
    let platform = source("simulation/flat.xml");
    a_timer_goes_off(mpiexec(2).arg("--simulate").arg(platform).arg(program()).arg("alarm"));
}

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("deadlock/live/one_warning", a_thread_that_may_help_gets_one_warning),
        trial("deadlock/live/set_to_warn", || {
            assert!(stays("warn", "15").contains("not ended, as TUTTI_DEADLOCK is warn\n  rank 0"));
        }),
        trial("deadlock/live/set_to_off", || assert!(!stays("off", "3").contains("deadlock"))),
        trial("deadlock/live/traced", a_debugger_may_help),
        trial("deadlock/live/network", a_message_may_be_in_the_network),
        trial("deadlock/live/another_job", another_job_may_send),
        trial("deadlock/live/signal", a_signal_shows_a_slow_job),
        trial("deadlock/live/alarm/simulated", a_timer_goes_off_in_a_simulation),
    ];
    let each = |way, check: fn(&mut Command)| {
        trial(format!("deadlock/live/{way}"), move || check(&mut live_job(way)))
    };
    trials.extend(TIMERS.map(|way| each(way, a_timer_goes_off)));
    trials.extend(WAYS.map(|way| each(way, goes_on)));
    trials
}
