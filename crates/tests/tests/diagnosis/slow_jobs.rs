//! Jobs that poll for ever, or that are asked what they are doing.

use crate::{RunningJob, line, on_other_hosts, program};

#[test]
fn a_job_that_only_polls_gets_a_warning_and_goes_on() {
    let mut job = RunningJob::start(|it| it.arg(program()).arg("polls"));
    job.says("mpiexec: warning: possible deadlock: all ranks have waited or polled for 10 s");
    job.says(&format!(
        "rank 0 polls in MPI_Test at {} (only_poll) for a message from rank 1 with tag 7",
        line("test")
    ));
    job.says(&format!(
        "rank 1 polls in MPI_Iprobe at {} (only_poll) for a message from rank 0 with tag 8",
        line("probe")
    ));
    job.signal("USR1");
    assert!(job.child.wait().unwrap().success());
    assert_eq!(job.messages.next(), None);
}

#[test]
fn a_rank_with_a_thread_that_computes_gets_no_warning() {
    let mut job = RunningJob::start(|it| it.arg(program()).arg("worker"));
    assert_eq!(job.messages.next(), None);
    assert!(job.child.wait().unwrap().success());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_call_that_a_stop_would_interrupt_goes_on() {
    let mut job = RunningJob::start(|it| it.arg(program()).arg("epoll"));
    // The second report finds the rank where it was.
    for _ in 0..2 {
        job.signal("URG");
        job.says(&format!("\n    at {} (keep_running)\n", line("epoll")));
    }
    job.signal("USR1");
    assert!(job.child.wait().unwrap().success());
}

#[test]
fn a_signal_shows_the_stacks_of_running_ranks_and_disturbs_none() {
    let mut job = RunningJob::start(|it| on_other_hosts(it).arg(program()).arg("runs"));
    job.signal("URG");
    job.says(&format!("\n    at {} (compute)\n", line("compute")));
    job.says(&format!("\n    at {} (keep_running)\n", line("sleep")));
    job.signal("USR1");
    assert!(job.child.wait().unwrap().success());
}
