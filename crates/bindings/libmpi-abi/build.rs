//! Names the library, and keeps it loaded: its threads and its panic hook outlive a `dlclose`.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1,-z,nodelete");
}
