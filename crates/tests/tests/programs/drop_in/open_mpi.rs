//! Open MPI's ABI.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use tutti_tests::{OPEN_MPI, Program, compile_with, installed, mpiexec, peer, run};

use super::{binary_name, drop_in, passes_as_built, spawned_on_tutti, stand_in};

/// The programs that compile with its header, and lean most on what differs between the ABIs.
const SAMPLE: [&str; 14] = [
    "comm/attributes",
    "comm/constructors",
    "comm/topologies",
    "environment/extra_state",
    "environment/handles",
    "info/info",
    "io/errors",
    "peers/arguments",
    "peers/handles",
    "process/sessions",
    "pt2pt/cancel",
    "pt2pt/shards",
    "rma/atomics",
    "ulfm/point_to_point",
];

/// Like conda's compiler, it writes an RPATH, which outranks the library path.
pub fn built(name: &str, flags: &[&str]) -> Option<PathBuf> {
    let prefix = peer(OPEN_MPI)?;
    let mut mpicc = Command::new(prefix.join("bin/mpicc"));
    mpicc.args(flags).arg("-Wl,--disable-new-dtags,-z,now,-rpath").arg(prefix.join("lib"));
    Some(compile_with(mpicc, format!("{name}.c"), &binary_name("open_mpi", name)))
}

pub fn passes_the_sample() {
    for name in SAMPLE {
        let Some(program) = built(name, &[]) else { return };
        passes_as_built(name, &program);
    }
}

/// The program has its own copies of the predefined handles' objects, or else the library's.
pub fn serves_each_kind_of_linking() {
    for flags in [&["-fno-pie", "-no-pie"][..], &["-fPIE", "-pie"], &["-fPIC"]] {
        let Some(program) = built("job/drop_in", flags) else { return };
        spawned_on_tutti(drop_in(&program, 2));
    }
}

/// The recorder reads the handles of a call's arguments by itself.
pub fn is_checked() {
    for name in ["comm/topologies", "rma/atomics"] {
        let Some(program) = built(name, &[]) else { return };
        let own = run(mpiexec(2).arg("--check").arg(Program::named(name).binary()));
        let job = run(mpiexec(2).args(["--check", "--drop-in"]).arg(program));
        assert_eq!((job.code, job.stderr.lines().count()), (own.code, own.stderr.lines().count()), "{job}");
    }
}

/// Each export, with its size if it is an object.
fn exports(library: &Path) -> BTreeMap<String, Option<String>> {
    let listing = run(Command::new("nm").args(["-D", "--defined-only", "-P"]).arg(library)).succeeds();
    let export = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, "B" | "D" | "R", _, size] => (name.to_owned(), Some(size.to_owned())),
        ref other => (other[0].to_owned(), None),
    };
    listing.stdout.lines().map(export).collect()
}

pub fn exports_what_its_header_names() {
    let Some(prefix) = peer(OPEN_MPI) else { return };
    let header = std::fs::read_to_string(prefix.join("include/mpi.h")).expect("the wheel has it");
    let words: Vec<_> = header.split(|it: char| !it.is_alphanumeric() && it != '_').collect();
    let (ours, mut theirs) =
        (exports(&installed("lib/tutti/libmpi.so.40")), exports(&prefix.join("lib/libmpi.so.40")));
    // Fortran's callbacks share their names with macros of the header.
    let is_fortrans = |name: &str| name.starts_with("MPI_") && name.contains("_FN");
    // No macro leads to the one, and the standard has no function such as the other.
    let is_stray = |name: &str| name == "ompi_mpi_ldblcplex" || name.ends_with("MPI_Session_set_info");
    theirs.retain(|name, _| words.contains(&&**name) && !is_fortrans(name) && !is_stray(name));
    assert!(theirs.contains_key("MPI_Send") && theirs["ompi_mpi_comm_world"].is_some());
    theirs.retain(|name, size| ours.get(name) != Some(size));
    assert!(theirs.is_empty(), "libmpi.so.40 lacks these, or has other sizes: {theirs:?}");
}

pub fn exports_what_binaries_import() {
    let mut exported = exports(&installed("lib/tutti/libmpi.so.40"));
    exported.extend(exports(&installed("lib/tutti/libmpi_mpifh.so.40")));
    let imported = include_str!("../openmpi-imports.txt").lines().filter(|name| !name.starts_with('#'));
    let missing: Vec<_> = imported.filter(|&name| !exported.contains_key(name)).collect();
    assert!(missing.is_empty(), "the libraries lack {missing:?}");
}

/// Its own library would make each rank a job.
pub fn needs_the_option() {
    let Some(program) = built("job/drop_in", &[]) else { return };
    // The wheel finds the texts of its messages only by this variable.
    let prefix = peer(OPEN_MPI).expect("it has built the program");
    for wrapper in [&[][..], &["env"]] {
        let job = run(mpiexec(2).env("OPAL_PREFIX", &prefix).args(wrapper).arg(&program));
        job.fails().prints("").says("built for Open MPI").says("--drop-in");
    }
}

pub fn is_refused_if_too_old() {
    let mut cc = Command::new("cc");
    cc.arg("-Wl,--no-as-needed").arg(stand_in("libmpi.so.20"));
    let program = compile_with(cc, "job/interpreter.c", "open_mpi/too_old");
    drop_in(&program, 2).fails().says("needs libmpi.so.20").says("rebuild it");
}
