//! What each option does to the job that is being described.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, iter};

use tutti_commands::mpiexec::{self, Key, Meaning};
use tutti_error::{Result, bail, ensure, error};
use tutti_launch::libraries::DropIn;
use tutti_launch::{Part, hosts, parse_pattern, text_file};

use super::environment::{self, Variable};
use super::finish::INTERFACE;
use super::flag::Flag;
use super::parameters::{self, Effect};
use super::placement::Listing;
use super::values::{self, Table, split_value};
use super::{Next, Parser, Request, config_file, pin_variables};
use crate::installed;

/// What `-ppn` takes besides a number.
const PER_HOST: Table<&str> = &[("all", "--map-by ppr:1:hwthread"), ("allcores", "--map-by ppr:1:core")];

/// What `--with-ft` takes, as in Open MPI.
const FAULT_TOLERANCE: Table<bool> = &[("ulfm mpi yes true", true), ("no false", false)];

fn is_set(value: &OsStr) -> bool {
    !value.as_encoded_bytes().trim_ascii().is_empty()
}

impl Parser {
    /// Takes the variables that stand for options.
    pub(super) fn read_variables(&mut self) -> Result {
        let named = |name: &str| {
            let name = name.to_owned();
            move |cause| error!(Arg, "{name}: {cause}")
        };
        let value = |name: &str| env::var_os(name).filter(|value| is_set(value));
        for (names, options) in parameters::VARIABLES {
            for name in names.split(' ') {
                value(name).map_or(Ok(()), |value| self.expand(options, &value).map_err(named(name)))?;
            }
        }
        for (name, value) in env::vars_os() {
            let name = name.to_string_lossy();
            if let Some(parameter) =
                parameters::MCA_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))
            {
                self.mca(parameter, &value).map_err(named(&name))?;
            }
        }
        self.remote_shell.take_as_usual();
        self.placement.is_mapping_usual = true;
        self.interface.take_if(|_| value(INTERFACE).is_some());
        Ok(())
    }

    /// Returns a request that is not for a job.
    pub(super) fn option(&mut self, flag: &mut Flag) -> Result<Option<Request>> {
        let (meaning, values) = mpiexec::find(flag.name())
            .ok_or_else(|| error!(Arg, "unknown option; mpiexec --help lists them"))?;
        let mut last_value = || iter::repeat_with(|| flag.value()).take(values).last().transpose();
        match meaning {
            Meaning::Own(Key::Help) => return Ok(Some(Request::Help)),
            Meaning::Own(Key::Version) => return Ok(Some(Request::Version)),
            Meaning::Own(key) => {
                self.warn_of_own_placement(key, flag);
                self.own_option(key, flag)?
            }
            Meaning::Same(options) => self.expand(options, &last_value()?.unwrap_or_default())?,
            Meaning::Ignored(_) => {
                last_value()?;
                flag.attached = None;
            }
            Meaning::Unsupported(why) => {
                last_value()?;
                self.warnings.push(format!("{} has no effect. {why}", flag.spelling));
            }
            Meaning::Refused(why) => bail!(Arg, "Tutti lacks this option. {why}"),
        }
        Ok(None)
    }

    /// Other launchers may place each program in a way of its own.
    fn warn_of_own_placement(&mut self, key: Key, flag: &Flag) {
        if matches!(key, Key::RanksPerHost | Key::MapBy | Key::RankBy | Key::BindTo | Key::CpuSet) {
            let option = format!("-{} {}", flag.name(), flag.peek().unwrap_or_default());
            if self.placement_options.insert(option.clone()) && !self.programs.is_empty() {
                self.warnings
                    .push(format!("{option} applies to all programs; a rank file can place each rank"));
            }
        }
    }

    /// Reads options from one of the tables, in which `{}` stands for the value.
    pub(super) fn expand(&mut self, options: &str, value: &OsStr) -> Result {
        let word = |word: &str| Vec::from_iter(word.split("{}").map(OsStr::new)).join(value);
        self.read(options.split(' ').map(word).collect()).map(drop)
    }

    fn mca(&mut self, name: &str, value: &OsStr) -> Result {
        let effect = values::exact(parameters::MCA, name).filter(|_| is_set(value));
        effect.map_or(Ok(()), |effect| self.apply(effect, name, value))
    }

    /// Such as `map,allocation:parseable` or `timeout=60,donotlaunch`.
    fn keywords(&mut self, table: Table<Effect>, text: &str) -> Result {
        text.split(',').map(split_value).try_for_each(|(name, value)| {
            let effect = values::keyword(table, name.split(':').next().unwrap_or(name))?;
            self.apply(effect, name, value.unwrap_or("1").as_ref())
        })
    }

    fn apply(&mut self, effect: Effect, name: &str, value: &OsStr) -> Result {
        let text = value.to_string_lossy();
        match effect {
            Effect::Options(options) => self.expand(options, value)?,
            Effect::IfOn(options) if values::switch(&text)? => self.expand(options, value)?,
            Effect::IfOff(options) if !values::switch(&text)? => self.expand(options, value)?,
            Effect::Mapper if text == "seq" => self.placement.listing = Some(Listing::Sequence),
            Effect::EnvList => self.environment.list = text.into_owned(),
            Effect::EnvListDelimiter => self.environment.delimiter = text.chars().next(),
            Effect::PhysicalRankFile => self.placement.is_physical = values::switch(&text)?,
            Effect::Unsupported => {
                self.warnings.push(format!("{name} has no effect, since Tutti has nothing like it"))
            }
            Effect::IfOn(_) | Effect::IfOff(_) | Effect::Mapper | Effect::Nothing => {}
        }
        Ok(())
    }

    /// Open MPI's file of `-x` and `--mca` options, or of lines `NAME = VALUE`. Intel's tunes its collectives.
    fn read_tuning(&mut self, path: &Path) -> Result {
        if path.extension().is_some_and(|extension| extension == "dat" || extension == "json") {
            return Ok(());
        }
        for line in config_file::lines(path, &text_file::read(path)?) {
            let (number, words) = line?;
            let is_set = |flag: &OsString| {
                ["x", "mca"].iter().any(|name| flag.as_encoded_bytes().ends_with(name.as_bytes()))
            };
            let text = words.join(OsStr::new(" ")).to_string_lossy().into_owned();
            let outcome = match split_value(&text) {
                _ if text.starts_with('-') && is_set(&words[0]) => self.read(words).map(drop),
                (name, Some(value)) if !text.starts_with('-') => self.mca(name.trim(), value.trim().as_ref()),
                _ => Err(error!(Arg, "a line has -x and --mca options, or NAME = VALUE")),
            };
            outcome.map_err(|cause| error!(Arg, "{}:{number}: {cause}", path.display()))?;
        }
        Ok(())
    }

    fn set_for_all(&mut self, variables: Vec<Variable>) -> Result {
        self.size.add_variables(&variables)?;
        self.environment.set.extend(variables);
        Ok(())
    }

    /// As for Open MPI, a later program may give a variable a value of its own.
    fn export(&mut self, word: &OsStr) -> Result {
        let variables = environment::exported(word)?.into_iter();
        let (own, new): (Vec<_>, _) = variables.partition(|(name, _)| self.environment.was_set_earlier(name));
        self.next.program.env.extend(own);
        self.set_for_all(new)
    }

    /// Intel MPI's launcher heeds its own variables here too.
    fn genv(&mut self, (name, value): Variable) -> Result {
        let intel = name.to_str().filter(|name| name.starts_with("I_MPI_") && is_set(&value));
        if let Some(options) = intel.and_then(|name| values::exact(parameters::VARIABLES, name)) {
            self.expand(options, &value)?;
        }
        self.set_for_all(vec![(name, value)])
    }

    fn own_option(&mut self, key: Key, flag: &mut Flag) -> Result {
        let Next { program, counts, soft, named, listed, inherits_all } = &mut self.next;
        let mut info = |key: &str, value| program.info.push((key.to_owned(), value));
        let output = &mut self.output.output;
        match key {
            Key::Help | Key::Version => unreachable!("these end the command line"),

            Key::Ranks => *counts = flag.text()?.split(',').map(values::count).collect::<Result<_>>()?,
            Key::Env => program.env.push(flag.variable()?),
            Key::EnvNone => program.inherits_nothing = true,
            Key::EnvList => {
                program.inherits_nothing = true;
                listed.extend(environment::listed(&flag.text()?));
            }
            Key::EnvAll => (program.inherits_nothing, *inherits_all) = (false, true),
            Key::Wdir => program.wdir = Some(flag.value()?.into()),
            Key::Path => program.path = Some(flag.value()?),
            Key::Hosts => named.lists.push((flag.spelling.clone(), flag.text()?)),
            Key::Hostfile => named.files.push((flag.spelling.clone(), flag.value()?.into())),
            Key::Soft => info("soft", soft.insert(flag.text()?).clone()),
            Key::Arch => info("arch", flag.text()?),
            Key::File => info("file", flag.text()?),
            Key::MemoryAllocKinds => info("mpi_memory_alloc_kinds", flag.text()?),
            Key::InitialErrhandler => info("mpi_initial_errhandler", values::errhandler(&flag.text()?)?),
            Key::ThreadLevel => info("thread_level", values::thread_level(&flag.text()?)?),

            Key::DropIn => self.settings.drop_in = Some(DropIn::new(&installed("lib")?)?),
            Key::Genv => self.genv(flag.variable()?)?,
            Key::Export => self.export(&flag.value()?)?,
            Key::PrependEnv | Key::AppendEnv => {
                let is_first = matches!(key, Key::PrependEnv);
                self.set_for_all(vec![self.environment.extended(&flag.text()?, flag.value()?, is_first)?])?
            }
            Key::GenvNone => self.environment.inherits_nothing = true,
            Key::GenvAll => self.environment.inherits_nothing = false,
            Key::GenvList => {
                self.environment.inherits_nothing = true;
                self.set_for_all(environment::listed(&flag.text()?))?;
            }
            Key::GenvExcl => self.environment.excluded.extend(flag.text()?.split(',').map(str::to_owned)),
            Key::Gwdir => self.wdir = Some(flag.value()?.into()),
            Key::Gpath => self.path = Some(flag.value()?),
            // Scripts pass a variable that may be empty.
            Key::ExecAgent => {
                self.wrapper = Some(flag.value()?)
                    .filter(|it| is_set(it))
                    .map_or(Ok(Vec::new()), |it| values::command(&it))?
            }
            Key::UniverseSize => self.settings.universe_size = values::universe_size(&flag.text()?)?,
            Key::Timeout => self.settings.timeout = values::timeout(&flag.text()?)?,
            Key::WithFt => self.settings.is_fault_tolerant = values::keyword(FAULT_TOLERANCE, &flag.text()?)?,
            Key::ConfigFile => self.config_file = Some(flag.value()?),
            Key::ReportPid => self.pid_file = Some(flag.value()?),
            Key::Mca => self.mca(&flag.text()?, &flag.value()?)?,
            Key::Tune => flag.text()?.split(',').try_for_each(|path| self.read_tuning(path.as_ref()))?,
            Key::RuntimeOptions => self.keywords(parameters::RUNTIME, &flag.text()?)?,

            Key::RanksPerHost => {
                let text = flag.text()?;
                self.placement.ranks_per_host = None;
                match values::find(PER_HOST, &text) {
                    Some(options) => self.expand(options, OsStr::new(""))?,
                    None => self.placement.ranks_per_host = Some(values::count(&text)?),
                }
            }
            Key::MapBy => self.placement.map_by(&flag.text()?)?,
            Key::RankBy => self.placement.rank_by(&flag.text()?)?,
            Key::Binding if flag.peek().is_some_and(|text| text.contains('=')) => {
                self.pin_variables.extend(pin_variables::of_binding_option(&flag.text()?)?)
            }
            Key::BindTo | Key::Binding => self.placement.bind_to(&flag.text()?)?,
            Key::CpuBind => _ = self.pin_variables.insert(pin_variables::DOMAIN, flag.text()?),
            Key::CpuSet => self.placement.cpu_list = Some(flag.text()?),
            Key::RankFile => {
                (self.placement.listing, self.placement.file) =
                    (Some(Listing::RankFile), Some(flag.value()?.into()))
            }
            Key::RankMap => self.hosts.rank_map = values::indices(&flag.text()?)?,
            Key::GpusPerRank => self.placement.gpus_per_rank = values::gpus(&flag.text()?)?,
            Key::ReportBindings => self.settings.report_bindings = true,
            Key::DisplayAllocation => self.displays_hosts = true,
            Key::Display => self.keywords(parameters::DISPLAY, &flag.text()?)?,
            Key::DoNotLaunch => self.is_dry_run = true,

            Key::DefaultHostfile => {
                self.hosts.default_file = Some(flag.value()?).filter(|path| path != "none").map(Into::into)
            }
            Key::AddHost => super::hosts::extend(&mut self.hosts.added, hosts::parse_list(&flag.text()?)?)?,
            Key::AddHostfile => {
                super::hosts::extend(&mut self.hosts.added, hosts::read_file(flag.value()?.as_ref())?)?
            }
            Key::OrderNodes => {
                self.hosts.has_largest_first = Some(values::keyword(super::hosts::ORDERS, &flag.text()?)?)
            }
            Key::Ssh => self.remote_shell.ssh = Some(values::command(&flag.value()?)?),
            Key::Launcher => self.remote_shell.set_launcher(&flag.text()?)?,
            Key::LauncherExec => {
                (self.remote_shell.ssh, self.remote_shell.launcher_command) =
                    (None, Some(values::command(&flag.value()?)?))
            }
            Key::LauncherArgs => self.remote_shell.launcher_args = values::command(&flag.value()?)?,
            Key::FanOut => self.settings.fan_out = Some(values::count(&flag.text()?)?),
            Key::Interface => {
                let list = flag.text()?;
                // Open MPI takes a list, in which the loopback interface is for ranks of one host.
                let best = list.split(',').min_by_key(|&name| name == "lo").unwrap_or_default();
                ensure!(!best.is_empty(), Arg, "{list:?} names no interface");
                self.interface = Some(best.into());
            }

            Key::PrependRank => output.prefix = vec!["[".into(), Part::JobAndRank, "] ".into()],
            Key::PrependPattern => output.prefix = parse_pattern(&flag.value()?),
            Key::PrependTimestamp => self.output.has_plain_time = true,
            Key::Output => self.output.read(&flag.text()?)?,
            Key::OutputDirectory => self.output.read_directory(&flag.text()?, false),
            Key::OutputFilename => self.output.read_directory(&flag.text()?, true),
            Key::OutFile => output.files[0] = Some(parse_pattern(&flag.value()?)),
            Key::ErrFile => output.files[1] = Some(parse_pattern(&flag.value()?)),
            Key::OutputFrom => output.only_rank = Some(values::rank(&flag.text()?)?),
            // Open MPI's -s takes no value.
            Key::Stdin
                if flag.name() == "s" && flag.peek().is_none_or(|text| values::readers(text).is_err()) =>
            {
                self.expand("--preload-binary", OsStr::new(""))?
            }
            Key::Stdin => self.settings.readers = values::readers(&flag.text()?)?,

            Key::Gdb => self.is_debugged = true,
            Key::Simulate | Key::Platform => {
                self.simulation.source.file = Some(flag.value()?.into());
                self.simulation.is_smpirun = matches!(key, Key::Platform);
            }
            Key::Compute => self.simulation.source.computes = Some(values::switch(&flag.text()?)?),
            Key::Cfg => self.configure(&flag.text()?)?,
            Key::Map => self.simulation.shows_map = true,
            Key::Replay => self.simulation.replay = Some(flag.value()?.into()),
            Key::TraceTi => (self.simulation.traces, self.simulation.is_time_independent) = (true, true),
            Key::TraceFile => self.simulation.trace_file = Some(flag.value()?.into()),

            Key::Check => self.tools.check = true,
            Key::Seed => self.tools.seed = Some(values::seed(&flag.text()?)?),
            Key::Suppress => self.tools.suppress.push(flag.value()?.into()),
            Key::Profile => self.tools.profile = true,
            Key::Trace if self.simulation.owns_trace(flag) => self.simulation.traces = true,
            Key::Trace => self.tools.trace = Some(flag.value()?.into()),
            Key::Report => self.report = Some(flag.value()?),
        }
        Ok(())
    }
}
