//! gfortran's flags that change the kinds of types. A module cannot see them, so each set has modules of its own.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tutti_error::{Result, bail, ensure};

const FAMILIES: [&str; 6] = [
    "default-real-",
    "default-double-",
    "default-integer-",
    "real-4-real-",
    "real-8-real-",
    "integer-4-integer-",
];

/// Those that are in force at the end of a command line, and have an effect.
fn flags<'a>(words: impl Iterator<Item = &'a OsString>) -> BTreeSet<String> {
    let mut flags = BTreeSet::new();
    for name in words.filter_map(|word| word.to_str()?.strip_prefix("-f")) {
        if let Some(name) = name.strip_prefix("no-") {
            flags.remove(&format!("-f{name}"));
        } else if FAMILIES.iter().any(|family| name.starts_with(family)) {
            flags.insert(format!("-f{name}"));
        }
    }
    if !flags.iter().any(|flag| flag.starts_with("-fdefault-real-")) {
        flags.remove("-fdefault-double-8");
    }
    flags
}

/// The folder of the modules for a command line, unless those in `include` are right for it.
pub fn modules<'a>(include: &Path, words: impl Iterator<Item = &'a OsString>) -> Result<Option<PathBuf>> {
    let flags = Vec::from_iter(flags(words));
    for flag in &flags {
        if flag.contains("-integer-") {
            bail!(
                Arg,
                "{flag} cannot work, since MPI's routines take INTEGERs of 4 bytes; remove it from the files \
                 that call MPI, and declare the large integers as INTEGER(8), which MPI_INTEGER8 describes"
            );
        }
        ensure!(
            !flag.starts_with("-freal-8-"),
            Arg,
            "{flag} cannot work, since it leaves no kind for what MPI_WTIME returns; remove it from the files \
             that call MPI"
        );
    }
    if flags.is_empty() || !include.join("mpi.mod").exists() {
        return Ok(None);
    }
    let folder = include.join(format!("tutti/modules{}", flags.concat()));
    ensure!(
        folder.exists(),
        Arg,
        "MPI's modules are not installed for {}; the folders in {:?} name the flags that work",
        flags.join(" "),
        include.join("tutti")
    );
    Ok(Some(folder))
}
