//! Launches that go on when ranks or hosts die.

use crate::harness::{Outcome, Script, assert_gone, kill, run};

const MPIEXEC: &str = "mpiexec --with-ft ulfm -ssh hop";

/// This status, this output in any order, and one line on standard error for each of the `deaths`, which starts so.
#[track_caller]
fn assert_ends(outcome: Outcome, status: i32, output: &[&str], deaths: &[&str]) {
    let mut lines = Vec::from_iter(outcome.stderr.lines());
    lines.sort();
    assert_eq!((outcome.status, lines.len()), (Some(status), deaths.len()), "{}", outcome.stderr);
    for (line, death) in lines.into_iter().zip(deaths) {
        let start = format!("mpiexec: {}", death.replace("HOST", &tutti_sys::host()));
        assert!(line.starts_with(&start), "{line:?} does not start with {start:?}");
    }
    Outcome { status: Some(0), stderr: String::new(), ..outcome }.prints(output);
}

#[test]
fn each_death_is_one_line_and_the_survivors_decide_the_status() {
    let deaths =
        ["rank 1 on HOST was killed by signal 9", "rank 2 on HOST exited with code 3 without finalizing MPI"];
    for option in ["--with-ft ulfm", "--with-ft mpi", "-disable-auto-cleanup", "--mca mpi_ft_enable true"] {
        let outcome = run(&format!("mpiexec {option} -n 4 client 1@raise=9 2@exit=3 fence dead=2 finish"));
        assert_ends(outcome, 0, &["{(0, 1), (0, 2)}"; 2], &deaths);
    }
    let outcome = run(&format!("{MPIEXEC} -n 2 client 1@raise=9 fence finish exit=5"));
    assert_ends(outcome, 5, &[], &["rank 0 on HOST exited with code 5", deaths[0]]);
    run("mpiexec --with-ft ulfm --with-ft no -n 2 client 1@raise=9 hang").fails(137, deaths[0]);
    run("mpiexec --with-ft maybe true").fails(2, r#""maybe" is not one of ulfm, no"#);
}

#[test]
fn a_launch_with_no_survivor_fails() {
    let outcome = run(&format!("{MPIEXEC} -n 2 client raise=9"));
    assert_ends(outcome, 137, &[], &["no rank has survived", "rank 0", "rank 1"]);
    run(&format!("{MPIEXEC} -n 3 true")).prints(&[]);
}

#[test]
fn a_rank_may_die_at_any_stage() {
    let survivor = "client fence fence dead=1 finish";
    for (victim, line) in [
        ("true", "exited without initializing MPI"),
        ("false", "exited with code 1"),
        ("client fence raise=15", "was killed by signal 15"),
        ("client fence fence finish raise=9", "was killed by signal 9"),
        // The wrapper outlives the program, and cannot start another in its place.
        (
            "sh -c 'exec 2>&-; client raise=9; sleep 0.2; timeout 0.2 client who; true'",
            "ended without finalizing MPI",
        ),
    ] {
        let outcome = run(&format!("{MPIEXEC} -n 2 {survivor} : {victim}"));
        assert_ends(outcome, 0, &["{(0, 2)}"; 2], &[&format!("rank 2 on HOST {line}")]);
    }
}

#[test]
fn a_program_that_outlives_its_wrapper_is_not_called_dead() {
    let victim = r#"sh -c 'client "sh=kill -9 $$; sleep 0.1" fence dead=0 finish; true'"#;
    run(&format!("{MPIEXEC} client fence dead=0 finish : {victim}")).prints(&["{}"; 2]);
}

#[test]
fn fences_of_a_tree_go_on_without_the_dead() {
    // Host b loses all its ranks, and still leads to c.
    let steps = "2@raise=9 fence 3@raise=9 0@raise=9 fence fence dead=3 finish";
    let outcome = run(&format!("{MPIEXEC} -fan-out 1 -hosts a:2,b:2,c client {steps}"));
    assert_ends(outcome, 0, &["{(0, 0), (0, 2), (0, 3)}"; 2], &["rank 0 on a", "rank 2 on b", "rank 3 on b"]);
}

#[test]
fn a_lost_host_takes_only_those_below_it_along() {
    let lose_b = |options: &str, dead: usize| {
        let steps = format!("fence 1@'sh=cut -d\" \" -f4 /proc/$PPID/stat' dead={dead} fence finish");
        let mut script = Script::start(&format!("{MPIEXEC} {options} -hosts a,b,c client {steps}"));
        let agent = script.pids(1);
        kill(agent[0], libc::SIGKILL);
        assert_gone(&agent);
        script.finish()
    };
    assert_ends(lose_b("", 1), 0, &["{(0, 1)}"; 2], &["rank 1 on b is lost: "]);
    let lines = ["rank 1 on b is lost: ", "rank 2 on c is lost with b: "];
    assert_ends(lose_b("-fan-out 1", 2), 0, &["{(0, 1), (0, 2)}"], &lines);
}

#[test]
fn a_replacement_avoids_the_lost_host_and_may_die_too() {
    let lose = "1@'sh=kill -9 $(cut -d\" \" -f4 /proc/$PPID/stat)' 1@hang dead=1";
    let outcome =
        run(&format!("{MPIEXEC} -hosts a,b client fence {lose} spawn=1 client raise=9 ';' dead=2 finish"));
    let lines = ["rank 0 of spawned job 1 on a was killed", "rank 1 on b is lost"];
    assert_ends(outcome, 0, &["{(0, 1)}", "{(0, 1), (1, 0)}"], &lines);
}

#[test]
fn a_rank_can_end_some_or_all() {
    let outcome = run(&format!("{MPIEXEC} -hosts a:2,b client fence 0@expel=2 2@hang dead=1 finish"));
    assert_ends(outcome, 0, &["{(0, 2)}"; 2], &["rank 2 on b was killed, since rank 0 on a cannot reach it"]);
    let outcome = run(&format!("{MPIEXEC} -n 3 client fence 1@abort-with=2 2@hang dead=2 finish"));
    let lines = [
        "rank 1 on HOST aborted with code 7: oops",
        "rank 2 on HOST was killed, since rank 1 on HOST aborted",
    ];
    assert_ends(outcome, 0, &["{(0, 1), (0, 2)}"], &lines);
    run(&format!("{MPIEXEC} -n 3 client fence 1@abort=6 hang"))
        .fails(6, "rank 1 on HOST aborted with code 6");
}

#[test]
fn a_request_to_end_still_ends_the_launch() {
    let mut script = Script::start(&format!("exec {MPIEXEC} -n 2 client pid hang"));
    let ranks = script.pids(2);
    kill(script.pid(), libc::SIGTERM);
    script.finish().fails(143, "was killed by signal 15");
    assert_gone(&ranks);
}
