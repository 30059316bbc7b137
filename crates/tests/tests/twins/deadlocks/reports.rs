//! Reports on other jobs than a few ranks of C on one host.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::{Value, json};
use tutti_tests::{
    Cluster, Mpich, compile_with, has_fortran, installed, mpiexec, python_program, run, skip, time_limited,
};

use super::{assert_same, report, twin};
use crate::trial;

fn program(name: &str) -> &'static Path {
    twin(name).binary()
}

fn expected_of(name: &str) -> String {
    twin(name).report().join("\n")
}

fn with_no_launcher() {
    assert_same(&report(&mut time_limited(program("self"))), &expected_of("self"));
}

fn many_ranks_are_grouped() {
    let report = report(mpiexec(256).arg(program("sendrecv")));
    assert_same(&report, &expected_of("sendrecv").replace("ranks 0-3", "ranks 0-255"));
}

fn hosts_are_named() {
    let Some(cluster) = Cluster::start(3) else { return };
    let on = |hosts, name| report(cluster.mpiexec().args(["--hosts", hosts]).arg(program(name)));
    let barrier = expected_of("barrier").replace("rank 2 w", "rank 2 on h2 w");
    assert_same(&on("h1:2,h2:1,h3:1", "barrier"), &barrier);
    let locks =
        expected_of("locks").replace("rank 0 w", "rank 0 on h2 w").replace("rank 1 w", "rank 1 on h3 w");
    assert_same(&on("h2,h3", "locks"), &locks);
    cluster.falls_idle();
}

fn on_libfabric() {
    let settings = [("TUTTI_TRANSPORT", "ofi"), ("TUTTI_INTERFACE", "lo"), ("FI_PROVIDER", "tcp")];
    let outcome = run(twin("send_first").launcher(true).envs(settings).arg(program("send_first")));
    if outcome.stderr.contains("install libfabric") {
        return skip("libfabric1 is not installed");
    }
    outcome.says(&expected_of("send_first"));
}

fn built_for_mpich() {
    let Some(mpich) = Mpich::find() else { return };
    let program = compile_with(mpich.mpicc(), &twin("tag").source, "deadlock/tag-mpich");
    assert_same(&report(mpiexec(2).arg("--drop-in").arg(program)), &expected_of("tag"));
}

fn under_a_tool() {
    assert!(report(mpiexec(2).arg("--profile").arg(program("tag"))).starts_with(&expected_of("tag")));
}

fn without_debug_information() {
    let folder = tempfile::tempdir().unwrap();
    for (flag, place) in [("--strip-debug", " at main+0x"), ("--strip-all", " at bare+0x")] {
        let bare = folder.path().join("bare");
        run(Command::new("strip").arg(flag).arg(program("tag")).arg("-o").arg(&bare)).succeeds();
        let report = report(mpiexec(2).arg(bare));
        assert!(report.contains(&format!("rank 1 waits in MPI_Recv{place}")), "{report}");
    }
}

fn in_fortran() {
    if !has_fortran() {
        return;
    }
    let program =
        compile_with(Command::new(installed("bin/mpifort")), "deadlock/receive_first.f90", "deadlock/f08");
    let report = report(mpiexec(2).arg(program));
    assert!(report.starts_with("rank 0 waits in MPI_Recv at receive_first.f90:8 "), "{report}");
}

fn in_python() {
    let Some(program) = python_program("deadlock/barrier.py") else { return };
    let expected = "rank 0 waits in MPI_Barrier at barrier.py:11 (meet) for rank 1 ";
    let report = report(mpiexec(2).args(program));
    assert!(report.starts_with(expected), "{report}");
}

fn as_json() {
    let file = tempfile::NamedTempFile::new().unwrap();
    report(mpiexec(2).arg("--report").arg(file.path()).arg(program("tag")));
    let all: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let (receiver, sender) = (&all["deadlock"]["ranks"][1], json!({"job": 0, "first": 0, "last": 0}));
    let (wait, miss) = (&receiver["waits"][0], &receiver["near_misses"][0]);
    assert_eq!([&all["deadlock"]["verdict"], &wait["call"]], ["deadlock", "MPI_Recv"], "{all:#}");
    assert!(expected_of("tag").contains(&format!("MPI_Recv at tag.c:{} ", wait["place"]["line"])), "{all:#}");
    assert_eq!([&wait["needs"][0]["ranks"][0], &miss["from"]], [&sender; 2], "{all:#}");
    assert_eq!([&wait["needs"][0]["tag"], &miss["tag"]], [7, 8], "{all:#}");
}

pub fn trials() -> Vec<Trial> {
    vec![
        trial("deadlock/report/hosts", hosts_are_named),
        trial("deadlock/report/256_ranks", many_ranks_are_grouped),
        trial("deadlock/report/alone", with_no_launcher),
        trial("deadlock/report/ofi", on_libfabric),
        trial("deadlock/report/drop_in", built_for_mpich),
        trial("deadlock/report/tool", under_a_tool),
        trial("deadlock/report/stripped", without_debug_information),
        trial("deadlock/report/fortran", in_fortran),
        trial("deadlock/report/python", in_python),
        trial("deadlock/report/json", as_json),
    ]
}
