//! Hands a segment to other processes of the same user, over an abstract Unix socket: to other jobs, and to a
//! job's own ranks if their launcher will not. Ranks with network namespaces of their own use a socket in
//! `/dev/shm` for that, which the last of them removes.
//!
//! Anyone on the host can connect to such a socket, so both ends check whom they are talking to first.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use tutti_sys::StdioGuard;
use tutti_sys::socket::unix::{self, Listener};

/// The pause before another try, while a server starts or ends.
const RETRY_PAUSE: Duration = Duration::from_millis(1);

const FOLDER: &str = "/dev/shm";

/// Where an fd server listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FdServerAddress(pub u64);

impl FdServerAddress {
    fn socket(self) -> io::Result<SocketAddr> {
        unix::abstract_address(&format!("tutti/fd-server/{:016x}", self.0))
    }

    pub(crate) fn fetch(self) -> io::Result<(OwnedFd, FdServer)> {
        FdServer::receive(&unix::connect(&self.socket()?, None)?)
    }

    /// Fetches the segment that is served here, or else takes the address, so that the caller's own is the one.
    pub(crate) fn fetch_or_take(self, has_own_network: bool) -> io::Result<(Option<OwnedFd>, FdServer)> {
        let attempt = if has_own_network { Self::try_in_folder } else { Self::try_abstract };
        loop {
            match attempt(self) {
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset) =>
                {
                    std::thread::sleep(RETRY_PAUSE);
                }
                result => return result,
            }
        }
    }

    fn try_abstract(self) -> io::Result<(Option<OwnedFd>, FdServer)> {
        match FdServer::open(self) {
            Err(cause) if cause.kind() == ErrorKind::AddrInUse => {
                self.fetch().map(|(file, fd_server)| (Some(file), fd_server))
            }
            fd_server => Ok((None, fd_server?)),
        }
    }

    /// A file outlasts its socket, so the folder is locked while a dead one is replaced.
    fn try_in_folder(self) -> io::Result<(Option<OwnedFd>, FdServer)> {
        let (path, folder) = (format!("{FOLDER}/tutti-{:016x}", self.0), File::open(FOLDER)?);
        folder.lock()?;
        let address = SocketAddr::from_pathname(&path)?;
        let server = match unix::connect(&address, None) {
            Err(cause) if cause.kind() != ErrorKind::PermissionDenied => {
                _ = fs::remove_file(&path);
                return Ok((None, FdServer(Listener::bind(&address)?)));
            }
            server => server?,
        };
        drop(folder);
        FdServer::receive(&server).map(|(file, fd_server)| (Some(file), fd_server))
    }
}

/// A listening socket. Several processes may serve on it, so that it outlasts any one of them.
pub struct FdServer(Listener);

impl FdServer {
    pub fn open(address: FdServerAddress) -> io::Result<Self> {
        Listener::bind(&address.socket()?).map(Self)
    }

    /// Takes what a server sends: the segment, and a share in its socket.
    fn receive(server: &UnixStream) -> io::Result<(OwnedFd, Self)> {
        let _guard = StdioGuard::hold();
        let received = unix::receive(server, &mut [0], true)?;
        if received.len == 0 {
            return Err(io::Error::new(ErrorKind::ConnectionReset, "its owner has hung up"));
        }
        let lacking = |_| io::Error::other("no descriptor is left for it; see `ulimit -n`");
        let [file, listener] = received.descriptors.try_into().map_err(lacking)?;
        Ok((file, Self(Listener(listener.into()))))
    }

    /// Starts a thread that serves until some process closes the socket. A client's failure is its own affair.
    pub fn start(self, file: &'static File) -> io::Result<()> {
        let work =
            move || self.0.serve(|client| _ = unix::send(client, &[0], &[file.as_fd(), self.0.0.as_fd()]));
        tutti_sys::thread::spawn("tutti-fd-server", work).map(drop)
    }

    /// Ends the threads of all processes that serve on it.
    pub fn close(self) -> io::Result<()> {
        // Another of them may be doing the same.
        _ = self.0.0.local_addr()?.as_pathname().map(fs::remove_file);
        self.0.shut_down();
        Ok(())
    }
}
