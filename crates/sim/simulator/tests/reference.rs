//! The reference times of the patterns in which every transfer starts at once, with no rank and no process.

use std::fs;
use std::path::Path;

use tutti_simulator::flow::Network;
use tutti_simulator::platform::{Platform, Point};

fn pairs(pattern: &str, ranks: usize) -> Option<Vec<(usize, usize)>> {
    let half = ranks / 2;
    Some(match pattern {
        "incast" => (1..ranks).map(|rank| (rank, 0)).collect(),
        "bisection" => (0..half).flat_map(|rank| [(rank, rank + half), (rank + half, rank)]).collect(),
        "allpairs" => (0..ranks).flat_map(|a| (1..ranks).map(move |k| (a, (a + k) % ranks))).collect(),
        _ => return None,
    })
}

fn hosts(platform: &Platform, hostfile: &str) -> Vec<Point> {
    let line = |line: &str| {
        let (name, count) = line.split_once(':').unwrap_or((line, "1"));
        vec![platform.host(name).unwrap(); count.parse().unwrap()]
    };
    hostfile.lines().flat_map(line).collect()
}

#[test]
fn transfers_that_start_together_end_as_in_simgrid() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs/simulation");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let mut checked = 0;
    for row in read("expected.tsv").lines().skip(1) {
        let [file, hostfile, ranks, pattern, bytes, seconds] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let Some(pairs) = pairs(pattern, ranks.parse().unwrap()) else { continue };
        let platform = Platform::load(&folder.join(file)).unwrap();
        let (hosts, mut network) = (hosts(&platform, &read(hostfile)), Network::new(&platform));
        for (from, to) in pairs {
            network
                .start(hosts[from % hosts.len()], hosts[to % hosts.len()], bytes.parse().unwrap(), ())
                .unwrap();
        }
        let mut end = 0.0;
        while let Some(time) = network.next_event() {
            network.advance(time);
            end = time;
        }
        let ratio = (end + platform.config.clock_cost) / seconds.parse::<f64>().unwrap();
        assert!((ratio - 1.0).abs() < 1e-3, "{row}: {end}");
        checked += 1;
    }
    assert!(checked > 20);
}
