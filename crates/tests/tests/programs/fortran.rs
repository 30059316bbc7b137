//! The Fortran programs: of each interface, of array sections, under the compiler's flags, and for other makers' libraries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tutti_tests::{Mpich, Outcome, debians_mpi, has_fortran, installed, mpiexec, repository, run, with_gpu};

use crate::Test;
use crate::exports::symbols;

pub const TESTS: &[Test] = &[
    ("fortran/mpif.h", || passes("include.f", &[])),
    ("fortran/mpi", || passes("module.f90", &[])),
    ("fortran/mpi_f08", || passes("f08.f90", &[])),
    ("fortran/sections", || passes("sections.f90", &[])),
    ("fortran/gpu", sections_on_a_gpu),
    ("fortran/endings", endings),
    ("fortran/state", || passes("state.f90", &[])),
    ("fortran/ignored", || passes("ignored.f90", &[])),
    ("fortran/sizeof", || passes("sizeof.f", &["-std=f2003"])),
    ("fortran/kinds", datatypes_follow_the_kinds),
    ("fortran/refused_kinds", refuses_kinds_that_cannot_work),
    ("fortran/unseen_kinds", refuses_datatypes_of_another_kind),
    ("fortran/spellings", serves_each_spelling),
    ("fortran/ulfm", survives_a_death),
    ("fortran/example", example),
    ("fortran/on_mpich", runs_on_another_c_library),
    ("fortran/drop_in", runs_what_was_built_for_mpich),
    ("fortran/drop_in_mpich", serves_mpichs_modules),
    ("fortran/drop_in_open_mpi", serves_open_mpis_modules),
];

fn source(name: &str) -> PathBuf {
    repository().join("crates/tests/programs/fortran").join(name)
}

fn mpifort() -> Command {
    Command::new(installed("bin/mpifort"))
}

/// Compiles in a folder of its own, for the modules that the source defines, and gives the program's path.
fn try_compile(mut compiler: Command, source: &Path, flags: &[&str]) -> Option<(Outcome, PathBuf)> {
    has_fortran().then_some(())?;
    let name = format!("{}{}", source.file_name()?.display(), flags.concat());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fortran").join(name);
    fs::create_dir_all(&folder).expect("the target directory is writable");
    compiler.current_dir(&folder).args(["-O2", "-Wall", "-Werror", "-Wl,--fatal-warnings"]);
    Some((run(compiler.arg(source).args(flags)), folder.join("a.out")))
}

fn compile(compiler: Command, source: &Path, flags: &[&str]) -> Option<PathBuf> {
    let (compilation, program) = try_compile(compiler, source, flags)?;
    compilation.succeeds();
    Some(program)
}

fn passes(name: &str, flags: &[&str]) {
    let Some(program) = compile(mpifort(), &source(name), flags) else { return };
    run(mpiexec(2).arg(program)).succeeds().prints("");
}

fn sections_on_a_gpu() {
    let Some(program) = compile(mpifort(), &source("gpu.f90"), &[]) else { return };
    run(with_gpu(mpiexec(2).arg(program))).succeeds().prints("");
}

fn example() {
    let Some(program) = compile(mpifort(), &repository().join("examples/ring.f90"), &[]) else { return };
    run(mpiexec(4).arg(program)).succeeds().prints("total: 40\n");
}

fn endings() {
    let Some(program) = compile(mpifort(), &source("endings.f90"), &[]) else { return };
    run(mpiexec(2).arg(&program)).succeeds();
    run(mpiexec(2).arg("--check").arg(&program)).succeeds();
    run(mpiexec(2).arg(&program).env("TUTTI_TRANSPORT", "tcp")).succeeds();
}

fn datatypes_follow_the_kinds() {
    let mut choices = vec![
        "-fdefault-real-8",
        "-fdefault-real-8 -fdefault-double-8",
        "-fdefault-real-16 -fno-default-real-16 -fdefault-double-8",
        "-fdefault-real-16",
        "-freal-4-real-8",
    ];
    choices.extend(cfg!(target_arch = "x86_64").then_some("-fdefault-real-10"));
    for choice in choices {
        for interface in ["-DF08", "-DMODULE", "-fallow-argument-mismatch"] {
            let flags: Vec<_> = choice.split(' ').chain([interface, "-w"]).collect();
            passes("kinds.F90", &flags);
        }
    }
}

