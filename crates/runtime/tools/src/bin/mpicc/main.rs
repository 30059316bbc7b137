//! The compiler wrappers. This one program is `mpicxx` or `mpifort` if its file has that name, and otherwise `mpicc`.

#![forbid(unsafe_code)]

mod arguments;
mod kinds;
mod quote;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use tutti_error::{Result, bail};
use tutti_settings::Compilers;
use tutti_tools::Location;

use arguments::{Arguments, Query};

const C_LIBRARIES: &[&str] = &["mpi_abi"];
const FORTRAN_LIBRARIES: &[&str] = &["mpifort_abi", "mpi_abi"];

fn main() -> ExitCode {
    match Location::find() {
        Ok(location) => tutti_tools::finish(&location.name, run(&location)),
        Err(error) => tutti_tools::finish("mpicc", Err::<&str, _>(error)),
    }
}

/// Becomes the compiler, or returns the answer to a query.
fn run(Location { prefix, name }: &Location) -> Result<Vec<u8>> {
    let arguments = Arguments::parse(std::env::args_os().skip(1))?;
    // -cc= is read as if it were the variable, which it outranks.
    let compilers =
        Compilers::from_lookup(|variable| arguments.compiler.clone().or_else(|| std::env::var_os(variable)))?;
    let (compiler, variable, libraries) = match name.as_str() {
        "mpicxx" | "mpic++" => (compilers.cxx, "TUTTI_CXX", C_LIBRARIES),
        "mpifort" | "mpif90" | "mpif77" => (compilers.fortran, "TUTTI_FC", FORTRAN_LIBRARIES),
        _ => (compilers.c, "TUTTI_CC", C_LIBRARIES),
    };
    let compiler: Vec<_> = compiler.into_iter().map(OsString::from).collect();
    let (include, lib) = (prefix.join("include"), prefix.join("lib"));
    let modules = match libraries {
        FORTRAN_LIBRARIES => kinds::modules(&include, compiler.iter().chain(&arguments.passed))?,
        _ => None,
    };
    let smpi = arguments.is_smpi.then(|| include.join("smpi"));
    let includes: Vec<_> = modules.into_iter().chain(smpi).chain([include]).collect();
    let compile_flags: Vec<_> = includes.iter().map(|folder| joined("-I", folder)).collect();
    let mut link_flags = link_flags(&lib, libraries);
    link_flags.extend(arguments.is_smpi.then(|| "-lm".into()));
    // Ours is the first mpi.h on the path, and our library follows the objects that need it.
    let command = |links| {
        [&compiler[..], &compile_flags, &arguments.passed, if links { &link_flags[..] } else { &[] }].concat()
    };

    let answer = match arguments.query {
        // A bare `mpicc -v` must not try to link.
        None => return execute(&command(arguments.has_input && !arguments.compiles_only), variable),
        Some(Query::Command) => command(!arguments.compiles_only),
        Some(Query::CompileCommand) => command(false),
        Some(Query::LinkCommand) => command(true),
        Some(Query::Compiler) => compiler,
        Some(Query::CompileFlags) => compile_flags,
        Some(Query::LinkFlags) => link_flags,
        Some(Query::IncludeFolders) => includes.into_iter().map(OsString::from).collect(),
        Some(Query::LibraryFolders) => vec![lib.into()],
        Some(Query::Libraries) => libraries.iter().map(OsString::from).collect(),
        Some(Query::Version) => vec!["Tutti".into(), env!("CARGO_PKG_VERSION").into()],
    };
    Ok(quote::line(&answer))
}

fn link_flags(lib: &Path, libraries: &[&str]) -> Vec<OsString> {
    let mut flags = vec![joined("-L", lib)];
    // -Wl is the form that build systems know best, but it splits at commas.
    if lib.as_os_str().as_encoded_bytes().contains(&b',') {
        flags.extend(["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), lib.into()]);
    } else {
        flags.push(joined("-Wl,-rpath,", lib));
    }
    flags.extend(libraries.iter().map(|library| format!("-l{library}").into()));
    flags
}

fn joined(option: &str, path: &Path) -> OsString {
    OsString::from_iter([option.as_ref(), path.as_os_str()])
}

fn execute(command: &[OsString], variable: &str) -> Result<Vec<u8>> {
    // Without the variable, a wrapper that names itself as the compiler cannot loop.
    let cause = Command::new(&command[0]).args(&command[1..]).env_remove(variable).exec();
    bail!(Io, "cannot run the compiler {:?}: {cause}; name another with {variable} or -cc=", command[0])
}
