//! Unix sockets: passing descriptors, and talking only to processes of this user.
//!
//! Anyone on the host can reach an abstract address, or take a free one. So [`Listener`] and [`connect`] ask the kernel
//! who the other end is before a byte moves.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::io::{Errno, retry_on_intr};
/// Has the kernel say who has sent what a socket receives: see [`Received::sender`].
pub use rustix::net::sockopt::set_socket_passcred;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::{Pid, geteuid};

use crate::StdioGuard;
use crate::poll::{self, PollFd, PollFlags};

/// Room for the sender's credentials and two descriptors.
const CONTROL: usize = rustix::cmsg_space!(ScmCredentials(1), ScmRights(2));

/// Sends bytes with at most two descriptors, and tells how many bytes the socket took.
pub fn send(socket: impl AsFd, bytes: &[u8], descriptors: &[BorrowedFd]) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); CONTROL];
    let mut control = SendAncillaryBuffer::new(&mut space);
    assert!(descriptors.is_empty() || control.push(SendAncillaryMessage::ScmRights(descriptors)));
    Ok(retry_on_intr(|| net::sendmsg(&socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL))?)
}

/// What one call of [`receive`] has got.
pub struct Received {
    /// How many bytes, which is 0 at the end of the stream.
    pub len: usize,
    /// Those for which this process had a number left.
    pub descriptors: Vec<OwnedFd>,
    /// The process that sent the bytes, after [`set_socket_passcred`].
    pub sender: Option<Pid>,
}

/// Receives bytes and what came with them. Unless it `may_wait`, it gives `WouldBlock` even on a blocking socket.
pub fn receive(socket: impl AsFd, into: &mut [u8], may_wait: bool) -> io::Result<Received> {
    let mut space = [MaybeUninit::uninit(); CONTROL];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | if may_wait { RecvFlags::empty() } else { RecvFlags::DONTWAIT };
    let len =
        retry_on_intr(|| net::recvmsg(&socket, &mut [IoSliceMut::new(into)], &mut control, flags))?.bytes;
    let mut received = Received { len, descriptors: Vec::new(), sender: None };
    for message in control.drain() {
        match message {
            RecvAncillaryMessage::ScmRights(descriptors) => received.descriptors.extend(descriptors),
            RecvAncillaryMessage::ScmCredentials(credentials) => received.sender = Some(credentials.pid),
            _ => {}
        }
    }
    Ok(received)
}

/// Whether a socket was made in another network namespace than this process's, as far as the kernel tells.
pub fn is_from_another_network(socket: BorrowedFd) -> bool {
    // SAFETY: the option is an integer.
    let namespace = |fd| unsafe { super::option::<u64>(fd, libc::SOL_SOCKET, libc::SO_NETNS_COOKIE) }.ok();
    UnixDatagram::unbound().as_ref().is_ok_and(|own| namespace(own.as_fd()) != namespace(socket))
}

/// The user as whom this process runs.
pub fn user() -> u32 {
    geteuid().as_raw()
}

fn require_same_user(stream: UnixStream) -> io::Result<UnixStream> {
    // SAFETY: the struct is all integers. Rustix's own cannot hold the process id 0 of a peer in another namespace.
    let theirs = unsafe { super::option::<libc::ucred>(&stream, libc::SOL_SOCKET, libc::SO_PEERCRED) }?.uid;
    if theirs != user() {
        let message = format!("the other process belongs to user {theirs}, not {}", user());
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    Ok(stream)
}

/// An address that leaves no file.
pub fn abstract_address(name: &str) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(name)
}

/// Connects to a listener of this user. That waits only while the listener's backlog is full.
pub fn connect(address: &SocketAddr, deadline: Option<Instant>) -> io::Result<UnixStream> {
    let address = match address.as_pathname() {
        Some(path) => SocketAddrUnix::new(path)?,
        None => SocketAddrUnix::new_abstract_name(address.as_abstract_name().unwrap_or_default())?,
    };
    let guard = StdioGuard::hold();
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    drop(guard);
    let stream = UnixStream::from(socket);
    loop {
        let left = |end: Instant| end.saturating_duration_since(Instant::now()).max(Duration::from_millis(1));
        stream.set_write_timeout(deadline.map(left))?;
        match net::connect(&stream, &address) {
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => return Err(Errno::TIMEDOUT.into()),
            result => break result?,
        }
    }
    stream.set_write_timeout(None)?;
    require_same_user(stream)
}

/// A listening socket that never blocks, and accepts only this user. Several processes may share one.
pub struct Listener(pub UnixListener);

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Listener {
    /// Takes an address.
    pub fn bind(address: &SocketAddr) -> io::Result<Self> {
        let _guard = StdioGuard::hold();
        let listener = UnixListener::bind_addr(address)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// The next client, if there is one and it is this user's.
    pub fn accept(&self) -> io::Result<Option<UnixStream>> {
        let _guard = StdioGuard::hold();
        match self.0.accept() {
            Ok((client, _)) => Ok(require_same_user(client).ok()),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    /// Answers each client, until some process calls [`Self::shut_down`].
    pub fn serve(&self, answer: impl Fn(UnixStream)) {
        let mut ready = [PollFd::new(&self.0, PollFlags::IN)];
        while !poll::sleep(&mut ready, None) || !ready[0].revents().contains(PollFlags::HUP) {
            match self.accept() {
                Ok(client) => client.into_iter().for_each(&answer),
                // Descriptors have run short, which may pass.
                Err(_) => sleep(Duration::from_millis(2)),
            }
        }
    }

    /// Refuses all further clients, even if a fork holds the socket too, and shows a hang-up to `poll`.
    pub fn shut_down(&self) {
        // This fails only for what is not a socket.
        _ = net::shutdown(&self.0, net::Shutdown::Both);
    }
}
