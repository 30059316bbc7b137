//! Finding a trace's files, and reading their lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use tutti_error::{Result, ensure, error};

use super::{OWN_LINE, excerpt, place};

/// A longer line is taken for a sign that the file is no trace.
const MAX_LINE: u64 = 1 << 28;

/// Visits the lines that are not blank or comments, trimmed and with their numbers. An error gets the file and the line.
pub fn for_lines(path: &Path, mut visit: impl FnMut(&str, u32) -> Result<ControlFlow<()>>) -> Result {
    let failed = |cause| error!(Arg, "cannot read {}: {cause}", path.display());
    let (mut file, mut bytes) = (BufReader::new(File::open(path).map_err(failed)?), Vec::new());
    for number in 1..u32::MAX {
        bytes.clear();
        if file.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes).map_err(failed)? == 0 {
            return Ok(());
        }
        ensure!(
            !bytes.contains(&0) && (bytes.len() as u64) < MAX_LINE,
            Arg,
            "{} is not text",
            path.display()
        );
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_start_matches('\u{feff}').trim();
        let line =
            line.strip_prefix(OWN_LINE).filter(|rest| starts_with_rank(rest)).unwrap_or(line).trim_start();
        if !line.is_empty()
            && !line.starts_with('#')
            && visit(line, number)
                .map_err(|cause| error!(Arg, "{}: {cause}", place(path, number)))?
                .is_break()
        {
            return Ok(());
        }
    }
    Err(error!(Arg, "{} has too many lines", path.display()))
}

fn starts_with_rank(line: &str) -> bool {
    let mut words = line.split_ascii_whitespace();
    words.next().is_some_and(|word| word.parse::<i64>().is_ok()) && words.next().is_some()
}

/// The files that one lists, or itself if it has actions. A pipe cannot be looked at first, so it must have actions.
pub fn listed(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = IndexSet::new();
    if path.is_file() {
        for_lines(path, |line, _| {
            if files.is_empty() && starts_with_rank(line) {
                return Ok(ControlFlow::Break(()));
            }
            let missing = || error!(Arg, "\"{}\" is neither a file nor a rank with an action", excerpt(line));
            files.insert(find(path, line.as_ref()).ok_or_else(missing)?);
            Ok(ControlFlow::Continue(()))
        })?;
    }
    Ok(if files.is_empty() { vec![path.to_owned()] } else { files.into_iter().collect() })
}

/// The folder in which a recording puts the files that it lists.
pub fn folder_of(list: &Path) -> PathBuf {
    let mut name = list.as_os_str().to_owned();
    name.push("_files");
    name.into()
}

/// An entry is relative to where the job was recorded. So the list's own folder comes first, in case both have moved.
fn find(list: &Path, entry: &Path) -> Option<PathBuf> {
    let folder = folder_of(list);
    let is_recorded = entry.parent().and_then(Path::file_name) == folder.file_name();
    let moved = entry.file_name().filter(|_| is_recorded).map(|name| folder.join(name));
    moved.into_iter().chain([entry.to_owned(), list.with_file_name(entry)]).find(|path| path.exists())
}
