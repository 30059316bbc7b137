//! What a job that goes wrong says of where, with no option and under debuggers.

mod debuggers;
mod failures;
mod python;
mod slow_jobs;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command};

use tutti_tests::{Program, first_line, installed, repository, run};

fn program() -> &'static Path {
    Program::named("diagnosis/mishaps").binary()
}

/// Such as `mishaps.c:12`, for the line of a file in `programs/diagnosis` that ends with a comment.
fn line_in(file: &str, comment: &str) -> String {
    let source = fs::read_to_string(repository().join("crates/tests/programs/diagnosis").join(file)).unwrap();
    let ends = [format!("/* {comment} */"), format!("# {comment}")];
    let index = source.lines().position(|line| ends.iter().any(|end| line.ends_with(end))).unwrap();
    format!("{}:{}", file.rsplit('/').next().unwrap(), index + 1)
}

fn line(comment: &str) -> String {
    line_in("mishaps.c", comment)
}

/// Options for a job whose second host is behind the first. The stand-in for `ssh` leaves a log in the working directory.
fn on_other_hosts(mpiexec: &mut Command) -> &mut Command {
    mpiexec.current_dir(env!("CARGO_TARGET_TMPDIR"));
    mpiexec.args(["-genv", "TUTTI_INTERFACE", "lo", "--hosts", "a,b", "--fan-out", "1", "--ssh"]);
    mpiexec.arg(repository().join("crates/runtime/mpiexec/tests/launcher/hop"))
}

/// A job of two ranks that has printed its first line.
struct RunningJob {
    child: Child,
    messages: Box<dyn Iterator<Item = String>>,
}

impl RunningJob {
    fn start(arguments: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let mut command = Command::new(installed("bin/mpiexec"));
        let (mut child, _) = first_line(arguments(command.args(["--timeout", "60", "-n", "2"])));
        let messages = Box::new(BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap));
        Self { child, messages }
    }

    fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", "kill -s $0 $1", name]).arg(self.child.id().to_string()))
            .succeeds();
    }

    /// Reads on to a line that has this text.
    #[track_caller]
    fn says(&mut self, text: &str) {
        let mut seen = String::new();
        assert!(
            self.messages.any(|line| (seen += &(line + "\n"), seen.contains(text)).1),
            "{text:?} is not in\n{seen}"
        );
    }
}
