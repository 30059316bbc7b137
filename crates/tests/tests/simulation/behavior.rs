//! What a user sees of a simulation, beside its times.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;
use tutti_tests::{
    Launch, Outcome, Program, compile, has_programs, installed, mpiexec, repository, run, time_limited,
};

use crate::{data, program, simulate};

fn on_flat(ranks: usize) -> Command {
    simulate(data("flat.xml"), ranks)
}

#[test]
fn ordinary_programs_pass() {
    let names = [
        "collective/mismatch",
        "collective/mixed",
        "collective/operations",
        "comm/inter",
        "io/sequential",
        "process/sessions",
        "pt2pt/cancel",
        "pt2pt/matching",
        "pt2pt/modes",
        "pt2pt/partitioned",
        "rma/transfers",
    ];
    for program in names.map(Program::named) {
        let Some(&Launch::Ranks(ranks)) = program.launches.last() else { panic!("{}", program.name) };
        // All ranks are on one host, which shared windows need.
        let platform = repository().join("examples/platforms/ethernet.xml");
        run(mpiexec(ranks).arg("--simulate").arg(platform).arg(program.binary())).succeeds();
    }
}

#[test]
fn clocks_are_virtual() {
    run(on_flat(2).arg(program("clocks"))).succeeds();
}

#[test]
fn cpu_time_is_scaled_and_sampled() {
    run(on_flat(2).args(["--compute", "on"]).arg(program("header")).arg("simulated")).succeeds();
}

#[test]
fn the_users_own_preloads_stay_and_come_first() {
    let outcome = run(on_flat(1).env("LD_PRELOAD", "libm.so.6").args(["printenv", "LD_PRELOAD"]));
    assert!(outcome.stdout.starts_with("libm.so.6:/"), "{outcome}");
}

#[test]
fn races_come_out_alike_in_every_run() {
    let race = || run(on_flat(16).args(["-N", "4"]).arg(program("races"))).succeeds();
    let first = race();
    assert_eq!(first.stdout.lines().count(), 32);
    for again in [race(), race()] {
        assert_eq!((&again.stdout, &again.stderr), (&first.stdout, &first.stderr));
    }
}

/// Runs a job with more arguments, and gives the simulation's section of its report too.
fn reported(mut job: Command, program: &Path, arguments: &[&str]) -> (Outcome, Value) {
    let file = NamedTempFile::new().unwrap();
    let outcome = run(job.arg("--report").arg(file.path()).arg(program).args(arguments)).succeeds();
    (outcome, serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap()["simulation"].take())
}

fn file_with(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

#[test]
fn the_report_splits_the_time_and_names_the_busiest_link() {
    let (outcome, report) = reported(on_flat(8), program("patterns"), &["drain", "1000000"]);
    outcome.says("predicted time 7.").says("flat: cable of n0 (down)");
    let part = |rank: usize, name: &str| {
        report["ranks"][rank][name].as_f64().unwrap() / report["predicted_seconds"].as_f64().unwrap()
    };
    assert!(part(0, "transferring_seconds") > 0.95 && part(3, "waiting_seconds") > 0.8, "{report}");
    assert_eq!(report["messages"], 14);
    assert_eq!(report["busiest_links"][0]["bytes"], 7 * 1_000_016 + 24);
}

#[test]
fn a_receiver_is_woken_once_for_a_message() {
    let (_, report) = reported(on_flat(32), program("patterns"), &["ring", "8"]);
    // Each rank is also woken after it has read the clock, and in MPI_Finalize.
    let [hand_offs, messages] = ["hand_offs", "messages"].map(|key| report[key].as_u64().unwrap());
    assert!(hand_offs <= messages + 2 * 32, "{report}");
}

#[test]
fn a_target_is_woken_for_a_write_only_if_something_waits_behind_it() {
    let hand_offs = |order| reported(on_flat(2), program("puts"), &[order]).1["hand_offs"].as_u64().unwrap();
    hand_offs("overtaken");
    assert!(hand_offs("ahead") < 200);
}

#[test]
fn a_simulated_collective_takes_the_time_of_its_real_messages() {
    for (ranks, setting) in [(37, "test"), (12, "async-small-thresh"), (7, "send-is-detached-thresh")] {
        let cluster = "id='c' prefix='n' radical='0-19' speed='1Gf' core='2' bw='1Gbps' lat='5us' bb_bw='2Gbps' bb_lat='0'";
        let config = format!("<config><prop id='smpi/{setting}' value='100'/></config>");
        let platform = file_with(&format!("<platform>{config}<cluster {cluster}/></platform>"));
        let lines = |arguments: &[&str]| {
            let job = run(simulate(&platform, ranks).arg(program("collectives")).args(arguments)).succeeds();
            job.stdout.lines().map(str::to_owned).collect::<BTreeSet<_>>()
        };
        let simulated = lines(&[]);
        assert_eq!(simulated.len(), 4 * ranks);
        assert_eq!(simulated, lines(&["nonblocking"]));
    }
}

#[test]
fn a_rank_is_woken_once_for_a_waitall_and_once_for_an_allreduce() {
    let (ranks, halo) = (64, compile(&repository().join("bench/simulation/halo.c"), "simulation/halo"));
    let (_, report) = reported(on_flat(ranks), &halo, &[]);
    // Ten iterations, and MPI_Finalize. The few ranks that gather values are woken more often.
    assert!(report["hand_offs"].as_u64().unwrap() <= 22 * ranks as u64, "{report}");
}

#[test]
fn limits_and_failures_are_explained() {
    let fault = |name: &str| run(on_flat(2).arg(program("faults")).arg(name));
    fault("threads").exits_with(1).says("two threads are in MPI calls at once");
    fault("spawn").says("a simulated job has a fixed number of processes");
    fault("crash").exits_with(7).says("exited with code 7");
    run(on_flat(20_000).arg("true")).exits_with(2).says("16384 ranks at most");
    run(on_flat(2).arg("true")).exits_with(1).says("nothing was simulated");
    run(mpiexec(1).args(["--compute", "off", "true"])).exits_with(2).says("--compute needs --simulate");
    run(on_flat(2).args(["--hosts", "ash", "true"])).exits_with(2).says("the platform has no host named ash");
}

#[test]
fn a_missing_route_ends_the_job_though_a_rank_is_leaving() {
    let hosts = "<host id='a' speed='1'/><host id='b' speed='1'/><host id='c' speed='1'/>";
    let islands = file_with(&format!("<platform>{hosts}</platform>"));
    let outcome = run(mpiexec(3).arg("--simulate").arg(islands.path()).arg(program("no_route")));
    outcome.exits_with(1).says("the platform has no route from");
}

#[test]
fn a_calibrated_platform_can_be_simulated() {
    let platform = file_with(&run(time_limited(installed("bin/tutti")).arg("calibrate")).succeeds().stdout);
    let mut job = mpiexec(2);
    job.arg("--simulate").arg(platform.path()).arg(program("patterns")).args(["pingpong", "1000000"]);
    run(&mut job).succeeds().says("hosts: 1, messages: 9");
    if has_programs(&["smpicc", "smpirun"]) {
        let folder = tempfile::tempdir().unwrap();
        run(Command::new("smpicc").arg(data("patterns.c")).arg("-o").arg(folder.path().join("app")))
            .succeeds();
        fs::copy(&platform, folder.path().join("p.xml")).unwrap();
        let line = "-np 2 -platform p.xml ./app pingpong 1000";
        run(time_limited("smpirun").current_dir(&folder).args(line.split(' '))).succeeds();
    }
}
