//! The libraries of the other makers' ABIs. They have a folder of their own, so that they shadow no MPI unasked.

use std::env;
use std::fs;
use std::path::Path;
use std::process::Command;

use tutti_error::{Result, error};

use crate::Artifacts;
use crate::tree::{self, Entry};

const AUDITOR: &str = "libtutti_drop_in.so";

struct Library {
    /// As `audit.c` names it.
    maker: &'static str,
    /// Cargo's file. A library of the C++ bindings, which programs link and do not use, has none and is empty.
    built: Option<&'static str>,
    /// Its soname, and then the other names that programs ask for.
    names: &'static [&'static str],
}

/// The names with `mpich` and with `-gfortran` are Debian's.
const LIBRARIES: [Library; 6] = [
    Library { maker: "MPICH", built: Some("libmpi.so"), names: &["libmpi.so.12", "libmpich.so.12"] },
    Library { maker: "MPICH", built: None, names: &["libmpicxx.so.12", "libmpichcxx.so.12"] },
    Library {
        maker: "MPICH",
        built: Some("libmpifort.so"),
        names: &["libmpifort.so.12", "libmpichfort.so.12"],
    },
    Library { maker: "OPEN_MPI", built: Some("libmpi_openmpi.so"), names: &["libmpi.so.40"] },
    Library { maker: "OPEN_MPI", built: None, names: &["libmpi_cxx.so.40"] },
    Library {
        maker: "OPEN_MPI",
        built: Some("libmpi_mpifh.so"),
        names: &[
            "libmpi_mpifh.so.40",
            "libmpi_mpifh-gfortran.so.40",
            "libmpi_usempi_ignore_tkr.so.40",
            "libmpi_usempi_ignore_tkr-gfortran.so.40",
            "libmpi_usempif08.so.40",
            "libmpi_usempif08-gfortran.so.40",
        ],
    },
];

/// Fills `lib/tutti`.
pub fn lay_out(artifacts: &Artifacts, prefix: &Path) -> Result {
    let mut entries = vec![("libmpi.so", Entry::Link("libmpi.so.12")), (AUDITOR, auditor()?)];
    for Library { built, names, .. } in LIBRARIES {
        let soname = names[0];
        let library = match built {
            Some(file) => Entry::Built(artifacts.find(file)?),
            None => compiled(soname, "", &[])?,
        };
        entries.push((soname, library));
        entries.extend(names[1..].iter().map(|&name| (name, Entry::Link(soname))));
    }
    tree::install(entries, &prefix.join("lib/tutti"))
}

fn auditor() -> Result<Entry<'static>> {
    let mut table = String::from(r#"-DLIBRARIES={"libmpi_abi.so.1", "../libmpi_abi.so.1", NONE},"#);
    for Library { maker, names, .. } in LIBRARIES {
        table.extend(names.iter().map(|name| format!("{{{name:?}, {:?}, {maker}}},", names[0])));
    }
    let source = include_str!("../../bindings/drop-in/audit.c");
    // The compiler must add no call of the C library.
    let (name, options) = (
        format!("-DOWN_NAME={AUDITOR:?}"),
        "-O1 -ffreestanding -fno-stack-protector -nostartfiles -Wl,--as-needed",
    );
    compiled(AUDITOR, source, &Vec::from_iter(options.split(' ').chain([&*table, &*name])))
}

/// A shared library from C.
fn compiled(soname: &str, source: &str, options: &[&str]) -> Result<Entry<'static>> {
    let failed = |cause| error!(Io, "cannot make {soname}: {cause}");
    let folder = tempfile::tempdir().map_err(failed)?;
    fs::write(folder.path().join("library.c"), source).map_err(failed)?;
    let mut cc = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    cc.args(["-shared", "-fPIC", &format!("-Wl,-soname,{soname}"), "-o", soname, "library.c"]);
    crate::run(cc.args(options).current_dir(&folder))?;
    fs::read(folder.path().join(soname)).map(Entry::Bytes).map_err(failed)
}
