//! Generates the exports from the API table.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // Several packages share this script, so it names a file that each has.
    println!("cargo::rerun-if-changed=Cargo.toml");
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join("exports.rs"), tutti_codegen::exports())
}
