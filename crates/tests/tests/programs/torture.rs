//! A random mix of all traffic, on each transport. `SEEDS=a..b` picks the seeds.

use std::env;
use std::ops::Range;

use tutti_tests::{Launch, Program};

use crate::presented::{FLAT, TWO_PACKAGES, VARIABLE};
use crate::{Test, ofi};

pub const TESTS: &[Test] = &[
    ("torture/streamed", || torture(2, &[("TUTTI_SINGLE_COPY_FROM", "1TiB")])),
    ("torture/single_copy", || torture(2, &[("TUTTI_SINGLE_COPY_FROM", "0")])),
    ("torture/n5", || torture(5, &[("TUTTI_TRANSPORT", "auto")])),
    ("torture/pools", || torture(36, &[("TUTTI_TRANSPORT", "auto")])),
    ("torture/no_single_copy", || torture(2, &[("TUTTI_SINGLE_COPY", "off")])),
    ("torture/small_buffer_limit", || torture(3, &[("TUTTI_BUFFER_LIMIT", "100K")])),
    ("torture/presented/n5", || torture(5, &[(VARIABLE, FLAT)])),
    ("torture/presented/n7_single_copy", || torture(7, &[(VARIABLE, FLAT), ("TUTTI_SINGLE_COPY_FROM", "0")])),
    ("torture/presented/n12_streamed", || {
        torture(12, &[(VARIABLE, TWO_PACKAGES), ("TUTTI_SINGLE_COPY_FROM", "1TiB")])
    }),
    ("torture/presented/n16", || torture(16, &[(VARIABLE, TWO_PACKAGES)])),
    ("torture/presented/pools", || torture(34, &[(VARIABLE, "core:64")])),
    ("torture/tcp", || torture(3, &[("TUTTI_TRANSPORT", "tcp")])),
    ("torture/ofi/tcp", || torture(3, &ofi::settings("tcp"))),
    ("torture/ofi/shm", || torture(2, &ofi::settings("shm"))),
    ("torture/gpu/n2", || torture(2, &[GPU])),
    ("torture/gpu/presented/n5", || torture(5, &[GPU, (VARIABLE, FLAT)])),
    ("torture/gpu/tcp", || torture(3, &[GPU, ("TUTTI_TRANSPORT", "tcp")])),
    ("torture/threads/gpu", || threads(8, &[MULTIPLE; 2], &[GPU])),
    ("torture/threads/n1", || threads(4, &[MULTIPLE], &[("TUTTI_TRANSPORT", "auto")])),
    ("torture/threads/n2", || threads(4, &[MULTIPLE; 2], &[("TUTTI_TRANSPORT", "auto")])),
    ("torture/threads/many", || threads(24, &[MULTIPLE; 2], &[("TUTTI_SINGLE_COPY", "off")])),
    ("torture/threads/levels", || threads(4, MIXED, &[("TUTTI_TRANSPORT", "auto")])),
    ("torture/threads/pools", || threads(2, &[MULTIPLE; 34], &[("TUTTI_TRANSPORT", "auto")])),
    ("torture/threads/presented", || threads(3, &[MULTIPLE; 3], &[(VARIABLE, FLAT)])),
    ("torture/threads/tcp", || threads(4, &[MULTIPLE; 2], &[("TUTTI_TRANSPORT", "tcp")])),
    ("torture/threads/tcp_levels", || threads(4, MIXED, &[("TUTTI_TRANSPORT", "tcp")])),
    ("torture/threads/ofi", || threads(4, &[MULTIPLE; 2], &ofi::settings("tcp"))),
];

/// Buffers of every kind of memory.
const GPU: (&str, &str) = ("TORTURE_GPU", "1");

const MULTIPLE: &str = "multiple";
const MIXED: &[&str] = &[MULTIPLE, "funneled", MULTIPLE, "serialized"];

const ROUNDS: usize = 300;
/// Bounds the product of ranks and rounds, so that large jobs take no longer.
const RANK_ROUNDS: usize = 1500;
/// Likewise for the product of ranks, threads and phases.
const THREAD_PHASES: usize = 96;

fn seeds() -> Range<usize> {
    seeds_or("0..1")
}

pub fn seeds_or(default: &str) -> Range<usize> {
    let seeds = env::var("SEEDS").unwrap_or(default.into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range, such as 7..8");
    first.parse().unwrap()..end.parse().unwrap()
}

fn torture(ranks: usize, settings: &[(&str, &str)]) {
    for seed in seeds() {
        let mut job = Program::named("torture/torture").command(Launch::Ranks(ranks));
        job.args([seed, ROUNDS.min(RANK_ROUNDS / ranks)].map(|it| it.to_string()));
        ofi::succeeds_unless_absent(job.envs(settings.iter().copied()));
    }
}

/// Runs a rank at each of these thread levels.
fn threads(threads: usize, levels: &[&str], settings: &[(&str, &str)]) {
    let (program, phases) = (Program::named("torture/threads"), THREAD_PHASES / levels.len() / threads);
    for seed in seeds() {
        let mut job = program.command(Launch::Ranks(1));
        for (rank, level) in levels.iter().enumerate() {
            if rank > 0 {
                job.args([":", "-n", "1"]).arg(program.binary());
            }
            job.args([seed, phases.max(3), threads].map(|it| it.to_string())).arg(level);
        }
        ofi::succeeds_unless_absent(job.envs(settings.iter().copied()));
    }
}
