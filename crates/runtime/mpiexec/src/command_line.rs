//! The options. The standard's colons, single dashes and two-word values fit no general parser.

use std::collections::{HashMap, HashSet, VecDeque};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use tutti_commands::mpiexec::Key;
use tutti_error::{Result, bail, ensure, error};
use tutti_launch::libraries::DropIn;
use tutti_launch::{Host, Launch, Program, Settings, Tag, hosts, scheduler, text_file};
use tutti_pmi::SizeCheck;

use crate::job::Job;
use crate::report::Destination;
use crate::simulation::{self, Simulation};
use crate::tools::{self, Tools};
use crate::values::Mapping;
use crate::{config_file, installed, values};

pub enum Request {
    Help,
    Version,
    Run(Box<Job>),
}

pub fn parse(words: Vec<OsString>) -> Result<Request> {
    let mut parser = Parser::default();
    if let Some(request) = parser.read(words)? {
        return Ok(request);
    }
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
    parser.finish()
}

/// One program and its options.
#[derive(Clone, Default, PartialEq)]
struct Next {
    program: Program,
    ranks: Option<u32>,
    soft: Option<String>,
    /// What has named its hosts so far, and those hosts. They will take the place of the defaults.
    hosts: Option<(HostSource, Vec<Host>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum HostSource {
    List,
    File,
}

impl Next {
    fn add_hosts(&mut self, source: HostSource, hosts: Vec<Host>) -> Result {
        let (before, all) = self.hosts.get_or_insert((source, Vec::new()));
        // Open MPI takes the list as a filter on the file, so joining them would use hosts that were left out.
        ensure!(*before == source, Arg, "a program takes -host or -hostfile, but not both");
        hosts::check_count(all.len() + hosts.len())?;
        all.extend(hosts);
        Ok(())
    }
}

#[derive(Default)]
struct Parser {
    next: Next,
    /// What the command line says for each line of the config file.
    defaults: Next,
    programs: Vec<Next>,
    lists: hosts::Lists,
    size: SizeCheck,
    settings: Settings,
    env: Vec<(OsString, OsString)>,
    inherit_nothing: bool,
    ranks_per_host: Option<u32>,
    has_timeout: bool,
    config_file: Option<OsString>,
    simulation: simulation::Options,
    tools: tools::Options,
    report: Option<OsString>,
}

/// One option, and the words that its values come from.
struct Flag<'a> {
    spelling: String,
    attached: Option<OsString>,
    words: &'a mut VecDeque<OsString>,
}

impl Flag<'_> {
    fn value(&mut self) -> Result<OsString> {
        self.attached
            .take()
            .or_else(|| self.words.pop_front())
            .ok_or_else(|| error!(Arg, "a value is missing"))
    }

    fn text(&mut self) -> Result<String> {
        self.value()?.into_string().map_err(|value| error!(Arg, "{value:?} is not valid text"))
    }

    /// `NAME=VALUE`, or `NAME VALUE`.
    fn variable(&mut self) -> Result<(OsString, OsString)> {
        let (name, value) = variable(&self.value()?)?;
        Ok((name, value.map_or_else(|| self.value(), Ok)?))
    }
}

fn split_at_equals(word: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts =
        word.as_bytes().splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
    (parts.next().unwrap_or_default(), parts.next())
}

fn variable(word: &OsStr) -> Result<(OsString, Option<OsString>)> {
    let (name, value) = split_at_equals(word);
    ensure!(!name.is_empty(), Arg, "{word:?} does not begin with the name of a variable");
    Ok((name, value))
}

