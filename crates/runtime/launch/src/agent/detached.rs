//! What the ranks leave running when a job ends well.
//!
//! It all outlives the job. Helpers, such as a `tee` behind a rank, get a moment to finish first.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, read};
use rustix::process::{Pid, chdir, getpid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stderr, stdout};
use rustix::termios::isatty;
use slab::Slab;

use crate::frontend::fork_away;
use crate::poll::{new_poller, readable, ready_tokens, unwatch, watch};
use crate::process::{ignores, session};
use crate::protocol::Stream;
use crate::signals;
use crate::stdio::writer::write_all;

/// How long helpers that hold a rank's output open are waited for.
pub(crate) const HELPERS: Duration = Duration::from_secs(2);

/// Whether a process was meant to outlive its parent, as by `setsid`, `daemon` or `nohup`.
pub(crate) fn is_detached(pid: Pid) -> bool {
    session(pid) != session(getpid()) || ignores(pid, libc::SIGHUP) && !ignores(getpid(), libc::SIGHUP)
}

/// Leaves a process to read these streams until their last writers close them, who would otherwise die of SIGPIPE.
///
/// What it reads goes on to our own stream if that is a file or a terminal. It lets go of a pipe or a socket, whose
/// reader would wait for it.
pub(crate) fn relay(streams: Vec<(OwnedFd, Stream)>) {
    if streams.is_empty() {
        return;
    }
    let keep = Vec::from_iter(streams.iter().map(|(fd, _)| fd.as_raw_fd()));
    fork_away(&keep, || _ = copy(streams.into_iter().enumerate().collect()));
}

fn copy(mut streams: Slab<(OwnedFd, Stream)>) -> std::io::Result<()> {
    _ = (chdir("/"), rustix::thread::set_name(c"tutti-relay"));
    signals::unblock_all();
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let is_kept = |fd| isatty(fd) || fstat(fd).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_file());
    dup2_stdin(&null)?;
    if !is_kept(stdout()) {
        dup2_stdout(&null)?;
    }
    if !is_kept(stderr()) {
        dup2_stderr(&null)?;
    }

    let (poller, mut bytes) = (new_poller()?, vec![0; 1 << 16]);
    streams.iter().try_for_each(|(key, (fd, _))| watch(&poller, fd, key as u64))?;
    while !streams.is_empty() {
        readable([poller.as_fd()], None)?;
        for key in ready_tokens(&poller)?.into_iter().map(|token| token as usize) {
            match read(&streams[key].0, &mut bytes[..]) {
                Ok(length @ 1..) => _ = write_all(streams[key].1, &bytes[..length]),
                Err(Errno::AGAIN) => {}
                _ => unwatch(&poller, Some(streams.remove(key).0)),
            }
        }
    }
    Ok(())
}
