//! Where a rank has crashed or aborted.

use serde::{Deserialize, Serialize};
use tutti_site::{Backtrace, CallStack, Place, ThreadStack, printable};

/// The most lines of its stack that are printed.
const LINES: usize = 24;

/// What a rank tells just before it ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// That of the failing thread.
    pub stack: ThreadStack,
    /// Whether a signal is about to kill it.
    pub is_crash: bool,
    /// Such as the address of a bad access.
    pub detail: Option<String>,
}

impl Failure {
    /// Gives its stack, and the lines to add to the message on its end, each after a newline. Since the message of an abort
    /// names its call, that gets a stack only from there outwards, and only if there are source lines.
    pub fn locate(self, locate: impl Fn(&CallStack) -> Vec<Place>) -> (Backtrace, String) {
        let backtrace = Backtrace::new(locate(&self.stack.compiled), self.stack.script);
        let mut lines = backtrace.lines(LINES);
        if !self.is_crash {
            let call = lines.iter().position(|it| it.starts_with("in MPI")).filter(|_| backtrace.has_line());
            lines.drain(..call.map_or(lines.len(), |index| index + 1));
        }
        let detail = self.detail.as_deref().map(printable);
        (backtrace, detail.into_iter().chain(lines).map(|line| format!("\n  {line}")).collect())
    }
}
