//! Starting this host's ranks of a job, all or none.

pub mod binding;
pub mod host_variables;
pub mod libraries;
mod rank_variables;
pub mod search;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use tutti_error::error;
use tutti_pmi::{Program, rejoin, variable};
use tutti_sys::fd::{self, Errno};
use tutti_sys::limits::{self, Resource::Nofile};
use tutti_sys::process::{self, Exec, FdBound, Pid};
use tutti_sys::socket::unix::set_socket_passcred;

use crate::protocol::{JobSpec, Origin, Processes, ROOT, Setup, StartFailure};
use crate::start::binding::{Pinning, Templates};
use crate::start::libraries::Needed;
use crate::stdio::sources::open_stream;

/// A rank's `PMI_FD` is at least this, to be clear of the descriptors that scripts redirect.
const LOWEST_PMI_FD: u64 = 40;

/// With fewer ranks on a host, an [`FdBound`] saves nothing.
const MANY_RANKS: usize = 32;

/// The agent's ends of a running rank.
pub(crate) struct Started {
    pub rank: u32,
    pub pid: Pid,
    pub socket: UnixStream,
    /// For a rank that reads the front end's standard input, but does not have that itself.
    pub stdin: Option<PipeWriter>,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

/// This host's ranks of a job, with their programs found and their CPUs claimed.
pub(crate) struct Prepared {
    origin: Origin,
    /// Each rank and the number of its program.
    ranks: Vec<(u32, usize)>,
    images: BTreeMap<usize, Image>,
    pub pinning: Pinning,
}

impl Prepared {
    /// What a debugger needs to know of the ranks, if they are the front end's.
    pub fn processes(&self, started: &[Started], host: &str) -> Vec<Processes> {
        let of_program = |(&program, image): (&usize, &Image)| {
            let own = started.iter().zip(&self.ranks).filter(|(_, rank)| rank.1 == program);
            let ranks = own.map(|(started, _)| (started.rank, started.pid.as_raw_pid())).collect();
            Processes { host: host.into(), file: image.file.clone(), ranks }
        };
        self.images.iter().filter(|_| self.origin == Origin::CommandLine).map(of_program).collect()
    }
}

/// What ranks inherit from the front end, although the agent has changed it for itself.
pub(crate) struct Starter {
    group: Option<Pid>,
    file_limit: u64,
    null: File,
    /// Keeps a number free of the agent's other descriptors, to be `PMI_FD` in every rank.
    pmi_fd: OwnedFd,
    /// Where the agent listens for programs that have lost that descriptor.
    address: String,
    /// The variables that the agent was started with.
    env: Vec<(OsString, OsString)>,
}

impl Starter {
    pub fn new(address: String, env: Vec<(OsString, OsString)>) -> io::Result<Self> {
        // Ranks stay in the front end's process group, where they can use its terminal. The agent leaves
        // it, to survive a SIGKILL of the group.
        let group = process::leave_group();
        let file_limit = limits::soft(Nofile);
        limits::set_soft(Nofile, u64::MAX)?;
        let null = File::open("/dev/null")?;
        let pmi_fd = fd::duplicate_from(&null, LOWEST_PMI_FD.min(limits::hard(Nofile) - 1) as RawFd)?;
        Ok(Self { group, file_limit, null, pmi_fd, address, env })
    }

    /// `ranks` is not empty.
    pub fn prepare(
        &self,
        spec: &JobSpec,
        ranks: Vec<(u32, usize)>,
        setup: &Setup,
    ) -> Result<Prepared, StartFailure> {
        let refuse = |cause| StartFailure { rank: ranks[0].0, cause };
        if 3 * ranks.len() as u64 >= limits::hard(Nofile) {
            return Err(refuse(too_few_descriptors(ranks.len())));
        }
        let mut shared = rank_variables::of_host(spec.hosts.len(), ranks.len(), spec.universe_size);
        shared.push((variable::FD, self.pmi_fd.as_raw_fd().to_string()));
        shared.push((variable::AGENT, rejoin::Address { job: spec.job, name: &self.address }.to_string()));
        shared.extend((spec.origin == Origin::Spawn).then(|| (variable::SPAWNED, "1".to_owned())));
        shared.extend(setup.journals.map(|_| (variable::JOURNAL, tutti_journal::VERSION.to_owned())));
        let launch = &spec.launch;
        let is_home = setup.host == ROOT && spec.origin == Origin::CommandLine;
        let inherited =
            if is_home { launch.env.clone() } else { setup.host_variables.adapt(&launch.env, &self.env) };
        let mut images = BTreeMap::new();
        for same in ranks.chunk_by(|a, b| a.1 == b.1) {
            let (rank, program) = same[0];
            let image = Image::new(&launch.programs[program], spec, &inherited, setup, &shared);
            images.insert(program, image.map_err(|cause| StartFailure { rank, cause: cause.to_string() })?);
        }
        let pinning = Pinning::new(&spec.placement, launch, &ranks);
        let pinning = pinning.map_err(|cause| refuse(format!("cannot pin the ranks: {cause}")))?;
        Ok(Prepared { origin: spec.origin, ranks, images, pinning })
    }

