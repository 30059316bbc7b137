//! Text that differs for each rank: what goes before its lines, and the names of its files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use crate::protocol::{HostId, RankId, Stream};

/// Its parts, one after the other.
pub type Pattern = Vec<Part>;

/// A part of a [`Pattern`].
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// The same for all.
    Text(OsString),
    /// The rank.
    Rank,
    /// The rank, with as many digits as the job's size has.
    PaddedRank,
    /// The rank, as `1:3` in the first spawned job.
    JobAndRank,
    /// The number of the job, if the first has this one.
    Job(u32),
    /// The host's name.
    Host,
    /// The host's number.
    HostNumber,
    /// One of two words, for standard output and error.
    Stream([&'static str; 2]),
    /// The whole seconds since the launch.
    Seconds,
    /// The local time, in this format of `strftime`'s.
    Time(&'static std::ffi::CStr),
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// Reads MPICH's form, in which `%r` is the rank, `%g` the job, `%h` the host, `%p` its number, `%t` the seconds and `%%` is `%`.
pub fn parse_pattern(text: &OsStr) -> Pattern {
    let (mut pattern, mut rest) = (Pattern::new(), text.as_bytes());
    while !rest.is_empty() {
        let plain = 1 + rest[1..].iter().take_while(|&&byte| byte != b'%').count();
        let (part, length) = match rest {
            [b'%', b'r', ..] => (Part::Rank, 2),
            [b'%', b'g', ..] => (Part::Job(0), 2),
            [b'%', b'h', ..] => (Part::Host, 2),
            [b'%', b'p', ..] => (Part::HostNumber, 2),
            [b'%', b't', ..] => (Part::Seconds, 2),
            [b'%', b'%', ..] => ("%".into(), 2),
            _ => (Part::Text(OsStr::from_bytes(&rest[..plain]).into()), plain),
        };
        pattern.push(part);
        rest = &rest[length..];
    }
    pattern
}

/// What a pattern is filled with.
#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub id: RankId,
    pub size: usize,
    pub host: (HostId, &'a str),
    pub stream: Stream,
    pub elapsed: Duration,
}

impl Facts<'_> {
    pub fn fill(&self, pattern: &Pattern) -> OsString {
        let RankId { job, rank } = self.id;
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::JobAndRank if job > 0 => format!("{job}:{rank}").into(),
            Part::Rank | Part::JobAndRank => rank.to_string().into(),
            Part::PaddedRank => format!("{rank:0width$}", width = self.size.to_string().len()).into(),
            Part::Job(first) => (first + job).to_string().into(),
            Part::Host => self.host.1.into(),
            Part::HostNumber => self.host.0.to_string().into(),
            Part::Stream(words) => words[self.stream as usize].into(),
            Part::Seconds => self.elapsed.as_secs().to_string().into(),
            Part::Time(format) => tutti_sys::local_time(format).into(),
        };
        pattern.iter().map(text).collect()
    }
}
