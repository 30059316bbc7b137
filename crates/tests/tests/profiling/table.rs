//! `--profile`.

use std::fs;

use serde_json::{Value, json};
use tutti_tests::{is_dev_build, repository, run};

use crate::Place::{Here, Simulated};
use crate::{Folder, list};

/// Such as `MPI_Send 2 10`, with the calls and the bytes, for each function that starts with one of `names`.
fn counts(report: &Value, names: &str) -> Vec<String> {
    let line = |it: &Value| format!("{} {} {}", it["name"].as_str().unwrap(), it["calls"], it["bytes"]);
    let mut lines = Vec::from_iter(list(&report["profile"]["functions"]).iter().map(line));
    lines.retain(|line| names.split(' ').any(|name| line["MPI_".len()..].starts_with(name)));
    lines.sort();
    lines
}

#[test]
fn counts_calls_and_bytes() {
    let folder = Folder::new();
    // With a trace, the library counts on another path.
    for (place, more) in [(Here, ""), (Here, " --trace t"), (Simulated, "")] {
        let options = format!("--profile --report r{more}");
        folder.run(place, 3, &options, &["messages", "name"]).succeeds();
        let expected = [
            "MPI_Irecv 3 0",
            "MPI_Isend 1 30",
            "MPI_Recv 2 0",
            "MPI_Send 2 10",
            "MPI_Send_init 1 0",
            "MPI_Sendrecv_replace 3 150",
            "MPI_Ssend 1 20",
            "MPI_Start 2 80",
            "MPI_Wait 4 0",
            "MPI_Waitall 1 0",
        ];
        assert_eq!(counts(&folder.json("r"), "I Recv S Wait"), expected);

        folder.run(place, 3, &options, &["blocks", "file"]).succeeds();
        let expected = [
            "MPI_Allreduce 3 12",
            "MPI_Alltoall_init 3 0",
            "MPI_Bcast 3 1",
            "MPI_File_write_at 3 36",
            "MPI_Gather 3 6",
            "MPI_Get 1 9",
            "MPI_Put 1 7",
            "MPI_Scatterv 3 12",
            "MPI_Start 6 1800",
        ];
        assert_eq!(counts(&folder.json("r"), "A B File_write G P S"), expected);
    }
}

#[test]
fn has_the_times_of_a_simulation() {
    let folder = Folder::new();
    let outcome = folder.run(Simulated, 2, "--profile --report r", &["late"]).succeeds();
    let table = "\
mpiexec: profile of 2 ranks, in simulated time
                   mean time  share  calls  per call  bytes    least     most  in rank  imbalance
  outside MPI        3.00 ms  37.5%                          1.00 ms  5.00 ms        0       1.67
  in MPI             5.00 ms  62.5%      8   1.25 ms  984 B  3.00 ms  7.00 ms        1       1.40
    MPI_Recv         3.50 ms  43.8%      1   7.00 ms            0 ns  7.00 ms        1       2.00
    MPI_Finalize     1.50 ms  18.8%      2   1.50 ms            0 ns  3.00 ms        0       2.00
    MPI_Comm_rank       0 ns   0.0%      2      0 ns            0 ns     0 ns        0       1.00
    MPI_Comm_size       0 ns   0.0%      2      0 ns            0 ns     0 ns        0       1.00
    MPI_Send            0 ns   0.0%      1      0 ns  984 B     0 ns     0 ns        0       1.00
                  mean time  share  waiting  for rank  transferring  called at
  in MPI            5.00 ms  62.5%  3.50 ms         0       1.50 ms
    MPI_Recv        3.50 ms  43.8%  2.00 ms         0       1.50 ms  jobs.c:12 (receive_bytes)
    MPI_Finalize    1.50 ms  18.8%  1.50 ms         1          0 ns  jobs.c:";
    assert!(outcome.stderr.contains(table), "{outcome}");
    let profile = &folder.json("r")["profile"];
    let receive = json!({
        "name": "MPI_Recv", "category": "point-to-point", "calls": 1, "bytes": 0, "mean_seconds": 0.0035,
        "least_seconds": 0.0, "most_seconds": 0.007, "most_in": { "job": 0, "rank": 1 }, "imbalance": 2.0,
        "waiting_seconds": 0.002, "late_rank": { "job": 0, "rank": 0 },
    });
    assert_eq!(profile["functions"][0], receive);
    let rank = json!({ "job": 0, "rank": 1, "host": "</script>\"1", "seconds": 0.008, "mpi_seconds": 0.007 });
    assert_eq!(profile["ranks"][1], rank);
}

