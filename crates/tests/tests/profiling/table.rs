//! `--profile`.

use serde_json::{Value, json};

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
";
    assert!(outcome.stderr.ends_with(table), "{outcome}");
    let profile = &folder.json("r")["profile"];
    let receive = json!({
        "name": "MPI_Recv", "category": "point-to-point", "calls": 1, "bytes": 0, "mean_seconds": 0.0035,
        "least_seconds": 0.0, "most_seconds": 0.007, "most_in": { "job": 0, "rank": 1 }, "imbalance": 2.0,
    });
    assert_eq!(profile["functions"][0], receive);
    let rank = json!({ "job": 0, "rank": 1, "host": "</script>\"1", "seconds": 0.008, "mpi_seconds": 0.007 });
    assert_eq!(profile["ranks"][1], rank);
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
