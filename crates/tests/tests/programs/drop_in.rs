//! `mpiexec --drop-in`, and MPICH's ABI.

mod open_mpi;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use tutti_tests::{
    Launch, MPICH, Mpich, OPEN_MPI, Outcome, Program, compile_with, has_programs, installed, mpiexec, peer,
    run, time_limited,
};

use crate::Test;
use crate::exports::symbols;

pub const TESTS: &[Test] = &[
    ("drop_in/exports_what_binaries_import", exports_what_binaries_import),
    ("drop_in/outranks_a_run_path", outranks_a_run_path),
    ("drop_in/serves_debians_names", serves_debians_names),
    ("drop_in/leaves_the_standard_abi_working", leaves_the_standard_abi_working),
    ("drop_in/keeps_the_users_variables", keeps_the_users_variables),
    ("drop_in/serves_what_lies_behind_a_command", serves_what_lies_behind_a_command),
    ("drop_in/serves_sanitized_programs", serves_sanitized_programs),
    ("drop_in/serves_an_interpreter", serves_an_interpreter),
    ("drop_in/takes_the_abi_of_the_hidden_library", takes_the_abi_of_the_hidden_library),
    ("drop_in/mixes_abis_in_a_job", mixes_abis_in_a_job),
    ("drop_in/names_the_maker_first_for_julia", names_the_maker_first_for_julia),
    ("drop_in/refuses_a_second_maker", refuses_a_second_maker),
    ("drop_in/refuses_a_second_abi", refuses_a_second_abi),
    ("drop_in/allows_an_unused_abi", allows_an_unused_abi),
    ("drop_in/open_mpi/passes_the_sample", open_mpi::passes_the_sample),
    ("drop_in/open_mpi/serves_each_kind_of_linking", open_mpi::serves_each_kind_of_linking),
    ("drop_in/open_mpi/is_checked", open_mpi::is_checked),
    ("drop_in/open_mpi/exports_what_its_header_names", open_mpi::exports_what_its_header_names),
    ("drop_in/open_mpi/exports_what_binaries_import", open_mpi::exports_what_binaries_import),
    ("drop_in/open_mpi/needs_the_option", open_mpi::needs_the_option),
    ("drop_in/open_mpi/is_refused_if_too_old", open_mpi::is_refused_if_too_old),
];

/// The programs that lean most on what differs between the ABIs.
pub const SAMPLE: &[&str] = &[
    "collective/operations",
    "comm/attributes",
    "comm/topologies",
    "datatype/constructors",
    "datatype/predefined",
    "datatype/removed",
    "environment/extra_state",
    "gpu/queries",
    "gpu/collectives",
    "info/info",
    "io/errors",
    "pt2pt/cancel",
    "pt2pt/completion",
    "rma/errors",
    "rma/properties",
    "tool/performance",
    "ulfm/point_to_point",
];

/// Builds a program with MPICH, and runs it on Tutti with the last number of ranks that it asks for.
pub fn passes(name: &str) {
    built_by_mpich(name, &[]).inspect(|binary| passes_as_built(name, binary));
}

/// Runs what another maker's compiler has made of a program.
fn passes_as_built(name: &str, binary: &Path) {
    let program = Program::named(name);
    let Some(&Launch::Ranks(ranks)) = program.launches.last() else {
        panic!("{name} asks for no number of ranks");
    };
    run(program.with_environment(program.launcher(ranks).arg("--drop-in").arg(binary))).succeeds();
}

fn built_by_mpich(name: &str, flags: &[&str]) -> Option<PathBuf> {
    let mut mpicc = Mpich::find()?.mpicc();
    // gcc takes this header's MPI_STATUSES_IGNORE for an array of no elements.
    mpicc.args(["-Wno-stringop-overflow", "-Wno-stringop-overread"]).args(flags);
    Some(compile_with(mpicc, format!("{name}.c"), &binary_name("mpich", name)))
}

/// Tests that run at once may build the same program, each with flags of its own.
fn binary_name(maker: &str, name: &str) -> String {
    format!("{maker}/{:?}/{name}", thread::current().id())
}

fn drop_in_job(program: &Path, ranks: usize) -> Command {
    let mut job = mpiexec(ranks);
    job.arg("--drop-in").arg(program);
    job
}

fn drop_in(program: &Path, ranks: usize) -> Outcome {
    run(&mut drop_in_job(program, ranks))
}

