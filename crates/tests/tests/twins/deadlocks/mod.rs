//! More on deadlocks: their twins in other settings, and jobs that only seem to be stuck.

mod live_jobs;
mod reports;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use libtest_mimic::Trial;
use tutti_tests::{compile, repository, run};

use crate::trial;
use crate::twin::Twin;

/// The twins of this kind, each with its executable once that is needed.
static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let twins = Twin::all().into_iter().filter(|twin| twin.name.starts_with("deadlock/"));
    twins.map(|twin| Case { twin, binary: OnceLock::new() }).collect()
});

struct Case {
    twin: Twin,
    binary: OnceLock<PathBuf>,
}

impl Case {
    fn named(name: &str) -> &'static Self {
        CASES.iter().find(|case| case.twin.name == format!("deadlock/{name}")).expect("there is such a twin")
    }

    fn binary(&self) -> &PathBuf {
        self.binary.get_or_init(|| compile(&self.twin.source, &self.twin.name))
    }

    fn expected(&self) -> String {
        self.twin.report().join("\n")
    }

    /// The report on the wrong one, with more options for `mpiexec`.
    fn report(&self, options: &[&str]) -> String {
        report(self.twin.launcher(true).args(options).arg(self.binary()))
    }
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

fn over_tcp(case: &Case) {
    assert_same(&case.report(&["-genv", "TUTTI_TRANSPORT", "tcp"]), &case.expected());
}

fn simulated(case: &Case) {
    let report = case.report(&["--simulate", source("simulation/flat.xml").to_str().unwrap()]);
    let without_hosts = (0..8).fold(report, |report, host| report.replace(&format!(" on n{host} "), " "));
    assert_same(&without_hosts, &case.expected());
}

/// The longest come first.
pub fn trials() -> impl Iterator<Item = Trial> {
    let over_tcp = CASES.iter().map(|case| trial(format!("{}/tcp", case.twin.name), || over_tcp(case)));
    let simulated = (CASES.iter().filter(|case| !case.twin.says("Not simulated.")))
        .map(|case| trial(format!("{}/simulated", case.twin.name), || simulated(case)));
    live_jobs::trials().into_iter().chain(reports::trials()).chain(over_tcp).chain(simulated)
}
