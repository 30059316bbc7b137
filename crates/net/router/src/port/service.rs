//! Published names. Each is a socket whose address follows from the user and the name, so there is no server
//! to start, and a name goes when its publisher does.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use siphasher::sip128::SipHasher24;
use tutti_sys::socket::unix;

use crate::port::deadline;

/// How long a publisher may take to answer. It is slow only if it has been stopped.
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(30));

/// A name that is published until this is dropped.
pub struct Service {
    listener: Arc<unix::Listener>,
    thread: Option<JoinHandle<()>>,
}

/// A name may be longer than an address, and is nobody else's business. All builds must agree on the hash.
fn address(name: &[u8]) -> String {
    format!("tutti/name/{}/{:032x}", unix::user(), SipHasher24::new().hash(name).as_u128())
}

impl Service {
    /// Publishes a short value, and starts a thread that hands it out.
    pub fn publish(name: &[u8], value: &[u8]) -> io::Result<Self> {
        let address = unix::abstract_address(&address(name))?;
        let listener = Arc::new(unix::Listener::bind(&address).map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => match unix::connect(&address, deadline(Duration::ZERO)) {
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => cause,
                _ => io::Error::other("it is published already"),
            },
            _ => cause,
        })?);
        let (served, answer) = (listener.clone(), [value, b"\0"].concat());
        // It never reads, and the answer fits in a socket's buffer, so no client can hold it up.
        let serve = move || served.serve(|mut client| _ = client.write_all(&answer));
        let thread = tutti_sys::thread::spawn("tutti-name", serve)?;
        Ok(Self { listener, thread: Some(thread) })
    }

    /// The value that a process of this user has published.
    pub fn look_up(name: &[u8]) -> io::Result<Vec<u8>> {
        let mut publisher = unix::connect(&unix::abstract_address(&address(name))?, deadline(TIMEOUT))?;
        let mut answer = Vec::new();
        publisher.set_read_timeout(TIMEOUT)?;
        publisher.read_to_end(&mut answer)?;
        // The terminator tells an empty value from a publisher that has just left.
        if answer.pop() == Some(0) { Ok(answer) } else { Err(ErrorKind::ConnectionRefused.into()) }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.listener.shut_down();
        // The address is free only once the thread has let go of the socket.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_the_same_in_every_build() {
        assert!(super::address(b"ocean").ends_with("/b2e129321bf5698c685a06aa67ca14ad"));
    }
}
