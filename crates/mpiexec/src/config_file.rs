//! The standard's `-configfile`: one program on each line, with its options.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use tutti_error::{Result, ensure, error};

const MAX_BYTES: usize = 16 << 20;

/// The words of each line that has any, with its number. Quotes and comments are the shell's, but
/// nothing is expanded.
pub fn read(path: &Path) -> Result<Vec<(usize, Vec<OsString>)>> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| error!(Arg, "cannot read {name}: {cause}"))?;
    ensure!(bytes.len() <= MAX_BYTES, Arg, "{name} is larger than {MAX_BYTES} bytes");
    ensure!(!bytes.contains(&0), Arg, "{name} holds null bytes; save it as UTF-8 text");
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);

    let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let lines = lines.flat_map(|line| line.split(|&byte| byte == b'\r'));
    let mut lines = (1..).zip(lines.map(<[u8]>::trim_ascii));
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
