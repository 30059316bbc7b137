//! Accepting and connecting. A client sends the port's secret, the server a welcome, and the client a
//! confirmation. So a client that has given up in the meantime costs the server nothing.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};

use crate::socket::{Deadline, Door, call};
use crate::{Line, PortName};

/// How many callers may keep silent at once. Beyond that the oldest is dropped.
const MAX_SILENT: usize = 32;

/// How long a client that knows the secret may take to confirm.
const PATIENCE: Duration = Duration::from_secs(10);

/// The pause before a client that was dropped calls again.
const REDIAL: Duration = Duration::from_millis(10);

/// A place where clients queue until they are accepted.
pub struct Port {
    name: PortName,
    door: Door,
}

impl Port {
    /// Opens one under a new name.
    pub fn open() -> io::Result<Self> {
        let name = PortName::random();
        Ok(Self { door: Door::open(&name.socket())?, name })
    }

    /// Its name.
    pub fn name(&self) -> PortName {
        self.name
    }

    /// Waits for a client. Callers that say nothing, or the wrong thing, hold nobody up.
    pub fn accept(&self, timeout: Option<Duration>) -> io::Result<Line> {
        let (deadline, mut silent) = (Deadline::after(timeout), VecDeque::<UnixStream>::new());
        loop {
            let sockets = silent.iter().map(AsFd::as_fd).chain([self.door.0.as_fd()]);
            let mut sockets: Vec<_> = sockets.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)).collect();
            deadline.poll(&mut sockets)?;
            if sockets[silent.len()].revents().contains(PollFlags::HUP) {
                return Err(io::Error::other("the port has been closed"));
            }
            let speaker = sockets.iter().position(|socket| !socket.revents().is_empty());
            if let Some(caller) = speaker.and_then(|place| silent.remove(place)) {
                if self.welcome(&caller) {
                    return Ok(Line(caller));
                }
            } else if let Some(caller) = self.door.admit()? {
                silent.push_back(caller);
                silent.drain(..silent.len().saturating_sub(MAX_SILENT));
                continue;
            }
            deadline.check()?;
        }
    }

    fn welcome(&self, mut caller: &UnixStream) -> bool {
        let (mut secret, deadline) = ([0; 8], Deadline::after(Some(PATIENCE)));
        caller.read(&mut secret).is_ok_and(|len| secret[..len] == self.name.secret.to_le_bytes())
            && caller.write_all(&[1]).is_ok()
            && deadline.poll(&mut [PollFd::new(&caller, PollFlags::IN)]).is_ok()
            && caller.read_exact(&mut [0]).is_ok()
    }

    /// Turns clients away, and fails any accept that other threads wait in.
    pub fn close(&self) {
        self.door.close();
    }
}

impl PortName {
    /// Waits until the port's owner accepts this process.
    pub fn connect(self, timeout: Option<Duration>) -> io::Result<Line> {
        let deadline = Deadline::after(timeout);
        loop {
            let mut server = call(&self.socket(), deadline)?;
            if server.write_all(&self.secret.to_le_bytes()).is_ok() {
                deadline.poll(&mut [PollFd::new(&server, PollFlags::IN)])?;
                if server.read_exact(&mut [0]).and_then(|()| server.write_all(&[1])).is_ok() {
                    return Ok(Line(server));
                }
            }
            // An accept that ends drops those whom it has not heard yet.
            deadline.check()?;
            sleep(REDIAL);
        }
    }
}
