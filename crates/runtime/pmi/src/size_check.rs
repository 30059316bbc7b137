//! Bounds on the description of a job.
//!
//! A config file's defaults, or one info object for many commands, repeat text that is written once. So the size of the
//! input does not bound the memory, and each program is counted as it is read.

use std::ffi::{OsStr, OsString};

use tutti_error::{Result, ensure};

use crate::Program;

const MAX_PROGRAMS: usize = 1 << 17;
const MAX_BYTES: usize = 64 << 20;

/// The most arguments, variables and options' values of all programs together.
pub const MAX_WORDS: usize = 1 << 20;

/// How large a job's description has grown.
#[derive(Clone, Default)]
pub struct SizeCheck {
    programs: usize,
    words: usize,
    bytes: usize,
}

impl SizeCheck {
    /// Counts a program, but not its hosts.
    pub fn add_program(&mut self, program: &Program) -> Result {
        self.programs += 1;
        ensure!(self.programs <= MAX_PROGRAMS, Arg, "a job has at most {MAX_PROGRAMS} programs");
        let words = [&program.command].into_iter().chain(&program.args).chain(&program.path);
        let info = program.info.iter().map(|(_, value)| OsStr::new(value));
        let wdir = program.wdir.iter().map(|wdir| wdir.as_os_str());
        self.add(words.map(OsString::as_os_str).chain(info).chain(wdir).map(OsStr::len))?;
        self.add_variables(&program.env)
    }

    /// Counts variables.
    pub fn add_variables(&mut self, variables: &[(OsString, OsString)]) -> Result {
        self.add(variables.iter().map(|(name, value)| name.len() + value.len()))
    }

    fn add(&mut self, lengths: impl Iterator<Item = usize>) -> Result {
        lengths.for_each(|length| (self.words, self.bytes) = (self.words + 1, self.bytes + length));
        ensure!(
            self.words <= MAX_WORDS && self.bytes <= MAX_BYTES,
            Arg,
            "the arguments and variables of all programs exceed {MAX_WORDS} in number or {MAX_BYTES} bytes"
        );
        Ok(())
    }
}
