//! A file under `twins/<kind>/`: a wrong program, and its corrected twin where the macro `WRONG` is false.
//!
//! Its first comment says how to run both, and what the wrong one must lead to:
//!
//! ```text
//!  * Ranks: 2
//!  * Options: --check            optional; for mpiexec
//!  * Status: 0                   optional; else any exit code but 0
//!  * Report: some text           any number; standard error has each
//! ```
//!
//! The report must also name each line that ends in `here` as a comment, and `@1` in its text stands for the first of
//! those. The twin must succeed with no report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tutti_tests::{Outcome, compile, mpiexec, repository, run};

/// What mpiexec may say of a corrected twin.
const HARMLESS: [&str; 2] = ["mpiexec: the check found nothing wrong", "mpiexec: predicted time"];

pub struct Twin {
    /// Its kind and file stem, such as `signature/int_as_float`.
    pub name: String,
    pub source: PathBuf,
    text: String,
}

fn folder() -> PathBuf {
    repository().join("crates/tests/twins")
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.expect("the twins are readable").path())
}

impl Twin {
    /// Those in C, by name.
    pub fn all() -> Vec<Self> {
        let mut files = Vec::from_iter(children(&folder()).flat_map(|kind| children(&kind)));
        files.sort();
        files.iter().filter(|file| file.extension().is_some_and(|end| end == "c")).map(Self::read).collect()
    }

    /// `file` may be relative to `twins/`.
    pub fn read(file: impl AsRef<Path>) -> Self {
        let source = folder().join(file);
        let name =
            source.with_extension("").strip_prefix(folder()).expect("it lies there").display().to_string();
        let text = fs::read_to_string(&source).unwrap_or_else(|error| panic!("cannot read {name}: {error}"));
        Self { name, source, text }
    }

    fn fields(&self, label: &str) -> impl Iterator<Item = &str> {
        let comment = self.text.split("*/").next().unwrap_or_default();
        comment.lines().filter_map(move |line| Some(line.split_once(label)?.1.trim()))
    }

    /// Whether its first comment has these words.
    pub fn says(&self, words: &str) -> bool {
        self.fields(words).next().is_some()
    }

    fn places(&self) -> Vec<String> {
        let file = self.source.file_name().expect("it has been read").display();
        let marked = (1..)
            .zip(self.text.lines())
            .filter(|(_, line)| line.ends_with("/* here */") || line.ends_with("! here"));
        marked.map(|(number, _)| format!("{file}:{number} ")).collect()
    }

    /// Its `Report:` lines, with their places filled in.
    pub fn report(&self) -> Vec<String> {
        let places = self.places();
        let fill =
            |line: String, (number, place): (u32, &String)| line.replace(&format!("@{number} "), place);
        self.fields("Report:").map(|line| (1..).zip(&places).fold(line.to_owned(), fill)).collect()
    }

    pub fn compile(&self) -> PathBuf {
        compile(&self.source, &format!("twins/{}", self.name))
    }

    /// `mpiexec` with the file's options, to which the caller adds the program.
    pub fn launcher(&self, is_wrong: bool) -> Command {
        let ranks = self.fields("Ranks:").next().and_then(|ranks| ranks.parse().ok());
        let mut command = mpiexec(ranks.unwrap_or_else(|| panic!("{} has no `Ranks:` line", self.name)));
        command.args(self.fields("Options:").flat_map(str::split_whitespace));
        command.envs(is_wrong.then_some(("TWIN_IS_WRONG", "1")));
        command
    }

    /// Runs both, with more options for `mpiexec`.
    pub fn passes(&self, program: &Path, options: &[&str]) {
        let run = |is_wrong| run(self.launcher(is_wrong).args(options).arg(program));
        self.is_reported(&run(true));
        let right = run(false).succeeds();
        let is_harmless = |line: &str| HARMLESS.iter().any(|start| line.starts_with(start));
        let mut headlines = right.stderr.lines().filter(|line| !line.starts_with(' '));
        assert!(headlines.all(is_harmless), "the corrected twin has a report: {right}");
    }

    fn is_reported(&self, job: &Outcome) {
        match self.fields("Status:").next() {
            Some(status) => {
                assert!(job.code == status.parse().ok(), "expected exit code {status}, but {job}")
            }
            None => assert!(job.code != Some(0) && !job.has_timed_out(), "expected a failure, but {job}"),
        }
        let expected = [self.report(), self.places()].concat();
        assert!(!expected.is_empty(), "{} expects no report", self.name);
        for text in expected {
            assert!(job.stderr.contains(&text), "the report lacks {text:?}: {job}");
        }
    }
}
