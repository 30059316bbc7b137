//! Getting a line from a socket that a program has connected itself.
//!
//! Anyone may be at the other end of that socket, so it carries only the names of two ports and a verdict.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::net::SocketType;
use rustix::net::sockopt::socket_type;
use tutti_settings::Settings;

use crate::port::line::swap_bytes;
use crate::port::socket::Deadline;
use crate::port::{Line, Port, PortName};

const GREETING: [u8; 8] = *b"tutti/1\n";

/// How long the other end may take to do what it has just agreed to.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

/// A line to the process at the other end, which calls this too; or none, on both ends, if it is another
/// user's on this machine, or out of reach. Unless there is an error, nothing is left in the socket.
pub fn join(socket: BorrowedFd, settings: &Settings) -> io::Result<Option<Line>> {
    if socket_type(socket)? != SocketType::STREAM {
        return Err(io::Error::other("it is not a stream socket"));
    }
    let swap = |ours: &[u8], theirs: &mut [u8]| swap_bytes(socket, ours, theirs, Deadline::NEVER);
    let (port, mut theirs, mut greeting, mut verdict) =
        (Port::open(settings)?, [0; PortName::MAX_LEN], [0; 8], [0]);
    swap(&GREETING, &mut greeting)?;
    if greeting != GREETING {
        return Err(io::Error::other("the other end does not use Tutti, or the socket held other data"));
    }
    swap(format!("{:1$}", port.name().to_string(), PortName::MAX_LEN).as_bytes(), &mut theirs)?;
    let is_reachable =
        |name: &PortName| name != port.name() && name.call(settings, Deadline::after(PATIENCE)).is_ok();
    let theirs = PortName::parse(&theirs).filter(is_reachable);
    swap(&[theirs.is_some().into()], &mut verdict)?;
    let Some(theirs) = theirs.filter(|_| verdict == [1]) else { return Ok(None) };
    if port.name().number < theirs.number {
        port.accept(PATIENCE)
    } else {
        theirs.connect(settings, PATIENCE)
    }
    .map(Some)
}
