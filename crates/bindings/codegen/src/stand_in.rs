//! Shared libraries that have only a name and symbols.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use crate::Function;

/// Makes a library at `path` that has this soname, and whose functions are empty.
pub fn stand_in(path: &Path, soname: &str, functions: &[Function]) -> io::Result<()> {
    let source = path.with_extension("c");
    fs::write(
        &source,
        String::from_iter(functions.iter().map(|it| format!("void {}(void) {{}}\n", it.name))),
    )?;
    let mut linker = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    linker.args(["-shared", &format!("-Wl,-soname,{soname}"), "-o"]).arg(path).arg(source);
    if linker.status()?.success() { Ok(()) } else { Err(io::Error::other(format!("{linker:?} failed"))) }
}
