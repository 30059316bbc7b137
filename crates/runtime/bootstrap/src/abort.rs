//! Ending the whole job.

use std::time::{Duration, Instant};

use tutti_pmi::{Message, escape, exit_status};
use tutti_sys::poll::{self, PollFd, PollFlags};
use tutti_sys::{fd, host, limits, process};

use crate::connection::Connection;
use crate::flush::flush_output;
use crate::identity::{Identity, Launcher};
use crate::pmix;

/// Longer messages are cut, so that the request is one write even while other threads use the socket.
const MAX_MESSAGE_CHARS: usize = 2000;

/// Where a launcher that could not be joined has put the rank.
const RANK_VARIABLES: [&str; 5] =
    [tutti_pmi::variable::RANK, "PMI_ID", pmix::RANK, "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"];

/// How long to wait for the launcher's kill. Exiting at once would race with the request.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// How long another maker's launcher gets to read the last output.
const READ_TIMEOUT: Duration = Duration::from_millis(500);

/// Ends the job with one line, `rank R on HOST aborted with code C: MESSAGE`, and a matching exit status.
///
/// It takes none of Tutti's locks and needs no [`Job`](crate::Job), so any thread may call it at any time.
pub fn abort(code: i32, message: &str) -> ! {
    // SAFETY: this function does not return.
    unsafe { tutti_site::give_up_python() };
    flush_output();
    let message = &limits::explain(message);
    let status = exit_status(code);
    let (launcher, client) = (Launcher::peek(), pmix::Client::connected());
    let print = || {
        let rank = match launcher {
            Launcher::Pmi(identity) => Some(identity.rank),
            _ => client.map(pmix::Client::rank),
        };
        let claimed = || RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok());
        let rank = rank.map(|rank| rank.to_string()).or_else(claimed).unwrap_or("0".into());
        print_error(&format!("rank {rank} on {} aborted with code {code}: {message}", host()));
    };
    match launcher {
        Launcher::Absent | Launcher::Pmix => {
            print();
            if let Some(client) = client {
                client.abort(status);
            }
        }
        Launcher::Pmi(Identity { socket, native, .. }) => {
            let mut request = Message::new("abort");
            if native {
                let message = escape(format!("{message:.MAX_MESSAGE_CHARS$}"));
                request = request.with("exitcode", code).with("message", message);
            } else {
                print();
                await_reader();
                request = request.with("exitcode", status);
            }
            if Connection::new(socket).send(&request.to_string()).is_ok() {
                let mut hang_up = [PollFd::new(&socket, PollFlags::RDHUP)];
                _ = poll::wait(&mut hang_up, Some(Instant::now() + KILL_TIMEOUT));
            } else if native {
                print();
            }
        }
    }
    // Exit handlers must not run: they may call MPI.
    process::exit_at_once(status)
}

/// Hydra drops the output that it has not read when it is asked to abort.
fn await_reader() {
    let deadline = Instant::now() + READ_TIMEOUT;
    while [fd::stdout(), fd::stderr()].into_iter().any(fd::is_unread_pipe) && Instant::now() < deadline {
        tutti_sys::real_sleep(Duration::from_millis(1));
    }
}

/// Prints on standard error, in one write.
pub fn print_error(message: &str) {
    _ = fd::write_all(fd::stderr(), format!("tutti: {message}\n").as_bytes());
}
