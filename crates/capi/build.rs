//! Generates the exports from the API table.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let short_cuts = concat!(include_str!("src/short_cuts/p2p.rs"), include_str!("src/short_cuts/window.rs"));
    println!("cargo::rerun-if-changed=../capi/build.rs");
    let exports = tutti_api::exports(|name| {
        ['(', '<'].iter().any(|next| short_cuts.contains(&format!("\npub fn {name}{next}")))
    });
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("exports.rs"), exports)
}