/// The site of the line in `jobs.c` that ends with a comment.
fn site<'a>(report: &'a Value, comment: &str) -> &'a Value {
    let source = fs::read_to_string(repository().join("crates/tests/programs/profiling/jobs.c")).unwrap();
    let line = source.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap() + 1;
    list(&report["profile"]["sites"]).iter().find(|it| it["place"]["line"] == line).expect(comment)
}

#[test]
fn tells_which_wait_is_for_which_rank() {
    let folder = Folder::new();
    let outcome = folder.run(Simulated, 3, "--profile --report r", &["sites"]).succeeds();
    assert!(!outcome.stderr.contains("shared cores"), "{outcome}");
    let report = folder.json("r");
    let told = |it: &Value| {
        let micros = |key: &str| (it[key].as_f64().unwrap() * 3e6).round();
        (
            micros("waiting_seconds"),
            micros("mean_seconds") - micros("waiting_seconds"),
            it["late_rank"]["rank"].as_u64(),
        )
    };
    let (early, late) = (told(site(&report, "early")), told(site(&report, "late")));
    assert!(early.0 == 0.0 && early.1 > 0.0 && early.2.is_none(), "{early:?}");
    // It begins once the first message is there, and waits until the later of its two is sent.
    assert_eq!(late, (30000.0 - early.1, early.1, Some(2)));
    let barrier = list(&report["profile"]["sites"]).iter().find(|it| it["name"] == "MPI_Barrier").unwrap();
    assert_eq!((told(barrier).0, told(barrier).2), (60000.0 - early.1, Some(1)));
    outcome.says(site(&report, "late")["at"].as_str().unwrap());
}

#[test]
fn samples_the_sites_of_short_calls_once_records_cost_too_much() {
    let folder = Folder::new();
    folder.run(Here, 1, "--profile --report r", &["ring", "1000000"]).succeeds();
    let profile = &folder.json("r")["profile"];
    let (function, site) = (&profile["functions"][0], &profile["sites"][0]);
    assert_eq!((&function["calls"], &function["name"]), (&json!(1000000), &site["name"]));
    let [whole, sampled] = [function, site].map(|it| it["mean_seconds"].as_f64().unwrap());
    assert!((0.99 * whole..=whole).contains(&sampled), "{sampled} of {whole}");
    // An unoptimized library may be too slow to get there.
    assert!(profile["waiting_until_seconds"].is_f64() || is_dev_build(), "{profile}");
}

#[test]
fn says_when_ranks_share_cores() {
    let folder = Folder::new();
    for (cores, are_shared) in [("core:2", true), ("core:3", false)] {
        let mut command = folder.command(Here, 3, "--profile", &["sites"]);
        let outcome = run(command.env("TUTTI_TOPOLOGY", cores)).succeeds();
        assert_eq!(outcome.stderr.contains("ranks shared cores on"), are_shared, "{outcome}");
    }
}

#[test]
fn a_real_sleep_is_outside_mpi() {
    let folder = Folder::new();
    folder.run(Here, 2, "--profile --report r", &["late"]).succeeds();
    // It sleeps for at least 5 ms, less the error in the length of a tick.
    assert!(folder.json("r")["profile"]["outside_mpi"]["most_seconds"].as_f64().unwrap() > 0.004);
}

#[test]
fn includes_the_call_in_which_a_rank_is_killed() {
    let folder = Folder::new();
    folder.run(Here, 2, "--profile --report r", &["cut-short", "crash"]).exits_with(137);
    assert_eq!(counts(&folder.json("r"), "Recv Send"), ["MPI_Recv 1 0", "MPI_Sendrecv 1 0"]);
}
