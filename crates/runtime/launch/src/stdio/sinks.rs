//! Where the ranks' output ends up: on the launcher's own streams, or in files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tutti_sys::fd;

use crate::protocol::{HostId, JobId, Piece, RankId, Stream};
use crate::stdio::lines::tagged;
use crate::stdio::pattern::{Facts, Pattern};

/// How many files are kept open, of what may be two for each rank.
const OPEN_FILES: usize = 64;

/// What is done with the ranks' output. By default it is passed on unchanged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// What goes before each line.
    pub prefix: Pattern,
    /// The files that take standard output and error, if any. Ranks whose names come out equal share a file.
    pub files: [Option<Pattern>; 2],
    /// Whether what goes to a file is passed on too.
    pub copies: bool,
    /// The only rank whose output is not dropped, if there is such a one.
    pub only_rank: Option<u32>,
}

/// Where a job's ranks are.
pub(crate) struct JobHosts {
    pub job: JobId,
    pub hosts: Vec<HostId>,
    pub names: HashMap<HostId, String>,
}

impl JobHosts {
    fn facts(&self, rank: u32, stream: Stream, elapsed: Duration) -> Facts<'_> {
        let (id, host) = (RankId { job: self.job, rank }, self.hosts[rank as usize]);
        Facts { id, size: self.hosts.len(), host: (host, &self.names[&host]), stream, elapsed }
    }
}

/// Who wrote last to a sink, if that left a line unfinished.
type OpenLine = Option<(RankId, Stream)>;

pub(crate) struct Sinks {
    output: Output,
    started: Instant,
    /// Empty if the output is passed on unchanged.
    jobs: HashMap<JobId, JobHosts>,
    own: [OpenLine; 2],
    /// Every file that has been created.
    files: HashMap<PathBuf, OpenLine>,
    open_files: HashMap<PathBuf, File>,
}

impl Sinks {
    pub fn new(output: Output) -> Self {
        let (jobs, own, files, open_files) = Default::default();
        Self { output, started: Instant::now(), jobs, own, files, open_files }
    }

    /// Creates a job's files, so that a silent rank leaves no file of an earlier run.
    pub fn add_job(&mut self, job: JobHosts) -> io::Result<()> {
        for (pattern, stream) in self.output.files.iter().zip([Stream::Stdout, Stream::Stderr]) {
            let Some(pattern) = pattern else { continue };
            for rank in 0..job.hosts.len() as u32 {
                let path = PathBuf::from(job.facts(rank, stream, Duration::ZERO).fill(pattern));
                if !self.files.contains_key(&path) {
                    let folders = path.parent().map_or(Ok(()), fs::create_dir_all);
                    let file =
                        folders.and_then(|()| File::create(&path)).map_err(|cause| about(&path, cause))?;
                    // The reader of a named pipe would take a close for the end.
                    self.open_files
                        .extend((self.open_files.len() < OPEN_FILES).then(|| (path.clone(), file)));
                    self.files.insert(path, None);
                }
            }
        }
        self.jobs.insert(job.job, job);
        Ok(())
    }

    pub fn write(&mut self, piece: &Piece) -> io::Result<()> {
        let Piece { from, stream, .. } = *piece;
        if self.output.only_rank.is_some_and(|rank| rank != from.rank) {
            return Ok(());
        }
        let facts = self.jobs.get(&from.job).map(|job| job.facts(from.rank, stream, self.started.elapsed()));
        let prefix = facts.map(|facts| facts.fill(&self.output.prefix)).unwrap_or_default();
        let prefix = prefix.as_encoded_bytes();
        if let Some((facts, pattern)) = facts.zip(self.output.files[stream as usize].as_ref()) {
            let path = PathBuf::from(Facts { elapsed: Duration::ZERO, ..facts }.fill(pattern));
            let open_line = self.files.entry(path.clone()).or_default();
            let written = open(&mut self.open_files, &path)
                .and_then(|mut file| write_lines(piece, prefix, open_line, |bytes| file.write_all(bytes)));
            written.map_err(|cause| about(&path, cause))?;
            if !self.output.copies {
                return Ok(());
            }
        }
        write_lines(piece, prefix, &mut self.own[stream as usize], |bytes| write_all(stream, bytes))
    }

    /// Makes way for a message on standard error.
    pub fn end_error_line(&mut self) {
        if self.own[Stream::Stderr as usize].take().is_some() {
            _ = write_all(Stream::Stderr, b"\n");
        }
    }
}

fn open<'a>(files: &'a mut HashMap<PathBuf, File>, path: &Path) -> io::Result<&'a File> {
    if !files.contains_key(path) {
        if files.len() >= OPEN_FILES {
            files.extract_if(|_, _| true).next();
        }
        files.insert(path.to_owned(), File::options().append(true).create(true).open(path)?);
    }
    Ok(&files[path])
}

fn about(path: &Path, cause: io::Error) -> io::Error {
    io::Error::other(format!("{}: {cause}", path.display()))
}

/// With a prefix, no line is shared.
fn write_lines(
    Piece { from, stream, bytes }: &Piece,
    prefix: &[u8],
    open_line: &mut OpenLine,
    mut write: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let writer = (*from, *stream);
    let open = std::mem::replace(open_line, (!bytes.ends_with(b"\n")).then_some(writer));
    if prefix.is_empty() {
        return write(bytes);
    }
    if open.is_some_and(|open| open != writer) {
        write(b"\n")?;
    }
    write(&tagged(bytes, prefix, open == Some(writer)))
}

pub(crate) fn write_all(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    fd::write_all([fd::stdout(), fd::stderr()][stream as usize], bytes)
}
