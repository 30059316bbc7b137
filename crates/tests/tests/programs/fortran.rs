//! The Fortran programs: one for each interface, one for array sections, one for MPICH's library, and the example.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tutti_tests::{Outcome, installed, mpiexec, repository, run, skip};

use crate::Test;

pub const TESTS: &[Test] = &[
    ("fortran/mpif.h", || prints("crates/tests/programs/fortran/include.f", 2, "")),
    ("fortran/mpi", || prints("crates/tests/programs/fortran/module.f90", 2, "")),
    ("fortran/mpi_f08", || prints("crates/tests/programs/fortran/f08.f90", 2, "")),
    ("fortran/sections", || prints("crates/tests/programs/fortran/sections.f90", 2, "")),
    ("fortran/sizeof_needs_a_module", sizeof_needs_a_module),
    ("fortran/example", || prints("examples/ring.f90", 4, "total: 40\n")),
    ("fortran/drop_in", runs_what_was_built_for_mpich),
];

/// Compiles in a folder of its own, for the modules that the source defines, and gives the program's path.
fn try_compile(compiler: &Path, source: &str, libraries: &[PathBuf]) -> Option<(Outcome, PathBuf)> {
    if !installed("include/mpi_f08.mod").exists() {
        skip("there was no gfortran at installation");
        return None;
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(source);
    fs::create_dir_all(&folder).expect("the target directory is writable");
    let mut compiler = Command::new(compiler);
    compiler.current_dir(&folder).args(["-O2", "-Wall", "-Werror", "-Wl,--fatal-warnings"]);
    Some((run(compiler.arg(repository().join(source)).args(libraries)), folder.join("a.out")))
}

fn compile(compiler: &Path, source: &str, libraries: &[PathBuf]) -> Option<PathBuf> {
    let (compilation, program) = try_compile(compiler, source, libraries)?;
    compilation.succeeds();
    Some(program)
}

fn sizeof_needs_a_module() {
    let source = "crates/tests/programs/fortran/sizeof.f";
    let Some((compilation, _)) = try_compile(&installed("bin/mpifort"), source, &[]) else { return };
    assert!(compilation.code != Some(0) && compilation.stderr.contains("mpi_sizeof_"), "{compilation}");
}

fn prints(source: &str, ranks: usize, expected: &str) {
    let Some(program) = compile(&installed("bin/mpifort"), source, &[]) else { return };
    let job = run(mpiexec(ranks).arg(program)).succeeds();
    assert!(job.stdout == expected, "{job}");
}

fn runs_what_was_built_for_mpich() {
    let (source, library) =
        ("crates/tests/programs/fortran/mpich.f90", installed("lib/tutti/libmpichfort.so.12"));
    let Some(program) = compile(Path::new("gfortran"), source, &[library]) else { return };
    run(mpiexec(3).arg("--drop-in").arg(program)).succeeds();
}
