//! Accepting and connecting. A client proves the port's secret, the server accepts it, and the client
//! confirms. So a client that has given up in the meantime costs the server nothing.
//!
//! On one machine they use a Unix socket, and must be of one user. Otherwise they use TCP.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use tutti_settings::Settings;
use tutti_sys::poll::{self, PollFd, PollFlags};
use tutti_sys::random;
use tutti_sys::socket::unix;
use tutti_tcp::ConnectionManager;
use tutti_transport::Secret;
use zerocopy::IntoBytes;

use crate::port::connection::exchange_bytes;
use crate::port::name::{process_id, unix_address};
use crate::port::{PortConnection, PortName, deadline, wait};

/// How many clients may keep silent at once. Beyond that the oldest is dropped.
const MAX_SILENT: usize = 32;

/// How long a client that knows the secret may take to confirm.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The pause before a client that was dropped tries again.
const RETRY_DELAY: Duration = Duration::from_millis(10);

fn own(stream: Arc<TcpStream>) -> OwnedFd {
    Arc::into_inner(stream).expect("a port's manager keeps no share").into()
}

fn check(deadline: Option<Instant>) -> io::Result<()> {
    if deadline.is_some_and(|end| end <= Instant::now()) {
        Err(io::ErrorKind::TimedOut.into())
    } else {
        Ok(())
    }
}

/// A place where clients queue until they are accepted.
pub struct Port {
    name: PortName,
    listener: unix::Listener,
    manager: ConnectionManager,
}

impl Port {
    /// Opens one under a new name.
    pub fn open(settings: &Settings) -> io::Result<Self> {
        let (number, secret) = (random(), Secret::random());
        let (interface, timeout) = (settings.interface.as_deref(), settings.link_timeout);
        let (manager, address) =
            ConnectionManager::listening(process_id(number), secret, interface, timeout, |_, _| ())?;
        let listener = unix::Listener::bind(&unix_address(number)?)?;
        Ok(Self { listener, manager, name: PortName { number, secret, address } })
    }

    /// Its name.
    pub fn name(&self) -> &PortName {
        &self.name
    }

    /// Waits for a client. Clients that say nothing, or the wrong thing, hold nobody up.
    pub fn accept(&self, timeout: Option<Duration>) -> io::Result<PortConnection> {
        let (end, mut silent) = (deadline(timeout), VecDeque::<UnixStream>::new());
        loop {
            let sockets =
                silent.iter().map(AsFd::as_fd).chain([self.listener.0.as_fd(), self.manager.as_fd()]);
            let mut sockets: Vec<_> = sockets.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
            wait(&mut sockets, end)?;
            if sockets[silent.len()].revents().contains(PollFlags::HUP) {
                return Err(io::Error::other("the port has been closed"));
            }
            let first = sockets.iter().position(|socket| !socket.revents().is_empty());
            let client: Option<OwnedFd> = if let Some(client) = first.and_then(|place| silent.remove(place)) {
                self.knows_secret(&client).then(|| client.into())
            } else if let Some((who, stream)) = self.manager.take_event() {
                self.manager.forget(who);
                stream.ok().map(own)
            } else if let Some(client) = self.listener.accept()? {
                silent.push_back(client);
                silent.drain(..silent.len().saturating_sub(MAX_SILENT));
                continue;
            } else {
                None
            };
            let confirms =
                |client: &OwnedFd| exchange_bytes(client.as_fd(), &[1], &mut [0], deadline(TIMEOUT)).is_ok();
            if let Some(client) = client.filter(confirms) {
                return Ok(PortConnection(client));
            }
            check(end)?;
        }
    }

    fn knows_secret(&self, mut client: &UnixStream) -> bool {
        let mut secret = [0; size_of::<Secret>()];
        client.read(&mut secret).is_ok_and(|len| secret[..len] == *self.name.secret.as_bytes())
    }

    /// Turns clients away, and fails any accept that other threads wait in.
    pub fn close(&self) {
        self.listener.shut_down();
    }
}

impl PortName {
    /// Waits until the port's owner accepts this process.
    pub fn connect(&self, settings: &Settings, timeout: Option<Duration>) -> io::Result<PortConnection> {
        let deadline = deadline(timeout);
        loop {
            let server = self.enqueue(settings, deadline)?;
            let exchange =
                |ours: &[u8], theirs: &mut [u8]| exchange_bytes(server.as_fd(), ours, theirs, deadline);
            // A client that was stopped finds itself accepted by a server that has long since hung up.
            let is_open =
                || !poll::sleep(&mut [PollFd::new(&server, PollFlags::RDHUP)], Some(Duration::ZERO));
            if exchange(&[], &mut [0]).is_ok() && is_open() && exchange(&[1], &mut []).is_ok() {
                return Ok(PortConnection(server));
            }
            // An accept that ends drops those whose secret it has not read yet.
            check(deadline)?;
            sleep(RETRY_DELAY);
        }
    }

    /// Joins the port's queue.
    pub(crate) fn enqueue(&self, settings: &Settings, deadline: Option<Instant>) -> io::Result<OwnedFd> {
        match unix::connect(&unix_address(self.number)?, deadline) {
            Ok(mut server) => {
                // If it has hung up already, the wait to be accepted will tell.
                let _ = server.write_all(self.secret.as_bytes());
                Ok(server.into())
            }
            Err(cause) if cause.kind() == io::ErrorKind::ConnectionRefused && !self.address.is_here() => {
                let manager = ConnectionManager::outgoing(process_id(random()), settings.link_timeout)?;
                manager.connect(process_id(self.number), self.secret, self.address.clone());
                loop {
                    wait(&mut [PollFd::new(&manager, PollFlags::IN)], deadline)?;
                    if let Some((_, stream)) = manager.take_event() {
                        return stream.map(own).map_err(io::Error::other);
                    }
                }
            }
            Err(cause) => Err(cause),
        }
    }
}
