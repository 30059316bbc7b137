//! A trace's files while they are written. None is kept open, since there may be more than a process can have.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::trace::files::folder_of;

/// How many bytes of a file wait in memory.
const BUFFERED: usize = 16 << 10;

/// Where a line begins in its file.
pub type Offset = u64;

#[derive(Default)]
struct Tail {
    written: u64,
    bytes: Vec<u8>,
}

/// The list that names a trace, and the files in it.
pub struct TraceFiles {
    list: File,
    folder: PathBuf,
    is_one_file: bool,
    tails: Vec<Tail>,
    /// The first failure.
    status: io::Result<()>,
}

impl TraceFiles {
    /// `list` is open and empty, and stays so until the trace is whole. The files go into a folder beside it.
    pub fn new(list: File, path: &Path, is_one_file: bool) -> Self {
        let folder = folder_of(path);
        Self { list, status: fs::create_dir_all(&folder), folder, is_one_file, tails: Vec::new() }
    }

    fn number(&mut self, rank: u32) -> usize {
        let number = if self.is_one_file { 0 } else { rank as usize };
        self.tails.resize_with(self.tails.len().max(number + 1), Tail::default);
        number
    }

    fn path(&self, number: usize) -> PathBuf {
        self.folder.join(if self.is_one_file { "ranks.txt".into() } else { format!("rank-{number}.txt") })
    }

    pub(super) fn append(&mut self, rank: u32, line: &str) -> Offset {
        let number = self.number(rank);
        let tail = &mut self.tails[number];
        let offset = tail.written + tail.bytes.len() as u64;
        tail.bytes.extend_from_slice(line.as_bytes());
        tail.bytes.push(b'\n');
        if tail.bytes.len() > BUFFERED {
            self.flush(number);
        }
        offset
    }

    /// Replaces the start of a line.
    pub(super) fn overwrite(&mut self, rank: u32, offset: Offset, text: &str) {
        let number = self.number(rank);
        let tail = &mut self.tails[number];
        match offset.checked_sub(tail.written) {
            Some(start) => tail.bytes[start as usize..][..text.len()].copy_from_slice(text.as_bytes()),
            None => self.write_at(number, offset, text.as_bytes()),
        }
    }

    fn flush(&mut self, number: usize) {
        let bytes = std::mem::take(&mut self.tails[number].bytes);
        self.write_at(number, self.tails[number].written, &bytes);
        self.tails[number].written += bytes.len() as u64;
    }

    fn write_at(&mut self, number: usize, offset: Offset, bytes: &[u8]) {
        if self.status.is_ok() {
            let is_new = self.tails[number].written == 0;
            let file = File::options().write(true).create(true).truncate(is_new).open(self.path(number));
            self.status = file.and_then(|file| file.write_all_at(bytes, offset));
        }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        let mut list = Vec::new();
        for number in 0..self.tails.len() {
            self.flush(number);
            list.extend(self.path(number).as_os_str().as_encoded_bytes().iter().chain(b"\n"));
        }
        self.status?;
        self.list.write_all(&list)
    }
}
