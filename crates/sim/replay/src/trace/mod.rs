//! A trace in memory.

pub mod collective;
pub mod comm;
pub mod datatype;
pub mod files;
mod reader;
mod sources;
pub mod words;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use comm::Comm;
use reader::Reader;
use tutti_coll::Collective;
use tutti_error::Result;

use crate::Notes;

/// Starts a line that SimGrid takes for a comment.
pub const OWN_LINE: &str = "#tutti";

/// SimGrid's values.
pub const ANY_SOURCE: i32 = -555;
pub const ANY_TAG: i32 = -444;
const PROC_NULL: i32 = -666;
/// What SimGrid writes for both `MPI_ANY_SOURCE` and `MPI_PROC_NULL`.
const UNDEFINED: i32 = -333;

/// A trace may name no rank from this on.
const MAX_RANKS: u32 = 1 << 20;

/// How much of a line a message quotes.
const QUOTED: usize = 60;

/// What a trace knows a request by. Of several with one name, the oldest is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name {
    /// `None` is a wildcard or `MPI_PROC_NULL`.
    pub from: Option<u32>,
    pub to: Option<u32>,
    pub tag: i32,
    pub id: u32,
}

impl Name {
    pub fn of_collective(kind: collective::Kind, id: u32) -> Self {
        Self { from: None, to: None, tag: kind.tag(), id }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Standard,
    Synchronous,
    Buffered,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Rank(u32),
    Any,
    ProcNull,
    /// One of those two. None is left once the trace has been read.
    Undefined,
}

impl Source {
    pub fn rank(self) -> Option<u32> {
        if let Self::Rank(rank) = self { Some(rank) } else { None }
    }
}

/// An operation that has an `id` is nonblocking, and that is a part of its request's [`Name`].
#[derive(Clone, Copy)]
pub enum Action {
    /// Flops, unless computing is off.
    Compute(f64),
    /// The flops of a reduction, which always count.
    Reduce(f64),
    Sleep(f64),
    Send {
        to: Option<u32>,
        tag: i32,
        len: usize,
        mode: Mode,
        id: Option<u32>,
    },
    Receive {
        from: Source,
        tag: i32,
        id: Option<u32>,
    },
    /// One of [`Trace::calls`].
    Collective {
        call: u32,
        id: Option<u32>,
    },
    Wait(Name),
    Test(Name),
    Free(Name),
    /// With the number of requests that the program passed, if that is known.
    WaitAll(Option<u32>),
    WaitAny,
    /// A test of requests that the trace does not name.
    Poll,
}

/// A collective call, as one rank or several make it.
#[derive(PartialEq, Eq, Hash)]
pub struct Call {
    /// One of [`Trace::comms`].
    pub comm: u32,
    pub kind: collective::Kind,
    /// Whether it matches blocking calls although it has a request, since it blocked only one thread.
    pub is_overlapped: bool,
    pub collective: Collective,
}

/// What one rank does.
#[derive(Default)]
pub struct Script {
    file: usize,
    /// Each with the number of its line.
    pub actions: Vec<(Action, u32)>,
}

/// A time-independent trace.
pub struct Trace {
    files: Vec<PathBuf>,
    pub(crate) scripts: Vec<Script>,
    pub(crate) calls: Vec<Call>,
    /// The first is the world.
    pub(crate) comms: Vec<Comm>,
    pub(crate) notes: Notes,
}

impl Trace {
    /// Reads a trace, or the traces that a file lists. An error gives the file, the line and the cause.
    pub fn load(path: &Path) -> Result<Self> {
        Reader::read(path, files::listed(path)?)
    }

    /// How many ranks it has.
    pub fn ranks(&self) -> u32 {
        self.scripts.len() as u32
    }

    /// The file and the line of a rank's action.
    pub(crate) fn place(&self, rank: u32, action: usize) -> String {
        let script = &self.scripts[rank as usize];
        place(&self.files[script.file], script.actions[action].1)
    }

    /// The same, and how that line begins.
    pub(crate) fn quote(&self, rank: u32, action: usize) -> String {
        let script = &self.scripts[rank as usize];
        let (path, line) = (&self.files[script.file], script.actions[action].1);
        // A pipe cannot be read again.
        let file = path.is_file().then(|| File::open(path).ok()).flatten();
        let text = file.and_then(|file| BufReader::new(file).split(b'\n').nth(line as usize - 1)?.ok());
        format!("{}: {}", place(path, line), excerpt(&String::from_utf8_lossy(&text.unwrap_or_default())))
    }
}

fn place(file: &Path, line: u32) -> String {
    format!("{}:{line}", file.display())
}

/// The start of a text from a file, fit for a terminal.
fn excerpt(text: &str) -> String {
    let text = text.trim();
    let end = text.floor_char_boundary(QUOTED);
    printable(&text[..end]) + if end < text.len() { "..." } else { "" }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
