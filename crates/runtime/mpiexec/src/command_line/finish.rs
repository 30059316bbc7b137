//! From all that the options have said to a job.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::{env, fs, process};

use tutti_error::{Result, bail, ensure, error};
use tutti_launch::{Host, Launch, Program, hosts};

use super::environment::Variable;
use super::hosts::{Settled, Site};
use super::{Next, Parser, Request, pin_variables, values};
use crate::cluster::Cluster;
use crate::job::Job;
use crate::print_message;
use crate::replay::Replay;
use crate::report::Destination;
use crate::simulation::Simulation;
use crate::study::Study;
use crate::tools::{self, Tools};

pub const INTERFACE: &str = "TUTTI_INTERFACE";

impl Parser {
    pub(super) fn finish(mut self) -> Result<Request> {
        self.settle_simulation()?;
        let replay = self.simulation.replay.take();
        if replay.is_some() {
            self.drop_program()?;
        }
        ensure!(
            !self.programs.is_empty(),
            Arg,
            "no program given; try mpiexec -n 4 ./program, or mpiexec --help"
        );
        ensure!(!self.has_unused_options(), Arg, "the last options are not followed by a program");
        let platform = self.simulation.platform()?;

        let settings = platform.iter().flat_map(|platform| &platform.config.collective_settings);
        let settings = Vec::from_iter(settings.map(String::as_str)).join(", ");
        if !settings.is_empty() {
            self.warnings
                .push(format!("Tutti's own collective algorithms run instead of those of {settings}"));
        }

        let pid_file = self.pid_file.take();
        let request = match (replay, self.programs.iter().position(|next| next.counts.len() > 1)) {
            (Some(trace), _) => Request::Replay(Box::new(self.replay(trace)?)),
            (None, Some(varied)) => Request::Study(self.study(varied)?),
            (None, None) => Request::Run(Box::new(self.job()?)),
        };
        pid_file.as_deref().map_or(Ok(()), report_pid)?;
        Ok(request)
    }

    /// A replay needs no program. One that is named would have been SimGrid's own way to play the trace.
    fn drop_program(&mut self) -> Result {
        match &self.programs[..] {
            [] => self.programs = vec![self.take_next()?],
            [only] => self
                .warnings
                .push(format!("{:?} is not run, since -replay needs no program", only.program.command)),
            _ => bail!(Arg, "-replay plays one trace, and cannot go with several programs"),
        }
        Ok(())
    }

    fn replay(mut self, trace: PathBuf) -> Result<Replay> {
        let counts = &self.programs[0].counts;
        ensure!(
            counts.len() <= 1,
            Arg,
            "a trace has a fixed number of ranks, so -replay takes no list after -n"
        );
        ensure!(
            self.tools == tools::Options::default(),
            Arg,
            "a replay cannot be checked, profiled or traced"
        );
        let ranks = counts.first().copied();
        self.launch()?;
        let (cluster, report) = (self.cluster()?.expect("a replay has a platform"), self.destination()?);
        self.warnings.into_iter().for_each(print_message);
        Ok(Replay { trace, ranks, cluster, report })
    }

    /// One job for each count of the program that has several.
    fn study(mut self, varied: usize) -> Result<Study> {
        let counts = std::mem::take(&mut self.programs[varied].counts);
        let is_only = self.programs.iter().all(|next| next.counts.len() <= 1);
        ensure!(is_only, Arg, "only one program can have a list of counts after -n");
        ensure!(
            self.tools.trace.is_none() && self.tools.record.is_none() && !self.is_debugged,
            Arg,
            "a trace or --gdb is for one run, so it cannot go with a list of counts after -n"
        );
        let report = self.destination()?;
        self.tools.measures = self.simulation.source.file.is_none();
        std::mem::take(&mut self.warnings).into_iter().for_each(print_message);
        let job = |count| {
            let mut parser = self.clone();
            parser.programs[varied].counts = vec![count];
            parser.job()
        };
        Ok(Study { jobs: counts.into_iter().map(job).collect::<Result<_>>()?, report })
    }

