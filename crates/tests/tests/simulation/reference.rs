//! Times, against SimGrid's: those on record, and those of `smpirun` on random platforms.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tutti_tests::{run, skip, time_limited};

use crate::{data, program, random, simulate};

fn seconds(command: &mut Command) -> f64 {
    run(command).succeeds().stdout.trim().parse().unwrap()
}

fn predict(platform: &Path, hostfile: Option<&Path>, ranks: usize, pattern: [&str; 2]) -> f64 {
    let mut job = simulate(platform, ranks);
    if let Some(hostfile) = hostfile {
        job.arg("--hostfile").arg(hostfile);
    }
    seconds(job.arg(program("patterns")).args(pattern))
}

#[test]
fn every_reference_time_comes_out() {
    let table = fs::read_to_string(data("expected.tsv")).unwrap();
    for row in table.lines().skip(1) {
        let [platform, hosts, ranks, pattern, bytes, expected] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let hostfile = (hosts != "-").then(|| data(hosts));
        let time = predict(&data(platform), hostfile.as_deref(), ranks.parse().unwrap(), [pattern, bytes]);
        assert!((time / expected.parse::<f64>().unwrap() - 1.0).abs() < 1e-6, "{row}: {time}");
    }
    assert_eq!(table.lines().count(), 61);
}

/// `SEEDS=a..b` picks other seeds.
#[test]
fn random_platforms_take_as_long_as_in_smpirun() {
    if Command::new("smpirun").arg("-version").output().is_err() {
        return skip("smpirun is missing: install libsimgrid-dev");
    }
    let folder = tempfile::tempdir().unwrap();
    let [theirs, platform, hostfile] =
        ["patterns", "platform.xml", "hosts"].map(|name| folder.path().join(name));
    run(Command::new("smpicc").arg(data("patterns.c")).arg("-o").arg(&theirs)).succeeds();
    let seeds = env::var("SEEDS").unwrap_or("0..48".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut failures = Vec::new();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let case = random::case(seed);
        fs::write(&platform, &case.platform).unwrap();
        fs::write(&hostfile, case.hosts.join("\n") + "\n").unwrap();
        let (ranks, pattern) = (case.hosts.len(), [case.pattern, &case.bytes.to_string()]);
        let mut smpirun = time_limited("smpirun");
        smpirun.current_dir(&folder).args(["-np", &ranks.to_string()]);
        smpirun.arg("-platform").arg(&platform).arg("-hostfile").arg(&hostfile);
        let expected = seconds(smpirun.arg("--cfg=smpi/simulate-computation:no").arg(&theirs).args(pattern));
        let time = predict(&platform, Some(&hostfile), ranks, pattern);
        if (time / expected - 1.0).abs() > 1e-3 {
            failures.push(format!(
                "seed {seed}: {time}, not {expected}, for {pattern:?} on {:?}\n{}",
                case.hosts, case.platform
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
