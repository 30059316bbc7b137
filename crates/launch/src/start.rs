//! Starting the ranks of a job, all or none.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::net::sockopt::set_socket_passcred;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setpgid, setrlimit};
use rustix::thread::CpuSet;
use tutti_error::{Result, ensure, error};
use tutti_pmi::{Launch, MAX_RANKS, Program, variable};

use crate::binding::Placement;
use crate::job::Origin;
use crate::libraries::Needed;
use crate::output::{Stream, complain};
use crate::process::{Exec, pointers};
use crate::{Settings, search, sweep};

/// A rank's `PMI_FD` is at least this, to be clear of the descriptors that scripts redirect.
const LOWEST_PMI_FD: RawFd = 40;

/// The agent's ends of a running rank.
pub(crate) struct Started {
    pub pid: Pid,
    pub socket: UnixStream,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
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
        let pmi_fd = fcntl_dupfd_cloexec(&null, LOWEST_PMI_FD)?;
        Ok(Self { group, file_limit, null, pmi_fd })
    }

    pub fn start(
        &self,
        launch: &Launch,
        origin: Origin,
        settings: &Settings,
    ) -> Result<(Vec<Started>, Placement)> {
        let size: u64 = launch.programs.iter().map(|program| u64::from(program.ranks)).sum();
        ensure!(
            (1..=MAX_RANKS.into()).contains(&size),
            Spawn,
            "a job has 1 to {MAX_RANKS} ranks, not {size}"
        );
        let limit = self.file_limit.maximum.unwrap_or(u64::MAX);
        let needs = format!("{size} ranks need 3 descriptors each, and the limit (ulimit -Hn) is {limit}");
        ensure!(3 * size < limit, Spawn, "{needs}");

        let mut shared =
            vec![(variable::SIZE, size.to_string()), (variable::FD, self.pmi_fd.as_raw_fd().to_string())];
        shared.extend((origin == Origin::Spawn).then(|| (variable::SPAWNED, "1".to_owned())));
        let images = launch.programs.iter().map(|program| Image::new(program, launch, settings, &shared));
        let images = images.collect::<Result<Vec<_>>>()?;
        let placement = settings.binding.map(|binding| Placement::new(binding, size as usize)).transpose();
        let placement =
            placement.map_err(|cause| error!(Spawn, "cannot pin the ranks: {cause}"))?.unwrap_or_default();

        let mut ranks: Vec<Started> = Vec::new();
        for (program, image) in launch.programs.iter().zip(&images) {
            for _ in 0..program.ranks {
                let rank = ranks.len();
                if settings.report_bindings {
                    complain(&format!("rank {rank} on {} is {}", crate::host(), placement.describe(rank)));
                }
                let reads_stdin = rank == 0 && origin == Origin::CommandLine;
                let started =
                    self.start_rank(image, rank, reads_stdin, placement.cpus(rank)).map_err(|cause| {
                        sweep::kill(ranks.iter().map(|rank| rank.pid));
                        let hint = match Errno::from_io_error(&cause) {
                            Some(Errno::MFILE) => format!("; {needs}"),
                            Some(Errno::NOENT) => "; its interpreter or loader is missing".to_owned(),
                            Some(Errno::NOEXEC) => "; a script must begin with #!".to_owned(),
                            _ => String::new(),
                        };
                        error!(Spawn, "cannot run {:?} as rank {rank}: {cause}{hint}", program.command)
                    })?;
                ranks.push(started);
            }
        }
        Ok((ranks, placement))
    }

    fn start_rank(
        &self,
        image: &Image,
        rank: usize,
        reads_stdin: bool,
        cpus: Option<&CpuSet>,
    ) -> io::Result<Started> {
        let (socket, their_socket) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        set_socket_passcred(&socket, true)?;
        let (stdout, their_stdout) = Stream::Stdout.channel()?;
        let (stderr, their_stderr) = Stream::Stderr.channel()?;
        let pmi_fd = self.pmi_fd.as_raw_fd();
        let mut descriptors = vec![
            (their_socket.as_fd(), pmi_fd),
            (their_stdout.as_fd(), libc::STDOUT_FILENO),
            (their_stderr.as_fd(), libc::STDERR_FILENO),
        ];
        descriptors.extend((!reads_stdin).then_some((self.null.as_fd(), libc::STDIN_FILENO)));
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
            cpus,
            group: self.group,
            file_limit: self.file_limit,
        };
        Ok(Started { pid: exec.start()?, socket, stdout, stderr })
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
        settings: &Settings,
        shared: &[(&str, String)],
    ) -> Result<Self> {
        let mut env: BTreeMap<OsString, OsString> = launch.env.iter().chain(&program.env).cloned().collect();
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
        if let Some(drop_in) = &settings.drop_in {
            drop_in.apply(&needed, &mut env);
        }
        // An interpreter finds its files from its name, so a path has to work from where it runs.
        let is_path = program.command.as_encoded_bytes().contains(&b'/');
        let name = if is_path && program.wdir.is_some() { file.as_os_str() } else { &program.command };
        let argv = [name].into_iter().chain(program.args.iter().map(OsString::as_os_str));
        let env = env.into_iter().map(|(name, value)| c_string(&[name, value].join(OsStr::new("="))));
        Ok(Self {
            argv: argv.map(c_string).collect::<Result<_>>()?,
            env: env.collect::<Result<_>>()?,
            file: c_string(file.as_os_str())?,
            directory: c_string(directory.as_os_str())?,
        })
    }
}

fn c_string(text: &OsStr) -> Result<CString> {
    CString::new(text.as_encoded_bytes())
        .map_err(|_| error!(Spawn, "{text:?} holds a null byte, which no argument or variable can"))
}
