//! A sample of the programs over libfabric, which is too slow to load for all of them.

use std::process::Command;

use tutti_tests::{Program, run, skip};

/// Each with a provider that needs no hardware.
pub const SAMPLE: &[(&str, &str)] = &[
    ("pt2pt/lengths", "tcp"),
    ("pt2pt/absent_receiver", "tcp"),
    ("pt2pt/absent_sender", "tcp"),
    ("pt2pt/cancel", "udp;ofi_rxd"),
    ("rma/transfers", "shm"),
    ("rma/fabric", "tcp"),
    ("rma/fabric", "shm"),
    ("process/absent_until_finalized", "tcp"),
    ("gpu/datatypes", "tcp"),
    ("process/sessions", "udp;ofi_rxd"),
    ("process/ports", "tcp"),
    ("process/closed_stdio", "tcp"),
    ("process/disconnect", "tcp"),
];

pub fn passes(name: &str, provider: &str) {
    let program = Program::named(name);
    let launch = program.parallel_launch().expect("it runs on several ranks");
    succeeds_unless_absent(program.command(launch).envs(settings(provider)));
}

pub fn settings(provider: &str) -> [(&str, &str); 3] {
    [("TUTTI_TRANSPORT", "ofi"), ("TUTTI_INTERFACE", "lo"), ("FI_PROVIDER", provider)]
}

/// Runs a job that must succeed. If it needs libfabric and finds none, the test is skipped.
pub fn succeeds_unless_absent(job: &mut Command) {
    let outcome = run(job);
    if outcome.stderr.contains("install libfabric") {
        return skip("libfabric1 is not installed");
    }
    outcome.succeeds();
}
