//! The standard's `-configfile`: one program on each line, with its options.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use tutti_error::{Result, error};
use tutti_launch::text_file;

/// The words of each line that has any, with its number. Quotes and comments are the shell's, but
/// nothing is expanded.
pub fn read(path: &Path) -> Result<Vec<(usize, Vec<OsString>)>> {
    let name = path.display();
    let bytes = text_file::read(path)?;
    let mut lines = text_file::lines(&bytes);
    let mut programs = Vec::new();
    while let Some((number, first)) = lines.next() {
        if first.is_empty() || first.starts_with(b"#") {
            continue;
        }
        let mut line = first.to_vec();
        while line.pop_if(|last| *last == b'\\').is_some() {
            line.push(b' ');
            line.extend(lines.next().map_or(&[][..], |next| next.1));
        }
        let words = shlex::bytes::split(&line)
            .ok_or_else(|| error!(Arg, "{name}:{number}: a quote is not closed"))?;
        programs.push((number, words.into_iter().map(OsString::from_vec).collect()));
    }
    Ok(programs)
}
