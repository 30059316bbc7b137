//! Traces as SimGrid and people write them, right and wrong.

use std::fs;
use std::iter::repeat_n;
use std::path::Path;

use tutti_replay::{Trace, play};
use tutti_simulator::{Placement, Platform};

/// A message of n bytes takes 1 ms, and 1 us for each of n + 16 bytes.
const PLATFORM: &str = "<platform version='4.1'><config>
    <prop id='network/latency-factor' value='1'/><prop id='network/bandwidth-factor' value='1'/>
    <prop id='network/crosstraffic' value='no'/></config>
    <cluster id='c' prefix='n' suffix='' radical='0-99999' speed='1Gf' bw='1MBps' lat='500us'/></platform>";

/// The predicted seconds and the notes, or the error.
fn replay_file(path: &Path) -> Result<(f64, String), String> {
    thread_local! {
        static CLUSTER: Platform = Platform::parse(PLATFORM, "platform").unwrap();
    }
    let trace = Trace::load(path).map_err(|cause| cause.to_string())?;
    CLUSTER.with(|platform| {
        let placement = Placement::new(platform, repeat_n(None, trace.ranks() as usize), None).unwrap();
        let (report, notes) = play(&trace, platform, &placement).map_err(|cause| cause.to_string())?;
        Ok((serde_json::to_value(report).unwrap()["predicted_seconds"].as_f64().unwrap(), notes.to_string()))
    })
}

/// A semicolon ends a line.
fn replay(text: &str) -> Result<(f64, String), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t");
    fs::write(&path, text.replace(';', "\n")).unwrap();
    let relative = |text: String| text.replace(path.to_str().unwrap(), "t");
    replay_file(&path).map(|(seconds, notes)| (seconds, relative(notes))).map_err(relative)
}

fn microseconds(text: &str) -> f64 {
    (replay(text).unwrap_or_else(|cause| panic!("{text}: {cause}")).0 * 1e9).round() / 1e3
}

/// The same lines for each of some ranks, in which `R` is the rank.
fn on_all(ranks: u32, lines: &str) -> String {
    let script = |rank: u32| {
        String::from_iter(lines.split(';').map(|line| format!("R {line};"))).replace('R', &rank.to_string())
    };
    (0..ranks).map(script).collect()
}

#[test]
fn actions_take_their_times() {
    let cases = [
        ("0 compute 2e6;0 sleep 0.001", 3000.0),
        ("0 send 1 0 984;1 recv 0 0 984", 2000.0),
        ("0 send 1 0 123 0;1 recv 0 0 -1", 2000.0),
        ("0 init 1;0 send 1 0 123;1 recv -333 -444 123", 2000.0),
        ("0 send 1 0 984;0 compute 3e6;1 recv 0 0 984", 3000.0),
        ("0 Ssend 1 0 984;0 compute 3e6;1 recv 0 0 984", 5000.0),
        ("0 ISsend 1 0 984;0 compute 1e6;0 wait 0 1 0;0 compute 1e6;1 recv 0 0 984", 3000.0),
        ("0 bsend 1 0 99984;0 compute 2e8;1 recv 0 0 99984", 200_000.0),
        ("0 irecv 1 0 984;0 compute 5e6;0 waitall;1 send 0 0 984", 5000.0),
        ("0 irecv 1 0 984;0 test 1 0 0;0 test 1 0 0;0 compute 5e6;0 wait 1 0 0;1 send 0 0 984", 5300.0),
        (
            "0 irecv 1 0 984;0 irecv 1 1 84;0 waitAny 2;0 compute 5e6;1 send 0 0 984;1 sleep 0.003;1 send 0 1 84",
            7000.0,
        ),
        ("0 sendRecv 984 1 984 1 6 6;1 sendRecv 984 0 984 0 6 6", 2000.0),
        ("0 isend -333 0 8;0 irecv -333 0 8;0 waitall 2", 0.0),
        ("0 irecv -333 7 984;0 wait -333 0 7;0 irecv -333 8 1;0 wait -333 0 8;1 send 0 7 984", 2000.0),
        ("0 bcast 984;1 bcast 984", 2000.0),
        ("0 allreduce 123 1e6 0;1 allreduce 123 1e6 0", 3000.0),
        (
            "0 iallreduce 123 0 0;0 compute 1e6;0 wait -333 -333 -4446;1 iallreduce 123 0 0;1 wait 0 0 -4446",
            2000.0,
        ),
        ("0 ibarrier blocking=yes;0 recv 1 0 0;0 wait 0 0 -779;1 send 0 0 0;1 barrier", 1032.0),
        ("0 gather 984 984 0 6 6;1 gather 984 0 6 -1", 2000.0),
        ("0 comm 1 0:2:2;0 bcast 984 1 6 comm=1;1 init;2 comm 1 0 2;2 bcast 984 1 6 comm=1", 2000.0),
    ];
    for (text, expected) in cases {
        assert_eq!(microseconds(text), expected, "{text}");
    }
}

#[test]
fn a_nonblocking_collective_takes_as_long_as_a_blocking_one() {
    let calls = [
        ("barrier", -779),
        ("bcast 70000 3", -3335),
        ("allreduce 9000 0 0", -4446),
        ("alltoall 100 100", -1113),
        ("scan 10 0 1", -889),
    ];
    for (ranks, (call, tag)) in [5, 16].into_iter().flat_map(|ranks| calls.map(|call| (ranks, call))) {
        let immediate = on_all(ranks, &format!("i{call};wait R R {tag}"));
        assert_eq!(microseconds(&immediate), microseconds(&on_all(ranks, call)), "{call} on {ranks}");
    }
}

