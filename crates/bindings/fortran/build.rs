//! Generates the exports from the API table, names the library, and makes it need the C library beside it.

use std::path::PathBuf;
use std::{env, fs, io};

use tutti_codegen::fortran::{Library, shims};

fn main() -> io::Result<()> {
    let (library, own_name, c_name) = match abi::MPI_ABI_VERSION {
        1.. => (Library::Standard, "libmpifort_abi.so.1", "libmpi_abi.so.1"),
        _ if env!("CARGO_PKG_NAME").ends_with("-preload") => {
            (Library::MpichPreload, "libmpifort.so.12", "libmpi.so.12")
        }
        _ => (Library::Mpich, "libmpifort.so.12", "libmpi.so.12"),
    };
    println!("cargo::rustc-check-cfg=cfg(mpich)");
    if library != Library::Standard {
        println!("cargo::rustc-cfg=mpich");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let (imports, exports) = shims(library);
    fs::write(out.join("imports.rs"), imports)?;
    fs::write(out.join("exports.rs"), exports)?;

    // Cargo cannot link one shared library against another, so an empty one of the same name stands in.
    let stand_in = out.join(c_name);
    tutti_codegen::stand_in(&stand_in, c_name, &[])?;
    // The C library keeps addresses of callbacks here, so this one must outlive a `dlclose` too.
    let options = format!("-Wl,-soname,{own_name},-z,nodelete,-rpath,$ORIGIN,--no-as-needed");
    println!("cargo::rustc-cdylib-link-arg={options}");
    println!("cargo::rustc-cdylib-link-arg={}", stand_in.display());
    // Several packages share this script, so it names a file that each has.
    println!("cargo::rerun-if-changed=Cargo.toml");
    Ok(())
}
