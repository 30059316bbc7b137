//! More on deadlocks: their twins in other settings, and jobs that only seem to be stuck.

mod live_jobs;
mod reports;

use std::path::PathBuf;
use std::process::Command;

use libtest_mimic::Trial;
use tutti_tests::{repository, run};

use crate::trial;
use crate::twin::Twin;

fn twin(name: &str) -> &'static Twin {
    Twin::named(&format!("deadlock/{name}"))
}

fn source(file: &str) -> PathBuf {
    repository().join("crates/tests/programs").join(file)
}

/// The lines after the headline, unindented, of a job that must be ended for a deadlock.
fn report(command: &mut Command) -> String {
    let outcome = run(command.env("TWIN_IS_WRONG", "1")).exits_with(1);
    let mut lines = outcome.stderr.lines().map(str::trim_start);
    let headline = lines.next().unwrap_or_default();
    assert!(headline.contains(": deadlock") && headline.ends_with(": no rank can ever go on"), "{outcome}");
    Vec::from_iter(lines).join("\n")
}

#[track_caller]
fn assert_same(report: &str, expected: &str) {
    assert!(report == expected, "expected\n{expected}\nbut got\n{report}");
}

fn over_tcp(twin: &Twin) {
    let report = report(twin.launcher(true).args(["-genv", "TUTTI_TRANSPORT", "tcp"]).arg(twin.binary()));
    assert_same(&report, &twin.report().join("\n"));
}

fn simulated(twin: &Twin) {
    let platform = source("simulation/flat.xml");
    let report = report(twin.launcher(true).arg("--simulate").arg(platform).arg(twin.binary()));
    let without_hosts = (0..8).fold(report, |report, host| report.replace(&format!(" on n{host} "), " "));
    assert_same(&without_hosts, &twin.report().join("\n"));
}

/// The longest come first.
pub fn trials() -> impl Iterator<Item = Trial> {
    let twins = || Twin::all().iter().filter(|twin| twin.is_deadlock());
    let over_tcp = twins().map(|twin| trial(format!("{}/tcp", twin.name), || over_tcp(twin)));
    let simulated = (twins().filter(|twin| !twin.says("Not simulated.")))
        .map(|twin| trial(format!("{}/simulated", twin.name), || simulated(twin)));
    live_jobs::trials().into_iter().chain(reports::trials()).chain(over_tcp).chain(simulated)
}
