//! A list of counts after `-n`.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use serde_json::Value;
use tutti_tests::{Outcome, installed, run, time_limited};

use crate::program;

/// Its hosts do 1e9 flops in a second, and its barriers take microseconds.
const SIMULATED: &str = "--simulate fat-tree --compute off";

fn mpiexec(options: &str) -> Command {
    let mut command = time_limited(installed("bin/mpiexec"));
    command.args(options.split(' '));
    command
}

/// Gives the report's section too.
fn study(options: &str, arguments: &[&str]) -> (Outcome, Value) {
    let folder = tempfile::tempdir().unwrap();
    let (input, report) = (folder.path().join("input"), folder.path().join("report.json"));
    fs::write(&input, "first\nsecond\n").unwrap();
    let mut job = mpiexec(options);
    job.arg("--report").arg(&report).arg(program("amdahl")).args(arguments);
    let job = job.stdin(File::open(input).unwrap()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let outcome = tutti_tests::finish(job.spawn().unwrap());
    (outcome, serde_json::from_slice::<Value>(&fs::read(report).unwrap()).unwrap()["scaling"].take())
}

fn column(scaling: &Value, key: &str) -> Vec<f64> {
    scaling["runs"].as_array().unwrap().iter().map(|run| run[key].as_f64().unwrap()).collect()
}

#[test]
fn a_simulated_study_follows_amdahls_law() {
    let (outcome, scaling) = study(&format!("{SIMULATED} -n 2,4,16"), &[]);
    let outcome = outcome.succeeds().prints("2 first\n4 first\n16 first\n");
    outcome.says("        4      6.000 s      1.67       83.3%      75.0%          0.0%    25.0%\n");
    for (key, expected) in [
        ("ranks", [2.0, 4.0, 16.0]),
        ("seconds", [10.0, 6.0, 3.0]),
        ("speedup", [1.0, 10.0 / 6.0, 10.0 / 3.0]),
        ("efficiency", [1.0, 10.0 / 12.0, 10.0 / 24.0]),
        ("computing_seconds", [9.0, 4.5, 1.125]),
        ("waiting_seconds", [1.0, 1.5, 1.875]),
    ] {
        let actual = column(&scaling, key);
        assert!(
            actual.len() == 3 && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3),
            "{key}: {actual:?}"
        );
    }
    assert_eq!(scaling["runs"][2]["report"]["simulation"]["hosts"], 16);
}

#[test]
fn a_real_study_is_measured() {
    let (outcome, scaling) = study("-x TUTTI_TOPOLOGY=core:2 -n 1,3", &[]);
    outcome
        .succeeds()
        .prints("1 first\n3 first\n")
        .says("scaling, in measured time")
        .says("Ranks shared cores in the runs with 3,");
    assert_eq!(column(&scaling, "ranks"), [1.0, 3.0]);
    let parts =
        ["computing_seconds", "transferring_seconds", "waiting_seconds"].map(|key| column(&scaling, key));
    for (run, seconds) in column(&scaling, "seconds").into_iter().enumerate() {
        assert!(
            seconds > 0.0 && (parts.iter().map(|part| part[run]).sum::<f64>() - seconds).abs() < 1e-6,
            "{scaling}"
        );
    }
}

#[test]
fn a_failed_run_ends_the_study_and_the_earlier_ones_are_reported() {
    let (outcome, scaling) = study(&format!("{SIMULATED} -n 1,2,3,4"), &["3"]);
    outcome.exits_with(5).says("the study ends here, since run 3 has failed").says("speed-up");
    assert_eq!(column(&scaling, "ranks"), [1.0, 2.0]);
}

#[test]
fn mistakes_are_found_before_the_first_run() {
    for (options, message) in [
        ("-n 1,,2 echo", "-n: \"\" is not a whole number"),
        ("-n 1,2 echo : -n 1,2 echo", "only one program can have a list"),
        ("-n 1,2 --trace /dev/null echo", "is for one run"),
        ("--simulate torus -n 1,20000 echo", "16384 ranks at most"),
    ] {
        run(&mut mpiexec(options)).exits_with(2).prints("").says(message);
    }
}
