//! Generates the exports from the API table. In the packages of other makers' ABIs, it also names the library.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // Several packages share this script, so it names a file that each has.
    println!("cargo::rerun-if-changed=Cargo.toml");
    println!("cargo::rustc-check-cfg=cfg(mpich, openmpi)");
    let maker = match env!("CARGO_PKG_NAME") {
        "tutti-mpich-c" => Some(("mpich", "libmpi.so.12")),
        "tutti-openmpi-c" => Some(("openmpi", "libmpi.so.40")),
        _ => None,
    };
    if let Some((maker, soname)) = maker {
        println!("cargo::rustc-cfg={maker}");
        // Its threads and its panic hook outlive a `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{soname},-z,nodelete");
    }
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(
        Path::new(&folder).join("exports.rs"),
        tutti_codegen::exports(!matches!(maker, Some(("openmpi", _)))),
    )
}
