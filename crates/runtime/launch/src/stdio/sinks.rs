//! Where the ranks' output ends up: on the launcher's own streams, or in files.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::iter;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tutti_sys::fd;

use crate::protocol::{HostId, JobId, Piece, RankId, Stream};
use crate::stdio::lines::tagged;
use crate::stdio::pattern::{Facts, Pattern};

const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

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

/// What the name of a file leads to.
enum Sink {
    File(OpenLine),
    /// The file is one of the launcher's own streams, which has a position of its own in it.
    Own(Stream),
}

pub(crate) struct Sinks {
    output: Output,
    started: Instant,
    /// Empty if the output is passed on unchanged.
    jobs: HashMap<JobId, JobHosts>,
    own: [OpenLine; 2],
    /// Every file that has been created, unless it has failed since.
    files: HashMap<PathBuf, Sink>,
    /// The device and inode of each, since several names may lead to one.
    emptied: HashSet<(u64, u64)>,
    open_files: HashMap<PathBuf, File>,
}

impl Sinks {
    pub fn new(output: Output) -> Self {
        let (jobs, own, files, emptied, open_files) = Default::default();
        Self { output, started: Instant::now(), jobs, own, files, emptied, open_files }
    }

    /// Creates a job's files, so that a silent rank leaves no file of an earlier run.
    pub fn add_job(&mut self, job: JobHosts) -> io::Result<()> {
        let created = STREAMS.into_iter().try_for_each(|stream| {
            let Some(pattern) = self.output.files[stream as usize].clone() else { return Ok(()) };
            (0..job.hosts.len() as u32).try_for_each(|rank| {
                let path = PathBuf::from(job.facts(rank, stream, Duration::ZERO).fill(&pattern));
                self.create(&path, stream).map_err(|cause| about(&path, cause))
            })
        });
        self.jobs.insert(job.job, job);
        created
    }

    fn create(&mut self, path: &Path, stream: Stream) -> io::Result<()> {
        if self.files.contains_key(path) {
            return Ok(());
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let known = fs::metadata(path).map(identity).ok();
        let is_same = |&own: &Stream| {
            let own = descriptor(own).try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
            known.is_some() && own.map(identity).ok() == known
        };
        if let Some(own) = iter::once(stream).chain(STREAMS).find(is_same) {
            self.files.insert(path.to_owned(), Sink::Own(own));
            return Ok(());
        }
        let file = open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && self.emptied.insert(identity(metadata)) {
            file.set_len(0)?;
        }
        self.files.insert(path.to_owned(), Sink::File(None));
        // The reader of a named pipe would take a close for the end.
        self.open_files.extend((self.open_files.len() < OPEN_FILES).then(|| (path.to_owned(), file)));
        Ok(())
    }

    /// What a file cannot take is passed on, and so is all that was to follow it.
    pub fn write(&mut self, piece: &Piece) -> io::Result<()> {
        let Piece { from, stream, .. } = *piece;
        if self.output.only_rank.is_some_and(|rank| rank != from.rank) {
            return Ok(());
        }
        let facts = self.jobs.get(&from.job).map(|job| job.facts(from.rank, stream, self.started.elapsed()));
        let prefix = facts.map(|facts| facts.fill(&self.output.prefix)).unwrap_or_default();
        let prefix = prefix.as_encoded_bytes();
        let mut pass_on =
            |to: Stream| write_lines(piece, prefix, &mut self.own[to as usize], |bytes| write_all(to, bytes));
        let Some((facts, pattern)) = facts.zip(self.output.files[stream as usize].as_ref()) else {
            return pass_on(stream);
        };
        let path = PathBuf::from(Facts { elapsed: Duration::ZERO, ..facts }.fill(pattern));
        let written = match self.files.get_mut(&path) {
            Some(Sink::Own(own)) if *own != stream => pass_on(*own),
            Some(Sink::Own(_)) | None => return pass_on(stream),
            Some(Sink::File(open_line)) => reopen(&mut self.open_files, &path).and_then(|mut file| {
                let written = write_lines(piece, prefix, open_line, |bytes| file.write_all(bytes));
                written.map_err(|cause| about(&path, cause))
            }),
        };
        if written.is_err() {
            self.files.remove(&path);
        }
        if written.is_err() || self.output.copies { written.and(pass_on(stream)) } else { written }
    }

    /// Closes the files.
    pub fn finish(self) -> io::Result<()> {
        self.open_files.into_iter().try_for_each(close)
    }

    /// Makes way for a message on standard error.
    pub fn end_error_line(&mut self) {
        if self.own[Stream::Stderr as usize].take().is_some() {
            _ = write_all(Stream::Stderr, b"\n");
        }
    }
}

/// Writes go to the end, so that those under another name of the file are not overwritten.
fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn reopen<'a>(files: &'a mut HashMap<PathBuf, File>, path: &Path) -> io::Result<&'a File> {
    if !files.contains_key(path) {
        if files.len() >= OPEN_FILES {
            files.extract_if(|_, _| true).take(1).try_for_each(close)?;
        }
        files.insert(path.to_owned(), open(path).map_err(|cause| about(path, cause))?);
    }
    Ok(&files[path])
}

/// A network file system may tell only now that the disk is full.
fn close((path, file): (PathBuf, File)) -> io::Result<()> {
    tutti_sys::file::close(file).map_err(|cause| about(&path, cause))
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

fn descriptor(stream: Stream) -> BorrowedFd<'static> {
    [fd::stdout(), fd::stderr()][stream as usize]
}

pub(crate) fn write_all(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    fd::write_all(descriptor(stream), bytes)
}
