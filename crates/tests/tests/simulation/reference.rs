//! Times, against SimGrid's: those on record, and those of `smpirun` on random platforms.

use std::fs;
use std::path::Path;
use std::process::Command;

use tutti_tests::{Outcome, installed, run, skip, time_limited};

use crate::random::Case;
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

/// Runs a program on random platforms in both simulators. `figures` takes what is to be compared from their output,
/// each figure with its tolerance.
/// `SEEDS=a..b` picks other seeds.
fn compare_with_smpirun(
    name: &str,
    seeds: u64,
    case: fn(u64) -> Case,
    figures: fn(&Outcome) -> Vec<(f64, f64)>,
) {
    if Command::new("smpirun").arg("-version").output().is_err() {
        return skip("smpirun is missing: install libsimgrid-dev");
    }
    let folder = tempfile::tempdir().unwrap();
    let theirs = folder.path().join(name);
    run(Command::new("smpicc").arg(data(&format!("{name}.c"))).arg("-o").arg(&theirs)).succeeds();
    let mut failures = Vec::new();
    for seed in crate::seeds(seeds) {
        let Case { platform, files, hosts, arguments } = case(seed);
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        fs::write(folder.path().join("platform.xml"), &platform).unwrap();
        fs::write(folder.path().join("hosts"), hosts.join("\n") + "\n").unwrap();
        let figures_of = |mut launcher: Command, program: &Path| {
            launcher.current_dir(&folder).args(["-np", &hosts.len().to_string()]);
            launcher.args([
                "-platform",
                "platform.xml",
                "-hostfile",
                "hosts",
                "--cfg=smpi/simulate-computation:no",
            ]);
            if platform.contains("wattage") {
                launcher.args(["--cfg=plugin:host_energy", "--cfg=plugin:link_energy"]);
            }
            figures(&run(launcher.arg(program).args(&arguments)).succeeds())
        };
        let expected = figures_of(time_limited("smpirun"), &theirs);
        let found = figures_of(time_limited(installed("bin/mpiexec")), program(name));
        assert!(
            !expected.is_empty() && found.len() == expected.len(),
            "seed {seed}: {found:?}, not {expected:?}"
        );
        if !found
            .iter()
            .zip(&expected)
            .all(|(found, expected)| (found.0 / expected.0 - 1.0).abs() < expected.1)
        {
            failures.push(format!(
                "seed {seed}: {found:?}, not {expected:?}, for {arguments:?} on {hosts:?}\n{platform}"
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn random_platforms_take_as_long_as_in_smpirun() {
    compare_with_smpirun("patterns", 60, random::case, |outcome| {
        vec![(outcome.stdout.trim().parse().unwrap(), 1e-3)]
    });
}

#[test]
fn random_profiles_and_wattages_give_the_times_and_energy_of_smpirun() {
    compare_with_smpirun("steps", 16, random::changing_case, |outcome| {
        let mut lines: Vec<_> = outcome.stdout.lines().collect();
        lines.sort_unstable();
        let times = lines.iter().map(|line| (line.split_once(' ').unwrap().1.parse().unwrap(), 1e-3));
        let joules =
            [["Total energy consumption: ", "  hosts "], ["Total energy over all links: ", "  links "]].map(
                |labels| {
                    let (_, rest) = labels.iter().find_map(|label| outcome.stderr.split_once(label)).unwrap();
                    (rest.split_whitespace().next().unwrap().parse().unwrap(), 1e-2)
                },
            );
        times.chain(joules).collect()
    });
}

#[test]
fn speed_and_energy_are_those_worked_out_by_hand() {
    let folder = tempfile::tempdir().unwrap();
    let [platform, report] = ["platform.xml", "report.json"].map(|name| folder.path().join(name));
    let job = |speeds: &str| {
        let watts = "<prop id='wattage_per_state' value='10:20:60'/><prop id='wattage_off' value='1'/>";
        let text = format!(
            "<platform><host id='busy' speed='100f' core='2'>{watts}</host><host id='spare' speed='1f'>{watts}</host>
             <link id='l' bandwidth='1'><prop id='wattage_range' value='2:9'/></link>
             <trace id='speeds'>{speeds}</trace><trace_connect kind='SPEED' trace='speeds' element='busy'/>
             <trace id='off'>3 0</trace><trace_connect trace='off' element='spare'/></platform>"
        );
        fs::write(&platform, text).unwrap();
        run(simulate(&platform, 1).arg("--report").arg(&report).arg(program("steps")).args(["1", "200", "0"]))
    };
    // One of two cores works for a second at full speed, stops for one, and takes two more at half the speed.
    let outcome = job("1 0\n2 0.5").succeeds();
    assert!(
        outcome.stderr.contains("hosts           141.000 J, of which 31.000 J without ranks"),
        "{}",
        outcome.stderr
    );
    let report: serde_json::Value = serde_json::from_slice(&fs::read(&report).unwrap()).unwrap();
    let (busy, spare, link) = (40.0 + 10.0 + 2.0 * 30.0, 3.0 * 10.0 + 1.0, 4.0 * 2.0);
    for (path, expected) in [
        ("predicted_seconds", 4.0),
        ("energy/hosts/0/joules", busy),
        ("energy/unused_hosts_joules", spare),
        ("energy/links/0/joules", link),
        ("energy/joules", busy + spare + link),
    ] {
        let found = report["simulation"].pointer(&format!("/{path}")).unwrap().as_f64().unwrap();
        assert!((found - expected).abs() < 1e-5, "{path}: {found}");
    }
    assert!(job("1 0").exits_with(1).stderr.contains("the profile of busy leaves it no speed ever again"));
}

/// SimGrid can connect no `<trace>` to a link.
#[test]
fn a_fatpipe_follows_its_traces() {
    let platform = tempfile::NamedTempFile::new().unwrap();
    let text = "<platform><host id='a' speed='1'/><host id='b' speed='1'/>
        <link id='l' bandwidth='100' sharing_policy='FATPIPE'/><route src='a' dst='b'><link_ctn id='l'/></route>
        <trace id='narrow'>2 50</trace><trace_connect kind='BANDWIDTH' trace='narrow' element='l'/>
        <trace id='far'>10 1</trace><trace_connect kind='LATENCY' trace='far' element='l'/></platform>";
    fs::write(&platform, text).unwrap();
    let mut job = simulate(&platform, 2);
    let outcome =
        run(job.arg("--cfg=network/model:CM02").arg(program("steps")).args(["1", "0", "984"])).succeeds();
    // 1,000 bytes each way take 2 + 16 s, and then 508 bytes take 1 + 10.16 s.
    assert!(outcome.stderr.contains("predicted time 29.160 s"), "{}", outcome.stderr);
}
