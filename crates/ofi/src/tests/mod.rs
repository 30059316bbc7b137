//! The tests lie inside the crate, since they impose rules that no provider without hardware has.

mod ends;
mod headers;
mod job;
mod protocol;
mod traffic;

/// Says that a test lacks a package. CI has them all.
fn skip(package: &str) {
    assert!(std::env::var_os("CI").is_none(), "{package} is not installed");
    eprintln!("skipped: {package} is not installed");
}
