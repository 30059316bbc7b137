//! Names the library.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpicxx.so.12");
}
