//! The C programs under `programs/<chapter>/`.
//!
//! A program's first comment says how to run it, and it passes by exiting with 0:
//!
//! ```text
//!  * Ranks: alone 1 4                 one test each; `alone` means with no launcher
//!  * Environment: NAME=value ...      optional
//!  * Needs shared memory.             optional; it is then not run over a fabric as well
//!  * Survives deaths.                 optional; `mpiexec` then gets `--with-ft ulfm`
//!  * Uses a GPU.                      optional; a real one if there is one, and else the mock
//!  * Uses the mock GPU.               optional; the mock in any case
//! ```
//!
//! A program whose rank count is `custom` is run by a test written in Rust.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::{LazyLock, OnceLock};
use std::{fmt, fs};

use crate::install::target;
use crate::{installed, mpiexec, repository, run, time_limited, with_gpu, with_mock_gpu};

/// How a program is started.
#[derive(Clone, Copy)]
pub enum Launch {
    /// With no launcher.
    Alone,
    /// By `mpiexec`, on this many ranks.
    Ranks(usize),
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Alone => write!(f, "alone"),
            Self::Ranks(ranks) => write!(f, "n{ranks}"),
        }
    }
}

/// One test program.
pub struct Program {
    /// Its chapter and file stem, such as `pt2pt/probe`.
    pub name: String,
    /// The ways in which it asks to be run.
    pub launches: Vec<Launch>,
    /// Whether it checks something that holds only in shared memory.
    pub needs_shared_memory: bool,
    survives_deaths: bool,
    environment: Vec<(String, String)>,
    gpu: Option<fn(&mut Command) -> &mut Command>,
    source: PathBuf,
    binary: OnceLock<PathBuf>,
}

impl Program {
    /// Every program, by name.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Program>> = LazyLock::new(|| {
            let chapters = children(&folder()).into_iter().filter(|path| path.is_dir());
            let files = chapters.flat_map(|chapter| children(&chapter));
            files.filter(|file| file.extension().is_some_and(|end| end == "c")).map(Program::read).collect()
        });
        &ALL
    }

    /// The program called `name`.
    pub fn named(name: &str) -> &'static Self {
        Self::all().iter().find(|program| program.name == name).unwrap_or_else(|| panic!("no program {name}"))
    }

    /// The executable, which is compiled on first use.
    pub fn binary(&self) -> &Path {
        self.binary.get_or_init(|| compile(&self.source, &self.name))
    }

    /// Whether it asks for a value of an environment variable.
    pub fn sets(&self, variable: &str) -> bool {
        self.environment.iter().any(|(name, _)| name == variable)
    }

    /// The first launch with several ranks that it asks for.
    pub fn parallel_launch(&self) -> Option<Launch> {
        self.launches.iter().copied().find(|launch| matches!(launch, Launch::Ranks(2..)))
    }

    /// A time-limited command that runs the program.
    pub fn command(&self, launch: Launch) -> Command {
        let mut command = match launch {
            Launch::Alone => time_limited(self.binary()),
            Launch::Ranks(ranks) => {
                let mut command = self.launcher(ranks);
                command.arg(self.binary());
                command
            }
        };
        self.with_environment(&mut command);
        command
    }

    /// `mpiexec`, with the options that the program asks for.
    pub fn launcher(&self, ranks: usize) -> Command {
        let mut command = mpiexec(ranks);
        if self.survives_deaths {
            command.args(["--with-ft", "ulfm"]);
        }
        command
    }

    /// Gives a command the variables and the GPU that the program asks for.
    pub fn with_environment<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.environment.iter().cloned());
        if let Some(provide) = self.gpu {
            provide(command);
        }
        command
    }

    fn read(source: PathBuf) -> Self {
        let name =
            source.with_extension("").strip_prefix(folder()).expect("found there").display().to_string();
        let text = fs::read_to_string(&source).unwrap_or_else(|error| panic!("cannot read {name}: {error}"));
        let comment = text.split("*/").next().unwrap_or_default();
        let field =
            |label| comment.lines().find_map(|line| Some(line.split_once(label)?.1.split_whitespace()));
        let launches = field("Ranks:")
            .unwrap_or_else(|| panic!("the first comment of {name} has no `Ranks:` line"))
            .filter_map(|word| match word {
                "custom" => None,
                "alone" => Some(Launch::Alone),
                _ => Some(Launch::Ranks(
                    word.parse().unwrap_or_else(|_| panic!("{name}: bad rank count {word}")),
                )),
            })
            .collect();
        let environment = field("Environment:")
            .into_iter()
            .flatten()
            .map(|word| word.split_once('=').unwrap_or_else(|| panic!("{name}: {word} is not NAME=value")))
            .map(|(variable, value)| (variable.to_owned(), value.to_owned()))
            .collect();
        let needs_shared_memory = comment.contains("Needs shared memory.");
        let survives_deaths = comment.contains("Survives deaths.");
        let gpu = match (comment.contains("Uses a GPU."), comment.contains("Uses the mock GPU.")) {
            (_, true) => Some(with_mock_gpu as _),
            (true, _) => Some(with_gpu as _),
            _ => None,
        };
        Self {
            name,
            launches,
            needs_shared_memory,
            survives_deaths,
            environment,
            gpu,
            source,
            binary: OnceLock::new(),
        }
    }
}

/// Compiles `source` with the installed `mpicc` to `target/programs/<name>`, and returns that path.
pub fn compile(source: &Path, name: &str) -> PathBuf {
    compile_with(Command::new(installed("bin/mpicc")), source, name)
}

/// As [`compile`], with another compiler or more flags. A relative `source` is under `programs/`.
pub fn compile_with(mut mpicc: Command, source: impl AsRef<Path>, name: &str) -> PathBuf {
    let binary = target().join("programs").join(name);
    fs::create_dir_all(binary.parent().expect("joined above")).expect("the target directory is writable");
    // Another test process may be running the binary, so it is replaced in one step.
    let draft = binary.with_extension(process::id().to_string());
    let has_level = mpicc.get_args().any(|argument| argument.as_encoded_bytes().starts_with(b"-O"));
    mpicc.args((!has_level).then_some("-O1"));
    mpicc.args(["-g", "-Wall", "-Werror", "-pthread", "-I"]).arg(folder());
    run(mpicc.arg(folder().join(source)).arg("-o").arg(&draft)).succeeds();
    fs::rename(draft, &binary).expect("the compiler wrote its output");
    binary
}

fn folder() -> PathBuf {
    repository().join("crates/tests/programs")
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the programs are readable");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("the programs are readable").path()).collect();
    paths.sort();
    paths
}
