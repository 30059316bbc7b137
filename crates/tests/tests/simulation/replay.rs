//! `-trace-ti` and `-replay`, against the runs that were recorded and against `smpirun`. `SEEDS=a..b` picks other seeds.

use std::ops::Range;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use tutti_tests::{Outcome, Program, has_programs, installed, run, time_limited};

use crate::{data, program, random};

/// The steps of `recorded.c` that SimGrid's format has exact words for, and all of them.
const POINT_TO_POINT: &str = "wzprs";
const ALL: &str = "wzprs*qccciiun";

/// A folder with a platform and a host file, in which jobs run.
struct Site {
    folder: TempDir,
    ranks: usize,
}

fn seeds(default: Range<u64>) -> Range<u64> {
    let parse = |text: String| text.split_once("..").map(|(a, b)| a.parse().unwrap()..b.parse().unwrap());
    env::var("SEEDS").ok().and_then(parse).unwrap_or(default)
}

fn assert_close(time: f64, expected: f64, tolerance: f64, seed: u64) {
    assert!((time / expected - 1.0).abs() < tolerance, "seed {seed}: {time}, not {expected}");
}

impl Site {
    fn random(seed: u64) -> Self {
        Self::with_overheads(seed, false)
    }

    fn with_overheads(seed: u64, has_overheads: bool) -> Self {
        // These hosts have one core.
        let is_plain = |case: &random::Case| {
            !["<cabinet", "<peer"].iter().any(|it| case.platform.contains(it))
                && case.platform.contains("smpi/os") == has_overheads
        };
        let case = (seed..).step_by(101).map(random::case).find(is_plain).unwrap();
        // SimGrid shares a core only among the ranks that compute at the moment.
        Self::new(&random::Case {
            platform: case.platform.replace("speed='1Gf'", "speed='1Gf' core='16'"),
            ..case
        })
    }

    fn new(case: &random::Case) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("platform.xml"), &case.platform).unwrap();
        fs::write(folder.path().join("hosts"), case.hosts.join("\n") + "\n").unwrap();
        case.files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self { folder, ranks: case.hosts.len() }
    }

    fn real(&self, launcher: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = time_limited(launcher);
        command.current_dir(&self.folder).args(["-np", &self.ranks.to_string()]);
        command
    }

    fn simulated(&self, launcher: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.real(launcher);
        command.args(["-platform", "platform.xml", "-hostfile", "hosts"]);
        command
    }

    fn mpiexec(&self) -> Command {
        let mut command = self.simulated(installed("bin/mpiexec"));
        command.args(["--report", "report.json"]);
        command
    }

    fn result(&self, command: &mut Command) -> Value {
        run(command).succeeds();
        let report: Value =
            serde_json::from_slice(&fs::read(self.folder.path().join("report.json")).unwrap()).unwrap();
        report["simulation"].clone()
    }

    fn record(&self, seed: u64, kinds: &str) -> Value {
        let mut job = self.mpiexec();
        job.args(["--compute", "off", "-trace-ti", "-trace-file", "trace"]);
        self.result(job.arg(program("recorded")).args([&seed.to_string(), kinds]))
    }

    fn record_really(&self, arguments: [&str; 2]) -> Outcome {
        let mut job = self.real(installed("bin/mpiexec"));
        run(job.args(["-trace-ti", "-trace-file", "trace"]).arg(program("recorded")).args(arguments))
    }

    fn replay(&self) -> Value {
        self.result(self.mpiexec().args(["-replay", "trace"]))
    }

    /// It prints more digits in its log's dates than in its result.
    fn replay_in_smpirun(&self) -> f64 {
        let mut job = self.simulated("smpirun");
        let log = run(job.args(["--log=root.fmt:%.12r%e%m%n", "-replay", "trace"])).succeeds().stderr;
        let last =
            log.lines().rfind(|line| line.contains("Simulation time")).unwrap_or_else(|| panic!("{log}"));
        last.split(' ').next().unwrap().parse().unwrap()
    }
}

fn seconds(result: &Value) -> f64 {
    result["predicted_seconds"].as_f64().unwrap()
}

#[test]
fn a_replay_predicts_what_the_recorded_run_did() {
    for seed in seeds(0..16) {
        let site = Site::random(seed);
        let (recorded, replayed) = (site.record(seed, ALL), site.replay());
        assert_eq!(replayed["messages"], recorded["messages"], "seed {seed}");
        assert_close(seconds(&replayed), seconds(&recorded), 1e-5, seed);
        let computing = |result: &Value| result["computing_seconds"].as_f64().unwrap() + 1e-9;
        assert_close(computing(&replayed), computing(&recorded), 1e-5, seed);
    }
}

