//! Names the library, and keeps it loaded: its threads and its panic hook outlive a `dlclose`.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.12,-z,nodelete");
}
