//! Failures, signals, and what is left afterwards.

use std::thread::sleep;
use std::time::Duration;

use libc::{SIGINT, SIGKILL, SIGTERM, SIGUSR1};

use crate::harness::{Script, assert_gone, kill, run};

#[test]
fn a_failing_rank_ends_the_job_with_one_message() {
    for (steps, status, message) in [
        ("fence 1@raise=9 hang", 137, "rank 1 on HOST was killed by signal 9 (Killed)"),
        ("fence 2@abort=7 hang", 7, "rank 2 on HOST aborted with code 7: out of luck"),
        ("fence abort=256", 1, "aborted with code 256"),
        ("fence 0@abort=0 hang", 0, "aborted with code 0"),
        ("finish 1@abort=-1 hang", 255, "aborted with code -1"),
        ("1@exit=0 hang", 1, "rank 1 on HOST exited with code 0 without finalizing MPI"),
        ("finish resume 1@exit=5 hang", 5, "rank 1 on HOST exited with code 5 without finalizing MPI"),
        ("fence : true", 1, "rank 3 on HOST exited with code 0 while other ranks wait"),
        ("fence : sleep 0.2", 1, "rank 3 on HOST exited with code 0 while other ranks wait"),
        ("hang : false", 1, "rank 3 on HOST exited with code 1"),
    ] {
        run(&format!("mpiexec -n 3 client {steps}")).fails(status, message);
    }
}

#[test]
fn a_singleton_reports_its_own_abort() {
    let outcome = run("client abort=3");
    outcome.fails(3, "rank 0 on HOST aborted with code 3: out of luck");
    assert_eq!(outcome.stdout, "buffered by C\n");
}

#[test]
fn an_error_after_finalizing_lets_the_others_finish() {
    let outcome = run("mpiexec -n 2 client fence finish 0@exit=4 'sh=sleep 0.2' who");
    outcome.fails(4, "rank 0 on HOST exited with code 4");
    assert_eq!(outcome.stdout, "1 of 2\n");
}

#[test]
fn a_death_behind_a_living_wrapper_ends_the_job() {
    run("mpiexec -n 2 sh -c 'exec 2>&-; client fence 1@raise=9 hang; sleep 60'")
        .fails(1, "rank 1 on HOST ended without finalizing MPI");
}

#[test]
fn output_before_a_death_is_kept() {
    let outcome = run("mpiexec sleep 60 : sh -c 'seq 20000; printf last; kill -9 $$'");
    outcome.fails(137, "rank 1");
    assert!(outcome.stdout.ends_with("19999\n20000\nlast"));
    assert_eq!(run("mpiexec client abort=1").stdout, "buffered by C\n");
}

#[test]
fn garbage_on_the_socket_is_reported() {
    for garbage in ["echo nonsense", "echo cmd=barrier_in", "head -c 9000000 /dev/zero"] {
        run(&format!("mpiexec bash -c '{garbage} 2>/dev/null >&$PMI_FD; sleep 60'"))
            .fails(1, "rank 0 on HOST broke the PMI protocol");
    }
}

#[test]
fn a_timeout_ends_the_job() {
    run("mpiexec -timeout 0.1 sleep 60").fails(124, "timed out after 0.1 s");
    run("MPIEXEC_TIMEOUT=0.1 mpiexec sleep 60").fails(124, "timed out");
}

#[test]
fn signals_reach_every_rank() {
    let mut job = Script::start(
        r#"exec mpiexec -n 2 sh -c 'trap "echo 0" USR1; trap "sleep 0.$PMI_RANK; echo bye; exit 3" TERM
                                    echo $$; while :; do sleep 0.02; done'"#,
    );
    job.pids(2);
    kill(job.pid(), SIGUSR1);
    assert_eq!(job.pids(2), [0, 0]);
    kill(job.pid(), SIGTERM);
    let outcome = job.finish();
    outcome.fails(3, "exited with code 3");
    assert_eq!(outcome.stdout, "bye\nbye\n");
}

#[test]
fn a_second_interrupt_kills_ranks_that_ignore_it() {
    let mut job =
        Script::start(r#"exec mpiexec sh -c 'trap "echo 0" INT; echo $$; while :; do sleep 0.02; done'"#);
    job.pids(1);
    kill(job.pid(), SIGINT);
    job.pids(1);
    sleep(Duration::from_millis(300));
    kill(job.pid(), SIGINT);
    job.finish().fails(130, "a second signal 2");
}

#[test]
fn nothing_outlives_a_sigkill() {
    for victim in ["mpiexec", "group", "agent"] {
        let mut job =
            Script::start(r"exec mpiexec -n 2 sh -c 'setsid sleep 60 & printf %s\\n $PPID $$ $!; sleep 60'");
        let pids = job.pids(6);
        let target = match victim {
            "mpiexec" => job.pid(),
            "group" => -job.pid(),
            _ => pids[0],
        };
        kill(target, SIGKILL);
        assert_gone(&pids);
        if victim == "agent" {
            job.finish().fails(137, "the agent on HOST died");
        } else {
            assert_eq!(job.finish().status, None);
        }
    }
}

#[test]
fn nothing_outlives_a_clean_end() {
    let mut job = Script::start("mpiexec sh -c 'setsid sleep 60 & echo $!'");
    let pids = job.pids(1);
    job.finish().fails(0, "killed 1 process that the ranks had left running on HOST");
    assert_gone(&pids);
}

#[test]
fn a_slow_helper_may_finish() {
    run("mpiexec bash -c 'echo kept > >(sleep 1; cat >file)'; cat file").prints(&["kept"]);
}

#[test]
fn a_wrapped_rank_dies_with_both_mpiexec_and_its_agent() {
    let mut job = Script::start(r#"exec mpiexec sh -c 'echo $PPID; sh -c "client pid hang; true"; true'"#);
    let pids = job.pids(2);
    // Stopped, neither can clean up after the other.
    kill(job.pid(), libc::SIGSTOP);
    kill(pids[0], SIGKILL);
    kill(job.pid(), SIGKILL);
    assert_gone(&pids);
    assert_eq!(job.finish().status, None);
}

#[test]
fn a_signal_goes_to_the_program_and_not_to_its_wrapper() {
    let mut job = Script::start("exec mpiexec sh -c 'exec 2>&-; client finish pid hang; echo $?'");
    job.pids(1);
    kill(job.pid(), SIGUSR1);
    job.finish().prints(&[&(128 + SIGUSR1).to_string()]);
}

#[test]
fn a_handled_signal_loses_no_output_to_a_slow_reader() {
    let mut job = Script::start(
        r#"exec mpiexec sh -c 'trap "head -c 90000 /dev/zero; exit" TERM; echo $$; while :; do sleep 0.02; done'"#,
    );
    let pids = job.pids(1);
    kill(job.pid(), SIGTERM);
    assert_gone(&pids);
    sleep(Duration::from_secs(1));
    let outcome = job.finish();
    assert_eq!((outcome.status, outcome.stdout.len()), (Some(0), 90000));
}

#[test]
fn an_abort_flushes_output_while_a_thread_reads_input() {
    let outcome = run("mkfifo quiet; mpiexec client read abort=3 <>quiet");
    outcome.fails(3, "aborted with code 3");
    assert_eq!(outcome.stdout, "buffered by C\n");
}
