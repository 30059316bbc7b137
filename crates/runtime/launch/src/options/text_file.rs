//! Small files of lines, however an editor has saved them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use tutti_error::{Result, ensure, error};

const MAX_BYTES: usize = 16 << 20;

/// The bytes of a file of up to 16 MiB.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| error!(Arg, "cannot read {name}: {cause}"))?;
    ensure!(bytes.len() <= MAX_BYTES, Arg, "{name} is larger than {MAX_BYTES} bytes");
    ensure!(!bytes.contains(&0), Arg, "{name} holds null bytes; save it as UTF-8 text");
    Ok(bytes)
}

/// Each line with its number, and without the white space around it.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
    let lines = lines.flat_map(|line| line.split(|&byte| byte == b'\r'));
    (1..).zip(lines.map(<[u8]>::trim_ascii))
}
