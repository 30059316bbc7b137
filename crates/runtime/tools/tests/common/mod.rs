//! Runs programs for the tests.

#[path = "../../../../tests/src/skip.rs"]
mod skip;

use std::process::Command;

/// The output of a command that must succeed.
pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The message of a command that must fail, and not by a panic.
pub fn error_message(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{command:?}: {}", output.status);
    String::from_utf8(output.stderr).unwrap()
}

/// Whether to skip a test that needs `program`. In CI nothing is skipped.
pub fn lacks(program: &str) -> bool {
    let missing = Command::new(program).arg("--version").output().is_err();
    if missing {
        skip::skip(&format!("{program} is not installed"));
    }
    missing
}
