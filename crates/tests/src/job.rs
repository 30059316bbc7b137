//! Running commands and judging how they ended.

use std::ffi::OsStr;
use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use crate::{installed, skip};

const TIME_LIMIT: &str = "60s";
/// What `timeout` exits with when the time is up.
const TIMED_OUT: i32 = 124;

/// A command for `program` that is ended if it hangs.
pub fn time_limited(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=2s", TIME_LIMIT]).arg(program);
    command
}

/// A time-limited `mpiexec -n ranks`, to which the caller adds flags and the program.
pub fn mpiexec(ranks: usize) -> Command {
    let mut command = time_limited(installed("bin/mpiexec"));
    command.arg("-n").arg(ranks.to_string());
    command
}

/// Runs `command` to its end.
pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    Outcome::of(format!("{command:?}"), output)
}

/// Waits for the end of a command that has been started.
pub fn finish(child: Child) -> Outcome {
    Outcome::of("the job".into(), child.wait_with_output().expect("it is our child"))
}

/// Starts `command` with pipes for all three streams, and waits for its first line.
pub fn first_line(command: &mut Command) -> (Child, String) {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the command starts");
    let line = BufReader::new(child.stdout.as_mut().expect("piped above")).lines().next();
    (child, line.and_then(Result::ok).expect("it prints a line"))
}

/// Whether `unshare` works with these flags. If not, the test is [skipped](skip).
pub fn may_unshare(flags: &[&str]) -> bool {
    let may = run(Command::new("unshare").args(flags).arg("true")).code == Some(0);
    if !may {
        skip("this user may not make namespaces");
    }
    may
}

/// Takes files, each with its Debian package. Without one of them, the test is [skipped](skip).
pub(crate) fn has_packages(files: &[(&str, &str)]) -> bool {
    let missing = files.iter().find(|(file, _)| !Path::new(file).exists());
    missing.inspect(|(_, package)| skip(&format!("the package {package} is not installed"))).is_none()
}

/// Whether all these programs are on `PATH`. If not, the test is [skipped](skip).
pub fn has_programs(programs: &[&str]) -> bool {
    let is_found =
        |program| run(Command::new("sh").args(["-c", r#"command -v "$0""#, program])).code == Some(0);
    let missing = programs.iter().copied().find(|&program| !is_found(program));
    missing.inspect(|program| skip(&format!("{program} is not installed"))).is_none()
}

/// How a command ended and what it printed.
pub struct Outcome {
    command: String,
    /// The exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Outcome {
    fn of(command: String, output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        Self { command, code: output.status.code(), stdout, stderr }
    }

    /// The lines of its standard output, which ranks print in any order.
    pub fn sorted_lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.stdout.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    /// Whether the time limit ended it.
    pub fn has_timed_out(&self) -> bool {
        self.code == Some(TIMED_OUT)
    }

    /// Panics unless the command exited with 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits_with(0)
    }

    /// Panics unless the command exited with `code`.
    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code}, but {self}");
        self
    }

    /// Panics if the command exited with 0, or hung.
    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(self.code != Some(0) && !self.has_timed_out(), "expected a failure, but {self}");
        self
    }

    /// Panics unless `text` is all of its standard output.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout == text, "expected the output {text:?}, but {self}");
        self
    }

    /// Panics unless its standard error has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?}, but {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        match code {
            Some(TIMED_OUT) => write!(f, "{command} was still running after {TIME_LIMIT}")?,
            Some(code) => write!(f, "{command} exited with {code}")?,
            None => write!(f, "{command} was ended by a signal")?,
        }
        write!(f, "\n{stdout}{stderr}")
    }
}
