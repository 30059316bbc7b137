//! Accepting and connecting. A client proves the port's secret, the server sends a welcome, and the client a
//! confirmation. So a client that has given up in the meantime costs the server nothing.
//!
//! On one machine they use a Unix socket, and must be of one user. Otherwise they use TCP.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use tutti_settings::Settings;
use tutti_tcp::Gate;
use tutti_transport::trust::{Secret, random};
use zerocopy::IntoBytes;

use crate::port::line::swap_bytes;
use crate::port::name::{party, socket};
use crate::port::socket::{Deadline, Door, call};
use crate::port::{Line, PortName};

/// How many callers may keep silent at once. Beyond that the oldest is dropped.
const MAX_SILENT: usize = 32;

/// How long a client that knows the secret may take to confirm.
const PATIENCE: Duration = Duration::from_secs(10);

/// The pause before a client that was dropped calls again.
const REDIAL: Duration = Duration::from_millis(10);

fn own(stream: Arc<TcpStream>) -> OwnedFd {
    Arc::into_inner(stream).expect("a port's gate keeps no share").into()
}

/// A place where clients queue until they are accepted.
pub struct Port {
    name: PortName,
    door: Door,
    gate: Gate,
}

impl Port {
    /// Opens one under a new name.
    pub fn open(settings: &Settings) -> io::Result<Self> {
        let (number, secret) = (random(), Secret::random());
        let (gate, address) = Gate::listening(
            party(number),
            secret,
            settings.interface.as_deref(),
            settings.link_timeout,
            |_, _| (),
        )?;
        Ok(Self { door: Door::open(&socket(number))?, gate, name: PortName { number, secret, address } })
    }

    /// Its name.
    pub fn name(&self) -> &PortName {
        &self.name
    }

    /// Waits for a client. Callers that say nothing, or the wrong thing, hold nobody up.
    pub fn accept(&self, timeout: Option<Duration>) -> io::Result<Line> {
        let (deadline, mut silent) = (Deadline::after(timeout), VecDeque::<UnixStream>::new());
        loop {
            let sockets = silent.iter().map(AsFd::as_fd).chain([self.door.0.as_fd(), self.gate.as_fd()]);
            let mut sockets: Vec<_> = sockets.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
            deadline.poll(&mut sockets)?;
            if sockets[silent.len()].revents().contains(PollFlags::HUP) {
                return Err(io::Error::other("the port has been closed"));
            }
            let leader = sockets.iter().position(|socket| !socket.revents().is_empty());
            let client: Option<OwnedFd> = if let Some(caller) = leader.and_then(|place| silent.remove(place))
            {
                self.knows_secret(&caller).then(|| caller.into())
            } else if let Some((who, stream)) = self.gate.take_news() {
                self.gate.forget(who);
                stream.ok().map(own)
            } else if let Some(caller) = self.door.admit()? {
                silent.push_back(caller);
                silent.drain(..silent.len().saturating_sub(MAX_SILENT));
                continue;
            } else {
                None
            };
            let patience = Deadline::after(Some(PATIENCE));
            if let Some(client) = client.filter(|it| swap_bytes(it.as_fd(), &[1], &mut [0], patience).is_ok())
            {
                return Ok(Line(client));
            }
            deadline.check()?;
        }
    }

    fn knows_secret(&self, mut caller: &UnixStream) -> bool {
        let mut secret = [0; size_of::<Secret>()];
        caller.read(&mut secret).is_ok_and(|len| secret[..len] == *self.name.secret.as_bytes())
    }

    /// Turns clients away, and fails any accept that other threads wait in.
    pub fn close(&self) {
        self.door.close();
    }
}

impl PortName {
    /// Waits until the port's owner accepts this process.
    pub fn connect(&self, settings: &Settings, timeout: Option<Duration>) -> io::Result<Line> {
        let deadline = Deadline::after(timeout);
        loop {
            let server = self.call(settings, deadline)?;
            let swap = |ours: &[u8], theirs: &mut [u8]| swap_bytes(server.as_fd(), ours, theirs, deadline);
            // A client that was stopped finds the welcome of a server that has long since hung up.
            let is_open = || {
                let mut hang_up = [PollFd::new(&server, PollFlags::RDHUP)];
                Deadline::after(Some(Duration::ZERO)).poll(&mut hang_up).is_err()
            };
            if swap(&[], &mut [0]).is_ok() && is_open() && swap(&[1], &mut []).is_ok() {
                return Ok(Line(server));
            }
            // An accept that ends drops those whom it has not heard yet.
            deadline.check()?;
            sleep(REDIAL);
        }
    }

    /// Joins the port's queue.
    pub(crate) fn call(&self, settings: &Settings, deadline: Deadline) -> io::Result<OwnedFd> {
        match call(&socket(self.number), deadline) {
            Ok(mut server) => {
                // If it has hung up already, the wait for a welcome will tell.
                let _ = server.write_all(self.secret.as_bytes());
                Ok(server.into())
            }
            Err(cause) if cause.kind() == io::ErrorKind::ConnectionRefused && !self.address.is_here() => {
                let gate = Gate::outgoing(party(random()), settings.link_timeout)?;
                gate.dial(party(self.number), self.secret, self.address.clone());
                loop {
                    deadline.poll(&mut [PollFd::new(&gate, PollFlags::IN)])?;
                    if let Some((_, stream)) = gate.take_news() {
                        return stream.map(own).map_err(io::Error::other);
                    }
                }
            }
            Err(cause) => Err(cause),
        }
    }
}
