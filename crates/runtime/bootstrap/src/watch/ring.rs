//! An idle TCP connection from each host's first rank to the next host's. It ends when that rank does.
//!
//! That rank first sends the job's name, and one byte more once it may exit.

use std::io::Read;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tutti_sys::poll::readable;
use tutti_sys::socket::{CloseOnFork, is_hang_up, tcp, transferred, try_send};
use tutti_sys::{StdioGuard, host};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// One caller is expected. Further ones are left in the backlog.
const MAX_CALLERS: usize = 8;

/// The connections of those who watch this rank, until it may exit.
#[derive(Clone)]
pub(super) struct Callers(Arc<Mutex<Option<Vec<CloseOnFork<TcpStream>>>>>);

impl Callers {
    fn lock(&self) -> MutexGuard<'_, Option<Vec<CloseOnFork<TcpStream>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn dismiss(&self) {
        self.lock().take().into_iter().flatten().for_each(|caller| _ = try_send(&caller.0, b"."));
    }
}

pub(super) struct Ring {
    /// The rank that is watched.
    pub next: u32,
    job: String,
    listener: CloseOnFork<TcpListener>,
    pub callers: Callers,
    /// The connection to `next`, and what has come of it.
    link: Option<(TcpStream, Vec<u8>)>,
}

impl Ring {
    pub fn listen(job: &str, next: u32) -> Option<Self> {
        let listener = tcp::listen_everywhere(0).ok()?;
        Some(Self {
            next,
            job: job.into(),
            listener: CloseOnFork::new(listener),
            callers: Callers(Arc::new(Mutex::new(Some(Vec::new())))),
            link: None,
        })
    }

    pub fn address(&self) -> Option<String> {
        Some(format!("{}:{}", host(), self.listener.0.local_addr().ok()?.port()))
    }

    /// Makes the connections to both neighbours. A failure proves nothing, as a firewall may be the cause.
    pub fn connect(&mut self, address: &str) {
        self.call(address);
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        while !self.has_lost_next() && Instant::now() < deadline {
            let listener =
                self.callers.lock().as_ref().is_some_and(Vec::is_empty).then(|| self.listener.0.as_fd());
            let link = self.link.as_ref().filter(|_| !self.is_connected()).map(|(stream, _)| stream.as_fd());
            if listener.or(link).is_none() || readable([listener, link], Some(deadline)).is_err() {
                return;
            }
        }
    }

    fn call(&mut self, address: &str) {
        let _guard = StdioGuard::hold();
        let mut addresses = address.to_socket_addrs().into_iter().flatten();
        let stream = addresses.find_map(|address| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).ok());
        self.link =
            stream.filter(|stream| stream.set_nonblocking(true).is_ok()).map(|stream| (stream, Vec::new()));
    }

    /// Whether the other end has shown, by the job's name, that it is the rank.
    pub fn is_connected(&self) -> bool {
        self.link.as_ref().is_some_and(|(_, greeting)| greeting == self.job.as_bytes())
    }

    /// Also greets the rank that watches this one.
    pub fn has_lost_next(&mut self) -> bool {
        while let Some(callers) = &mut *self.callers.lock()
            && callers.len() < MAX_CALLERS
            && let Ok(caller) = tcp::accept(&self.listener.0)
        {
            _ = try_send(&caller, self.job.as_bytes());
            callers.push(CloseOnFork::new(caller));
        }
        let Some((stream, greeting)) = &mut self.link else { return false };
        let mut bytes = [0; 256];
        match transferred(stream.read(&mut bytes)) {
            Ok(length) if greeting.len() + length <= self.job.len() => greeting.extend(&bytes[..length]),
            Err(cause) if is_hang_up(&cause) && self.is_connected() => return true,
            _ => self.link = None,
        }
        false
    }
}
