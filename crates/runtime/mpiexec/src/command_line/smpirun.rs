//! What is special to `smpirun`'s command line: its settings, its traces, and options among a program's arguments.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use tutti_error::{Result, bail, ensure, error};
use tutti_simulator::Platform;

use super::Parser;
use super::flag::Flag;
use super::values::{self, Table};
use crate::cluster::Source;
use crate::tools::Recorded;

/// The settings that are not the platform's.
#[derive(Clone, Copy)]
enum Setting {
    /// What these options do, in which `{}` stands for the value.
    Options(&'static str),
    IfOn(&'static str),
    IfOff(&'static str),
    CpuThreshold,
    Tracing,
    TraceFormat,
    OneTraceFile,
}

const SETTINGS: Table<Setting> = &[
    ("smpi/np", Setting::Options("-n {}")),
    ("smpi/hostfile", Setting::Options("--hostfile {}")),
    ("smpi/replay", Setting::Options("--replay {}")),
    ("smpi/map", Setting::IfOn("--map")),
    ("smpi/errors-are-fatal", Setting::IfOff("--initial-errhandler mpi_errors_return")),
    ("smpi/cpu-threshold", Setting::CpuThreshold),
    ("tracing", Setting::Tracing),
    ("tracing/filename", Setting::Options("--trace-file {}")),
    ("tracing/smpi/format", Setting::TraceFormat),
    ("tracing/smpi/format/ti-one-file", Setting::OneTraceFile),
];

/// SMPI drops computations of fewer seconds than this, which hardly shows. A negative threshold drops all.
const USUAL_CPU_THRESHOLD: f64 = 1e-6;

/// Whether a trace is time-independent.
const FORMATS: Table<bool> = &[("TI", true), ("Paje", false)];

#[derive(Clone, Default)]
pub struct Choices {
    pub source: Source,
    /// The platform, and what it was loaded from.
    loaded: Option<(Source, Option<Arc<Platform>>)>,
    /// Whether the platform came with `-platform`.
    pub is_smpirun: bool,
    pub shows_map: bool,
    pub replay: Option<PathBuf>,
    pub traces: bool,
    pub is_time_independent: bool,
    pub trace_file: Option<PathBuf>,
    is_one_file: bool,
}

impl Choices {
    /// The platform as the options so far describe it, unless the job is real.
    pub fn platform(&mut self) -> Result<Option<Arc<Platform>>> {
        if self.loaded.as_ref().is_none_or(|(source, _)| *source != self.source) {
            self.loaded = Some((self.source.clone(), self.source.load()?.map(Arc::new)));
        }
        Ok(self.loaded.as_ref().and_then(|(_, platform)| platform.clone()))
    }

    /// `smpirun`'s `-trace` takes no file, and Tutti's does.
    pub fn owns_trace(&self, flag: &Flag) -> bool {
        let precedes_option = flag.peek().is_some_and(|next| next.starts_with('-'));
        flag.spelling == "-trace" && flag.attached.is_none() && (self.is_smpirun || precedes_option)
    }
}

impl Parser {
    /// The value of `--cfg`: any number of `NAME:VALUE`.
    pub(super) fn configure(&mut self, text: &str) -> Result {
        for setting in text.split([' ', '\t', '\n', ',']).filter(|setting| !setting.is_empty()) {
            let Some((name, value)) = setting.split_once(':') else {
                bail!(Arg, "{setting:?} is not NAME:VALUE, such as smpi/host-speed:2Gf");
            };
            match values::exact(SETTINGS, &name.replace('_', "-")) {
                Some(known) => {
                    self.take_setting(known, value).map_err(|cause| error!(Arg, "{name}: {cause}"))?
                }
                // The others of this family choose what a Paje trace shows.
                None if name.starts_with("tracing/") => {}
                None => self.simulation.source.settings.push(setting.to_owned()),
            }
        }
        Ok(())
    }

    fn take_setting(&mut self, setting: Setting, value: &str) -> Result {
        match setting {
            Setting::Options(options) => self.expand(options, value.as_ref())?,
            Setting::IfOn(options) if values::switch(value)? => self.expand(options, OsStr::new(""))?,
            Setting::IfOff(options) if !values::switch(value)? => self.expand(options, OsStr::new(""))?,
            Setting::IfOn(_) | Setting::IfOff(_) => {}
            Setting::CpuThreshold => {
                match value.parse::<f64>().map_err(|_| error!(Arg, "{value:?} is not a number"))? {
                    ..0.0 => self.simulation.source.computes = Some(false),
                    0.0..=USUAL_CPU_THRESHOLD => {}
                    _ => self
                        .warnings
                        .push("smpi/cpu-threshold has no effect: short computations count too".into()),
                }
            }
            Setting::Tracing => self.simulation.traces = values::switch(value)?,
            Setting::TraceFormat => {
                self.simulation.is_time_independent =
                    values::exact(FORMATS, value).ok_or_else(|| error!(Arg, "{value:?} is not TI or Paje"))?
            }
            Setting::OneTraceFile => self.simulation.is_one_file = values::switch(value)?,
        }
        Ok(())
    }

    /// `smpirun` takes `--cfg=` and `--log=` from among a program's arguments too. Gives the rest.
    pub(super) fn without_simgrids_options(&mut self, args: Vec<OsString>) -> Result<Vec<OsString>> {
        if !self.simulation.is_smpirun {
            return Ok(args);
        }
        let is_simgrids = |word: &OsString| {
            [b"--cfg=", b"--log="].iter().any(|it| word.as_encoded_bytes().starts_with(*it))
        };
        let (options, args) = args.into_iter().partition(is_simgrids);
        self.read(options).map(|_| args)
    }

    /// Refuses what needs a platform if there is none, and hands a trace to its tool.
    pub(super) fn settle_simulation(&mut self) -> Result {
        let choices = &self.simulation;
        let Source { file, settings, computes } = &choices.source;
        let needs = [
            ("--compute", computes.is_some()),
            ("--cfg", !settings.is_empty()),
            ("-map", choices.shows_map),
            ("-replay", choices.replay.is_some()),
        ];
        for (option, is_given) in needs {
            ensure!(file.is_some() || !is_given, Arg, "{option} needs --simulate or -platform");
        }
        let path = |usual: &str| choices.trace_file.clone().unwrap_or_else(|| usual.into());
        if choices.traces && choices.is_time_independent {
            self.tools.record =
                Some(Recorded { path: path("smpi_simgrid.txt"), is_one_file: choices.is_one_file });
        } else if choices.traces {
            let path = self.tools.trace.insert(path("smpi_simgrid.trace"));
            self.warnings
                .push(format!("{path:?} gets the Chrome trace format, since Tutti does not write Paje's"));
        } else if choices.trace_file.is_some() {
            self.warnings.push("-trace-file has no effect without -trace or -trace-ti".into());
        }
        Ok(())
    }
}
