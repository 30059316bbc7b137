//! Ending the whole job.

use std::time::{Duration, Instant};

use tutti_deadlock::{Answer, Failure, encode};
use tutti_pmi::{Message, escape, exit_status};
use tutti_site::{CallStack, ThreadStack, python_stack};
use tutti_sys::poll::{self, PollFd, PollFlags};
use tutti_sys::{fd, host, limits, process, signal, thread};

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

/// Ends the job with the line `rank R on HOST aborted with code C: MESSAGE`, this thread's source lines, and a matching exit status.
///
/// It takes none of Tutti's locks and needs no [`Job`](crate::Job), so any thread may call it at any time.
pub fn abort(code: i32, message: &str) -> ! {
    let failure = begin_abort(code, message);
    let message = &limits::explain(message);
    let status = exit_status(code);
    let (launcher, client) = (Launcher::peek(), pmix::Client::connected());
    let print = || print_failure(&format!("aborted with code {code}: {message}"), failure.clone());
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

/// The first steps of a thread that never returns to the program: it flushes the output, and tells where it is.
pub(crate) fn begin_abort(code: i32, message: &str) -> Failure {
    if std::env::var_os(tutti_pmi::variable::DEBUGGER).is_some() && process::is_traced() {
        print_error(&format!("about to abort with code {code}: {message}"));
        signal::trap();
    }
    // SAFETY: both callers end the process.
    unsafe { tutti_site::give_up_python() };
    flush_output();
    let stack = ThreadStack { compiled: CallStack::here(), script: python_stack(thread::id()) };
    let failure = Failure { stack, is_crash: false, detail: None };
    tell_launcher(&Answer::Failure(failure.clone()));
    failure
}

/// Sends an answer from any thread, and says whether Tutti's launcher is there to take it.
pub(crate) fn tell_launcher(answer: &Answer) -> bool {
    let Launcher::Pmi(Identity { socket, native: true, .. }) = Launcher::peek() else { return false };
    Connection::new(socket)
        .send(&Message::new("answer").with("body", escape(encode(answer))).to_string())
        .is_ok()
}

/// Says what has happened to this rank and where, as `mpiexec` would.
pub(crate) fn print_failure(event: &str, failure: Failure) {
    let rank = match Launcher::peek() {
        Launcher::Pmi(identity) => Some(identity.rank),
        _ => pmix::Client::connected().map(pmix::Client::rank),
    };
    let claimed = || RANK_VARIABLES.iter().find_map(|name| std::env::var(name).ok());
    let rank = rank.map(|rank| rank.to_string()).or_else(claimed).unwrap_or("0".into());
    print_error(&format!("rank {rank} on {} {event}{}", host(), failure.locate(tutti_launch::locate).1));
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
