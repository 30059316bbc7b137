//! What the ranks leave running when a job ends well.
//!
//! It all outlives the job. Helpers, such as a `tee` behind a rank, get a moment to finish first.

use std::env;
use std::fs::File;
use std::io::ErrorKind::WouldBlock;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use slab::Slab;
use tutti_sys::fd::{dup2_stderr, dup2_stdin, dup2_stdout, is_file, stderr, stdout};
use tutti_sys::named_thread;
use tutti_sys::poll::{Epoll, EventFlags, readable};
use tutti_sys::process::{self, Pid, Status};
use tutti_sys::signal::{self, SIGHUP};

use crate::frontend::fork_detached;
use crate::protocol::Stream;
use crate::stdio::sinks::write_all;

/// How long helpers that hold a rank's output open are waited for.
pub(crate) const HELPER_GRACE: Duration = Duration::from_secs(2);

/// Whether a process was meant to outlive its parent, as by `setsid`, `daemon` or `nohup`.
pub(crate) fn is_detached(pid: Pid) -> bool {
    !process::shares_session(pid) || Status::of(pid).ignores(SIGHUP) && !signal::is_ignored(SIGHUP)
}

/// Leaves a process to read these streams until their last writers close them, who would otherwise die of SIGPIPE.
///
/// What it reads goes on to our own stream if that is a file or a terminal. It lets go of a pipe or a socket, whose
/// reader would wait for it.
pub(crate) fn relay(streams: Vec<(File, Stream)>) {
    if streams.is_empty() {
        return;
    }
    let keep = Vec::from_iter(streams.iter().map(|(fd, _)| fd.as_raw_fd()));
    fork_detached(&keep, || _ = copy(streams.into_iter().enumerate().collect()));
}

fn copy(mut streams: Slab<(File, Stream)>) -> io::Result<()> {
    _ = (env::set_current_dir("/"), named_thread::set_name(c"tutti-relay"));
    signal::unblock_all();
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let is_kept = |stream: BorrowedFd| stream.is_terminal() || is_file(stream);
    dup2_stdin(&null)?;
    if !is_kept(stdout()) {
        dup2_stdout(&null)?;
    }
    if !is_kept(stderr()) {
        dup2_stderr(&null)?;
    }

    let (poller, mut bytes) = (Epoll::new()?, vec![0; 1 << 16]);
    streams.iter().try_for_each(|(key, (fd, _))| poller.add(fd, key as u64, EventFlags::IN))?;
    while !streams.is_empty() {
        readable([poller.as_fd()], None)?;
        for key in poller.tokens().into_iter().map(|token| token as usize) {
            match streams[key].0.read(&mut bytes) {
                Ok(length @ 1..) => _ = write_all(streams[key].1, &bytes[..length]),
                Err(cause) if cause.kind() == WouldBlock => {}
                _ => poller.remove(streams.remove(key).0),
            }
        }
    }
    Ok(())
}
