//! Getting a connection from a socket that a program has connected itself.
//!
//! Anyone may be at the other end of that socket, so it carries only two ports' names and whether they work.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use tutti_settings::Settings;
use tutti_sys::socket::is_stream;

use crate::port::connection::exchange_bytes;
use crate::port::{Port, PortConnection, PortName, deadline};

const MAGIC: [u8; 8] = *b"tutti/1\n";

/// How long the other end may take to do what it has just agreed to.
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(30));

/// A connection to the process at the other end, which calls this too; or none, on both ends, if it is another
/// user's on this machine, or out of reach. Unless there is an error, nothing is left in the socket.
pub fn join(socket: BorrowedFd, settings: &Settings) -> io::Result<Option<PortConnection>> {
    if !is_stream(socket)? {
        return Err(io::Error::other("it is not a stream socket"));
    }
    let exchange = |ours: &[u8], theirs: &mut [u8]| exchange_bytes(socket, ours, theirs, None);
    let (port, mut theirs, mut magic, mut agrees) =
        (Port::open(settings)?, [0; PortName::MAX_LEN], [0; 8], [0]);
    exchange(&MAGIC, &mut magic)?;
    if magic != MAGIC {
        return Err(io::Error::other("the other end does not use Tutti, or the socket held other data"));
    }
    exchange(format!("{:1$}", port.name().to_string(), PortName::MAX_LEN).as_bytes(), &mut theirs)?;
    let is_reachable =
        |name: &PortName| name != port.name() && name.enqueue(settings, deadline(TIMEOUT)).is_ok();
    let theirs = PortName::parse(&theirs).filter(is_reachable);
    exchange(&[theirs.is_some().into()], &mut agrees)?;
    let Some(theirs) = theirs.filter(|_| agrees == [1]) else { return Ok(None) };
    if port.name().number < theirs.number { port.accept(TIMEOUT) } else { theirs.connect(settings, TIMEOUT) }
        .map(Some)
}
