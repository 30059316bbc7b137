//! Generates the exports from the API table, names the library, and makes it need the C library beside it.

use std::path::PathBuf;
use std::{env, fs, io};

use tutti_codegen::fortran::{Library, module_symbols, shims};

fn main() -> io::Result<()> {
    let (library, cfg, own_name, c_name) = match env!("CARGO_PKG_NAME") {
        "tutti-mpich-fortran" => (Library::Mpich, "mpich", "libmpifort.so.12", "libmpi.so.12"),
        "tutti-openmpi-fortran" => (Library::OpenMpi, "openmpi", "libmpi_mpifh.so.40", "libmpi.so.40"),
        _ => (Library::Standard, "standard", "libmpifort_abi.so.1", "libmpi_abi.so.1"),
    };
    println!("cargo::rustc-check-cfg=cfg(standard, mpich, openmpi)");
    println!("cargo::rustc-cfg={cfg}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let (imports, exports) = shims(library);
    fs::write(out.join("imports.rs"), imports)?;
    let handles = abi::constants().filter(|constant| constant.is_handle());
    let handles: Vec<_> = handles.map(|it| (it.name, abi::fortran_integer(it.value as u32))).collect();
    fs::write(out.join("exports.rs"), exports + &module_symbols(library, &handles))?;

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
