//! Starting a job. The parents' root opens a port for it, whose name the children find in their store.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bstr::{BStr, ByteSlice};
use tutti_bootstrap::{Deaths, RankId};
use tutti_error::{Result, ensure, error};
use tutti_launch::{hints, hosts};
use tutti_pmi::{Host, Program, SizeCheck};
use tutti_router::port::{Port, PortConnection};

use crate::process::ports::parse_port;
use crate::{Comm, Info, Object};

const PARENT_KEY: &str = "tutti-parent";

/// How often a parent that waits for its children looks whether they live.
const DEATH_CHECKS: Duration = Duration::from_millis(20);

/// The most that a launcher starts as one job.
const MAX_PROCESSES: i64 = 1 << 20;

/// The hints that a child finds in its `MPI_INFO_ENV` as they were given.
const PASSED_ON: [&str; 5] = ["soft", "arch", "file", "thread_level", "mpi_memory_alloc_kinds"];

/// One program to spawn.
pub struct Command<'a> {
    /// Its file.
    pub name: &'a BStr,
    /// Its arguments.
    pub args: Vec<&'a BStr>,
    /// How many processes to start, or with the hint `soft` how many at most.
    pub maxprocs: i32,
    /// Where and how.
    pub hints: Info,
}

/// How a spawn went, as every parent learns it.
pub struct Spawned {
    /// For each process that was asked for, whether it runs.
    pub started: Vec<bool>,
    /// The intercommunicator to those that do.
    pub children: Result<Comm>,
}

fn os_string(bytes: &[u8]) -> OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes.into())
}

impl Command<'_> {
    fn program(&self, lists: &mut hosts::Lists, size: &mut SizeCheck) -> Result<Program> {
        let Self { name, args, maxprocs, hints } = self;
        let mut program = Program::new(os_string(name), *maxprocs as u32);
        program.args = args.iter().map(|arg| os_string(arg)).collect();
        program.info.push(("maxprocs".into(), maxprocs.to_string()));
        let mut hosts = Default::default();
        for (key, value) in hints.iter() {
            apply(&mut program, &mut hosts, &key.to_str_lossy(), value)
                .map_err(|cause| error!(Spawn, "the info key {key}: {cause}"))?;
        }
        let too_large = |cause| error!(Spawn, "{cause}");
        let [named, added] = hosts;
        program.hosts = lists.share(if named.is_empty() { added } else { named }).map_err(too_large)?;
        size.add_program(&program).map_err(too_large)?;
        Ok(program)
    }
}

fn apply(program: &mut Program, [list, added]: &mut [Vec<Host>; 2], key: &str, value: &BStr) -> Result {
    let text = value.to_str_lossy();
    match key {
        "wdir" => program.wdir = Some(os_string(value).into()),
        "path" => program.path = Some(os_string(value)),
        "host" => list.extend(hosts::parse_list(&text)?),
        "hostfile" => list.extend(hosts::read_file(os_string(value).as_ref())?),
        // Open MPI's keys for hosts that are new to the job, which the two above may name anyway.
        "add-host" => added.extend(hosts::parse_list(&text)?),
        "add-hostfile" => added.extend(hosts::read_file(os_string(value).as_ref())?),
        "soft" => program.ranks = hints::soft(&text, program.ranks)?,
        "mpi_initial_errhandler" => program.info.push((key.into(), hints::errhandler(text.trim())?)),
        "env" => {
            for line in value.lines().map(|line| line.trim_ascii_start()).filter(|line| !line.is_empty()) {
                let variable = line.split_once_str("=").filter(|(name, _)| !name.is_empty());
                let (name, value) =
                    variable.ok_or_else(|| error!(Spawn, "{:?} is not NAME=value", line.as_bstr()))?;
                program.env.push((os_string(name), os_string(value)));
            }
        }
        _ => {}
    }
    if PASSED_ON.contains(&key) {
        program.info.push((key.into(), text.into()));
    }
    Ok(())
}

/// Waits for the root of a fault-tolerant job that has just been started, until any of its ranks dies.
fn accept_children(port: &Port, deaths: &Deaths, job: u32) -> io::Result<PortConnection> {
    loop {
        if let Some(RankId { rank, .. }) = deaths.dead().find(|id| id.job == job) {
            return Err(io::Error::other(format!("its rank {rank} has died")));
        }
        match port.accept(Some(DEATH_CHECKS)) {
            Err(cause) if cause.kind() == ErrorKind::TimedOut => {}
            accepted => return accepted,
        }
    }
}

impl Comm {
    /// `MPI_Comm_spawn_multiple`. Only the root calls `commands`. An error in them fails the call as a whole.
    pub fn spawn<'a>(
        &self,
        root: u32,
        commands: impl FnOnce() -> Result<Vec<Command<'a>>>,
    ) -> Result<Spawned> {
        self.require_root(root)?;
        let mut programs = Ok(Vec::new());
        let counts = self.share(root, || {
            let commands = commands()?;
            let asked: i64 = commands.iter().map(|command| i64::from(command.maxprocs)).sum();
            ensure!(
                asked <= MAX_PROCESSES,
                Spawn,
                "a job has at most {MAX_PROCESSES} processes, not {asked}"
            );
            if let Some(Command { maxprocs, .. }) = commands.iter().find(|command| command.maxprocs < 1) {
                return Err(error!(Arg, "maxprocs is {maxprocs}, but must be 1 or more"));
            }
            let (mut lists, mut size) = Default::default();
            programs = commands.iter().map(|command| command.program(&mut lists, &mut size)).collect();
            let ranks = |index: usize| programs.as_ref().map_or(0, |all: &Vec<Program>| all[index].ranks);
            Ok(commands.iter().enumerate().map(|(index, it)| [it.maxprocs as u32, ranks(index)]).collect())
        })?;
        let children = self.intercomm_over(root, || {
            let port = Arc::new(self.process.new_port()?);
            let job =
                self.process.job.borrow_mut().spawn(&programs?, &[(PARENT_KEY, &port.name().to_string())])?;
            match tutti_bootstrap::deaths().zip(job) {
                Some((deaths, job)) => self
                    .process
                    .wait_in_thread(move || accept_children(&port, deaths, job))
                    .map_err(|cause| error!(ProcFailed, "the new job has not connected: {cause}")),
                // If a child ends before it has called, the launcher ends this job too.
                None => self.process.accept(port, None),
            }
        });
        let succeeded = children.is_ok();
        let started = |&[asked, ranks]: &[u32; 2]| (0..asked).map(move |rank| succeeded && rank < ranks);
        Ok(Spawned { started: counts.iter().flat_map(started).collect(), children })
    }

    /// On `MPI_COMM_WORLD`, once: the intercommunicator to the processes that spawned this job, if any did.
    pub fn connect_to_parents(&self) -> Result<Option<Rc<Self>>> {
        if !self.process.job.borrow().was_spawned() {
            return Ok(None);
        }
        let parents = self.intercomm_over(0, || {
            let name = self.process.job.borrow_mut().inherited(PARENT_KEY)?;
            let name =
                name.ok_or_else(|| error!(Spawn, "the job that spawned this one does not use Tutti"))?;
            self.process.connect(parse_port(name.as_bytes().as_bstr())?, None)
        })?;
        parents.metadata().name.replace("MPI_COMM_PARENT".into());
        Ok(Some(Rc::new(parents)))
    }
}
