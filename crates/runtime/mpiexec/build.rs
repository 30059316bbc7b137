//! Compiles the symbols that parallel debuggers look for.

use std::env;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = "src/mpir/symbols.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let object = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("mpir.o");
    // Unoptimized, the empty function keeps its own address and its line.
    let status = Command::new("cc").args(["-c", "-g", "-O0", "-fPIC", SOURCE, "-o"]).arg(&object).status();
    assert!(status.is_ok_and(|status| status.success()), "cc cannot compile {SOURCE}");
    println!("cargo::rustc-link-arg={}", object.display());
    // So they outlive `strip`.
    println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol=MPIR_*");
}
