//! Ending the whole job.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use tutti_launch::host;
use tutti_pmi::{Message, escape, exit_status};

use crate::connection::Connection;
use crate::identity::Identity;

/// Longer messages are cut, so that the request is one write even while other threads use the socket.
const MAX_MESSAGE_CHARS: usize = 2000;

/// Where a launcher that could not be joined has put the rank.
const RANK_VARIABLES: [&str; 3] = [tutti_pmi::variable::RANK, "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"];

/// How long to wait for the launcher's kill. Exiting at once would race with the request.
const PATIENCE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// Ends the job with one line, `rank R on HOST aborted with code C: MESSAGE`, and a matching exit status.
///
/// It takes none of Tutti's locks and needs no [`Job`](crate::Job), so any thread may call it at any time.
pub fn abort(code: i32, message: &str) -> ! {
    flush_c_streams();
    let status = exit_status(code);
    let identity = Identity::peek().ok().flatten();
    let print = || {
        let rank = identity.map(|identity| identity.rank.to_string());
        let claimed = || RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok());
        let rank = rank.or_else(claimed).unwrap_or("0".into());
        let line = format!("tutti: rank {rank} on {} aborted with code {code}: {message}\n", host());
        _ = rustix::io::write(rustix::stdio::stderr(), line.as_bytes());
    };
    match identity {
        None => print(),
        Some(Identity { socket, native, .. }) => {
            let mut request = Message::new("abort");
            if native {
                let message = escape(format!("{message:.MAX_MESSAGE_CHARS$}"));
                request = request.with("exitcode", code).with("message", message);
            } else {
                print();
                request = request.with("exitcode", status);
            }
            if Connection::new(socket).send(&request.to_string()).is_ok() {
                let mut hang_up = [PollFd::new(&socket, PollFlags::RDHUP)];
                _ = retry_on_intr(|| poll(&mut hang_up, Some(&PATIENCE)));
            } else if native {
                print();
            }
        }
    }
    // SAFETY: _exit has no preconditions. Exit handlers must not run: they may call MPI.
    unsafe { libc::_exit(status.into()) }
}

/// Flushes every C stream, but gives up on a thread that holds one, as a blocked `fgets` does.
pub(crate) fn flush_c_streams() {
    let (done, flushed) = std::sync::mpsc::channel();
    let flush = move || {
        // SAFETY: a null stream means all of them.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        _ = done.send(());
    };
    if std::thread::Builder::new().spawn(flush.clone()).is_err() {
        flush();
    }
    _ = flushed.recv_timeout(std::time::Duration::from_secs(1));
}