#[track_caller]
fn spawned_on_tutti(job: Outcome) {
    assert_eq!(job.succeeds().sorted_lines(), ["1 beside 2", "2 beside 1", "2 beside 1"]);
}

/// A library with this soname, which has none of MPI's functions.
fn stand_in(soname: &str) -> PathBuf {
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Xlinker", &format!("-soname={soname}")]);
    compile_with(cc, "job/interpreter.c", &binary_name("stand_in", soname))
}

fn interpreter(name: &str) -> PathBuf {
    compile_with(Command::new("cc"), "job/interpreter.c", &format!("mpich/{name}"))
}

fn exports_what_binaries_import() {
    let exported = symbols(&installed("lib/tutti/libmpi.so.12"), "--defined-only");
    let imported =
        include_str!("mpich-imports.txt").lines().filter(|name| name.starts_with(char::is_uppercase));
    let missing: Vec<_> = imported.chain(["MPIR_Dup_fn"]).filter(|&name| !exported.contains(name)).collect();
    assert!(missing.is_empty(), "libmpi.so.12 lacks {missing:?}");
}

fn outranks_a_run_path() {
    if let Some(program) = built_by_mpich("job/drop_in", &[]) {
        spawned_on_tutti(drop_in(&program, 2));
    }
}

fn serves_debians_names() {
    let Some(mpich) = Mpich::find() else { return };
    let mut cc = Command::new("cc");
    cc.arg("-I").arg(mpich.include()).arg("-Wl,--no-as-needed");
    cc.args(["libmpich.so.12", "libmpichcxx.so.12"].map(stand_in)).arg(installed("lib/tutti/libmpi.so.12"));
    spawned_on_tutti(drop_in(&compile_with(cc, "job/drop_in.c", "mpich/debian"), 2));
}

fn leaves_the_standard_abi_working() {
    spawned_on_tutti(drop_in(Program::named("job/drop_in").binary(), 2));
}

fn keeps_the_users_variables() {
    let mut job = mpiexec(1);
    job.args(["--drop-in", "-genv", "LD_PRELOAD=libm.so.6", "-env", "LD_LIBRARY_PATH=/own"]);
    job.args(["-env", "GLIBC_TUNABLES=glibc.malloc.perturb=1"]);
    let job = run(job.args(["printenv", "LD_PRELOAD", "LD_LIBRARY_PATH", "GLIBC_TUNABLES"])).succeeds();
    let folder = installed("lib/tutti").canonicalize().expect("it is installed").display().to_string();
    assert!(job.stdout.starts_with(&format!("libm.so.6\n{folder}:/own\n")), "{job}");
    assert!(job.stdout.ends_with(":glibc.malloc.perturb=1\n"), "{job}");
}

/// For the standard ABI, MPICH's and Open MPI's, each with a run path to its maker's library.
fn built_for_each_abi(name: &str, flags: &[&str]) -> Option<[PathBuf; 3]> {
    let mut standard = Command::new(peer(MPICH)?.join("bin/mpicc_abi"));
    standard.args(flags).arg("-Wl,--disable-new-dtags,-rpath").arg(peer(MPICH)?.join("lib"));
    let standard = compile_with(standard, format!("{name}.c"), &binary_name("standard", name));
    Some([standard, built_by_mpich(name, flags)?, open_mpi::built(name, flags)?])
}

fn versions() -> [String; 3] {
    ["", ", with MPICH's ABI", ", with Open MPI's ABI"]
        .map(|abi| format!("Tutti {} (MPI 5.0{abi})\n", env!("CARGO_PKG_VERSION")))
}

/// Runs `job/mixed_abis` in a folder for its file.
fn printed_by(job: &mut Command) -> String {
    let folder = tempfile::tempdir().expect("there is room");
    run(job.current_dir(&folder)).succeeds().stdout
}

