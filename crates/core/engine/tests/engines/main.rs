//! Many engines in one process, over a hostile network, against a model of MPI's rules.
//!
//! `SEEDS=5000..9000 cargo test -p tutti-engine` tries other programs than the usual ones.

mod collectives;
mod endings;
mod memory;
mod model;
mod network;
mod program;
mod ways;

#[test]
fn random_programs_follow_the_rules() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..200".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range, such as 7..8");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        assert!(std::panic::catch_unwind(|| program::run(seed)).is_ok(), "with SEEDS={seed}..{}", seed + 1);
    }
}
