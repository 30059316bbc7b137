//! `mpiexec --check` beyond C programs on one host: other languages, ABIs and transports, its JSON, and `--seed`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tutti_tests::{
    Mpich, Program, compile_with, has_fortran, installed, mpiexec, python_program, repository, run,
};

use crate::twin::Twin;

pub const TESTS: &[(&str, fn())] = &[
    ("check/fortran", fortran),
    ("check/deadlocked_python", deadlocked_python),
    ("check/drop_in", drop_in),
    ("check/simulated", simulated),
    ("check/json", json),
    ("check/fortran_buffers", fortran_buffers),
    ("check/temporaries", temporaries),
    ("check/optimized_buffers", optimized_buffers),
    ("check/suppressions", suppressions),
    ("check/seed", || seed_varies_the_order_repeatably("receive")),
    ("check/seed_of_probes", || seed_varies_the_order_repeatably("probe")),
    ("check/seed_of_requests", || seed_varies_the_order_repeatably("request")),
];

fn platform() -> String {
    repository().join("examples/platforms/ethernet.xml").display().to_string()
}

fn fortran() {
    if !has_fortran() {
        return;
    }
    let twin = Twin::read("signature/fortran.f90");
    twin.passes(&compile_with(Command::new(installed("bin/mpifort")), &twin.source, "twins/fortran"), &[]);
}

fn fortran_buffers() {
    if has_fortran() {
        let (twin, mpifort) = (Twin::read("variable/fortran.f90"), Command::new(installed("bin/mpifort")));
        twin.passes(&compile_with(mpifort, &twin.source, "twins/variable/fortran"), &[]);
    }
}

fn temporaries() {
    let fortran = has_fortran().then_some(("bin/mpifort", "block.f90"));
    for (compiler, file) in fortran.into_iter().chain([("bin/mpicc", "literal.c")]) {
        for protection in ["-fno-stack-protector", "-fstack-protector-strong"] {
            let (twin, mut compiler) =
                (Twin::read(format!("variable/right/{file}")), Command::new(installed(compiler)));
            compiler.args(["-O0", protection]);
            let program = compile_with(compiler, twin.source, &format!("twins/{}", twin.name));
            run(mpiexec(1).arg("--check").arg(program)).succeeds();
        }
    }
}

/// Variables lie elsewhere in each of these builds, and right programs stay right.
fn optimized_buffers() {
    for flags in [
        "-O2",
        "-O0 -gdwarf-4 -no-pie",
        "-O0 -fdata-sections -Wl,--gc-sections",
        "-O2 -mstackrealign -fno-omit-frame-pointer",
    ] {
        if flags.contains("-m") && !cfg!(target_arch = "x86_64") {
            continue;
        }
        for name in ["variable/stack", "variable/global", "variable/legal"] {
            let (twin, folder) = (Twin::named(name), tempfile::tempdir().unwrap());
            let (program, include) = (folder.path().join("twin"), repository().join("crates/tests/programs"));
            let mut mpicc = Command::new(installed("bin/mpicc"));
            run(mpicc
                .args(["-g", "-w", "-I"])
                .arg(include)
                .args(flags.split(' '))
                .arg(&twin.source)
                .arg("-o")
                .arg(&program))
            .succeeds();
            run(twin.launcher(true).arg(&program)).says("too small");
            run(twin.launcher(false).arg(&program)).succeeds().says("the check found nothing wrong");
        }
    }
}

