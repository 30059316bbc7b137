//! Fortran's part of the tree. Only the modules need a Fortran compiler.

use std::fs;
use std::path::Path;
use std::process::Command;

use tutti_error::{Result, error};
use tutti_settings::Compilers;

use crate::Artifacts;
use crate::tree::{self, Entry};

/// Adds the libraries, `mpifort`, `mpif.h` and, if there is a compiler for them, the modules.
pub fn lay_out(artifacts: &Artifacts, prefix: &Path) -> Result {
    use Entry::{Built, Link, Text};
    let package = include_str!("tutti-fortran.pc.in").replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    let entries = [
        ("lib/libmpifort_abi.so.1", Built(artifacts.find("libmpifort_abi.so")?)),
        ("lib/tutti/libmpifort.so.12", Built(artifacts.find("libmpifort.so")?)),
        ("lib/tutti/libmpichfort.so.12", Link("libmpifort.so.12")),
        ("lib/pkgconfig/tutti-fortran.pc", Text(package)),
        ("lib/pkgconfig/mpi-fort.pc", Link("tutti-fortran.pc")),
        ("include/mpif.h", Text(tutti_api::fortran::include_file())),
        ("bin/mpifort", Built(artifacts.find("mpicc")?)),
        ("bin/mpif90", Link("mpifort")),
        ("bin/mpif77", Link("mpifort")),
    ];
    tree::install(entries, prefix)?;
    install_modules(prefix)
}

fn install_modules(prefix: &Path) -> Result {
    let words = Compilers::from_env()?.fortran;
    let mut compiler = Command::new(&words[0]);
    if Command::new(&words[0]).arg("--version").output().is_err() {
        let name = &words[0];
        eprintln!("note: cannot run {name}, so Fortran's modules are left out; install it or set TUTTI_FC");
        return tree::install([("lib/libmpifort_abi.so", Entry::Link("libmpifort_abi.so.1"))], prefix);
    }
    let failed = |cause| error!(Io, "cannot compile Fortran's modules: {cause}");
    let folder = tempfile::tempdir().map_err(failed)?;
    fs::write(folder.path().join("mpi.f90"), tutti_api::fortran::modules()).map_err(failed)?;
    crate::run(compiler.args(&words[1..]).args(["-c", "-fPIC", "mpi.f90"]).current_dir(&folder))?;
    crate::run(Command::new("ar").args(["rcsD", "libmpi_f08_types.a", "mpi.o"]).current_dir(&folder))?;
    for path in
        ["include/mpi_f08_types.mod", "include/mpi.mod", "include/mpi_f08.mod", "lib/libmpi_f08_types.a"]
    {
        let name = Path::new(path).file_name().expect("each path ends in a name");
        tree::install([(path, Entry::Bytes(fs::read(folder.path().join(name)).map_err(failed)?))], prefix)?;
    }
    // A handle in a `CLASS(*)` variable needs the compiler's own description of its type, which is in the archive.
    let linker_script = "INPUT(libmpifort_abi.so.1 libmpi_f08_types.a)\n";
    tree::install([("lib/libmpifort_abi.so", Entry::Text(linker_script.into()))], prefix)
}
