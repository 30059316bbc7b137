//! `--trace`.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;
use tutti_tests::{Cluster, installed, mpiexec, run};

use crate::Place::{Here, Simulated};
use crate::viewer::Trace;
use crate::{Folder, MARKUP, program};

const ARROWS: [&str; 8] = [
    "10 bytes: 0 MPI_Send -> 2 MPI_Mrecv",
    "20 bytes: 1 MPI_Ssend -> 0 MPI_Recv",
    "30 bytes: 2 MPI_Isend -> 0 MPI_Recv",
    "40 bytes: 0 MPI_Start -> 1 MPI_Waitall",
    "40 bytes: 0 MPI_Start -> 1 MPI_Waitall",
    "50 bytes: 0 MPI_Sendrecv_replace -> 1 MPI_Sendrecv_replace",
    "50 bytes: 1 MPI_Sendrecv_replace -> 2 MPI_Sendrecv_replace",
    "50 bytes: 2 MPI_Sendrecv_replace -> 0 MPI_Sendrecv_replace",
];

#[test]
fn has_an_arrow_for_each_message_and_keeps_names_as_text() {
    let folder = Folder::new();
    for place in [Here, Simulated] {
        folder.run(place, 3, "--trace t", &["messages", MARKUP]).succeeds();
        let trace = Trace::read(&folder.read("t"));
        assert_eq!((trace.calls.len(), trace.arrows()), (45, ARROWS.map(String::from).into()));
        assert_eq!(trace.processes, [format!("{} messages {MARKUP}", program().display())]);
        assert_eq!(
            trace.named("MPI_Send")[0].args,
            json!({ "on": MARKUP, "dest": 0, "tag": 10, "bytes": 10 })
        );
        let wildcard = json!({ "on": "MPI_COMM_WORLD", "source": 2, "tag": 30, "received_bytes": 30 });
        assert!(trace.named("MPI_Recv").iter().any(|call| call.args == wildcard));
    }
}

#[test]
fn has_the_times_of_a_simulation() {
    let folder = Folder::new();
    folder.run(Simulated, 2, "--trace t", &["late"]).succeeds();
    let trace = Trace::read(&folder.read("t"));
    let expected = [
        ("0", "MPI_Comm_rank", [0, 2]),
        ("0", "MPI_Comm_size", [2, 4]),
        ("0", "MPI_Send", [5_000_000, 5_000_002]),
        ("0", "MPI_Finalize", [5_000_002, 8_000_000]),
        ("1", "MPI_Comm_rank", [0, 2]),
        ("1", "MPI_Comm_size", [2, 4]),
        ("1", "MPI_Recv", [1_000_000, 8_000_000]),
        ("1", "MPI_Finalize", [8_000_000, 8_000_002]),
    ];
    assert_eq!(Vec::from_iter(trace.calls.iter().map(|it| (it.rank(), &*it.name, it.span))), expected);
    assert_eq!(trace.calls[4].track, "rank 1 on </script>\"1");
}

#[test]
fn joins_polls_unless_much_lies_between_them() {
    let folder = Folder::new();
    folder.run(Simulated, 1, "--trace t", &["polls"]).succeeds();
    let trace = Trace::read(&folder.read("t"));
    let polls = Vec::from_iter(trace.named("MPI_Iprobe").iter().map(|it| (it.span, it.args.clone())));
    let args = |time: u64| json!({ "polls": 100, "polling_ns": time });
    assert_eq!(polls, [([4, 100_000], args(99_996)), ([1_100_000, 1_200_000], args(100_000))]);
}

#[test]
fn has_callbacks_threads_and_spawned_jobs() {
    let folder = Folder::new();
    folder.run(Here, 1, "--trace t", &["odd"]).succeeds();
    let trace = Trace::read(&folder.read("t"));
    let (outer, inner) = (trace.named("MPI_Comm_delete_attr")[0].span, trace.named("MPI_Comm_rank")[1].span);
    assert!(outer[0] < inner[0] && inner[1] < outer[1]);
    assert_eq!(trace.arrows(), ["5 bytes: 0 MPI_Send -> 0 MPI_Recv", "6 bytes: 0 MPI_Send -> 0 MPI_Recv"]);
    assert!(trace.named("MPI_Recv")[0].track.ends_with(", thread 1"));
    assert_eq!(trace.processes[1..], ["spawned job 1"]);
    let polls = trace.named("MPI_Iprobe").into_iter().map(|it| it.args["polls"].as_u64().unwrap_or(1));
    assert_eq!(polls.sum::<u64>(), 1000);
}