    pub fn start(&self, prepared: &Prepared, setup: &Setup) -> Result<Vec<Started>, StartFailure> {
        let mut ranks: Vec<Started> = Vec::new();
        let fd_bound = (prepared.ranks.len() >= MANY_RANKS).then(FdBound::above_all_open).flatten();
        for (index, &(rank, program)) in prepared.ranks.iter().enumerate() {
            let started = self.start_rank(prepared, index, setup, fd_bound).map_err(|cause| {
                process::kill_children(ranks.iter().map(|rank| rank.pid));
                let hint = match Errno::from_io_error(&cause) {
                    Some(Errno::MFILE) => format!("; {}", too_few_descriptors(prepared.ranks.len())),
                    Some(Errno::NOENT) => "; its interpreter or loader is missing".to_owned(),
                    Some(Errno::NOEXEC) => {
                        "; it is neither a program for this processor nor a script".to_owned()
                    }
                    _ => String::new(),
                };
                let command = &prepared.images[&program].argv[0];
                StartFailure {
                    rank,
                    cause: limits::explain(format!("cannot run {command:?} as rank {rank}: {cause}{hint}")),
                }
            })?;
            ranks.push(started);
        }
        Ok(ranks)
    }

    fn start_rank(
        &self,
        prepared: &Prepared,
        index: usize,
        setup: &Setup,
        fd_bound: Option<FdBound>,
    ) -> io::Result<Started> {
        let (rank, program) = prepared.ranks[index];
        let image = &prepared.images[&program];
        let (socket, their_socket) = UnixStream::pair()?;
        let their_socket = File::from(OwnedFd::from(their_socket));
        socket.set_nonblocking(true)?;
        set_socket_passcred(&socket, true)?;
        let (stdout, their_stdout) = open_stream(setup.terminal)?;
        let (stderr, their_stderr) = open_stream(None)?;
        let reads_stdin = setup.readers.contains(rank) && prepared.origin == Origin::CommandLine;
        let pipe = (reads_stdin && !setup.readers.is_direct(setup.host)).then(io::pipe).transpose()?;
        let (their_stdin, stdin) = pipe.unzip();
        let pmi_fd = self.pmi_fd.as_raw_fd();
        let errors = if setup.merges_streams { &their_stdout } else { &their_stderr };
        let mut descriptors =
            vec![(their_socket.as_fd(), pmi_fd), (their_stdout.as_fd(), 1), (errors.as_fd(), 2)];
        let input = if reads_stdin { their_stdin.as_ref().map(AsFd::as_fd) } else { Some(self.null.as_fd()) };
        descriptors.extend(input.map(|input| (input, 0)));
        let inode = their_socket.metadata()?.ino();
        let own =
            rank_variables::of_rank(rank, index).chain([(variable::SOCKET, format!("{pmi_fd}:{inode}"))]);
        let mut own = own
            .map(|(name, value)| CString::new(format!("{name}={value}")))
            .collect::<Result<Vec<_>, _>>()?;
        for (name, value) in prepared.pinning.variables(index, &image.templates) {
            own.push(CString::new(format!("{name}={value}"))?);
        }
        let cpus = prepared.pinning.real_cpus(index);
        let exec = Exec {
            file: &image.file,
            argv: &image.argv,
            env: &[&image.env, &own],
            directory: Some(&image.directory),
            descriptors: &descriptors,
            fd_bound,
            cpus: cpus.as_deref(),
            group: self.group,
            file_limit: Some(self.file_limit),
        };
        let [socket, stdout, stderr] = [socket.into(), stdout, stderr].map(|ours| match fd_bound {
            Some(fd_bound) => fd_bound.move_above(ours),
            None => ours,
        });
        Ok(Started { rank, pid: start_as_shells_do(exec)?, socket: socket.into(), stdin, stdout, stderr })
    }
}

/// A text file that the kernel cannot run is a script for `sh`.
fn start_as_shells_do(exec: Exec) -> io::Result<Pid> {
    const SHELL: &CStr = c"/bin/sh";
    let is_text = || {
        let mut start = Vec::new();
        let file = File::open(OsStr::from_bytes(exec.file.to_bytes()));
        file.and_then(|file| file.take(128).read_to_end(&mut start)).is_ok() && !start.contains(&0)
    };
    match exec.start() {
        Err(cause) if Errno::from_io_error(&cause) == Some(Errno::NOEXEC) && is_text() => {
            let argv = [&[SHELL.into(), exec.file.into()], &exec.argv[1..]].concat();
            Exec { file: SHELL, argv: &argv, ..exec }.start()
        }
        started => started,
    }
}

fn too_few_descriptors(ranks: usize) -> String {
    let limit = limits::hard(Nofile);
    format!(
        "{ranks} ranks need 3 descriptors each beside the launcher's own, and the limit (ulimit -Hn) is {limit}"
    )
}

pub(crate) fn c_string(text: &OsStr) -> tutti_error::Result<CString> {
    CString::new(text.as_encoded_bytes())
        .map_err(|_| error!(Spawn, "{text:?} holds a null byte, which no argument or variable can"))
}

pub(crate) fn c_variable(name: &OsStr, value: &OsStr) -> tutti_error::Result<CString> {
    c_string(&[name, value].join(OsStr::new("=")))
}

/// What the ranks of one program have in common.
struct Image {
    file: CString,
    argv: Vec<CString>,
    env: Vec<CString>,
    templates: Templates,
    directory: CString,
}

impl Image {
    fn new(
        program: &Program,
        JobSpec { launch, placement, .. }: &JobSpec,
        inherited: &[(OsString, OsString)],
        setup: &Setup,
        shared: &[(&str, String)],
    ) -> tutti_error::Result<Self> {
        let mut env: BTreeMap<OsString, OsString> = program.variables(inherited).cloned().collect();
        env.retain(|name, _| {
            !variable::is_identity(name.as_bytes()) && !rank_variables::is_of_rank(name.as_bytes())
        });
        env.extend(shared.iter().map(|(name, value)| (name.into(), value.into())));
        let info = [
            ("command", program.command.to_string_lossy().into_owned()),
            ("maxprocs", program.ranks.to_string()),
        ];
        for (key, value) in
            info.into_iter().chain(program.info.iter().map(|(key, value)| (&**key, value.clone())))
        {
            env.insert(format!("{}{key}", variable::INFO_PREFIX).into(), value.into());
        }

        let directory = search::working_directory(program, &launch.directory)?;
        if program.wdir.is_some() {
            env.insert("PWD".into(), directory.clone().into());
        }
        let path = env.get(OsStr::new("PATH")).map(OsString::as_os_str);
        let file = search::executable(program, path, &directory, &launch.directory)?;
        let needed = Needed::of(&file);
        needed.refuse_open_mpi(&program.command, setup.drop_in.as_ref())?;
        if launch.programs.iter().map(|program| program.ranks).sum::<u32>() > 1 {
            libraries::stop_open_mpi(&mut env);
        }
        if let Some(drop_in) = &setup.drop_in {
            drop_in.apply(&needed, &mut env);
        }
        // An interpreter finds its files from its name, so a path has to work from where it runs.
        let is_path = program.command.as_encoded_bytes().contains(&b'/');
        let name = if is_path && program.wdir.is_some() { file.as_os_str() } else { &program.command };
        let argv = [name].into_iter().chain(program.args.iter().map(OsString::as_os_str));
        let templates = Templates::take(placement, &mut env);
        let env = env.iter().map(|(name, value)| c_variable(name, value));
        Ok(Self {
            argv: argv.map(c_string).collect::<Result<_, _>>()?,
            env: env.collect::<Result<_, _>>()?,
            templates,
            file: c_string(file.as_os_str())?,
            directory: c_string(directory.as_os_str())?,
        })
    }
}
