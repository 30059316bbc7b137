//! Getting a line from a socket that a program has connected itself.
//!
//! Anyone may be at the other end of that socket, so it carries only the names of two ports and a verdict.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::net::SocketType;
use rustix::net::sockopt::socket_type;
use zerocopy::{FromZeros, IntoBytes};

use crate::line::swap_bytes;
use crate::socket::{Deadline, call};
use crate::{Line, Port, PortName};

const GREETING: [u8; 8] = *b"tutti/1\n";

/// How long the other end may take to do what it has just agreed to.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

/// A line to the process at the other end, which calls this too; or none, on both ends, if it is another
/// user's or on another host. Unless there is an error, nothing is left in the socket.
pub fn join(socket: BorrowedFd) -> io::Result<Option<Line>> {
    if socket_type(socket)? != SocketType::STREAM {
        return Err(io::Error::other("it is not a stream socket"));
    }
    let port = Port::open()?;
    let (ours, mut theirs, mut greeting, mut verdict) = (port.name(), PortName::new_zeroed(), [0; 8], [0]);
    swap_bytes(socket, &GREETING, &mut greeting)?;
    if greeting != GREETING {
        return Err(io::Error::other("the other end does not use Tutti, or the socket held other data"));
    }
    swap_bytes(socket, ours.as_bytes(), theirs.as_mut_bytes())?;
    let is_reachable = theirs != ours && call(&theirs.socket(), Deadline::after(PATIENCE)).is_ok();
    swap_bytes(socket, &[is_reachable.into()], &mut verdict)?;
    if !is_reachable || verdict != [1] {
        return Ok(None);
    }
    if ours.as_bytes() < theirs.as_bytes() { port.accept(PATIENCE) } else { theirs.connect(PATIENCE) }
        .map(Some)
}
