//! Fortran's part of the tree. Only the modules need a Fortran compiler.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::{fs, io};

use tutti_error::{Error, Result, error};
use tutti_settings::Compilers;

use crate::Artifacts;
use crate::tree::{self, Entry};

/// The sets of flags that get modules of their own, each in alphabetical order. `mpifort` finds them by that.
const KIND_FLAGS: [&str; 11] = [
    "-fdefault-real-8",
    "-fdefault-real-10",
    "-fdefault-real-16",
    "-fdefault-double-8 -fdefault-real-8",
    "-fdefault-double-8 -fdefault-real-10",
    "-fdefault-double-8 -fdefault-real-16",
    "-freal-4-real-8",
    "-freal-4-real-10",
    "-freal-4-real-16",
    "-fdefault-real-8 -freal-4-real-8",
    "-fdefault-double-8 -fdefault-real-8 -freal-4-real-8",
];

/// Adds the library, `mpifort`, `mpif.h` and, if there is a compiler for them, the modules.
pub fn lay_out(artifacts: &Artifacts, prefix: &Path) -> Result {
    use Entry::{Built, Link, Text};
    let entries = [
        ("lib/libmpifort_abi.so.1", Built(artifacts.find("libmpifort_abi.so")?)),
        ("lib/pkgconfig/tutti-fortran.pc", tree::pkg_config("Tutti for Fortran", "-lmpifort_abi -lmpi_abi")),
        ("lib/pkgconfig/mpi-fort.pc", Link("tutti-fortran.pc")),
        ("include/mpif.h", Text(tutti_codegen::fortran::include_file())),
        ("bin/mpifort", Built(artifacts.find("mpicc")?)),
        ("bin/mpif90", Link("mpifort")),
        (
            "include/mpif-ext.h",
            Text("! Programs for Open MPI include this for ULFM, which is in mpif.h.\n".into()),
        ),
        ("bin/mpif77", Link("mpifort")),
    ];
    tree::install(entries, prefix)?;
    install_modules(prefix)
}

/// Those that a compiler's flags for kinds may change.
const MODULES: [&str; 4] = ["mpi.mod", "mpi_f08.mod", "mpi_ext.mod", "mpi_f08_ext.mod"];

fn install_modules(prefix: &Path) -> Result {
    let words = Compilers::from_env()?.fortran;
    let mut compiler = Command::new(&words[0]);
    if Command::new(&words[0]).arg("--version").output().is_err() {
        let name = &words[0];
        eprintln!("note: cannot run {name}, so Fortran's modules are left out; install it or set TUTTI_FC");
        return tree::install([("lib/libmpifort_abi.so", Entry::Link("libmpifort_abi.so.1"))], prefix);
    }
    let folder = tempfile::tempdir().map_err(failed)?;
    let source = tutti_codegen::fortran::modules();
    fs::write(folder.path().join("mpi.f90"), &source).map_err(failed)?;
    crate::run(compiler.args(&words[1..]).args(["-c", "-fPIC", "mpi.f90"]).current_dir(&folder))?;
    crate::run(Command::new("ar").args(["rcsD", "libmpi_f08_types.a", "mpi.o"]).current_dir(&folder))?;
    let modules = MODULES.map(|name| format!("include/{name}"));
    for path in
        modules.iter().map(String::as_str).chain(["include/mpi_f08_types.mod", "lib/libmpi_f08_types.a"])
    {
        let name = Path::new(path).file_name().expect("each path ends in a name");
        tree::install([(path, Entry::Bytes(fs::read(folder.path().join(name)).map_err(failed)?))], prefix)?;
    }
    thread::scope(|scope| {
        let (words, source) = (&words, &source);
        let installs =
            KIND_FLAGS.map(|flags| scope.spawn(move || install_modules_for(flags, words, source, prefix)));
        installs.into_iter().try_for_each(|install| install.join().expect("installing does not panic"))
    })?;
    // A handle in a `CLASS(*)` variable needs the compiler's own description of its type, which is in the archive.
    let linker_script = "INPUT(libmpifort_abi.so.1 libmpi_f08_types.a)\n";
    tree::install([("lib/libmpifort_abi.so", Entry::Text(linker_script.into()))], prefix)
}

/// Installs nothing if the compiler lacks the flags, as it does where the processor has no `REAL(10)`.
fn install_modules_for(flags: &str, compiler: &[impl AsRef<OsStr>], source: &str, prefix: &Path) -> Result {
    let folder = tempfile::tempdir().map_err(failed)?;
    fs::write(folder.path().join("mpi.f90"), source).map_err(failed)?;
    let mut command = Command::new(&compiler[0]);
    command.args(&compiler[1..]).args(flags.split(' ')).args(["-fsyntax-only", "mpi.f90"]);
    if !command.current_dir(&folder).output().map_err(failed)?.status.success() {
        return Ok(());
    }
    for name in MODULES {
        let path = format!("include/tutti/modules{}/{name}", flags.replace(' ', ""));
        tree::install([(&*path, Entry::Bytes(fs::read(folder.path().join(name)).map_err(failed)?))], prefix)?;
    }
    Ok(())
}

fn failed(cause: io::Error) -> Error {
    error!(Io, "cannot compile Fortran's modules: {cause}")
}
