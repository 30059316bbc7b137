//! Fault-tolerant jobs whose ranks are really killed. `SEEDS=a..b` picks the seeds of those with random kills.

use std::fs;
use std::path::Path;
use std::process::Command;

use tutti_tests::{Outcome, Program, compile, mpiexec, repository, run, skip};

use crate::presented::{FLAT, TWO_PACKAGES, VARIABLE};
use crate::torture::seeds_or;
use crate::{Test, ofi};

pub const TESTS: &[Test] = &[
    ("deaths/random", random_kills),
    ("deaths/refused_provider", a_provider_that_cannot_survive_is_refused),
    ("deaths/locks", a_dead_holder_loses_its_locks),
    ("deaths/abort", an_abort_ends_only_its_communicator),
    ("deaths/crash", a_crash_is_one_line_with_its_place),
    ("deaths/reset", of_two_ranks_that_lose_their_connection_one_is_killed),
    ("deaths/reset_without_flag", without_the_flag_a_lost_connection_is_no_deadlock),
    ("deaths/deadlock", a_deadlock_of_the_survivors_is_reported),
    ("deaths/check", the_checker_blames_nothing_on_a_death),
    ("example/heat_ft", heat_loses_ranks_and_equals_its_serial_result),
];

const ROUNDS: &str = "8";
const KILLED: &str = "was killed by signal 9";

fn tolerant(ranks: usize) -> Command {
    let mut job = mpiexec(ranks);
    job.args(["--with-ft", "ulfm"]);
    job
}

fn named(ranks: usize, name: &str) -> Command {
    let mut job = tolerant(ranks);
    job.arg(Program::named(name).binary());
    job
}

/// The ranks and the variables of a seed's job.
fn setup(seed: usize) -> (usize, Vec<(&'static str, &'static str)>) {
    let ranks = 2 + seed / 10 % 5;
    match seed % 10 {
        0 if seed % 100 == 50 => (34, vec![]),
        0 | 1 => (ranks, vec![]),
        2 => (ranks, vec![(VARIABLE, FLAT), ("TUTTI_SINGLE_COPY_FROM", "0")]),
        3 => (ranks, vec![(VARIABLE, FLAT), ("TUTTI_SINGLE_COPY", "off")]),
        4 => (ranks + 3, vec![(VARIABLE, TWO_PACKAGES)]),
        5..8 => (ranks, vec![("TUTTI_TRANSPORT", "tcp")]),
        _ => (ranks.min(4), ofi::settings("tcp").into()),
    }
}

/// Whether any process has this working directory.
fn is_in_use(folder: &Path) -> bool {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|it| it == folder))
}

/// A rank that finds wrong data exits, which is a death too. So each line on standard error must be of a planned one.
fn has_survived(outcome: &Outcome, ranks: usize) -> bool {
    let is_planned = |line: &str| {
        line.contains(KILLED) || line.contains("of spawned job") && line.contains("aborted with code")
    };
    let (digests, deaths) = (outcome.sorted_lines(), Vec::from_iter(outcome.stderr.lines()));
    outcome.code == Some(0)
        && deaths.iter().all(|line| is_planned(line))
        && digests.first().is_some_and(|first| digests.last() == Some(first))
        && digests.len() + deaths.len() >= ranks
}

fn random_kills() {
    let (mut failures, mut runs, mut kills) = (Vec::new(), 0, 0);
    for seed in seeds_or("30..60") {
        let ((ranks, settings), folder) = (setup(seed), tempfile::tempdir().unwrap());
        let mut job = named(ranks, "torture/deaths");
        let outcome = run(job.args([&seed.to_string(), ROUNDS]).envs(settings).current_dir(&folder));
        if outcome.stderr.contains("install libfabric") {
            skip("libfabric1 is not installed");
        } else if !has_survived(&outcome, ranks) {
            failures.push(format!("seed {seed}: {outcome}"));
        } else if is_in_use(&folder.path().canonicalize().unwrap()) {
            failures.push(format!("seed {seed} has left a process behind: {outcome}"));
        }
        (runs, kills) = (runs + 1, kills + outcome.stderr.matches(KILLED).count());
    }
    println!("{runs} runs with {kills} kills, of which {} failed", failures.len());
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(runs < 10 || kills > runs / 2, "few ranks were killed");
}

