//! A file under `twins/<kind>/`: a wrong program, and its corrected twin where the macro `WRONG` is false.
//!
//! Both run under `--check`, unless their kind is `deadlock`. The first comment says what the wrong one must lead to:
//!
//! ```text
//!  * Report: some text           one or more; standard error has each
//!  * Ranks: 3                    else 2
//!  * Options: -genv NAME value   for mpiexec
//!  * Status: 137                 or `any` but 0; else 1, or 0 if the first report is a warning
//!  * Findings: 2 errors          else the check must count one error, or that one warning
//! ```
//!
//! With `Unoptimized.` in that comment it is built with `-O0`. With `Needs watchpoints.` it is skipped where the system
//! has none.
//!
//! The report must also name each line that ends in `here` as a comment, and `@1` in its text stands for the first of
//! those. The twin must succeed with no report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use tutti_sys::watchpoint::{self, Trigger, Watchpoint};
use tutti_tests::{Outcome, compile_with, installed, mpiexec, repository, run};

/// What mpiexec may say of a corrected twin.
const HARMLESS: [&str; 2] = ["mpiexec: the check found nothing wrong", "mpiexec: predicted time"];

pub struct Twin {
    /// Its kind and file stem, such as `signature/int_as_float`.
    pub name: String,
    pub source: PathBuf,
    text: String,
    binary: OnceLock<PathBuf>,
}

fn folder() -> PathBuf {
    repository().join("crates/tests/twins")
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.expect("the twins are readable").path())
}

impl Twin {
    /// Those in C, by name.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Twin>> = LazyLock::new(|| {
            let mut files = Vec::from_iter(children(&folder()).flat_map(|kind| children(&kind)));
            files.sort();
            files
                .iter()
                .filter(|file| file.extension().is_some_and(|end| end == "c"))
                .map(Twin::read)
                .collect()
        });
        &ALL
    }

    pub fn named(name: &str) -> &'static Self {
        Self::all().iter().find(|twin| twin.name == name).expect("there is such a twin")
    }

    /// `file` may be relative to `twins/`.
    pub fn read(file: impl AsRef<Path>) -> Self {
        let source = folder().join(file);
        let name =
            source.with_extension("").strip_prefix(folder()).expect("it lies there").display().to_string();
        let text = fs::read_to_string(&source).unwrap_or_else(|error| panic!("cannot read {name}: {error}"));
        Self { name, source, text, binary: OnceLock::new() }
    }

    fn fields(&self, label: &str) -> impl Iterator<Item = &str> {
        let comment = self.text.split("*/").next().unwrap_or_default();
        comment.lines().filter_map(move |line| Some(line.split_once(label)?.1.trim()))
    }

    /// Whether its first comment has these words.
    pub fn says(&self, words: &str) -> bool {
        self.fields(words).next().is_some()
    }

    pub fn is_deadlock(&self) -> bool {
        self.name.starts_with("deadlock/")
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

    /// The executable, which is compiled on first use.
    pub fn binary(&self) -> &Path {
        self.binary.get_or_init(|| {
            let mut mpicc = Command::new(installed("bin/mpicc"));
            if self.says("Unoptimized.") {
                mpicc.args(["-O0", "-fno-stack-protector"]);
            }
            compile_with(mpicc, &self.source, &format!("twins/{}", self.name))
        })
    }

    /// Whether this system has what it needs.
    pub fn can_run(&self) -> bool {
        let has_watchpoints = || watchpoint::COUNT > 0 && Watchpoint::new(0x1000, Trigger::Store).is_ok();
        !self.says("Needs watchpoints.") || has_watchpoints()
    }

    /// `mpiexec` with the file's options, to which the caller adds the program.
    pub fn launcher(&self, is_wrong: bool) -> Command {
        let mut command = mpiexec(self.fields("Ranks:").next().map_or(2, |ranks| ranks.parse().unwrap()));
        command.args((!self.is_deadlock()).then_some("--check"));
        command.args(self.fields("Options:").flat_map(str::split_whitespace));
        command.envs(is_wrong.then_some(("TWIN_IS_WRONG", "1")));
        command
    }

    /// Runs both, with more options for `mpiexec`.
    pub fn passes(&self, program: &Path, options: &[&str]) {
        let run = |is_wrong| run(self.launcher(is_wrong).args(options).arg(program));
        self.is_reported(run(true));
        let right = run(false).succeeds();
        let is_harmless = |line: &str| HARMLESS.iter().any(|start| line.starts_with(start));
        let mut headlines = right.stderr.lines().filter(|line| !line.starts_with(' '));
        assert!(headlines.all(is_harmless), "the corrected twin has a report: {right}");
    }

    fn is_reported(&self, job: Outcome) {
        let report = self.report();
        let is_warning = report.first().expect("a twin has a `Report:` line").starts_with("warning:");
        let (status, findings) =
            if is_warning { ("0", "0 errors and 1 warning") } else { ("1", "1 error and 0 warnings") };
        match self.fields("Status:").next().unwrap_or(status) {
            "any" => assert!(job.code != Some(0) && !job.has_timed_out(), "expected a failure, but {job}"),
            status => assert!(job.code == status.parse().ok(), "expected exit code {status}, but {job}"),
        }
        let findings = self.fields("Findings:").next().unwrap_or(findings);
        let job = if self.is_deadlock() { job } else { job.says(findings) };
        report.iter().chain(&self.places()).fold(job, |job, text| job.says(text));
    }
}