    fn destination(&mut self) -> Result<Option<Destination>> {
        self.report.take().map(|path| Destination::create("--report", path.as_ref())).transpose()
    }

    /// The hosts must have been settled. A real job has none.
    fn cluster(&mut self) -> Result<Option<Cluster>> {
        Ok(self.simulation.platform()?.map(|platform| Cluster {
            platform,
            hosts: self.settings.hosts.clone(),
            policy: self.settings.placement.clone(),
            ranks_per_host: self.placement.slots_per_host(),
            shows_map: self.simulation.shows_map,
        }))
    }

    /// The programs, with their hosts and ranks.
    fn launch(&mut self) -> Result<Launch> {
        self.environment.settle()?;
        self.environment.set.splice(..0, self.interface.take().map(|name| (INTERFACE.into(), name)));
        let programs = std::mem::take(&mut self.programs);
        let counts =
            Vec::from_iter(programs.iter().map(|next| (next.counts.first().copied(), next.soft.clone())));
        let mut launch = Launch {
            programs: programs.into_iter().map(|next| self.program(next)).collect::<Result<_>>()?,
            env: self.environment.of_job(),
            directory: env::current_dir().map_err(|cause| error!(Arg, "no working directory: {cause}"))?,
            preput: Vec::new(),
        };
        launch.programs.iter_mut().for_each(|program| search_own_path(program, &launch.env));
        self.place(&mut launch, counts)?;
        Ok(launch)
    }

    fn job(mut self) -> Result<Job> {
        let mut launch = self.launch()?;
        let (cluster, mut settings) = (self.cluster()?, std::mem::take(&mut self.settings));
        settings.ssh = self.remote_shell.command();
        settings.explicit = self.environment.names();
        settings.mpiexec = env::current_exe().ok();
        settings.merges_streams = self.output.merges_streams;
        settings.output = std::mem::take(&mut self.output).output();
        if self.is_dry_run {
            // The files of an earlier run stay as they are.
            settings.output.files = Default::default();
        }
        settings.debugger = Some(crate::mpir::debugger());
        if self.is_debugged {
            crate::gdb::wrap(&mut launch, &mut settings)?;
        }
        let simulation =
            cluster.map(|cluster| Simulation::new(cluster, &mut launch, &mut settings)).transpose()?;
        let report = self.destination()?;
        let tools = Tools::new(self.tools, report.as_ref(), simulation.as_ref())?;
        self.warnings.into_iter().for_each(print_message);
        Ok(Job { launch, settings, simulation, tools, report })
    }

    /// A program with its variables and its command, but not yet its ranks.
    fn program(&mut self, Next { mut program, listed, inherits_all, .. }: Next) -> Result<Program> {
        let inherits_more = inherits_all && self.environment.inherits_nothing;
        if program.inherits_nothing || inherits_more {
            let inherited = if inherits_more { self.environment.inheritable().collect() } else { listed };
            let variables = [inherited, self.environment.set.clone()].concat();
            self.size.add_variables(&variables)?;
            program.env.splice(..0, variables);
        }
        program.wdir = program.wdir.or_else(|| self.wdir.clone());
        program.path = program.path.or_else(|| self.path.clone());
        if self.is_dry_run {
            (program.command, program.args) = ("/bin/sh".into(), vec!["-c".into(), ":".into()]);
        } else if let [wrapper, args @ ..] = &self.wrapper[..] {
            let command = std::mem::replace(&mut program.command, wrapper.clone());
            program.args.splice(..0, args.iter().cloned().chain([command]));
        }
        Ok(program)
    }

