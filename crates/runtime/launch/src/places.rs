//! Finding the source lines of calls. The MPI library holds this crate but no DWARF reader, so it asks `mpiexec`.

use std::process::{Command, Stdio};
use std::sync::OnceLock;

use tutti_deadlock::{decode, encode};
use tutti_pmi::{escape, unescape};
use tutti_site::{CallStack, Place};

use crate::head::remote_shell::installed_mpiexec;

/// The first of the two arguments with which `mpiexec` must print what [`locate_for_library`] gives for the second.
pub const LOCATE_FLAG: &str = "--locate";

static LOCATOR: OnceLock<fn(&CallStack) -> Place> = OnceLock::new();

/// Gives this process, and the agents that it forks, their own way to find source lines.
pub fn set_locator(locator: fn(&CallStack) -> Place) {
    _ = LOCATOR.set(locator);
}

/// Where a call on this host is, as well as that can be told.
pub fn locate(call_stack: &CallStack) -> Place {
    let by_mpiexec = || {
        let mut mpiexec = Command::new(installed_mpiexec()?);
        let output =
            mpiexec.args([LOCATE_FLAG, &escape(encode(call_stack))]).stdin(Stdio::null()).output().ok()?;
        decode(&unescape(str::from_utf8(&output.stdout).ok()?))
    };
    let place = LOCATOR.get().map(|locate| locate(call_stack)).or_else(by_mpiexec);
    place.unwrap_or_else(|| call_stack.bare_place())
}

/// The answer to [`LOCATE_FLAG`], unless its argument is not a call stack.
pub fn locate_for_library(argument: &str) -> Option<String> {
    Some(escape(encode(&LOCATOR.get()?(&decode(&unescape(argument))?))))
}