fn serves_what_lies_behind_a_command() {
    let Some(programs) = built_for_each_abi("job/mixed_abis", &[]) else { return };
    for (program, version) in programs.iter().zip(versions()) {
        for command in [&["env"][..], &["sh", "-c", r#"LD_LIBRARY_PATH= "$0""#]] {
            assert_eq!(printed_by(mpiexec(2).arg("--drop-in").args(command).arg(program)), version.repeat(2));
        }
    }
    if has_programs(&["valgrind"]) {
        let valgrind = ["--drop-in", "valgrind", "--quiet", "--error-exitcode=1"];
        assert_eq!(printed_by(mpiexec(1).args(valgrind).arg(&programs[2])), versions()[2]);
    }
}

fn serves_sanitized_programs() {
    for sanitizer in ["-fsanitize=address", "-fsanitize=leak"] {
        let Some(program) = open_mpi::built("job/mixed_abis", &[sanitizer]) else { return };
        // With many random bits in its addresses, an older runtime may not find its own range free.
        let mut job = time_limited("setarch");
        job.arg("-R").arg(installed("bin/mpiexec")).args(["-n", "2", "--drop-in"]).arg(program);
        assert_eq!(printed_by(&mut job), versions()[2].repeat(2));
    }
}

/// Open MPI's own `MPI_Init` would fail.
fn serves_an_interpreter() {
    let (Some(open_mpi), interpreter) = (peer(OPEN_MPI), interpreter("loads_one")) else { return };
    for library in
        [&open_mpi.join("lib/libmpi.so"), &open_mpi.join("lib/libmpi.so.40"), Path::new("libmpi.so.40")]
    {
        let job = run(drop_in_job(&interpreter, 2).arg(library));
        assert!(job.stdout.contains("started 1"), "{job}");
    }
}

/// A process that has one maker's `libmpi.so` is refused the other's libraries.
fn takes_the_abi_of_the_hidden_library() {
    let (Some(mpich), Some(open_mpi)) = (peer(MPICH), peer(OPEN_MPI)) else { return };
    let interpreter = interpreter("loads_unversioned");
    for (maker, other) in [(mpich, "libmpi.so.40"), (open_mpi, "libmpi.so.12")] {
        let mut job = drop_in_job(&interpreter, 1);
        job.env("LD_LIBRARY_PATH", maker.join("lib")).args(["libmpi.so", other]);
        run(&mut job).fails().says("built for MPICH and others for Open MPI");
    }
}

fn mixes_abis_in_a_job() {
    let Some([standard, mpich, open_mpi]) = built_for_each_abi("job/mixed_abis", &[]) else { return };
    let mut job = drop_in_job(&standard, 1);
    job.args([":", "-n", "1"]).arg(mpich).args([":", "-n", "2"]).arg(open_mpi);
    let printed = printed_by(&mut job);
    assert_eq!(versions().map(|version| printed.matches(&version).count()), [1, 1, 2], "{printed}");
}

fn names_the_maker_first_for_julia() {
    let Some(programs) = built_for_each_abi("job/mixed_abis", &["-DJULIA", "-rdynamic"]) else { return };
    let starts = ["", "MPICH Version: 5.0.0\n", "Open MPI v5.0.0\n"];
    for ((program, start), version) in programs.iter().zip(starts).zip(versions()) {
        assert_eq!(printed_by(&mut drop_in_job(program, 1)), format!("{start}{version}"));
    }
}

fn refuses_a_second_maker() {
    let interpreter = interpreter("loads_both_makers");
    for libraries in [["libmpi.so.12", "libmpi.so.40"], ["libmpi.so.40", "libmpifort.so.12"]] {
        let job = run(drop_in_job(&interpreter, 1).args(libraries));
        job.fails().says("built for MPICH and others for Open MPI");
    }
}

/// The first library may get the second one's calls.
fn refuses_a_second_abi() {
    let [standard, mpich] = ["lib/libmpi_abi.so.1", "lib/tutti/libmpi.so.12"].map(installed);
    let interpreter = interpreter("loads_both");
    for (job, printed) in [
        (run(mpiexec(1).arg(&interpreter).args([&standard, &mpich])), "started 1\n"),
        (run(mpiexec(1).arg("--drop-in").arg(&interpreter).args([&mpich, &standard])), "started 1\n"),
        (second_abi(&stand_in("libmpi.so.12"), "global"), ""),
        (second_abi(&mpich, "global"), ""),
        (second_abi(&mpich, "own"), ""),
    ] {
        job.exits_with(1).prints(printed).says("two ABIs").says("Tutti's mpicc");
    }
}

fn allows_an_unused_abi() {
    second_abi(&installed("lib/tutti/libmpi.so.12"), "none").succeeds();
}

fn second_abi(library: &Path, call: &str) -> Outcome {
    run(mpiexec(1).arg(Program::named("job/second_abi").binary()).arg(library).arg(call))
}