    /// Settles the hosts, the placement and each program's ranks, given its `-n` and `-soft`.
    fn place(&mut self, launch: &mut Launch, counts: Vec<(Option<u32>, Option<String>)>) -> Result {
        // The launcher reports a bad presented host.
        let own = tutti_launch::own_host(launch).unwrap_or(Host { name: tutti_sys::host(), slots: 1 });
        let (platform, is_smpirun) = (self.simulation.platform()?, self.simulation.is_smpirun);
        let site =
            platform.as_deref().map_or(Site::Real(&own), |platform| Site::Simulated { platform, is_smpirun });
        let Settled { hosts, lists_ranks, cpus } =
            self.hosts.settle(&mut launch.programs, &self.placement, site)?;
        let mut placement = self.placement.placement(cpus)?;
        if platform.is_none() && self.placement.leave_binding_open(&placement) {
            let variable = |name: &str| {
                let later = || launch.programs.iter().find_map(|program| program.variable(name, &[]));
                Some(launch.programs[0].variable(name, &launch.env).or_else(later)?.to_string_lossy())
            };
            let lookup = |name: &str| {
                let value = self.pin_variables.get(name).map(Into::into).or_else(|| variable(name))?;
                Some(value.trim().to_lowercase()).filter(|value| !value.is_empty())
            };
            pin_variables::apply(&mut placement, &lookup, &mut self.warnings)?;
        }

        let (per_host, is_only) = (self.placement.slots_per_host(), counts.len() == 1);
        for (program, (ranks, soft)) in launch.programs.iter_mut().zip(counts) {
            // Of several programs, one that names no hosts does not take all their slots.
            let takes_all = program.hosts.is_empty() && (is_only || per_host.is_some());
            let slots = Some(hosts::slots(if takes_all { &hosts } else { &program.hosts }))
                .filter(|&slots| slots > 0);
            let by_hardware = (placement.sets_slots() && (takes_all || slots.is_some())).then_some(0);
            program.ranks = ranks.or(by_hardware).or(slots).or(per_host).unwrap_or(1);
            if let Some(soft) = soft {
                ensure!(
                    program.ranks > 0,
                    Arg,
                    "-soft needs -n if the number of ranks depends on the hardware"
                );
                program.info.push(("maxprocs".into(), program.ranks.to_string()));
                program.ranks =
                    values::soft(&soft, program.ranks).map_err(|cause| error!(Arg, "-soft: {cause}"))?;
            }
        }

        let all = if hosts.is_empty() {
            &[Host { slots: per_host.unwrap_or(own.slots), ..own }]
        } else {
            &hosts[..]
        };
        let (slots, ranks) =
            (hosts::slots(all), launch.programs.iter().map(|it| u64::from(it.ranks)).sum::<u64>());
        let fits = ranks <= slots.into();
        ensure!(fits || !lists_ranks, Arg, "the job has {ranks} ranks, but only {slots} are listed");
        let is_strict = self.placement.may_oversubscribe == Some(false) && !placement.sets_slots();
        ensure!(
            fits || !is_strict,
            Arg,
            "--nooversubscribe: the job has {ranks} ranks, but only {slots} slots"
        );
        let first_reader = self.settings.readers.0.iter().map(|range| u64::from(*range.start())).max();
        if let Some(rank) = first_reader.filter(|&rank| rank >= ranks && !placement.sets_slots()) {
            return Err(error!(Arg, "--stdin: a job of {ranks} ranks has no rank {rank}"));
        }
        if self.displays_hosts {
            all.iter().for_each(|Host { name, slots }| print_message(format!("{name} slots={slots}")));
        }
        (self.settings.hosts, self.settings.placement) = (hosts, placement);
        Ok(())
    }
}

/// A program that does not inherit `PATH` is still looked for on ours.
fn search_own_path(program: &mut Program, job: &[Variable]) {
    if let Some(own) = env::var_os("PATH").filter(|_| program.variable("PATH", job).is_none()) {
        program.path =
            Some(Vec::from_iter(program.path.take().into_iter().chain([own])).join(OsStr::new(":")));
    }
}

/// `-` is standard output, and `+` standard error.
fn report_pid(path: &OsStr) -> Result {
    let line = format!("{}\n", process::id());
    let written = match path.to_str() {
        Some("-") => tutti_sys::fd::write_all(tutti_sys::fd::stdout(), line.as_bytes()),
        Some("+") => tutti_sys::fd::write_all(tutti_sys::fd::stderr(), line.as_bytes()),
        _ => fs::write(path, line),
    };
    written.map_err(|cause| error!(Arg, "--report-pid: cannot write {path:?}: {cause}"))
}
