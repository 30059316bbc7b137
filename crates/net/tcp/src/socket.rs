//! A connection that never blocks or raises SIGPIPE, and that can tell when its link has been cut.

mod forks;

use std::io::{self, IoSlice, Read, Write};
use std::net::{IpAddr, Shutdown, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

pub use forks::CloseOnFork;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};
use tutti_sys::StdioGuard;

/// How many unanswered probes end an idle connection.
const PROBES: u32 = 4;

/// A new socket of the right family for an address.
pub fn open(ip: IpAddr) -> io::Result<OwnedFd> {
    let _guard = StdioGuard::hold();
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    Ok(net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?)
}

/// What a call that must not block has moved: `None` if it would have had to wait.
pub fn moved(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
        Ok(len) => Ok(Some(len)),
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(None),
        Err(cause) => Err(cause),
    }
}

/// Has a connection send at once and, while it is idle, end after about `timeout` of silence.
pub fn configure(stream: &TcpStream, timeout: Duration) -> io::Result<()> {
    let seconds = |time: Duration| time.clamp(Duration::from_secs(1), Duration::from_secs(i16::MAX as u64));
    stream.set_nodelay(true)?;
    if stream.peer_addr().is_ok_and(|peer| {
        peer.ip().is_loopback() || stream.local_addr().is_ok_and(|own| own.ip() == peer.ip())
    }) {
        // Within a host nothing is congested, and the pacing of BBR only costs. Any user may choose Reno, unless the
        // administrator has forbidden that.
        let _ = sockopt::set_tcp_congestion(stream, "reno");
    }
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, seconds(timeout / 2))?;
    sockopt::set_tcp_keepintvl(stream, seconds(timeout / 2 / PROBES))?;
    Ok(sockopt::set_tcp_keepcnt(stream, PROBES)?)
}

/// How long the other host has left the kernel's retries unanswered.
///
/// `TCP_USER_TIMEOUT` will not do for this: it also ends a connection whose reader merely computes for long.
pub fn silence(stream: impl AsFd) -> Duration {
    let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: the struct is all integers, and the pointer and the length are its own.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(
            stream.as_fd().as_raw_fd(),
            libc::SOL_TCP,
            libc::TCP_INFO,
            (&raw mut info).cast(),
            &mut len,
        );
        info
    };
    let is_retrying = info.tcpi_retransmits > 1 || info.tcpi_probes > 1;
    Duration::from_millis(if is_retrying { info.tcpi_last_ack_recv.into() } else { 0 })
}

#[derive(Clone)]
pub struct Socket(Arc<TcpStream>);

impl Socket {
    pub fn new(stream: Arc<TcpStream>) -> Self {
        Self(stream)
    }

    /// Ends it for both readers, which still get what has arrived.
    pub fn shut_down(&self) {
        // This fails only if it has ended already.
        let _ = self.0.shutdown(Shutdown::Both);
    }

    /// The bytes that the other host has not acknowledged.
    pub fn unacknowledged(&self) -> usize {
        let mut bytes: libc::c_int = 0;
        // SAFETY: this request writes one `int`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) };
        bytes as usize
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Read for Socket {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        Ok(net::recv(&self.0, into, RecvFlags::empty())?.0)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(net::send(&self.0, bytes, SendFlags::NOSIGNAL)?)
    }

    fn write_vectored(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        Ok(net::sendmsg(&self.0, parts, &mut Default::default(), SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
