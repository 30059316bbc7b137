//! Starting this host's ranks of a job, all or none.

pub mod libraries;
pub mod search;

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::net::sockopt::set_socket_passcred;
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setpgid, setrlimit};
use tutti_pmi::{Launch, Program, variable};

use crate::binding::Placement;
use crate::process::{Ceiling, Exec, c_string, c_variable, pointers};
use crate::protocol::{Origin, Plan, ROOT, Refusal, Setup};
use crate::start::libraries::Needed;
use crate::stdio::sources::channel;
use crate::{limits, sweep};

/// A rank's `PMI_FD` is at least this, to be clear of the descriptors that scripts redirect.
const LOWEST_PMI_FD: RawFd = 40;

/// With fewer ranks on a host, a [`Ceiling`] saves nothing.
const MANY_RANKS: usize = 32;

/// The agent's ends of a running rank.
pub(crate) struct Started {
    pub rank: u32,
    pub pid: Pid,
    pub socket: UnixStream,
    /// Only for a rank 0 that is not on the owner's host.
    pub stdin: Option<OwnedFd>,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

/// This host's ranks of a job, with their programs found and their CPUs claimed.
pub(crate) struct Prepared {
    origin: Origin,
    /// Each rank and the number of its program.
    ranks: Vec<(u32, usize)>,
    images: BTreeMap<usize, Image>,
    pub placement: Placement,
}

/// What ranks inherit from the owner, although the agent has changed it for itself.
pub(crate) struct Starter {
    group: Option<Pid>,
    file_limit: Rlimit,
    null: File,
    /// Keeps a number free of the agent's other descriptors, to be `PMI_FD` in every rank.
    pmi_fd: OwnedFd,
}

impl Starter {
    pub fn new() -> io::Result<Self> {
        // Ranks stay in the owner's process group, where they can use its terminal. The agent leaves
        // it, to survive a SIGKILL of the group. A group from another pid namespace has no id here.
        // SAFETY: getpgrp has no preconditions.
        let group = Pid::from_raw(unsafe { libc::getpgrp() }).filter(|_| setpgid(None, None).is_ok());
        let file_limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: file_limit.maximum, ..file_limit })?;
        let null = File::open("/dev/null")?;
        let highest = file_limit.maximum.and_then(|limit| RawFd::try_from(limit - 1).ok());
        let pmi_fd = fcntl_dupfd_cloexec(&null, LOWEST_PMI_FD.min(highest.unwrap_or(RawFd::MAX)))?;
        Ok(Self { group, file_limit, null, pmi_fd })
    }

    /// `ranks` is not empty.
    pub fn prepare(&self, plan: &Plan, ranks: Vec<(u32, usize)>, setup: &Setup) -> Result<Prepared, Refusal> {
        let refuse = |cause| Refusal { rank: ranks[0].0, cause };
        if self.file_limit.maximum.is_some_and(|limit| 3 * ranks.len() as u64 >= limit) {
            return Err(refuse(self.needs(ranks.len())));
        }
        let mut shared = vec![
            (variable::SIZE, plan.hosts.len().to_string()),
            (variable::FD, self.pmi_fd.as_raw_fd().to_string()),
        ];
        shared.extend((plan.origin == Origin::Spawn).then(|| (variable::SPAWNED, "1".to_owned())));
        shared.extend(setup.journals.map(|_| (variable::JOURNAL, tutti_journal::VERSION.to_owned())));
        let launch = &plan.launch.0;
        let mut images = BTreeMap::new();
        for same in ranks.chunk_by(|a, b| a.1 == b.1) {
            let (rank, program) = same[0];
            let image = Image::new(&launch.programs[program], launch, setup, &shared);
            images.insert(program, image.map_err(|cause| Refusal { rank, cause: cause.to_string() })?);
        }
        let placement = setup.binding.map(|binding| Placement::new(binding, ranks.len())).transpose();
        let placement = placement.map_err(|cause| refuse(format!("cannot pin the ranks: {cause}")))?;
        Ok(Prepared { origin: plan.origin, ranks, images, placement: placement.unwrap_or_default() })
    }

    pub fn start(&self, prepared: &Prepared, setup: &Setup) -> Result<Vec<Started>, Refusal> {
        let mut ranks: Vec<Started> = Vec::new();
        let ceiling = (prepared.ranks.len() >= MANY_RANKS).then(Ceiling::above_all_open).flatten();
        for (index, &(rank, program)) in prepared.ranks.iter().enumerate() {
            let started = self.start_rank(prepared, index, setup, ceiling).map_err(|cause| {
                sweep::kill(ranks.iter().map(|rank| rank.pid));
                let hint = match Errno::from_io_error(&cause) {
                    Some(Errno::MFILE) => format!("; {}", self.needs(prepared.ranks.len())),
                    Some(Errno::NOENT) => "; its interpreter or loader is missing".to_owned(),
                    Some(Errno::NOEXEC) => "; a script must begin with #!".to_owned(),
                    _ => String::new(),
                };
                let command = &prepared.images[&program].argv[0];
                Refusal {
                    rank,
                    cause: limits::explain(format!("cannot run {command:?} as rank {rank}: {cause}{hint}")),
                }
            })?;
            ranks.push(started);
        }
        Ok(ranks)
    }

    fn needs(&self, ranks: usize) -> String {
        let limit = self.file_limit.maximum.unwrap_or(u64::MAX);
        format!(
            "{ranks} ranks need 3 descriptors each beside the launcher's own, and the limit (ulimit -Hn) is {limit}"
        )
    }

    fn start_rank(
        &self,
        prepared: &Prepared,
        index: usize,
        setup: &Setup,
        ceiling: Option<Ceiling>,
    ) -> io::Result<Started> {
        let (rank, program) = prepared.ranks[index];
        let image = &prepared.images[&program];
        let (socket, their_socket) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        set_socket_passcred(&socket, true)?;
        let (stdout, their_stdout) = channel(setup.terminal)?;
        let (stderr, their_stderr) = channel(None)?;
        let reads_stdin = rank == 0 && prepared.origin == Origin::CommandLine;
        let pipe = (reads_stdin && setup.host != ROOT).then(|| pipe_with(PipeFlags::CLOEXEC)).transpose()?;
        let (their_stdin, stdin) = pipe.unzip();
        let pmi_fd = self.pmi_fd.as_raw_fd();
        let mut descriptors = vec![
            (their_socket.as_fd(), pmi_fd),
            (their_stdout.as_fd(), libc::STDOUT_FILENO),
            (their_stderr.as_fd(), libc::STDERR_FILENO),
        ];
        let input = if reads_stdin { their_stdin.as_ref().map(AsFd::as_fd) } else { Some(self.null.as_fd()) };
        descriptors.extend(input.map(|input| (input, libc::STDIN_FILENO)));
        let inode = rustix::fs::fstat(&their_socket)?.st_ino;
        let own = [
            CString::new(format!("{}={rank}", variable::RANK))?,
            CString::new(format!("{}={pmi_fd}:{inode}", variable::SOCKET))?,
        ];
        let exec = Exec {
            file: &image.file,
            argv: &pointers(&image.argv),
            env: &pointers(image.env.iter().chain(&own)),
            directory: &image.directory,
            descriptors: &descriptors,
            ceiling,
            cpus: prepared.placement.cpus(index),
            group: self.group,
            file_limit: self.file_limit,
        };
        let [socket, stdout, stderr] = [socket.into(), stdout, stderr].map(|ours| match ceiling {
            Some(ceiling) => ceiling.lift(ours),
            None => ours,
        });
        Ok(Started { rank, pid: exec.start()?, socket: socket.into(), stdin, stdout, stderr })
    }
}

