//! `--profile`, `--trace` and `--report FILE.html`, on the jobs of `programs/profiling/jobs.c`.

mod browser;
mod page;
mod table;
mod trace;
mod viewer;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tutti_tests::{Outcome, Program, mpiexec, repository, run};

/// A name that would be code in JSON or HTML, if it were not kept as text.
const MARKUP: &str = "</script><!--<b>\"\\\n é";

/// Where a job runs.
#[derive(Clone, Copy)]
enum Place {
    Here,
    /// On `plain.xml`, without CPU time.
    Simulated,
}

/// A folder in which jobs run and write.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn command(&self, place: Place, ranks: usize, options: &str, job: &[&str]) -> Command {
        let mut command = mpiexec(ranks);
        if let Place::Simulated = place {
            let platform = repository().join("crates/tests/programs/profiling/plain.xml");
            command.arg("--simulate").arg(platform).args(["--compute", "off"]);
        }
        command.current_dir(&self.0).args(options.split(' ')).arg(program()).args(job);
        command
    }

    fn run(&self, place: Place, ranks: usize, options: &str, job: &[&str]) -> Outcome {
        run(&mut self.command(place, ranks, options, job))
    }
}

fn program() -> &'static std::path::Path {
    Program::named("profiling/jobs").binary()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}
