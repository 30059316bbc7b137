//! The command line. The standard's colons, single dashes and two-word values fit no general parser.
//!
//! Other launchers' words are in tables: their options in `tutti_commands`, their variables in `parameters`, and the values
//! of an option in the module that collects its choices. `options` hands each option to its module, and `finish` makes the job.

mod config_file;
mod cpu_lists;
mod environment;
mod finish;
mod flag;
mod hosts;
mod options;
mod output;
mod parameters;
mod pin_variables;
mod placement;
mod remote_shell;
mod smpirun;
pub mod values;

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use tutti_error::{Result, bail, ensure, error};
use tutti_launch::{Program, Settings, text_file};
use tutti_pmi::SizeCheck;

use crate::job::Job;
use crate::replay::Replay;
use crate::study::Study;
use crate::{gdb, tools};
use flag::Flag;

pub enum Request {
    Help,
    Version,
    /// The prompt of `--gdb`.
    Debug,
    Run(Box<Job>),
    Study(Study),
    Replay(Box<Replay>),
}

pub fn parse(mut words: Vec<OsString>) -> Result<Request> {
    let has_prompt = words.first().is_some_and(|word| word == gdb::JOB_FLAG);
    words.drain(..usize::from(has_prompt));
    let mut parser = Parser::default();
    // A bad variable does not keep anyone from the help.
    let variables = parser.read_variables();
    if let Some(request) = parser.read(words)? {
        return Ok(request);
    }
    variables?;
    if let Some(path) = parser.config_file.take() {
        ensure!(
            parser.programs.is_empty(),
            Arg,
            "give programs either with -configfile or on the command line"
        );
        parser.defaults = parser.take_next()?;
        let bytes = text_file::read(path.as_ref())?;
        for line in config_file::lines(path.as_ref(), &bytes) {
            let (number, words) = line?;
            let place = |cause| error!(Arg, "{}:{number}: {cause}", path.display());
            parser.next = parser.defaults.clone();
            if let Some(request) = parser.read(words).map_err(place)? {
                return Ok(request);
            }
            if parser.config_file.is_some() {
                return Err(place(error!(Arg, "one -configfile cannot name another")));
            }
            if parser.has_unused_options() {
                return Err(place(error!(
                    Arg,
                    "the options lack a program; end a line with \\ to continue it"
                )));
            }
        }
    }
    if parser.is_debugged && !has_prompt {
        return Ok(Request::Debug);
    }
    parser.finish()
}

/// One program and its options.
#[derive(Clone, Default, PartialEq)]
struct Next {
    program: Program,
    /// The numbers of ranks after `-n`. Several make a scaling study.
    counts: Vec<u32>,
    soft: Option<String>,
    /// These will take the place of the default hosts.
    named: hosts::Named,
    /// The variables that it inherits, if it does not inherit the job's.
    listed: Vec<environment::Variable>,
    /// Whether it inherits variables even if the job does not.
    inherits_all: bool,
}

#[derive(Clone, Default)]
struct Parser {
    next: Next,
    /// What the command line says for each line of the config file.
    defaults: Next,
    programs: Vec<Next>,
    lists: tutti_launch::hosts::Lists,
    size: SizeCheck,
    settings: Settings,
    environment: environment::Choices,
    hosts: hosts::Choices,
    remote_shell: remote_shell::Choices,
    placement: placement::Choices,
    /// The options for placement that have been given, with their values.
    placement_options: HashSet<String>,
    output: output::Choices,
    simulation: smpirun::Choices,
    tools: tools::Options,
    is_debugged: bool,
    /// The values that options give to Intel's variables for pinning.
    pin_variables: HashMap<&'static str, String>,
    interface: Option<OsString>,
    /// For the programs that have none of their own.
    wdir: Option<PathBuf>,
    path: Option<OsString>,
    /// A command that is put before each program.
    wrapper: Vec<OsString>,
    is_dry_run: bool,
    displays_hosts: bool,
    config_file: Option<OsString>,
    report: Option<OsString>,
    pid_file: Option<OsString>,
    warnings: Vec<String>,
}

impl Parser {
    /// Returns early with a request that is not for a job.
    fn read(&mut self, words: Vec<OsString>) -> Result<Option<Request>> {
        let mut words = VecDeque::from(words);
        while let Some(word) = words.pop_front() {
            if word == "--" || !word.as_bytes().starts_with(b"-") {
                let command = if word == "--" { words.pop_front() } else { Some(word) };
                let Some(command) = command.filter(|command| command != ":") else {
                    bail!(Arg, "a program is missing before a colon or after --");
                };
                let args = std::iter::from_fn(|| words.pop_front()).take_while(|word| word != ":").collect();
                let args = self.without_simgrids_options(args)?;
                (self.next.program.command, self.next.program.args) = (command, args);
                let next = self.take_next()?;
                self.size.add_program(&next.program)?;
                self.programs.push(next);
                continue;
            }
            let mut flag = Flag::new(&word, &mut words);
            match self.option(&mut flag) {
                Ok(None) => ensure!(flag.attached.is_none(), Arg, "{}: it takes no value", flag.spelling),
                Ok(request) => return Ok(request),
                Err(cause) => bail!(Arg, "{}: {cause}", flag.spelling),
            }
        }
        Ok(None)
    }

    fn take_next(&mut self) -> Result<Next> {
        self.environment.end_program();
        let mut next = std::mem::take(&mut self.next);
        if next.named != hosts::Named::default() {
            let hosts = std::mem::take(&mut next.named).hosts(self.simulation.platform()?.as_deref())?;
            next.program.hosts = self.lists.share(hosts)?;
        }
        Ok(next)
    }

    fn has_unused_options(&self) -> bool {
        self.next != Next::default() && self.next != self.defaults
    }
}
