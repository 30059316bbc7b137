//! Skipping a test. The tests of some other crates include this file.

use std::env;
use std::io::{Write, stderr};

/// Says that a test cannot run on this machine. In CI that is a failure.
pub fn skip(reason: &str) {
    assert!(env::var_os("CI").is_none(), "{reason}");
    // The harness would hide what `eprintln!` prints in a test that passes.
    writeln!(stderr(), "skipped: {reason}").expect("standard error is open");
}