fn suppressions() {
    let folder = tempfile::tempdir().unwrap();
    let build = |arguments: &str| {
        let sources = repository().join("crates/tests/twins/library/solver");
        let arguments = arguments.split(' ').map(|word| word.replace('@', &sources.display().to_string()));
        run(Command::new(installed("bin/mpicc")).current_dir(&folder).args(arguments)).succeeds();
    };
    build("-shared -fPIC @/solver.c -o libsolver.so");
    build("-g @/user.c -o user -L. -lsolver -Wl,-rpath,$ORIGIN");
    let checked = |rules: &str| {
        fs::write(folder.path().join("rules"), rules).unwrap();
        run(mpiexec(2).current_dir(&folder).args(["--check", "--suppress", "rules", "./user"]))
    };
    checked("signature libother*\nleak user.c:1\n")
        .exits_with(1)
        .says("MPI_Send at user.c:8 (main) through solver_exchange in libsolver.so")
        .says("1 error and 1 warning");
    for pattern in ["libsolver.so", "LIBSOLVER*", "solver_exchange", "user.c", "user.c:8", "main", "MPI_Recv"]
    {
        checked(&format!("\u{feff}# known\r\n\r\n  Signature\t{pattern}  # reported\r\n"))
            .succeeds()
            .says("0 errors and 1 warning (1 finding suppressed)");
    }
    checked("* libsolver*").succeeds().says("the check found nothing else (2 findings suppressed)");
    checked("\nleek main").fails().says("rules\", line 2: unknown kind `leek`");
    checked("leak").fails().says("line 1: \"leak\" needs both a kind and a pattern");
}

fn deadlocked_python() {
    let Some(program) = python_program("deadlock/barrier.py") else { return };
    run(mpiexec(2).arg("--check").args(program))
        .says("mpiexec: deadlock")
        .says("rank 0, MPI_Barrier at barrier.py:11 (meet)")
        .says("rank 1, MPI_Finalize at barrier.py:18 ");
}

fn drop_in() {
    let Some(mpich) = Mpich::find() else { return };
    for name in ["signature/struct_member", "window/two_puts"] {
        let (twin, mut mpicc) = (Twin::named(name), mpich.mpicc());
        mpicc.args(["-Wno-stringop-overflow", "-Wno-stringop-overread"]);
        twin.passes(&compile_with(mpicc, &twin.source, &format!("mpich/twins/{name}")), &["--drop-in"]);
    }
}

fn simulated() {
    for name in
        ["buffer/changed_isend", "buffering/ring", "collective/operation", "wildcard/rounds", "window/flag"]
    {
        let twin = Twin::named(name);
        twin.passes(twin.binary(), &["--simulate", &platform(), "--compute", "off"]);
    }
}

fn json() {
    let twin = Twin::named("signature/persistent_ring");
    let file = tempfile::NamedTempFile::new().unwrap();
    run(twin
        .launcher(true)
        .env("TUTTI_TRANSPORT", "tcp")
        .arg("--report")
        .arg(file.path())
        .arg(twin.binary()))
    .exits_with(1);
    let report: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let (check, finding) = (&report["check"], &report["check"]["findings"][0]);
    assert_eq!(json!([check["errors"], check["warnings"]]), json!([1, 1]));
    let told = json!([finding["kind"], finding["severity"], finding["count"], finding["ranks"]]);
    assert_eq!(told, json!(["signature", "error", 400, [0, 1, 2, 3]]));
    let source = fs::read_to_string(&twin.source).unwrap();
    for (rank, call) in ["MPI_Send_init", "MPI_Recv_init"].into_iter().enumerate() {
        let (side, line) =
            (&finding["sides"][rank], source.lines().position(|it| it.contains(call)).unwrap() + 1);
        let told = json!([side["rank"], side["call"], side["place"]["file"], side["place"]["line"]]);
        assert_eq!(told, json!([rank, call, twin.source, line]));
    }
}

/// In a simulation, where the machine's load cannot make a message late.
fn seed_varies_the_order_repeatably(way: &str) {
    let order = |seed: u32| {
        let mut command = mpiexec(4);
        command.args(["--simulate", &platform(), "--compute", "off", "--check", "--seed", &seed.to_string()]);
        run(command.arg(Program::named("tool/race").binary()).arg(way)).succeeds().stdout
    };
    let orders = Vec::from_iter((0..8).map(order));
    assert!(BTreeSet::from_iter(&orders).len() >= 3, "{orders:?}");
    assert_eq!([order(0), order(7)], [0, 7].map(|seed| orders[seed].clone()));
}
