//! The tests lie inside the crate, since they impose attributes that no provider without hardware has.

mod devices;
mod ends;
mod headers;
mod job;
mod protocol;
#[path = "../../../../tests/src/skip.rs"]
mod skip;
mod traffic;
mod windows;

/// Says that a test lacks a package. CI has them all.
fn skip(package: &str) {
    skip::skip(&format!("{package} is not installed"));
}
