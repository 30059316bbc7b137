//! What messages and collectives cost the ranks' cores, against times that follow from `costs.xml` by hand.

use std::collections::BTreeSet;
use std::process::Command;

use tutti_tests::{Launch, Program, run};

use crate::{data, program, simulate};

const LONG: usize = 1 << 20;

/// Each of the `settings` is without its prefix.
fn job([ranks, per_host]: [usize; 2], settings: &[&str]) -> Command {
    let mut job = simulate(data("costs.xml"), ranks);
    job.args(["-N", &per_host.to_string()]).args(settings.iter().map(|it| format!("--cfg=tutti/{it}")));
    job
}

/// Each rank's microseconds.
fn times(placement: [usize; 2], settings: &[&str], pattern: &str, bytes: usize) -> Vec<f64> {
    let outcome =
        run(job(placement, settings).arg(program("costs")).args([pattern, &bytes.to_string()])).succeeds();
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    lines.iter().map(|line| line[2..].parse().unwrap()).collect()
}

#[test]
fn a_core_works_while_its_message_is_under_way() {
    assert_eq!(times([2, 2], &[], "one", 8), [10.0, 7.0]);
    assert_eq!(times([2, 1], &[], "one", 8), [100.0, 60.0]);
    assert_eq!(times([2, 1], &[], "one", LONG), [100.0, 100.0]);
}

#[test]
fn a_core_does_one_thing_at_a_time() {
    for bytes in [8, LONG] {
        assert_eq!(times([2, 2], &[], "exchange", bytes), [12.0, 12.0]);
        assert_eq!(times([2, 1], &[], "exchange", bytes), [130.0, 130.0]);
        assert_eq!(times([2, 2], &[], "overlap", bytes)[0], 1005.0);
    }
    // The work on a short message is the end of its way, and that on a long one all of it.
    assert_eq!(times([5, 5], &[], "incast", 8)[0], 10.0 + 3.0 * 5.0);
    assert_eq!(times([5, 5], &[], "incast", LONG)[0], 4.0 * 5.0);
}

#[test]
fn messages_in_a_row_cost_less() {
    assert_eq!(times([2, 2], &[], "burst", 8), [2.0 * 7.0 + 7.0 + 10.0, 2.0 * 7.0 + 8.0]);
    assert_eq!(times([2, 2], &[], "spaced", 8)[1], 10.0 * 107.0);
    assert_eq!(times([2, 2], &["within/stream-saving:0:4us:0"], "burst", LONG), [2.0 * 10.0 + 8.0 * 6.0; 2]);
}

#[test]
fn wildcards_and_requests_add_to_a_receive() {
    let settings = ["within/wildcard:0:2us:0", "within/request:0:3us:0"];
    let receiver = |pattern| times([2, 2], &settings, pattern, 8)[0];
    assert_eq!(["one", "wildcard", "incast"].map(receiver), [10.0, 12.0, 13.0]);
}

#[test]
fn a_pairs_first_messages_are_slower() {
    let settings = ["within/first-delay:0:80us:0", "within/first-stream:0:16us:0"];
    // Eight long ones are the first, and the last six of those are in a stream.
    assert_eq!(times([2, 2], &settings, "burst", LONG)[0], 100.0 + 2.0 * 10.0 + 6.0 * 2.0);
}

#[test]
fn copies_and_reductions_share_the_memorys_bandwidth() {
    let copy = ["copy:0:0:1ns", "copy/shared:0:0:4ns"];
    assert_eq!([1, 2, 4, 8].map(|ranks| times([ranks, 8], &copy, "own", 1000)[0]), [1.0, 1.0, 2.0, 4.0]);
    assert_eq!(
        times([2, 2], &["reduce:0:0:1ns", "collective:0:2us:0"], "allreduce", 1000),
        [2.0 + 12.0 + 1.0; 2]
    );
}

#[test]
fn a_writer_of_a_slot_pays_once_for_all_readers() {
    assert_eq!(times([4, 4], &[], "bcast", 8), [7.0, 10.0, 10.0, 10.0]);
    assert_eq!(times([4, 4], &["slots:no"], "bcast", 8)[0], 3.0 * 7.0);
    // Four ranks take their own steps, and the coordinator takes those of six.
    for ranks in [4, 6] {
        let others = ranks as f64 - 1.0;
        assert_eq!(times([ranks, 8], &["reduce:0:3us:0"], "allreduce", 8), vec![9.0 + others * 4.0; ranks]);
    }
}

#[test]
fn results_do_not_depend_on_slots() {
    let sums = |slots| {
        let outcome = run(job([7, 4], &[slots]).arg(program("collectives"))).succeeds();
        outcome
            .stdout
            .lines()
            .map(|line| line.split(" at ").next().unwrap().to_owned())
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(sums("slots:yes"), sums("slots:no"));
    for name in ["collective/mismatch", "collective/mixed", "collective/operations", "comm/inter"] {
        let program = Program::named(name);
        let Some(&Launch::Ranks(ranks)) = program.launches.last() else { panic!("{name}") };
        run(job([ranks, ranks.div_ceil(2).max(4)], &[]).arg(program.binary())).succeeds();
    }
}

#[test]
fn a_wrong_cost_is_named() {
    let refusal = |setting| run(job([1, 1], &[setting]).arg("true")).exits_with(2);
    refusal("within/sned:0:1us:0").says("the setting tutti/within/sned is not supported");
    refusal("copy:fast").says("tutti/copy is \"fast\", but must be a list of bound:seconds");
}

#[test]
fn a_replay_pays_what_the_program_paid() {
    let folder = tempfile::tempdir().unwrap();
    let settings = ["within/wildcard:0:2us:0", "within/request:0:3us:0", "collective:0:1us:0"];
    let prediction = |job: &mut Command| {
        let outcome = run(job.current_dir(&folder)).succeeds();
        outcome.stderr.lines().find(|line| line.contains("predicted time")).unwrap().to_owned()
    };
    for (placement, pattern, bytes) in [
        ([2, 2], "burst", 8),
        ([2, 1], "exchange", LONG),
        ([5, 3], "incast", 8),
        ([7, 4], "bcast", 100_000),
        ([4, 4], "allreduce", 8),
    ] {
        let mut recording = job(placement, &settings);
        recording.args(["-trace-ti", "-trace-file", pattern]).arg(program("costs"));
        let recorded = prediction(recording.args([pattern, &bytes.to_string()]));
        assert_eq!(prediction(job(placement, &settings).args(["-replay", pattern])), recorded, "{pattern}");
    }
}
