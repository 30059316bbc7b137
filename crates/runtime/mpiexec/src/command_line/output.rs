//! The options for the ranks' output.

use std::ffi::{OsStr, OsString};

use tutti_error::{Result, error};
use tutti_launch::{Output, Part, Pattern};

use super::values::{Table, exact, keyword, split_value};

const STREAM: Part = Part::Stream(["stdout", "stderr"]);

/// What Open MPI says of a line's rank.
#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Rank,
    JobAndRank,
    WithHost,
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Tag(Tag),
    Timestamp,
    Merge,
    Directory,
    File,
}

const WORDS: Table<Word> = &[
    ("tag tag-fullname", Word::Tag(Tag::JobAndRank)),
    ("tag-detailed", Word::Tag(Tag::WithHost)),
    ("rank", Word::Tag(Tag::Rank)),
    ("timestamp", Word::Timestamp),
    ("merge-stderr-to-stdout", Word::Merge),
    ("directory", Word::Directory),
    ("filename", Word::File),
];

#[derive(Clone, Copy, PartialEq)]
enum Qualifier {
    Copy(bool),
    NoJob,
    Nothing,
}

const QUALIFIERS: Table<Qualifier> = &[
    ("copy", Qualifier::Copy(true)),
    ("nocopy", Qualifier::Copy(false)),
    ("nojobid", Qualifier::NoJob),
    ("raw", Qualifier::Nothing),
];

#[derive(Clone, Default)]
pub struct Choices {
    /// Its prefix is the one that MPICH's options give.
    pub output: Output,
    pub merges_streams: bool,
    /// Whether lines begin with the time as Intel MPI writes it.
    pub has_plain_time: bool,
    has_time: bool,
    tag: Option<Tag>,
}

impl Choices {
    /// Open MPI 5's `--output`.
    pub fn read(&mut self, text: &str) -> Result {
        for entry in text.split(',') {
            let (directive, has_job) = self.qualified(entry);
            let (name, value) = split_value(directive);
            let value = || value.filter(|it| !it.is_empty()).ok_or_else(|| error!(Arg, "{name} needs =NAME"));
            match keyword(WORDS, name)? {
                Word::Tag(tag) => self.tag = Some(tag),
                Word::Timestamp => self.has_time = true,
                Word::Merge => self.merges_streams = true,
                Word::Directory => self.set_directory(value()?.as_ref(), has_job),
                Word::File => {
                    let (job, stream) = (Part::Job(1), Part::Stream([".out", ".err"]));
                    self.set_files(vec![
                        value()?.into(),
                        ".".into(),
                        job,
                        ".".into(),
                        Part::PaddedRank,
                        stream,
                    ]);
                }
            }
        }
        Ok(())
    }

    /// `DIR[:QUALIFIER,...]`.
    pub fn read_directory(&mut self, text: &str, copies: bool) {
        self.output.copies = copies;
        let (directory, has_job) = self.qualified(text);
        self.set_directory(directory.as_ref(), has_job);
    }

    /// Takes the qualifiers off the end. Also says whether paths are to have the job's number.
    fn qualified<'a>(&mut self, mut text: &'a str) -> (&'a str, bool) {
        let mut has_job = true;
        while let Some((rest, last)) = text.rsplit_once([':', ','])
            && let Some(qualifier) = exact(QUALIFIERS, last)
        {
            match qualifier {
                Qualifier::Copy(copies) => self.output.copies = copies,
                Qualifier::NoJob => has_job = false,
                Qualifier::Nothing => {}
            }
            text = rest;
        }
        (text, has_job)
    }

    fn set_directory(&mut self, directory: &OsStr, has_job: bool) {
        let mut pattern = vec![Part::Text(OsString::from(directory)), "/".into()];
        pattern.extend([Part::Job(1), "/".into()].into_iter().filter(|_| has_job));
        pattern.extend(["rank.".into(), Part::PaddedRank, "/".into(), STREAM]);
        self.set_files(pattern);
    }

    fn set_files(&mut self, pattern: Pattern) {
        self.output.files = [Some(pattern.clone()), Some(pattern)];
    }

    pub fn output(mut self) -> Output {
        let mut prefix = Pattern::new();
        prefix.extend(self.has_plain_time.then_some(Part::Time(c"%F %T : ")));
        prefix.extend(self.has_time.then_some(Part::Time(c"[%a %b %e %T %Y]")));
        let job_and_rank = ["[".into(), Part::Job(1), ",".into(), Part::Rank, "]".into()];
        match self.tag {
            Some(Tag::Rank) => prefix.extend(["[".into(), Part::Rank, "]".into()]),
            Some(Tag::JobAndRank) => prefix.extend(job_and_rank),
            Some(Tag::WithHost) => {
                prefix.extend(job_and_rank.into_iter().chain(["[".into(), Part::Host, "]".into()]))
            }
            None => {}
        }
        if self.has_time || self.tag.is_some() {
            prefix.extend(["<".into(), STREAM, ">: ".into()]);
        }
        self.output.prefix.splice(..0, prefix);
        self.output
    }
}
