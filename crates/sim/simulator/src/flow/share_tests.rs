//! The incremental solver, against filling all links from nothing after every change.

use std::collections::BTreeMap;

use super::{Demand, Shares};

fn fill(bandwidths: &[f64], flows: &BTreeMap<usize, Demand>) -> BTreeMap<usize, f64> {
    let mut frozen = BTreeMap::new();
    while frozen.len() < flows.len() {
        let link_level = |link: usize| {
            let (mut room, mut slope) = (bandwidths[link], 0.0);
            for (flow, demand) in flows {
                let usage: f64 = demand.uses.iter().filter(|it| it.link() == link).map(|it| it.usage).sum();
                match frozen.get(flow) {
                    Some(rate) => room -= usage * rate,
                    None => slope += usage * demand.weight,
                }
            }
            room / slope
        };
        let level =
            |it: &Demand| it.uses.iter().map(|it| link_level(it.link())).fold(it.cap / it.weight, f64::min);
        let rising = flows.iter().filter(|(flow, _)| !frozen.contains_key(*flow));
        let (&flow, demand) = rising.min_by(|a, b| level(a.1).total_cmp(&level(b.1))).unwrap();
        let rate = level(demand) * demand.weight;
        frozen.insert(flow, rate);
    }
    frozen
}

#[test]
fn changes_give_the_rates_of_a_fresh_solution() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bandwidths: Vec<f64> = (0..random.usize(1..12)).map(|_| random.u8(1..40).into()).collect();
        let (mut shares, mut flows, mut rates) = (Shares::default(), BTreeMap::new(), BTreeMap::new());
        bandwidths.iter().for_each(|&bandwidth| _ = shares.add_link(bandwidth));
        for _ in 0..40 {
            for flow in random.choose_multiple(0..16, 2) {
                if flows.remove(&flow).is_some() {
                    shares.remove(flow);
                    rates.remove(&flow);
                    continue;
                }
                let mut demand =
                    Demand { cap: random.u8(1..20).into(), weight: 0.1 + random.f64(), ..Demand::default() };
                for _ in 0..random.usize(0..4) {
                    demand.add(random.usize(..bandwidths.len()), if random.bool() { 1.0 } else { 0.05 });
                }
                flows.insert(flow, demand.clone());
                shares.insert(flow, demand);
            }
            rates.extend(shares.solve());
            for (flow, expected) in fill(&bandwidths, &flows) {
                let rate: f64 = rates[&flow];
                assert!((rate / expected - 1.0).abs() < 1e-9, "seed {seed}: {rate}, not {expected}");
            }
        }
    }
}
