//! What `libmpi_abi` exports, and that the programs leave none of it out.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use tutti_tests::{Program, installed, run};

use crate::Test;

pub const TESTS: &[Test] = &[
    ("exports/have_profiling_twins", have_profiling_twins),
    ("exports/are_all_called_by_a_program", are_all_called_by_a_program),
];

/// The dynamic symbols of `file` that `nm` lists under `filter`.
pub fn symbols(file: &Path, filter: &str) -> BTreeSet<String> {
    let listing = run(Command::new("nm").args(["-D", "--format=just-symbols", filter]).arg(file)).succeeds();
    listing.stdout.lines().map(str::to_owned).collect()
}

/// The functions that the library exports, by their names after `prefix`. Only a variable's is all in capitals.
fn exported(prefix: &str) -> BTreeSet<String> {
    let all = symbols(&installed("lib/libmpi_abi.so.1"), "--defined-only");
    let functions = all.iter().filter(|name| name.contains(char::is_lowercase));
    let names: BTreeSet<_> =
        functions.filter_map(|name| name.strip_prefix(prefix)).map(str::to_owned).collect();
    assert!(names.contains("Init"), "{prefix}Init is not exported");
    names
}

fn have_profiling_twins() {
    let (plain, profiling) = (exported("MPI_"), exported("PMPI_"));
    let single: Vec<_> = plain.symmetric_difference(&profiling).collect();
    assert!(single.is_empty(), "exported under only one of MPI_ and PMPI_: {single:?}");
}

fn are_all_called_by_a_program() {
    let called: BTreeSet<_> =
        Program::all().iter().flat_map(|program| symbols(program.binary(), "--undefined-only")).collect();
    let mut untested = exported("MPI_");
    untested.retain(|name| !called.contains(&format!("MPI_{name}")));
    assert!(untested.is_empty(), "no test program calls {untested:?}");
}
