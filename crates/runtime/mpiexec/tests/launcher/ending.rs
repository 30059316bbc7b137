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
fn nothing_outlives_a_job_that_fails() {
    for (steps, message) in [
        ("abort=4", "aborted with code 4"),
        ("finish exit=4", "killed 1 process that the ranks had left running"),
    ] {
        let mut job =
            Script::start(&format!("mpiexec sh -c 'setsid sleep 60 & echo $!; exec client {steps}'"));
        let pids = job.pids(1);
        let outcome = job.finish();
        assert!(outcome.status == Some(4) && outcome.stderr.contains(message), "{}", outcome.stderr);
        assert_gone(&pids);
    }
}

#[test]
fn what_ranks_leave_running_outlives_a_job_that_ends_well() {
    // It holds the rank's output open, and goes on only once the job has ended and its output has been read.
    let late =
        "for i in $(seq 3000); do [ -e ended ] && break; sleep 0.01; done; echo late; echo saved >result";
    for job in ["mpiexec", "mpiexec -ssh hop -host a"] {
        for way in ["setsid", "nohup", ""] {
            run(&format!(
                "echo '{late}' >late; {job} sh -c '{way} sh late & echo ran' | cat; ls result 2>/dev/null; touch ended
                 timeout 20 sh -c 'until [ -s result ]; do sleep 0.01; done'; cat result"
            ))
            .prints(&["ran", "saved"]);
        }
    }
}

#[test]
fn late_output_reaches_a_file_and_endless_output_holds_nothing_back() {
    let late = "timeout 20 sh -c 'until [ -e ended ]; do sleep 0.01; done'; echo late";
    run(&format!(
        r#"echo "{late}" >late; mpiexec sh -c 'setsid sh late &' >log; touch ended
           timeout 20 sh -c 'until [ -s log ]; do sleep 0.01; done'; cat log"#
    ))
    .prints(&["late"]);
    run(
        "mpiexec sh -c 'setsid timeout 25 yes & echo $! >pid' | while read -r _; do :; done; kill $(cat pid)",
    )
    .prints(&[]);
}

#[test]
fn a_helper_that_holds_the_output_may_finish() {
    run("mpiexec bash -c 'echo kept > >(sleep 0.3; cat)'").prints(&["kept"]);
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
fn a_signal_reaches_the_program_and_the_traps_of_all_its_wrappers() {
    // One rank leaves at once, and the other's trap takes longer than a handler would be given.
    let mut job = Script::start(
        r#"echo 'trap "echo inner" TERM; client pid hang; echo $?' >inner
           exec mpiexec -n 2 bash -c 'exec 2>&-; trap "sleep $((3 * PMI_RANK)); echo outer; exit 5" TERM; sh inner; true'"#,
    );
    job.pids(2);
    kill(job.pid(), SIGTERM);
    let outcome = job.finish();
    outcome.fails(5, "rank 0 on HOST exited with code 5");
    let count = |line| outcome.stdout.lines().filter(|&it| it == line).count();
    assert_eq!(["inner", "143", "outer"].map(count), [2; 3], "{}", outcome.stdout);
}

#[test]
fn a_program_goes_on_after_its_wrapper_has_left_at_a_signal() {
    let mut job = Script::start(
        r#"echo 'trap "" USR1; exec client pid "sh=while [ -e /proc/$PPID ]; do sleep 0.01; done" who finish' >inner
           exec mpiexec sh -c 'trap "exit 1" USR1; sh inner & wait'"#,
    );
    job.pids(1);
    kill(job.pid(), SIGUSR1);
    job.finish().prints(&["0 of 1"]);
}

#[test]
fn a_signal_that_the_program_survives_spares_a_wrapper_that_would_die_of_it() {
    for (signal, wrapper) in [("USR1", r#"bash -c 'trap "touch go" EXIT;"#), ("INT", "sh -c '")] {
        run(&format!(
            r#"echo 'trap "" {signal}; exec client pid "sh=until [ -e go ]; do sleep 0.01; done" finish' >inner
               mpiexec {wrapper} sh inner; echo after' >out &
               until [ -s out ]; do sleep 0.01; done; kill -{signal} $!; sleep 0.3; touch go; wait $! && tail -n +2 out"#
        ))
        .prints(&["after"]);
    }
}

#[test]
fn a_signal_spares_a_wrapper_that_has_no_trap() {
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
