//! Hosts and links that fail.

use std::fs;

use tutti_tests::{Outcome, Program, run};

use crate::{data, program, seeds, simulate};

const HOSTS: usize = 6;

/// Runs `survive.c` on hosts `h0`... with links `l0`... to one switch. Some have a state profile. Silence counts after 2 s.
fn survive(profiles: &[(String, String)], options: &[&str], arguments: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let named = |id: String| match profiles.iter().find(|(name, _)| *name == id) {
        Some((_, text)) => {
            (fs::write(folder.path().join(&id), text).unwrap(), format!("id='{id}' state_file='{id}'")).1
        }
        None => format!("id='{id}'"),
    };
    let each = |element: &dyn Fn(usize) -> String| String::from_iter((0..HOSTS).map(element));
    let hosts = each(&|i| format!("<host {} speed='1Gf'/>", named(format!("h{i}"))));
    let links = each(&|i| format!("<link {} bandwidth='500MBps' latency='10us'/>", named(format!("l{i}"))));
    let routes = each(&|i| format!("<route src='h{i}' dst='switch'><link_ctn id='l{i}'/></route>"));
    let platform = folder.path().join("platform.xml");
    let zone = format!("<zone id='z' routing='Floyd'>{hosts}<router id='switch'/>{links}{routes}</zone>");
    fs::write(&platform, format!("<platform>{zone}</platform>")).unwrap();
    run(simulate(platform, HOSTS)
        .env("TUTTI_LINK_TIMEOUT", "2")
        .args(options)
        .arg(program("survive"))
        .args(arguments))
}

const TOLERANT: &[&str] = &["--with-ft", "ulfm"];

fn with(name: &str, profile: &str) -> [(String, String); 1] {
    [(name.into(), profile.into())]
}

/// Who is left, and when.
fn result(outcome: &Outcome) -> (Vec<usize>, f64) {
    let (ranks, time) = outcome.stdout.trim().split_once("at ").unwrap_or_else(|| panic!("{outcome}"));
    (ranks.split_whitespace().map(|rank| rank.parse().unwrap()).collect(), time.parse().unwrap())
}

#[test]
fn a_failure_ends_a_job_that_is_not_fault_tolerant() {
    survive(&with("h2", "0.005 0\n"), &[], &[])
        .exits_with(1)
        .says("rank 2 is lost: host h2 has failed at 5.000 ms of simulated time");
    survive(&with("l3", "0.005 0\n"), &[], &[])
        .exits_with(1)
        .says("host h3 has been cut off from h")
        .says("by the link l3");
}

#[test]
fn a_link_that_comes_back_in_time_only_delays_the_job() {
    let (all, unhurt) = result(&survive(&[], &[], &[]).succeeds());
    assert_eq!(result(&survive(&with("h1", "100 0\n"), &[], &[]).succeeds()), (all.clone(), unhurt));
    let (survivors, time) = result(&survive(&with("l3", "0.005 0\n1.505 1\n"), &[], &[]).succeeds());
    assert!(survivors == all && (time - unhurt - 1.5).abs() < 0.002, "{time} after {unhurt}");
    // It is never on for as long as a long message takes.
    let flapping = with("l3", "0 1\n0.0001 0\nLOOPAFTER 0.0001\n");
    assert_eq!(result(&survive(&flapping, &[], &[]).succeeds()).0, all);
}

#[test]
fn survivors_learn_of_a_lost_host_after_the_timeout_and_of_a_crash_at_once() {
    let outcome = survive(&with("h0", "0.005 0\n"), TOLERANT, &[]).succeeds();
    let (survivors, time) = result(&outcome);
    assert!(survivors == [1, 2, 3, 4, 5] && (2.005..2.1).contains(&time), "{outcome}");
    outcome.says("is lost: host h0 has failed at 5.000 ms of simulated time");
    let (survivors, time) = result(&survive(&[], TOLERANT, &["4"]).succeeds());
    assert!(survivors == [0, 1, 2, 3, 5] && time < 0.1, "{time}");
}

#[test]
fn a_job_that_loses_all_its_hosts_fails() {
    let profiles = Vec::from_iter((0..HOSTS).map(|host| (format!("h{host}"), "0 0\n".to_owned())));
    survive(&profiles, TOLERANT, &[]).exits_with(1).says("no rank has survived");
}

#[test]
fn the_programs_for_real_deaths_pass() {
    for (name, ranks) in [("ulfm/point_to_point", 4), ("ulfm/collectives", 6)] {
        run(simulate(data("flat.xml"), ranks).args(TOLERANT).arg(Program::named(name).binary())).succeeds();
    }
}

#[test]
fn seeded_failures_are_survived_alike_in_every_run() {
    for seed in seeds(6) {
        let (mut random, mut hosts) = (fastrand::Rng::with_seed(seed), Vec::from_iter(0..HOSTS));
        random.shuffle(&mut hosts);
        let mut survivors = hosts.split_off(random.usize(1..=3));
        survivors.sort_unstable();
        // The later ones come while the survivors recover from the first.
        let first = random.f64() * 0.01;
        let profile = |(place, host): (usize, usize)| {
            let time = first + if place > 0 && random.bool() { 2.0 + random.f64() * 0.001 } else { 0.0 };
            (format!("{}{host}", if random.bool() { 'h' } else { 'l' }), format!("{time} 0\n"))
        };
        let profiles = Vec::from_iter(hosts.into_iter().enumerate().map(profile));
        let [one, other] = [(); 2].map(|()| result(&survive(&profiles, TOLERANT, &[]).succeeds()));
        assert_eq!((&one.0, &one), (&survivors, &other), "seed {seed}: {profiles:?}");
    }
}
