//! One option, and the words that its values come from.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use tutti_error::{Result, ensure, error};

pub struct Flag<'a> {
    /// With its dashes.
    pub spelling: String,
    /// What follows an equals sign, until that is taken.
    pub attached: Option<OsString>,
    words: &'a mut VecDeque<OsString>,
}

impl<'a> Flag<'a> {
    pub fn new(word: &OsStr, words: &'a mut VecDeque<OsString>) -> Self {
        let (spelling, attached) = split_at_equals(word);
        Self { spelling: spelling.to_string_lossy().into_owned(), attached, words }
    }

    pub fn name(&self) -> &str {
        self.spelling.strip_prefix("--").unwrap_or(&self.spelling[1..])
    }

    /// What the next value would be.
    pub fn peek(&self) -> Option<&str> {
        self.attached.as_ref().or(self.words.front())?.to_str()
    }

    pub fn value(&mut self) -> Result<OsString> {
        self.attached
            .take()
            .or_else(|| self.words.pop_front())
            .ok_or_else(|| error!(Arg, "a value is missing"))
    }

    pub fn text(&mut self) -> Result<String> {
        self.value()?.into_string().map_err(|value| error!(Arg, "{value:?} is not valid text"))
    }

    /// `NAME=VALUE`, or `NAME VALUE`.
    pub fn variable(&mut self) -> Result<(OsString, OsString)> {
        let (name, value) = variable(&self.value()?)?;
        Ok((name, value.map_or_else(|| self.value(), Ok)?))
    }
}

fn split_at_equals(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts =
        word.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}

/// `NAME[=VALUE]`.
pub fn variable(word: &OsStr) -> Result<(OsString, Option<OsString>)> {
    let (name, value) = split_at_equals(word);
    ensure!(!name.is_empty(), Arg, "{word:?} does not begin with the name of a variable");
    Ok((name, value))
}
