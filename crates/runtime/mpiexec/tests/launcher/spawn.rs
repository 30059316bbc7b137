//! Spawned jobs, under `mpiexec` and with no launcher.

use crate::harness::{Script, assert_gone, kill, run};

const PARENTS: [&str; 2] = ["mpiexec client", "client"];

#[test]
fn children_get_the_preput_and_exact_arguments_and_are_waited_for() {
    for parent in PARENTS {
        let child = r"client fence 'sh=sleep 0.1' who 0@get=port finish 0@exit=0 rest '' $'\xff \n=%'";
        run(&format!(r"{parent} spawn=2 {child} \; finish >out; cat out")).prints(&[
            "0 of 2",
            "1 of 2",
            r#"Some("a b=c")"#,
            r#""""#,
            r#""\xFF \n=%""#,
        ]);
    }
}

#[test]
fn children_inherit_variables_but_not_input_and_can_spawn() {
    for parent in PARENTS {
        let child = r#"sh -c 'cat; echo $A $PWD $PMI_SPAWNED; client spawn=1 client who finish \; finish'"#;
        run(&format!(r"echo input | A=1 {parent} spawn=1,/ {child} \; finish")).prints(&["1 / 1", "0 of 1"]);
    }
}

#[test]
fn the_parent_goes_on_after_a_failed_spawn() {
    for parent in PARENTS {
        let outcome = run(&format!(
            r"{parent} spawn=1 absent \; spawn=1,absent client \; spawn=0 client \; spawn=1 client who finish \; finish"
        ));
        let expected =
            ["Spawn: cannot find the program", "Spawn: cannot use the working", "Spawn: a job has", "0 of 1"];
        assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""));
        assert!(expected.iter().all(|line| outcome.stdout.contains(line)), "{}", outcome.stdout);
    }
}

#[test]
fn a_failing_child_ends_the_parent() {
    for parent in PARENTS {
        run(&format!(r"{parent} spawn=2 client 1@abort=9 hang \; hang"))
            .fails(9, "rank 1 of spawned job 1 on HOST aborted with code 9");
        run(&format!(r"{parent} spawn=1 true \; hang")).fails(1, "exited without initializing MPI");
    }
}

#[test]
fn children_do_not_outlive_a_killed_parent() {
    for parent in PARENTS {
        let mut job = Script::start(&format!(r"exec {parent} spawn=2 client 'sh=echo $PPID' hang \; hang"));
        let pids = job.pids(2);
        kill(job.pid(), libc::SIGKILL);
        assert_gone(&pids);
        assert_eq!(job.finish().status, None);
    }
}

#[test]
fn only_a_fatal_end_of_a_child_ends_a_singleton_parent() {
    // The child's parent is the agent, which is reaped just before its verdict is acted on.
    let wait = "'sh=until [ -s agent ] && [ ! -e /proc/$(cat agent) ]; do sleep 0.01; done; sleep 0.1'";
    let child = "sh -c 'echo $PPID >agent; exec client finish exit=3'";
    let outcome = run(&format!(r"client spawn=1 {child} \; {wait} who finish"));
    outcome.fails(0, "rank 0 of spawned job 1 on HOST exited with code 3");
    assert_eq!(outcome.stdout, "0 of 1\n");
    let outcome = run(r"client spawn=1 client abort=0 \; hang who");
    outcome.fails(0, "aborted with code 0");
    assert_eq!(outcome.stdout, "buffered by C\n");
}
