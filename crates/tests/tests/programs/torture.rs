//! A random mix of all traffic, on each transport. `SEEDS=a..b` picks the seeds.

use std::env;

use tutti_tests::{Launch, Program, run};

use crate::Test;

pub const TESTS: &[Test] = &[
    ("torture/streamed", || torture(2, 1, ("TUTTI_SINGLE_COPY_FROM", "1TiB"))),
    ("torture/single_copy", || torture(2, 1, ("TUTTI_SINGLE_COPY_FROM", "0"))),
    ("torture/n5", || torture(5, 1, ("TUTTI_TRANSPORT", "auto"))),
    ("torture/threads", || torture(2, 3, ("TUTTI_TRANSPORT", "auto"))),
    ("torture/no_single_copy", || torture(2, 1, ("TUTTI_SINGLE_COPY", "off"))),
    ("torture/small_buffer_limit", || torture(3, 1, ("TUTTI_BUFFER_LIMIT", "100K"))),
    ("torture/tcp", || torture(3, 1, ("TUTTI_TRANSPORT", "tcp"))),
];

const ROUNDS: usize = 300;

fn torture(ranks: usize, threads: usize, (variable, value): (&str, &str)) {
    let seeds = env::var("SEEDS").unwrap_or("0..1".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range, such as 7..8");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut job = Program::named("torture/torture").command(Launch::Ranks(ranks));
        run(job.env(variable, value).args([seed, ROUNDS / threads, threads].map(|it| it.to_string())))
            .succeeds();
    }
}