/// Each host once and with this many slots, if there is such a number.
fn with_slots(hosts: &Arc<[Host]>, slots: Option<u32>) -> Arc<[Host]> {
    let Some(slots) = slots else { return hosts.clone() };
    let mut seen = HashSet::new();
    let distinct = hosts.iter().filter(|host| seen.insert(host.name.to_ascii_lowercase()));
    distinct.map(|host| Host { name: host.name.clone(), slots }).collect()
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
                (self.next.program.command, self.next.program.args) = (command, args);
                let next = self.take_next()?;
                self.size.add_program(&next.program)?;
                self.programs.push(next);
                continue;
            }
            let (spelling, attached) = split_at_equals(&word);
            let mut flag =
                Flag { spelling: spelling.to_string_lossy().into_owned(), attached, words: &mut words };
            match self.option(&mut flag) {
                Ok(None) => ensure!(flag.attached.is_none(), Arg, "{}: it takes no value", flag.spelling),
                Ok(request) => return Ok(request),
                Err(cause) => bail!(Arg, "{}: {cause}", flag.spelling),
            }
        }
        Ok(None)
    }

    fn take_next(&mut self) -> Result<Next> {
        let mut next = std::mem::take(&mut self.next);
        if let Some((_, hosts)) = next.hosts.take() {
            next.program.hosts = self.lists.share(hosts)?;
        }
        Ok(next)
    }

    fn set_for_all(&mut self, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result {
        let before = self.env.len();
        self.env.extend(variables);
        self.size.add_variables(&self.env[before..])
    }

    fn option(&mut self, flag: &mut Flag) -> Result<Option<Request>> {
        let name = flag.spelling.strip_prefix("--").unwrap_or(&flag.spelling[1..]);
        let key = Key::named(name).ok_or_else(|| error!(Arg, "unknown option; mpiexec --help lists them"))?;
        let Next { program, ranks, soft, .. } = &mut self.next;
        let mut info = |key: &str, value| program.info.push((key.to_owned(), value));
        match key {
            Key::Help => return Ok(Some(Request::Help)),
            Key::Version => return Ok(Some(Request::Version)),

            Key::Ranks => *ranks = Some(values::count(&flag.text()?)?),
            Key::Env => program.env.push(flag.variable()?),
            Key::EnvNone => program.inherits_nothing = true,
            Key::Wdir => program.wdir = Some(flag.value()?.into()),
            Key::Path => program.path = Some(flag.value()?),
            Key::Hosts => self.next.add_hosts(HostSource::List, hosts::parse_list(&flag.text()?)?)?,
            Key::Hostfile => {
                self.next.add_hosts(HostSource::File, hosts::read_file(flag.value()?.as_ref())?)?
            }
            Key::Soft => info("soft", soft.insert(flag.text()?).clone()),
            Key::Arch => info("arch", flag.text()?),
            Key::File => info("file", flag.text()?),
            Key::MemoryAllocKinds => info("mpi_memory_alloc_kinds", flag.text()?),
            Key::InitialErrhandler => info("mpi_initial_errhandler", values::errhandler(&flag.text()?)?),
            Key::ThreadLevel => info("thread_level", values::thread_level(&flag.text()?)?),

            Key::Genv => self.set_for_all([flag.variable()?])?,
            Key::Export => {
                let (name, value) = variable(&flag.value()?)?;
                self.set_for_all(value.or_else(|| env::var_os(&name)).map(|value| (name, value)))?;
            }
            Key::GenvNone => self.inherit_nothing = true,
            Key::GenvList => {
                self.inherit_nothing = true;
                let names = flag.text()?;
                self.set_for_all(
                    env::vars_os().filter(|(name, _)| names.split(',').any(|listed| name == listed)),
                )?;
            }
            Key::BindTo => self.settings.binding = values::binding(&flag.text()?)?,
            Key::DropIn => self.settings.drop_in = Some(DropIn::new(&installed("lib")?)?),
            Key::PrependRank => self.settings.tag = Some(Tag::Rank),
            Key::TagOutput => self.settings.tag = Some(Tag::JobRankStream),
            Key::Output => self.settings.tag = Some(values::output(&flag.text()?)?),
            Key::PrependPattern => self.settings.tag = Some(Tag::Pattern(flag.text()?)),
            Key::ReportBindings => self.settings.report_bindings = true,
            Key::MapBy => match values::mapping(&flag.text()?)? {
                Mapping::BySlot => self.settings.by_node = false,
                Mapping::ByNode => self.settings.by_node = true,
                Mapping::RanksPerHost(ranks) => self.ranks_per_host = Some(ranks),
            },
            Key::Ssh => self.settings.ssh = Some(values::command(&flag.value()?)?),
            Key::FanOut => self.settings.fan_out = Some(values::count(&flag.text()?)?),
            Key::RanksPerHost => self.ranks_per_host = Some(values::count(&flag.text()?)?),
            Key::UniverseSize => self.settings.universe_size = Some(values::count(&flag.text()?)?),
            Key::Timeout => {
                (self.settings.timeout, self.has_timeout) = (values::timeout(&flag.text()?)?, true)
            }
            Key::ConfigFile => self.config_file = Some(flag.value()?),

            Key::Simulate => self.simulation.platform = Some(flag.value()?.into()),
            Key::Compute => self.simulation.computes = Some(values::switch(&flag.text()?)?),

            Key::Check => self.tools.check = true,
            Key::Seed => self.tools.seed = Some(values::seed(&flag.text()?)?),
            Key::Profile => self.tools.profile = true,
            Key::Trace => self.tools.trace = Some(flag.value()?.into()),
            Key::Report => self.report = Some(flag.value()?),

            // What other launchers need to be told, and this one does anyway.
            Key::Oversubscribe | Key::AllowRoot | Key::EnvAll | Key::Quiet => {}
            Key::Mca => {
                let (name, value) = (flag.value()?, flag.value()?);
                if name == "plm_rsh_agent" || name == "plm_ssh_agent" {
                    self.settings.ssh = Some(values::command(&value)?);
                }
            }
            Key::Launcher => match &*flag.text()?.to_lowercase() {
                "ssh" => _ = self.settings.ssh.get_or_insert(vec!["ssh".into()]),
                "fork" | "slurm" => {}
                name => bail!(Arg, "{name:?} is not fork, ssh or slurm; --ssh takes any other command"),
            },
        }
        Ok(None)
    }

    /// The job's hosts are all those that its programs name, or else the scheduler's.
    fn settle_hosts(&mut self) -> Result {
        // Equal lists are one and the same, so their addresses tell them apart.
        let (mut settled, mut distinct, mut lists) = (HashMap::new(), HashSet::new(), Vec::new());
        for Next { program, .. } in self.programs.iter_mut().filter(|next| !next.program.hosts.is_empty()) {
            let list = settled.entry(program.hosts.as_ptr()).or_insert_with(|| {
                let list = with_slots(&program.hosts, self.ranks_per_host);
                lists.extend(distinct.insert(list.clone()).then(|| list.clone()));
                list
            });
            program.hosts = list.clone();
        }
        self.settings.hosts = match &lists[..] {
            [] if self.simulation.platform.is_none() => {
                with_slots(&scheduler::default_hosts()?.into(), self.ranks_per_host)
            }
            [only] => only.clone(),
            lists => lists.concat().into(),
        };
        Ok(())
    }

    fn program(&mut self, Next { mut program, ranks, soft, .. }: Next, is_only: bool) -> Result<Program> {
        // Of several programs, one that names no hosts does not take all their slots.
        let takes_all = program.hosts.is_empty() && (is_only || self.ranks_per_host.is_some());
        let list = if takes_all { &self.settings.hosts } else { &program.hosts };
        let slots = || Some(hosts::slots(list)).filter(|&slots| slots > 0);
        program.ranks = ranks.or_else(slots).or(self.ranks_per_host).unwrap_or(1);
        if let Some(soft) = soft {
            program.info.push(("maxprocs".into(), program.ranks.to_string()));
            program.ranks =
                values::soft(&soft, program.ranks).map_err(|cause| error!(Arg, "-soft: {cause}"))?;
        }
        if program.inherits_nothing {
            self.size.add_variables(&self.env)?;
            program.env.splice(..0, self.env.clone());
        }
        Ok(program)
    }

    fn has_unused_options(&self) -> bool {
        self.next != Next::default() && self.next != self.defaults
    }

    fn finish(mut self) -> Result<Request> {
        ensure!(
            !self.programs.is_empty(),
            Arg,
            "no program given; try mpiexec -n 4 ./program, or mpiexec --help"
        );
        ensure!(!self.has_unused_options(), Arg, "the last options are not followed by a program");
        if !self.has_timeout
            && let Some(seconds) = env::var_os("MPIEXEC_TIMEOUT").filter(|seconds| !seconds.is_empty())
        {
            let timeout = values::timeout(&seconds.to_string_lossy());
            self.settings.timeout = timeout.map_err(|cause| error!(Arg, "MPIEXEC_TIMEOUT: {cause}"))?;
        }
        self.settle_hosts()?;
        self.settings.explicit = self.env.iter().map(|(name, _)| name.clone()).collect();
        self.settings.mpiexec = env::current_exe().ok();
        let programs = std::mem::take(&mut self.programs);
        let is_only = programs.len() == 1;
        let mut launch = Launch {
            programs: programs.into_iter().map(|next| self.program(next, is_only)).collect::<Result<_>>()?,
            env: env::vars_os().filter(|_| !self.inherit_nothing).chain(self.env).collect(),
            directory: env::current_dir().map_err(|cause| error!(Arg, "no working directory: {cause}"))?,
            preput: Vec::new(),
        };
        let (mut settings, options) = (self.settings, &self.simulation);
        ensure!(options.platform.is_some() || options.computes.is_none(), Arg, "--compute needs --simulate");
        let simulate = |file| Simulation::new(file, options, self.ranks_per_host, &mut launch, &mut settings);
        let simulation = options.platform.as_deref().map(simulate).transpose()?;
        let report = self.report.map(|path| Destination::create("--report", path.as_ref())).transpose()?;
        let tools = Tools::new(self.tools, report.as_ref())?;
        Ok(Request::Run(Box::new(Job { launch, settings, simulation, tools, report })))
    }
}