#[test]
fn is_whole_when_a_job_is_cut_short() {
    let folder = Folder::new();
    let endings =
        [(Here, "abort", 7), (Here, "crash", 137), (Simulated, "abort", 7), (Simulated, "deadlock", 1)];
    for (place, how, status) in endings {
        folder.run(place, 2, "--trace t", &["cut-short", how]).exits_with(status);
        let trace = Trace::read(&folder.read("t"));
        assert_eq!(trace.arrows(), ["8 bytes: 1 MPI_Sendrecv -> 0 MPI_Recv"], "{how}");
        assert_eq!(trace.named("MPI_Sendrecv")[0].args["unfinished"], true, "{how}");
    }
}

#[test]
fn is_whole_when_mpiexec_is_killed() {
    for (signal, unfinished) in [("-TERM", 1), ("-KILL", 0)] {
        let (folder, deadline) = (Folder::new(), Instant::now() + Duration::from_secs(30));
        let mut command = Command::new(installed("bin/mpiexec"));
        command.args(["-n", "2", "--timeout", "60", "--profile", "--trace"]).arg(folder.path("t"));
        let mut job =
            command.arg(program()).args(["cut-short", "hang"]).stderr(Stdio::null()).spawn().unwrap();
        let is_there = |text: String| text.contains("MPI_Recv") && text.matches("MPI_Comm_size").count() == 2;
        while !fs::read_to_string(folder.path("t")).is_ok_and(is_there) {
            assert!(Instant::now() < deadline, "the calls are not written while the job runs");
            thread::sleep(Duration::from_millis(10));
        }
        run(Command::new("sh").args(["-c", r#"kill "$@""#, "kill", signal, &job.id().to_string()]))
            .succeeds();
        job.wait().unwrap();
        let trace = Trace::read(&folder.read("t"));
        assert_eq!((trace.named("MPI_Recv").len(), trace.named("MPI_Sendrecv").len()), (1, unfinished));
    }
}

#[test]
fn goes_into_a_pipe() {
    let outcome = Folder::new().run(Here, 2, "--trace /dev/stdout", &["ring", "5000"]).succeeds();
    let trace = Trace::read(&outcome.stdout);
    assert_eq!((trace.calls.len(), trace.arrows().len()), (10_006, 10_000));
}

#[test]
fn an_earlier_file_outlives_a_refused_command_and_is_replaced_whole() {
    let (folder, earlier) = (Folder::new(), "x".repeat(1 << 20));
    for name in ["t.json", "r.json"] {
        std::fs::write(folder.path(name), &earlier).unwrap();
    }
    folder.run(Here, 2, "--trace t.json --report r.json --seed 1", &["late"]).exits_with(2);
    assert!(folder.read("t.json") == earlier && folder.read("r.json") == earlier);
    folder.run(Here, 2, "--profile --trace t.json --report r.json", &["late"]).succeeds();
    assert!(folder.json("r.json")["profile"].is_object() && !folder.json("t.json").is_null());
}

#[test]
fn says_why_it_cannot_be_written() {
    let folder = Folder::new();
    let refusals = [
        ("--trace no/t", 2, r#"--trace: cannot create "no/t": No such file"#),
        ("--trace t --report ./t", 2, "--trace and --report need a file each"),
        ("--trace /dev/full", 1, r#"cannot write all of "/dev/full": No space left"#),
    ];
    for (options, status, cause) in refusals {
        folder.run(Here, 2, options, &["late"]).exits_with(status).says(cause);
    }
    for option in ["--trace", "--report"] {
        let size = fs::copy(program(), folder.path("program")).unwrap();
        run(mpiexec(2).arg(option).arg(folder.path("program")).arg("late"))
            .exits_with(2)
            .says("is a program");
        assert_eq!(fs::metadata(folder.path("program")).unwrap().len(), size);
    }
}

#[test]
fn spans_hosts_whose_clocks_differ() {
    let Some(cluster) = Cluster::start(3) else { return };
    // The agents on the other hosts start with their clocks a day ahead.
    let ssh = r#"exec ssh "$1" unshare --time --monotonic 86400 --fork sh -c "$(printf %q "${*:2}")""#;
    fs::write(cluster.folder().join("ahead"), ssh).unwrap();
    let mut command = cluster.mpiexec();
    command.args(["--hosts", "h1,h2,h3", "--ssh", "bash ahead", "--trace", "t", "--report", "r.html"]);
    run(command.arg(program()).args(["messages", "name"])).succeeds();
    let trace = Trace::read(&fs::read_to_string(cluster.folder().join("t")).unwrap());
    assert_eq!((trace.calls.len(), trace.arrows().len()), (45, ARROWS.len()));
    let tracks = Vec::from_iter(trace.named("MPI_Barrier").iter().map(|call| &*call.track));
    assert_eq!(tracks, ["rank 0 on h1", "rank 1 on h2", "rank 2 on h3"]);
    assert!(trace.calls.iter().all(|call| call.span[1] < 60_000_000_000));
    let page = crate::page::data(&fs::read_to_string(cluster.folder().join("r.html")).unwrap());
    assert_eq!(page["sections"]["profile"]["ranks"][2]["host"], "h3");
}
