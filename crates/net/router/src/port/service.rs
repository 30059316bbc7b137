//! Published names. Each is a socket whose address follows from the user and the name, so there is no server
//! to start, and a name goes when its publisher does.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::thread::{JoinHandle, sleep};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::process::geteuid;
use siphasher::sip128::SipHasher24;

use crate::port::socket::{Deadline, Door, call};

/// How long a publisher may take to answer. It is slow only if it has been stopped.
const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

/// The pause when the process is out of descriptors.
const RESPITE: Duration = Duration::from_millis(10);

/// A name that is published until this is dropped.
pub struct Service {
    door: Arc<Door>,
    clerk: Option<JoinHandle<()>>,
}

/// A name may be longer than an address, and is nobody else's business. All builds must agree on the hash.
fn address(name: &[u8]) -> String {
    format!("tutti/name/{}/{:032x}", geteuid().as_raw(), SipHasher24::new().hash(name).as_u128())
}

impl Service {
    /// Publishes a short value, and starts a thread that hands it out.
    pub fn publish(name: &[u8], value: &[u8]) -> io::Result<Self> {
        let door = Arc::new(Door::open(&address(name)).map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => match call(&address(name), Deadline::after(Some(Duration::ZERO))) {
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => cause,
                _ => io::Error::other("it is published already"),
            },
            _ => cause,
        })?);
        let (served, answer) = (door.clone(), [value, b"\0"].concat());
        let clerk = tutti_sys::thread::spawn("tutti-name", move || serve(&served, &answer))?;
        Ok(Self { door, clerk: Some(clerk) })
    }

    /// The value that a process of this user has published.
    pub fn look_up(name: &[u8]) -> io::Result<Vec<u8>> {
        let mut publisher = call(&address(name), Deadline::after(PATIENCE))?;
        let mut answer = Vec::new();
        publisher.set_read_timeout(PATIENCE)?;
        publisher.read_to_end(&mut answer)?;
        // The terminator tells an empty value from a publisher that has just left.
        if answer.pop() == Some(0) { Ok(answer) } else { Err(ErrorKind::ConnectionRefused.into()) }
    }
}

/// It never reads, and the answer fits in a socket's buffer, so no caller can hold it up.
fn serve(door: &Door, answer: &[u8]) {
    let mut bell = [PollFd::new(&door.0, PollFlags::IN)];
    while Deadline::NEVER.poll(&mut bell).is_ok() && !bell[0].revents().contains(PollFlags::HUP) {
        match door.admit() {
            Ok(caller) => _ = caller.map(|mut caller| caller.write_all(answer)),
            Err(_) => sleep(RESPITE),
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.door.close();
        // The address is free only once the thread has let go of the socket.
        let _ = self.clerk.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_the_same_in_every_build() {
        assert!(super::address(b"ocean").ends_with("/b2e129321bf5698c685a06aa67ca14ad"));
    }
}