/// The wrapper refuses them for every interface, and `mpif.h` does so by itself.
fn refuses_kinds_that_cannot_work() {
    for (flag, need) in [
        ("-fdefault-integer-8", "MPI_NEEDS_4_BYTE_INTEGER"),
        ("-finteger-4-integer-8", "MPI_NEEDS_4_BYTE_INTEGER"),
        ("-freal-8-real-4", "MPI_NEEDS_8_BYTE_REAL8"),
        ("-freal-8-real-16", "MPI_NEEDS_8_BYTE_REAL8"),
    ] {
        let mut gfortran = Command::new("gfortran");
        gfortran.arg("-I").arg(installed("include"));
        let header = fs::read_to_string(installed("include/mpif.h")).expect("it is installed");
        let line = 1 + header.lines().position(|line| line.contains(need)).expect("mpif.h has the check");
        for (compiler, complaint) in
            [(mpifort(), format!("{flag} cannot work")), (gfortran, format!("mpif.h:{line}:"))]
        {
            let Some((refusal, _)) = try_compile(compiler, &source("include.f"), &[flag]) else { return };
            refusal.fails().says(&complaint);
        }
    }
}

/// As when CMake runs the compiler with the wrapper's usual flags.
fn refuses_datatypes_of_another_kind() {
    let mut gfortran = Command::new("gfortran");
    gfortran.arg("-I").arg(installed("include")).arg("-L").arg(installed("lib"));
    gfortran.arg("-Wl,-rpath").arg(installed("lib"));
    let flags = ["-fdefault-real-8", "-lmpifort_abi", "-lmpi_abi"];
    let Some(program) = compile(gfortran, &source("widths.f90"), &flags) else { return };
    run(mpiexec(2).arg(program)).succeeds().says("MPI_Allreduce: recvbuf has real numbers of 8 bytes");
}

fn serves_each_spelling() {
    passes("names.f90", &[]);
    passes("names.f90", &["-fsecond-underscore"]);
    passes("names.f90", &["-fno-underscoring", "-fno-pie", "-no-pie"]);
    passes("include.f", &["-fno-underscoring"]);
    for library in ["lib/libmpifort_abi.so.1", "lib/tutti/libmpifort.so.12"] {
        let exported = symbols(&installed(library), "--defined-only");
        // MPICH's `mpi_f08` has one spelling.
        let is_module =
            |name: &str| name.starts_with("__") || library.contains("tutti/") && name.contains("_f08");
        let is_external = |name: &&str| !name.ends_with('_') && !is_module(name);
        for name in exported.iter().filter_map(|name| name.strip_suffix('_')).filter(is_external) {
            for spelling in [name.to_owned(), format!("{name}__"), name.to_uppercase()] {
                assert!(exported.contains(&spelling), "{library} lacks {spelling}");
            }
        }
    }
}

fn survives_a_death() {
    for interface in ["-DINCLUDE", "-DMODULE", "-DF08"] {
        let Some(program) = compile(mpifort(), &source("ulfm.F90"), &[interface]) else { return };
        run(mpiexec(3).args(["--with-ft", "ulfm"]).arg(program)).succeeds().prints("2 survivors\n");
    }
}

fn runs_on_another_c_library() {
    let Some(mpich) = Mpich::find() else { return };
    let Some(program) = compile(mpifort(), &source("kinds.F90"), &["-DF08", "-w"]) else { return };
    run(&mut mpich.run_standard_abi(2, &program)).succeeds();
}

fn runs_what_was_built_for_mpich() {
    for spelling in ["-funderscoring", "-fno-underscoring"] {
        let mut gfortran = Command::new("gfortran");
        gfortran.arg("-Wl,--no-as-needed").arg(installed("lib/tutti/libmpichfort.so.12"));
        let Some(program) = compile(gfortran, &source("mpich.f90"), &[spelling]) else { return };
        run(mpiexec(3).arg("--drop-in").arg(program)).succeeds();
    }
}

fn serves_mpichs_modules() {
    for name in ["include.f", "module.f90", "makers.f90", "endings.f90"] {
        passes_built_for("mpich", ["libmpichfort.so.12", "libmpich.so.12"], name);
    }
}

fn serves_open_mpis_modules() {
    for name in ["include.f", "sizeof.f", "kinds.F90", "makers.f90"] {
        passes_built_for("openmpi", ["libmpi_usempif08.so.40", "libmpi.so.40"], name);
    }
}

/// With the maker's own `mpif.h` and modules, as Debian has them.
fn passes_built_for(maker: &str, libraries: [&str; 2], name: &str) {
    let (Some(usr), mut gfortran) = (debians_mpi(), Command::new("gfortran")) else { return };
    let platform = format!("{}-linux-gnu", env::consts::ARCH);
    gfortran.arg("-I").arg(usr.join(format!("lib/{platform}/fortran/gfortran-mod-15/{maker}")));
    gfortran.arg("-I").arg(usr.join(format!("include/{platform}/{maker}")));
    gfortran.arg("-Wl,--no-as-needed").args(libraries.map(|it| installed("lib/tutti").join(it)));
    let flags = ["-w", "-DMODULE", &format!("-D{maker}")];
    let Some(program) = compile(gfortran, &source(name), &flags) else { return };
    run(mpiexec(2).arg("--drop-in").arg(program)).succeeds();
}
