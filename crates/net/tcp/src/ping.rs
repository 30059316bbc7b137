//! Telling whether a silent process is stopped, as in a debugger, for a fabric that cannot tell by itself.
//!
//! The process listens, and hangs up on every client for as long as it runs. While it is stopped, its host still
//! accepts connections, which then stay open. No byte is sent either way.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::time::Duration;

use tutti_sys::poll::is_readable;
use tutti_sys::socket::{CloseOnFork, tcp};

use crate::{Address, interfaces};

/// The most pings that are answered at a time, so that a flood does not keep the thread.
const BATCH: usize = 256;

/// What a [`Ping`] connects to.
pub struct PingListener {
    listener: CloseOnFork<TcpListener>,
    /// Where it listens.
    pub address: Address,
}

impl PingListener {
    /// Listens on all interfaces, or at one address.
    pub fn open(ip: Option<IpAddr>) -> io::Result<Self> {
        let (listener, address) = interfaces::listen(ip.map(|ip| ip.to_string()).as_deref())?;
        Ok(Self { listener, address })
    }

    /// Shows those who have connected that this process runs.
    pub fn respond(&self) {
        if is_readable(&self.listener.0) {
            (0..BATCH).map_while(|_| tcp::accept(&self.listener.0).ok()).for_each(drop);
        }
    }
}

/// What a ping has found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liveness {
    /// No address leads to the process, or none does yet.
    Unknown,
    /// The process has responded.
    Running,
    /// Its host answers for it, and it has not responded yet.
    Stopped,
}

/// Connections to each address of one listener.
pub struct Ping(Vec<TcpStream>);

impl Ping {
    /// A host that has answered and then falls silent is given up after about `timeout`.
    pub fn start(address: &Address, timeout: Duration) -> Self {
        let streams = address.candidates(&[], None).into_iter().flat_map(tcp::connect);
        Self(streams.filter(|stream| tcp::configure(stream, timeout).is_ok()).collect())
    }

    /// Looks, without waiting.
    pub fn liveness(&mut self) -> Liveness {
        let mut found = Liveness::Unknown;
        self.0.retain(|stream| {
            match stream.peek(&mut [0]) {
                Ok(0) => found = found.max(Liveness::Running),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                    found = if stream.peer_addr().is_ok() { Liveness::Stopped } else { found };
                }
                // It has failed, or some other server talks.
                _ => return false,
            }
            true
        });
        found
    }
}
