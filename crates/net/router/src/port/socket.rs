//! Abstract Unix sockets, which leave no file. Anyone on the host can reach one, or take a free address, so
//! both ends ask the kernel who the other is before a byte moves.

use std::io::{self, ErrorKind};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, SocketFlags, SocketType, socket_with};
use tutti_sys::StdioGuard;
use tutti_transport::trust::require_same_user;

/// When to give up, if ever.
#[derive(Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    fn left(self) -> Option<Duration> {
        self.0.map(|end| end.saturating_duration_since(Instant::now()))
    }

    pub fn check(self) -> io::Result<()> {
        if self.left() == Some(Duration::ZERO) { Err(ErrorKind::TimedOut.into()) } else { Ok(()) }
    }

    /// Waits until one of the sockets is ready.
    pub fn poll(self, sockets: &mut [PollFd]) -> io::Result<()> {
        let left = || self.left().and_then(|left| Timespec::try_from(left).ok());
        match retry_on_intr(|| poll(sockets, left().as_ref()))? {
            0 => Err(ErrorKind::TimedOut.into()),
            _ => Ok(()),
        }
    }
}

/// A listening socket that admits only this user.
pub struct Door(pub UnixListener);

impl Door {
    pub fn open(address: &str) -> io::Result<Self> {
        let _guard = StdioGuard::hold();
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(address)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// The next caller, if there is one and it is this user's.
    pub fn admit(&self) -> io::Result<Option<UnixStream>> {
        let _guard = StdioGuard::hold();
        match self.0.accept() {
            Ok((caller, _)) => Ok(require_same_user(&caller).is_ok().then_some(caller)),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    /// Refuses all further callers, even if a fork holds the socket too, and shows a hang-up to `poll`.
    pub fn close(&self) {
        // This fails only for what is not a socket.
        let _ = rustix::net::shutdown(&self.0, Shutdown::Both);
    }
}

/// Connects to a [`Door`] of this user. That waits only while the door's queue is full.
pub fn call(address: &str, deadline: Deadline) -> io::Result<UnixStream> {
    let guard = StdioGuard::hold();
    let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    drop(guard);
    let address = SocketAddrUnix::new_abstract_name(address.as_bytes())?;
    let connect = || {
        let left = deadline.left().map(|left| left.max(Duration::from_millis(1)));
        set_socket_timeout(&socket, Timeout::Send, left)?;
        rustix::net::connect(&socket, &address)
    };
    retry_on_intr(connect).map_err(|cause| if cause == Errno::AGAIN { Errno::TIMEDOUT } else { cause })?;
    let stream = UnixStream::from(socket);
    require_same_user(&stream)?;
    stream.set_write_timeout(None)?;
    Ok(stream)
}
