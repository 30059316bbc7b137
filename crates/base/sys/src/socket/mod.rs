//! What `std` lacks for sockets. Nothing here raises SIGPIPE or fails because of a signal, and a new socket is never
//! one of the descriptors 0 to 2.

mod forks;
pub mod tcp;
pub mod unix;

use std::io;
use std::os::fd::{AsFd, AsRawFd};

pub use forks::CloseOnFork;
use rustix::net::{self, RecvFlags, SendFlags, SocketType, sockopt};

/// Sends what a socket takes now, even if it is a blocking one.
#[inline]
pub fn try_send(socket: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    Ok(net::send(socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?)
}

/// Like [`try_send`], from several places.
#[inline]
pub fn try_send_vectored(socket: impl AsFd, parts: &[io::IoSlice]) -> io::Result<usize> {
    Ok(net::sendmsg(socket, parts, &mut Default::default(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?)
}

/// Receives what a socket has now, even if it is a blocking one.
#[inline]
pub fn try_receive(socket: impl AsFd, into: &mut [u8]) -> io::Result<usize> {
    Ok(net::recv(socket, into, RecvFlags::DONTWAIT)?.0)
}

/// How many bytes a call that must not block has moved, which may be none. The end of the stream is an error.
#[inline]
pub fn transferred(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Ok(0) => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the other end has hung up")),
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Ok(0),
        other => other,
    }
}

/// Whether an error means that the other end has closed the connection.
pub fn is_hang_up(cause: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(cause.kind(), UnexpectedEof | ConnectionReset | BrokenPipe)
}

/// Whether a socket carries a stream. It fails for what is no socket.
pub fn is_stream(socket: impl AsFd) -> io::Result<bool> {
    Ok(sockopt::socket_type(socket)? == SocketType::STREAM)
}

/// The names of the kernel's network devices of a class, such as `infiniband`, but for those whose ports are all down.
pub fn active_devices(class: &str) -> Vec<String> {
    use std::fs::{DirEntry, read_dir, read_to_string};
    let is_up = |port: DirEntry| {
        read_to_string(port.path().join("state")).is_ok_and(|state| state.contains("ACTIVE"))
    };
    let is_active =
        |device: &DirEntry| read_dir(device.path().join("ports")).map_or(true, |it| it.flatten().any(is_up));
    let devices = read_dir(format!("/sys/class/{class}")).into_iter().flatten().flatten().filter(is_active);
    let mut names: Vec<_> = devices.map(|device| device.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

/// An option that rustix cannot read. What the kernel does not write is zero.
///
/// # Safety
/// Any bytes are a valid `T`.
unsafe fn option<T>(socket: impl AsFd, level: libc::c_int, name: libc::c_int) -> io::Result<T> {
    // SAFETY: zeros are a valid `T`, and the pointer and the length are those of `value`.
    unsafe {
        let (mut value, mut len) = (std::mem::zeroed::<T>(), size_of::<T>() as libc::socklen_t);
        match libc::getsockopt(socket.as_fd().as_raw_fd(), level, name, (&raw mut value).cast(), &mut len) {
            0 => Ok(value),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
