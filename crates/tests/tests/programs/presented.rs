//! Jobs on presented hosts. On a small real host they are oversubscribed, and never take the paths of a large one.

use std::process::Command;

use libtest_mimic::Trial;
use tutti_tests::{Launch, Program, installed, mpiexec, run, time_limited};

use crate::{Test, trial};

pub const VARIABLE: &str = "TUTTI_TOPOLOGY";
pub const FLAT: &str = "core:16";
pub const TWO_PACKAGES: &str = "package:2 l3:4 core:2 pu:2";

pub const TESTS: &[Test] = &[
    ("presented/decides_oversubscription", decides_oversubscription),
    ("presented/decides_bindings_and_splits", decides_bindings_and_splits),
    ("presented/must_be_well_formed", must_be_well_formed),
];

/// The programs that also run with many ranks, on [`TWO_PACKAGES`].
const WIDE: &[(&str, &[usize])] = &[
    ("collective/barrier", &[12]),
    ("collective/exchange", &[7]),
    ("collective/mismatch", &[12]),
    ("collective/mixed", &[12, 16]),
    ("collective/reduce", &[12]),
    ("collective/rooted", &[7]),
    ("collective/same_bits", &[7, 16]),
    ("collective/slots", &[8]),
    ("comm/inter", &[16]),
    ("pt2pt/matching", &[16]),
    ("pt2pt/modes", &[7]),
    ("rma/atomics", &[7]),
    ("rma/epochs", &[7]),
];

/// Hosts with more ranks than meet in one round. Their caches hold whole subtrees of the reduction tree, or do not.
const IN_LEVELS: &[(&str, &str, &str, usize)] = &[
    ("eights", "package:2 l3:4 core:8", "collective/same_bits", 40),
    ("sixes", "package:2 l3:3 core:6", "collective/same_bits", 36),
    ("sixes", "package:2 l3:3 core:6", "collective/mixed", 35),
    ("one_cache", "core:64", "collective/barrier", 34),
];

/// Each program that asks for 3 to 16 ranks and for no host of its own, on [`FLAT`], and then the wider ones.
pub fn programs() -> impl Iterator<Item = Trial> {
    let flat = Program::all().iter().filter(|program| !program.sets(VARIABLE)).filter_map(|program| {
        let &launch = program.launches.iter().rfind(|launch| matches!(launch, Launch::Ranks(3..=16)))?;
        Some(("flat", FLAT, program, launch))
    });
    let wide = WIDE.iter().flat_map(|&(name, counts)| {
        counts
            .iter()
            .map(move |&ranks| ("packages", TWO_PACKAGES, Program::named(name), Launch::Ranks(ranks)))
    });
    let large = IN_LEVELS
        .iter()
        .map(|&(label, host, name, ranks)| (label, host, Program::named(name), Launch::Ranks(ranks)));
    flat.chain(wide).chain(large).map(|(label, host, program, launch)| {
        trial(format!("presented/{label}/{}/{launch}", program.name), move || {
            run(program.command(launch).env(VARIABLE, host)).succeeds();
        })
    })
}

/// What the ranks of `job/decisions` print, in their order.
fn decisions(job: &mut Command, host: &str) -> Vec<String> {
    let job = run(job.env(VARIABLE, host).arg(Program::named("job/decisions").binary())).succeeds();
    job.sorted_lines().into_iter().map(|line| line[2..].to_owned()).collect()
}

fn decides_oversubscription() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let cpu = allowed.trim().split([',', '-']).next().unwrap();
    for (host, waiting) in [
        ("auto", "yields"),
        (FLAT, "spins"),
        ("core:2 pu:2", "spins"),
        ("core:3", "yields"),
        ("core:16 cpus:4-6", "yields"),
        ("core:16 quota:3", "yields"),
    ] {
        let mut job = time_limited("taskset");
        job.args(["-c", cpu]).arg(installed("bin/mpiexec")).args(["-n", "4"]);
        let ranks = decisions(&mut job, host);
        assert!(ranks.len() == 4 && ranks.iter().all(|it| it.starts_with(waiting)), "{host}: {ranks:?}");
    }
}

fn decides_bindings_and_splits() {
    // The quota makes it a host on which no other run of this test claims places.
    let host = format!("package:2 l3:2 core:1 pu:2 quota:{}", 8 + std::process::id());
    let bound = |ranks, place| decisions(mpiexec(ranks).args(["-bind-to", place]), &host);
    assert_eq!(bound(2, "none"), ["spins 0 0 0"; 2]);
    assert_eq!(bound(3, "socket"), ["spins 5 0 0", "spins 2 0 0", "spins 5 0 0"]);
    assert_eq!(bound(3, "core"), ["spins 3 1 1", "spins 3 2 2", "spins 4 4 4"]);
    assert_eq!(
        bound(5, "hwthread"),
        ["spins 7 3 3", "spins 7 3 3", "spins 7 4 4", "spins 18 8 8", "spins 18 10 10"]
    );
}

fn must_be_well_formed() {
    for (launch, host, advice) in
        [(Launch::Alone, "cores:4", "such as"), (Launch::Ranks(2), "core:2000", "at most 1024")]
    {
        let job = run(Program::named("job/decisions").command(launch).env(VARIABLE, host));
        job.fails().says(&format!("{VARIABLE} is {host:?}, but must be")).says(advice);
    }
}
