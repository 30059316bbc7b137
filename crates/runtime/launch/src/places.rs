//! Finding the source lines of calls. The MPI library holds this crate but no DWARF reader, so it asks `mpiexec`.

use std::process::{Command, Stdio};
use std::sync::OnceLock;

use tutti_deadlock::{decode, encode};
use tutti_pmi::{escape, unescape};
use tutti_site::lines::Reader;
use tutti_site::{CallStack, Frame, Place};
use tutti_sys::process::Pid;

use crate::head::remote_shell::installed_mpiexec;

/// The first of the two arguments with which `mpiexec` must print what [`locate_for_library`] gives for the second.
pub const LOCATE_FLAG: &str = "--locate";

static LOCATOR: OnceLock<Reader> = OnceLock::new();

/// Gives this process, and the agents that it forks, their own way to find source lines.
pub fn set_locator(locator: Reader) {
    _ = LOCATOR.set(locator);
}

/// The places of all frames of a stack on this host, as well as they can be told.
pub fn locate(call_stack: &CallStack) -> Vec<Place> {
    let by_mpiexec = || {
        let mut mpiexec = Command::new(installed_mpiexec()?);
        let output =
            mpiexec.args([LOCATE_FLAG, &escape(encode(call_stack))]).stdin(Stdio::null()).output().ok()?;
        decode(&unescape(str::from_utf8(&output.stdout).ok()?))
    };
    let bare = || {
        call_stack.frames.iter().filter(|_| !call_stack.starts_in_library).map(Frame::bare_place).collect()
    };
    LOCATOR.get().map(|it| (it.resolve)(call_stack)).or_else(by_mpiexec).unwrap_or_else(bare)
}

/// The places in the stack of each of these processes.
pub(crate) fn sample(processes: &[Pid]) -> Vec<Vec<Place>> {
    let unknown = || vec![CallStack::default(); processes.len()];
    let stacks = LOCATOR.get().map_or_else(unknown, |it| (it.sample)(processes));
    stacks.iter().map(|stack| if stack.frames.is_empty() { Vec::new() } else { locate(stack) }).collect()
}

/// The answer to [`LOCATE_FLAG`], unless its argument is not a call stack.
pub fn locate_for_library(argument: &str) -> Option<String> {
    Some(escape(encode(&(LOCATOR.get()?.resolve)(&decode(&unescape(argument))?))))
}
