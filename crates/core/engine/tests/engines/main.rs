//! Many engines in one process, over a hostile network, against a model of MPI's rules.
//!
//! `SEEDS=5000..9000 cargo test -p tutti-engine` tries other programs than the usual ones.

mod collectives;
mod endings;
mod faults;
mod memory;
mod model;
mod network;
mod process;
mod program;
mod shards;
mod ways;

fn for_each_seed<R>(run: fn(u64) -> R) -> impl Iterator<Item = R> {
    for_seeds("0..200", run)
}

fn for_seeds<R>(usual: &str, run: fn(u64) -> R) -> impl Iterator<Item = R> + use<R> {
    let seeds = std::env::var("SEEDS").unwrap_or(usual.into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range, such as 7..8");
    (first.parse().unwrap()..end.parse().unwrap()).map(move |seed: u64| {
        std::panic::catch_unwind(|| run(seed)).unwrap_or_else(|_| panic!("with SEEDS={seed}..{}", seed + 1))
    })
}

#[test]
fn random_programs_follow_the_rules() {
    for_each_seed(program::run).for_each(drop);
}

#[test]
fn messages_and_collectives_go_on_while_shards_open() {
    let in_shards: Vec<[usize; 2]> = for_each_seed(shards::run).collect();
    assert!(in_shards.len() < 100 || in_shards.iter().any(|counts| !counts.contains(&0)));
}

#[test]
fn survivors_get_right_results_or_errors() {
    for_seeds("0..100", faults::run_with_traffic).for_each(drop);
}

#[test]
fn agreement_and_shrink_survive_a_death_at_each_step() {
    for_seeds("0..8", faults::run_with_a_death_at_each_step).for_each(drop);
}