/// With overheads, the times of collectives differ a little.
#[test]
fn sends_and_receives_pay_the_overheads_that_they_paid() {
    for seed in seeds(0..8) {
        let site = Site::with_overheads(seed, true);
        let recorded = site.record(seed, POINT_TO_POINT);
        assert_close(seconds(&site.replay()), seconds(&recorded), 1e-5, seed);
    }
}

#[test]
fn profiles_and_energy_are_those_of_the_recorded_run() {
    for seed in seeds(0..8) {
        let case = random::changing_case(seed);
        let site = Site::new(&case);
        let mut job = site.mpiexec();
        job.args(["--compute", "off", "-trace-ti", "-trace-file", "trace"]);
        let (recorded, replayed) =
            (site.result(job.arg(program("steps")).args(&case.arguments)), site.replay());
        for path in ["/predicted_seconds", "/energy/hosts_joules", "/energy/links_joules"] {
            let value = |result: &Value| result.pointer(path).unwrap().as_f64().unwrap();
            assert_close(value(&replayed), value(&recorded), 1e-4, seed);
        }
    }
}

#[test]
fn a_real_run_records_the_same_messages() {
    for seed in seeds(0..3) {
        let site = Site::random(seed);
        // The ranks that share a host differ.
        let kinds = ALL.replace('n', "");
        let simulated = site.record(seed, &kinds);
        site.record_really([&seed.to_string(), &kinds]).succeeds();
        let replayed = site.replay();
        assert_eq!(replayed["messages"], simulated["messages"], "seed {seed}");
        assert!(replayed["computing_seconds"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn threads_and_intercommunicators_are_replayed() {
    for (name, ranks) in [("simulation/overlapped", 4), ("comm/inter", 5)] {
        let site = Site { ranks, ..Site::random(0) };
        let mut job = site.real(installed("bin/mpiexec"));
        run(job.args(["-trace-ti", "-trace-file", "trace"]).arg(Program::named(name).binary())).succeeds();
        assert!(site.replay()["messages"].as_u64().unwrap() > 20, "{name}");
    }
}

#[test]
fn a_job_that_fails_leaves_a_trace_that_is_refused() {
    let site = Site { ranks: 17, ..Site::random(0) };
    site.record_really(["0", ALL]).fails().says("has not finalized MPI");
    run(site.mpiexec().args(["-replay", "trace"])).fails().says("rank-0.txt:").says("cannot be replayed");
}

#[test]
fn wildcards_and_the_wrong_number_of_ranks_are_named() {
    let mut site = Site::random(0);
    site.record(0, "*");
    run(site.mpiexec().args(["-replay", "trace"])).succeeds().says("note: a receive with a wildcard");
    site.ranks += 1;
    run(site.mpiexec().args(["-replay", "trace"])).fails().says(&format!("has {} ranks", site.ranks - 1));
}

#[test]
fn point_to_point_traces_take_as_long_as_in_smpirun() {
    for seed in seeds(0..16).filter(|_| has_programs(&["smpirun"])) {
        let site = Site::random(seed);
        site.record(seed, POINT_TO_POINT);
        assert_close(seconds(&site.replay()), site.replay_in_smpirun(), 1e-3, seed);
    }
}

/// Its collectives are its own, so the times only resemble each other.
#[test]
fn smpirun_plays_all_that_is_recorded() {
    for seed in seeds(0..8).filter(|_| has_programs(&["smpirun"])) {
        let site = Site::random(seed);
        assert_close(seconds(&site.record(seed, ALL)), site.replay_in_smpirun(), 0.9, seed);
    }
}

#[test]
fn simgrids_own_traces_are_played() {
    if !has_programs(&["smpirun"]) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let theirs = folder.path().join("recorded");
    let mut smpicc = Command::new("smpicc");
    run(smpicc
        .args(["-DTUTTI_FLOPS(flops)=smpi_execute_flops(flops);", "-DSIMGRID"])
        .arg(data("recorded.c"))
        .arg("-o")
        .arg(&theirs))
    .succeeds();
    for seed in seeds(0..8) {
        let (site, kinds) = (Site::random(seed), if seed % 2 == 0 { "wpr" } else { "wpr*cccii" });
        let mut job = site.simulated("smpirun");
        job.args(["--cfg=smpi/simulate-computation:no", "-trace-ti", "-trace-file", "trace"]);
        job.arg(format!("--cfg=tracing/smpi/format/ti-one-file:{}", if seed % 4 < 2 { "yes" } else { "no" }));
        run(job.arg(&theirs).args([&seed.to_string(), kinds])).succeeds();
        let (replayed, ours) = (site.replay(), site.record(seed, kinds));
        assert_eq!(replayed["messages"], ours["messages"], "seed {seed}");
        assert_close(seconds(&replayed), seconds(&ours), if seed % 2 == 0 { 1e-5 } else { 0.2 }, seed);
    }
}
