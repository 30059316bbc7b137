//! The standard's `-configfile`: one program on each line, with its options.

use std::ffi::OsString;
use std::iter;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use tutti_error::{Result, ensure, error};
use tutti_launch::text_file;
use tutti_pmi::MAX_WORDS;

/// The words of each line that has any, with its number. Quotes and comments are the shell's, but
/// nothing is expanded.
pub fn lines<'a>(path: &'a Path, bytes: &'a [u8]) -> impl Iterator<Item = Result<(usize, Vec<OsString>)>> {
    let mut lines = text_file::lines(bytes);
    iter::from_fn(move || {
        let (number, first) = lines.find(|(_, line)| !line.is_empty() && !line.starts_with(b"#"))?;
        let mut line = first.to_vec();
        while line.pop_if(|last| *last == b'\\').is_some() {
            line.push(b' ');
            line.extend(lines.next().map_or(&[][..], |next| next.1));
        }
        let words = words(&line).map_err(|cause| error!(Arg, "{}:{number}: {cause}", path.display()));
        Some(words.map(|words| (number, words)))
    })
}

fn words(line: &[u8]) -> Result<Vec<OsString>> {
    let mut splitter = shlex::bytes::Shlex::new(line);
    let words = Vec::from_iter(splitter.by_ref().take(MAX_WORDS + 1).map(OsString::from_vec));
    ensure!(!splitter.had_error, Arg, "a quote is not closed");
    ensure!(words.len() <= MAX_WORDS, Arg, "a line has at most {MAX_WORDS} words");
    Ok(words)
}