/// What the ranks of one program have in common.
struct Image {
    file: CString,
    argv: Vec<CString>,
    env: Vec<CString>,
    directory: CString,
}

impl Image {
    fn new(
        program: &Program,
        launch: &Launch,
        setup: &Setup,
        shared: &[(&str, String)],
    ) -> tutti_error::Result<Self> {
        let inherited = launch.env.iter().filter(|_| !program.inherits_nothing);
        let mut env: BTreeMap<OsString, OsString> = inherited.chain(&program.env).cloned().collect();
        env.retain(|name, _| !variable::is_identity(name.as_encoded_bytes()));
        env.extend(shared.iter().map(|(name, value)| (name.into(), value.into())));
        let told = [
            ("command", program.command.to_string_lossy().into_owned()),
            ("maxprocs", program.ranks.to_string()),
        ];
        for (key, value) in
            told.into_iter().chain(program.info.iter().map(|(key, value)| (&**key, value.clone())))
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
        needed.refuse_open_mpi(&program.command)?;
        if let Some(drop_in) = &setup.drop_in {
            drop_in.apply(&needed, &mut env);
        }
        // An interpreter finds its files from its name, so a path has to work from where it runs.
        let is_path = program.command.as_encoded_bytes().contains(&b'/');
        let name = if is_path && program.wdir.is_some() { file.as_os_str() } else { &program.command };
        let argv = [name].into_iter().chain(program.args.iter().map(OsString::as_os_str));
        let env = env.iter().map(|(name, value)| c_variable(name, value));
        Ok(Self {
            argv: argv.map(c_string).collect::<Result<_, _>>()?,
            env: env.collect::<Result<_, _>>()?,
            file: c_string(file.as_os_str())?,
            directory: c_string(directory.as_os_str())?,
        })
    }
}
