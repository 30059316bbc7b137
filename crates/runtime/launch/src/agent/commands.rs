//! A running command that starts agents on other hosts, such as `ssh` or `srun`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use tutti_error::{Result, error};
use tutti_sys::fd::nonblocking;
use tutti_sys::limits;
use tutti_sys::poll::{Epoll, EventFlags};
use tutti_sys::process::{Exec, Pid};
use tutti_sys::socket::transferred;

use crate::start::{c_string, c_variable, search};

/// How much of its standard error is kept, to explain a failure.
const STDERR_TAIL: usize = 1000;

pub(crate) struct Command {
    pub pid: Pid,
    /// Such as `ssh`.
    name: String,
    /// Until it ends.
    stderr: Option<File>,
    stderr_tail: Vec<u8>,
    /// How many of its agents are still at work.
    pub agents: usize,
    /// How long it gets to exit after the last of them, and then when that time ends.
    pub exit_timeout: Duration,
    pub kill_at: Option<Instant>,
}

impl Command {
    /// Runs `words` with this standard input and output. `poller` gives `token` when it is time to [`read`](Self::read).
    pub fn start(
        words: &[OsString],
        env: &[(OsString, OsString)],
        [stdin, stdout]: [BorrowedFd; 2],
        poller: &Epoll,
        token: u64,
    ) -> Result<Self> {
        let name = words.first().cloned().unwrap_or_default();
        let path = env.iter().find(|(name, _)| name == "PATH").map(|(_, path)| &**path);
        let file = search::find_program(&name, path)?;
        let file = c_string(file.as_os_str())?;
        let argv = words.iter().map(|word| c_string(word)).collect::<Result<Vec<_>>>()?;
        let env = env.iter().map(|(name, value)| c_variable(name, value)).collect::<Result<Vec<_>>>()?;
        let start = || {
            let (errors, stderr) = io::pipe()?;
            let errors = nonblocking(errors)?;
            poller.add(&errors, token, EventFlags::IN)?;
            let descriptors = &[(stdin, 0), (stdout, 1), (stderr.as_fd(), 2)];
            // It stays in the agent's group, out of reach of Ctrl-C and Ctrl-Z.
            let exec = Exec { file: &file, argv: &argv, env: &[&env], descriptors, ..Exec::default() };
            io::Result::Ok((exec.start()?, Some(errors)))
        };
        let (pid, stderr) =
            start().map_err(|cause| error!(Spawn, "cannot run {name:?}: {}", limits::explain(cause)))?;
        let name = Path::new(&name).file_name().unwrap_or(&name).to_string_lossy().into_owned();
        let (stderr_tail, agents, exit_timeout, kill_at) = Default::default();
        Ok(Self { pid, name, stderr, stderr_tail, agents, exit_timeout, kill_at })
    }

    /// Reads its standard error once, and says whether anything came.
    pub fn read(&mut self, poller: &Epoll) -> bool {
        let mut bytes = [0; 4096];
        let length = match self.stderr.as_mut().map_or(Ok(0), |stderr| transferred(stderr.read(&mut bytes))) {
            Ok(length) => length,
            Err(_) => {
                self.stderr.take().inspect(|stderr| poller.remove(stderr));
                0
            }
        };
        self.stderr_tail.extend(&bytes[..length]);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL));
        length > 0
    }

    /// How many of its last words come before the name of a host: all, if it has not named that one.
    pub fn first_mention(&self, host: &str) -> usize {
        let words = self.stderr_tail.split(|byte| byte.is_ascii_whitespace() || *byte == b':');
        words.take_while(|word| *word != host.as_bytes()).count()
    }

    /// Its name, `how` it has failed, and its last words.
    pub fn explain(&self, how: &str) -> String {
        let words = String::from_utf8_lossy(&self.stderr_tail);
        let words: Vec<_> =
            words.split(char::is_control).map(str::trim).filter(|it| !it.is_empty()).collect();
        let colon = if words.is_empty() { "" } else { ": " };
        format!("{} {how}{colon}{}", self.name, words.join("; "))
    }
}
