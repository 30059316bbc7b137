//! Telling whether a silent process is stopped, as in a debugger, for a fabric that cannot tell by itself.
//!
//! The process listens, and hangs up on every caller for as long as it runs. While it is stopped, its host still
//! accepts connections, which then stay open. No byte is sent either way.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Once;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tutti_sys::StdioGuard;

use crate::{Address, interfaces, socket};

/// The most callers that one look takes, so that a flood does not keep the thread.
const CALLERS: usize = 256;

/// The newest responder's descriptor. In a child of a fork it would make a process that has ended seem stopped.
static LISTENER: AtomicI32 = AtomicI32::new(-1);

extern "C" fn close_in_child() {
    let descriptor = LISTENER.swap(-1, Relaxed);
    // SAFETY: a child neither uses nor drops its parent's responder.
    unsafe { libc::close(descriptor) };
}

/// What a [`Probe`] calls.
pub struct Responder {
    listener: TcpListener,
    /// Where it listens.
    pub address: Address,
}

impl Responder {
    /// Listens on all interfaces, or at one address.
    pub fn listen(ip: Option<IpAddr>) -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        // SAFETY: the handler makes only a call that is safe after a fork.
        HANDLER.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(close_in_child)) });
        let (listener, address) = interfaces::listen(ip.map(|ip| ip.to_string()).as_deref())?;
        LISTENER.store(listener.as_raw_fd(), Relaxed);
        Ok(Self { listener, address })
    }

    /// Shows those who have called that this process runs.
    pub fn respond(&self) {
        if poll(&mut [PollFd::new(&self.listener, PollFlags::IN)], Some(&Timespec::default())) == Ok(1) {
            let _guard = StdioGuard::hold();
            self.listener.incoming().take(CALLERS).map_while(Result::ok).for_each(drop);
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        _ = LISTENER.compare_exchange(self.listener.as_raw_fd(), -1, Relaxed, Relaxed);
    }
}

/// What a probe has found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// No address leads to the process, or none does yet.
    Nothing,
    /// The process has responded.
    Running,
    /// Its host answers for it, and it has not responded yet.
    Stopped,
}

/// Calls to each address of one responder.
pub struct Probe(Vec<TcpStream>);

impl Probe {
    /// A host that has answered and then falls silent is given up after about `timeout`.
    pub fn start(address: &Address, timeout: Duration) -> Self {
        let call = |address: SocketAddr| -> io::Result<TcpStream> {
            let stream = TcpStream::from(socket::open(address.ip())?);
            socket::configure(&stream, timeout)?;
            match rustix::net::connect(&stream, &address) {
                Ok(()) | Err(Errno::INPROGRESS) => Ok(stream),
                Err(cause) => Err(cause.into()),
            }
        };
        Self(address.candidates(&[], None).into_iter().flat_map(call).collect())
    }

    /// Looks, without waiting.
    pub fn finding(&mut self) -> Finding {
        let mut finding = Finding::Nothing;
        self.0.retain(|stream| {
            match stream.peek(&mut [0]) {
                Ok(0) => finding = finding.max(Finding::Running),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                    finding = if stream.peer_addr().is_ok() { Finding::Stopped } else { finding };
                }
                // It has failed, or a stranger talks.
                _ => return false,
            }
            true
        });
        finding
    }
}
