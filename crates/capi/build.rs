//! Generates the exports from the API table. A function is exported only if it has a body.

use std::path::Path;
use std::{env, fs, io};

fn read_all(path: &Path, text: &mut String) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read_to_string(path).map(|file| text.push_str(&file));
    }
    fs::read_dir(path)?.try_for_each(|entry| read_all(&entry?.path(), text))
}

fn main() -> io::Result<()> {
    // Each ABI's package runs this script from its own folder.
    let calls = Path::new("../capi/src/calls");
    println!("cargo::rerun-if-changed={}", calls.display());
    let mut bodies = String::new();
    read_all(calls, &mut bodies)?;
    let exports = tutti_api::exports(|body| {
        [
            format!("\npub fn {body}("),
            format!("\npub fn {body}<"),
            format!(" as {body},"),
            format!(" as {body};"),
            format!(" as {body}}}"),
        ]
        .iter()
        .any(|definition| bodies.contains(definition))
    });
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("exports.rs"), exports)
}
