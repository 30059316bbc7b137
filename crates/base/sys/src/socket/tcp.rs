//! TCP sockets that never block.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;
use std::{fs, io};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketFlags, SocketType, sockopt};

use crate::StdioGuard;

/// How many unanswered keepalives end an idle connection.
const KEEPALIVES: u32 = 4;

fn open(ip: IpAddr) -> io::Result<OwnedFd> {
    let _guard = StdioGuard::hold();
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    Ok(net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?)
}

/// Listens on a free port, with the longest backlog. IPv6's unspecified address takes IPv4 too.
pub fn listen(ip: IpAddr) -> io::Result<TcpListener> {
    listen_at(SocketAddr::new(ip, 0))
}

fn listen_at(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = open(address.ip())?;
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    net::bind(&socket, &address)?;
    net::listen(&socket, i32::MAX)?;
    Ok(socket.into())
}

/// The same on all addresses, also where the kernel is built without IPv6. Port 0 stands for any free one.
pub fn listen_everywhere(port: u16) -> io::Result<TcpListener> {
    listen_at((Ipv6Addr::UNSPECIFIED, port).into())
        .or_else(|_| listen_at((Ipv4Addr::UNSPECIFIED, port).into()))
}

/// Takes a connection that waits.
pub fn accept(listener: &TcpListener) -> io::Result<TcpStream> {
    let _guard = StdioGuard::hold();
    Ok(net::accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?.into())
}

/// Starts to connect. The socket is writable once that has succeeded or failed.
pub fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = open(address.ip())?;
    match net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket.into()),
        Err(cause) => Err(cause.into()),
    }
}

/// Has a connection send at once and, while it is idle, end after about `timeout` with no answer.
pub fn configure(stream: &TcpStream, timeout: Duration) -> io::Result<()> {
    let seconds = |time: Duration| time.clamp(Duration::from_secs(1), Duration::from_secs(i16::MAX as u64));
    stream.set_nodelay(true)?;
    if stream.peer_addr().is_ok_and(|peer| {
        peer.ip().is_loopback() || stream.local_addr().is_ok_and(|own| own.ip() == peer.ip())
    }) {
        // Within a host nothing is congested, and the pacing of BBR only costs. Any user may choose Reno, unless the
        // administrator has forbidden that.
        _ = sockopt::set_tcp_congestion(stream, "reno");
    }
    sockopt::set_socket_keepalive(stream, true)?;
    sockopt::set_tcp_keepidle(stream, seconds(timeout / 2))?;
    sockopt::set_tcp_keepintvl(stream, seconds(timeout / 2 / KEEPALIVES))?;
    Ok(sockopt::set_tcp_keepcnt(stream, KEEPALIVES)?)
}

/// How long the other host has left the kernel's retries unanswered.
///
/// `TCP_USER_TIMEOUT` will not do for this: it also ends a connection whose reader merely computes for long.
pub fn unanswered_for(stream: &TcpStream) -> Duration {
    // SAFETY: the struct is all integers.
    let info = unsafe { super::option::<libc::tcp_info>(stream, libc::SOL_TCP, libc::TCP_INFO) };
    let retrying = info.ok().filter(|info| info.tcpi_retransmits > 1 || info.tcpi_probes > 1);
    Duration::from_millis(retrying.map_or(0, |info| info.tcpi_last_ack_recv.into()))
}

/// How many bytes the other host has not acknowledged.
pub fn unacknowledged(stream: &TcpStream) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: this request writes one `int`.
    unsafe { libc::ioctl(stream.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) };
    bytes as usize
}

/// The speed of a network interface in Mbit/s, 0 or less if that is unknown, and none if it is not hardware.
pub fn hardware_speed(interface: &str) -> Option<i64> {
    let speed = || fs::read_to_string(format!("/sys/class/net/{interface}/speed")).ok()?.trim().parse().ok();
    fs::exists(format!("/sys/class/net/{interface}/device")).ok()?.then(|| speed().unwrap_or(0))
}