fn a_provider_that_cannot_survive_is_refused() {
    let outcome = run(named(2, "job/survivors").arg("cut").envs(ofi::settings("shm")));
    if outcome.stderr.contains("install libfabric") {
        return skip("libfabric1 is not installed");
    }
    outcome.fails().says("shm provider cannot survive a death");
}

fn a_dead_holder_loses_its_locks() {
    for transport in ["auto", "tcp"] {
        let outcome = run(named(4, "job/dead_holder").env("TUTTI_TRANSPORT", transport)).succeeds();
        assert_eq!(
            (outcome.stderr.matches(KILLED).count(), &*outcome.stdout),
            (2, "done\ndone\n"),
            "{outcome}"
        );
    }
}

fn an_abort_ends_only_its_communicator() {
    let outcome =
        run(named(4, "job/survivors").arg("abort-half")).succeeds().prints("2 survive\n2 survive\n");
    outcome
        .says("rank 3 on")
        .says("was killed, since rank 2 on")
        .says("aborted with code 5")
        .says("MPI_Abort was called at survivors.c:");
    run(named(3, "job/survivors").arg("errors-abort")).succeeds().prints("2 survive\n2 survive\n");
    run(named(3, "job/survivors").arg("abort-all")).exits_with(5).prints("");
}

fn a_crash_is_one_line_with_its_place() {
    let outcome = run(named(3, "job/survivors").arg("crash")).succeeds().prints("2 survive\n2 survive\n");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    outcome.says("signal 11").says(" at survivors.c:");
}

fn of_two_ranks_that_lose_their_connection_one_is_killed() {
    let outcome = run(named(2, "job/survivors").arg("reset").env("TUTTI_TRANSPORT", "tcp")).succeeds();
    outcome.prints("1 survive\n").says("cannot reach it by tcp: the connection has ended");
}

fn without_the_flag_a_lost_connection_is_no_deadlock() {
    let program = Program::named("hosts/silence").binary();
    let outcome = run(mpiexec(2).arg(program).arg("reset").env("TUTTI_TRANSPORT", "tcp"));
    assert!(!outcome.stderr.contains("deadlock"), "{outcome}");
    outcome.exits_with(1).says("by tcp: the connection has ended");
}

fn a_deadlock_of_the_survivors_is_reported() {
    for transport in ["auto", "tcp"] {
        let outcome = run(named(3, "job/survivors").arg("deadlock").env("TUTTI_TRANSPORT", transport));
        outcome.fails().says("deadlock: no rank can ever go on").says("rank 2 has died");
    }
}

fn heat() -> std::path::PathBuf {
    compile(&repository().join("examples/heat_ft.c"), "heat_ft")
}

fn the_checker_blames_nothing_on_a_death() {
    run(tolerant(4).arg("--check").arg(heat()).arg("2@130")).succeeds().says("the check found nothing wrong");
    let mut revoking = tolerant(3);
    revoking.arg("--check").arg(Program::named("job/survivors").binary()).arg("revoke");
    run(&mut revoking).succeeds().says("the check found nothing wrong");
    let wrong = run(tolerant(3).arg("--check").arg(Program::named("job/survivors").binary()).arg("mismatch"));
    wrong.fails().says("a send and its receive differ in type");
}

fn heat_loses_ranks_and_equals_its_serial_result() {
    let heat = heat();
    // In the last two, a rank dies together with the keeper of its copy, and all of the first ranks die in turn.
    for (kills, transport) in
        [("", "auto"), ("2@130 0@310", "auto"), ("1@70 2@70", "tcp"), ("0@0 1@120 2@240 3@499", "auto")]
    {
        let kills = Vec::from_iter(kills.split_whitespace());
        let outcome = run(tolerant(4).arg(&heat).args(&kills).env("TUTTI_TRANSPORT", transport)).succeeds();
        assert!(outcome.stdout.ends_with("on 4 ranks: equal to the serial result\n"), "{outcome}");
        assert_eq!(outcome.stderr.matches(KILLED).count(), kills.len(), "{outcome}");
    }
}