#[test]
fn a_typed_file_reads_like_a_clean_one() {
    let typed =
        "\u{feff}# A comment\r;\r;  0\tSend  1 0 9.84e2 # why\r;#tutti is not for this\r;1 RECV 0 0 984 \r";
    assert_eq!(microseconds(typed), 2000.0);
}

#[test]
fn a_list_finds_its_files_from_anywhere() {
    let folder = tempfile::tempdir().unwrap();
    let [list, files, beside] = ["list", "list_files", "b"].map(|name| folder.path().join(name));
    fs::create_dir(&files).unwrap();
    fs::write(files.join("a"), "0 send 1 0 984\n").unwrap();
    fs::write(beside, "1 recv 0 0 984\n").unwrap();
    fs::write(&list, "# Moved\r\n/gone/list_files/a\r\n\r\nb\r\nb\r\n").unwrap();
    assert!((replay_file(&list).unwrap().0 - 2e-3).abs() < 1e-12);
}

#[test]
fn a_wrong_trace_is_refused_with_its_line() {
    let cases = [
        ("", "t has no actions"),
        ("missing.txt", "t:1: \"missing.txt\" is neither a file nor a rank with an action"),
        ("0 init;\0", "t is not text"),
        ("0 init;;0 jump 3", "t:3: the action \"jump\" is unknown"),
        ("0 init;0", "t:2: the rank is not followed by an action"),
        ("0 init;x init", "t:2: \"x\" is not a rank"),
        ("99999999999 init", "t:1: \"99999999999\" is not a rank"),
        ("0 init;2 init", "t has actions for rank 2, but none for rank 1"),
        ("0 send 1 0", "t:1: this action takes dest tag count [datatype], but has 2 arguments"),
        ("0 send 1 0 8", "t:1: there is no rank 1"),
        ("0 send 0 0 -8", "t:1: \"-8\" is not a count"),
        ("0 send 0 0 1e300", "t:1: \"1e300\" is not a count"),
        ("0 send 0 0 8 60", "t:1: \"60\" is not a datatype"),
        ("0 send 0 0 8 -1", "t:1: SimGrid has not recorded the size of this derived datatype"),
        ("0 send 0 0 8 mode=ready", "t:1: the attribute mode=ready is unknown"),
        ("0 compute nan", "t:1: \"nan\" is not a number"),
        ("0 Startall", "t:1: SimGrid has not recorded what Startall starts"),
        ("0 bcast 8 1", "t:1: the root is 1, but there are 1 ranks"),
        ("0 gatherv 1 1;1 init", "t:1: this action takes sendcount, 2 recvcounts"),
        ("0 barrier comm=4", "t:1: rank 0 has not declared the communicator 4"),
        ("0 comm 1 0 0", "t:1: a rank is listed twice"),
        ("0 comm 1 0:3:1", "t:1: there is no rank 1"),
        ("0 wait 0 0 5", "t:1: 0 wait 0 0 5: no open request"),
        (
            "0 irecv -333 0 8;0 irecv -333 0 8;1 send 0 0 8",
            "t:1: this source may be MPI_ANY_SOURCE or MPI_PROC_NULL",
        ),
        ("0 bcast 8;1 bcast 9", "same root and counts:\n  t:1: 0 bcast 8\n  t:2: 1 bcast 9"),
        ("0 bcast 8;1 init", "same root and counts:\n  t:1: 0 bcast 8"),
        ("0 barrier;1 allreduce 1 0", "with 2 of its 2 ranks waiting:\n  rank 0 waits for t:1: 0 barrier"),
        (
            "0 irecv 1 3 8;0 waitall;1 send 0 4 8",
            "with 1 of its 2 ranks waiting:\n  rank 0 waits for t:1: 0 irecv 1 3 8",
        ),
        ("0 send 1 0 1e6;1 send 0 0 1e6", "deadlocks at 0.000 us"),
    ];
    for (text, expected) in cases {
        let error = replay(text).expect_err(text);
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn what_a_replay_must_guess_or_leave_out_is_noted() {
    let cases = [
        ("0 init;0 Put 0 0 8 6;0 Win_fence", "one-sided communication takes no time", 2),
        ("0 IO - write 4096", "writing files takes no time", 1),
        ("0 testall", "testall, testany or testsome", 1),
        ("0 isend 0 0 8;0 irecv 0 0 8;0 waitall 1;0 wait 0 0 0", "it waits for all that are open", 3),
        ("0 irecv 1 0 8;0 test 1 0 0;1 send 0 0 8", "fails its last test", 1),
        ("0 send 0 0 8", "a message is never received", 1),
    ];
    for (text, expected, line) in cases {
        let (_, notes) = replay(text).unwrap();
        assert!(
            notes.contains(expected) && notes.ends_with(&format!("(first at t:{line})\n")),
            "{text}: {notes}"
        );
    }
    assert_eq!(replay("0 send 1 0 8;1 recv 0 0 8").unwrap().1, "");
}

#[test]
fn there_may_be_more_ranks_than_could_be_processes() {
    let pair = |first: u32| format!("{first} send {0} 0 984;{0} recv {first} 0 984;", first + 1);
    assert_eq!(microseconds(&String::from_iter((0..20_000).step_by(2).map(pair))), 2000.0);
}
