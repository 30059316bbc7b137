//! Generates the exports from the API table. In the package that builds `libmpi.so.12`, it also names the library.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // Several packages share this script, so it names a file that each has.
    println!("cargo::rerun-if-changed=Cargo.toml");
    println!("cargo::rustc-check-cfg=cfg(mpich)");
    if env!("CARGO_PKG_NAME") == "tutti-mpich-c" {
        println!("cargo::rustc-cfg=mpich");
        // Its threads and its panic hook outlive a `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.12,-z,nodelete");
    }
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join("exports.rs"), tutti_codegen::exports())
}
