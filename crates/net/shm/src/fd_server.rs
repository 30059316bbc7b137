//! Hands a segment to other processes of the same user, over an abstract Unix socket: to other jobs, and to a
//! job's own ranks if their launcher will not. Ranks with network namespaces of their own use a socket in
//! `/dev/shm` for that, which the last of them removes.
//!
//! Anyone on the host can connect to such a socket, so both ends check whom they are talking to first.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, Shutdown, recvmsg, sendmsg, shutdown,
};
use tutti_sys::StdioGuard;

use tutti_transport::trust::require_same_user;

/// The pause before another try, while an fd server starts or ends, or descriptors run short.
const RESPITE: Duration = Duration::from_millis(1);

const FOLDER: &str = "/dev/shm";

/// Where an fd server listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FdServerAddress(pub u64);

impl FdServerAddress {
    fn socket(self) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("tutti/fd-server/{:016x}", self.0))
    }

    pub(crate) fn fetch(self) -> io::Result<(OwnedFd, FdServer)> {
        let _guard = StdioGuard::hold();
        FdServer::hear(&UnixStream::connect_addr(&self.socket()?)?)
    }

    /// Fetches the segment that is served here, or else takes the address, so that the caller's own is the one.
    pub(crate) fn fetch_or_take(self, has_own_network: bool) -> io::Result<(Option<OwnedFd>, FdServer)> {
        let attempt = if has_own_network { Self::try_in_folder } else { Self::try_abstract };
        loop {
            match attempt(self) {
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset) =>
                {
                    std::thread::sleep(RESPITE);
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
        let Ok(fd_server) = UnixStream::connect(&path) else {
            _ = fs::remove_file(&path);
            return Ok((None, FdServer::bind(&SocketAddr::from_pathname(path)?)?));
        };
        drop(folder);
        FdServer::hear(&fd_server).map(|(file, fd_server)| (Some(file), fd_server))
    }
}

/// A listening socket. Several processes may serve on it, so that it outlasts any one of them.
pub struct FdServer(UnixListener);

impl FdServer {
    pub fn open(address: FdServerAddress) -> io::Result<Self> {
        Self::bind(&address.socket()?)
    }

    fn bind(address: &SocketAddr) -> io::Result<Self> {
        let _guard = StdioGuard::hold();
        let listener = UnixListener::bind_addr(address)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// Takes what an fd server sends: the segment, and a share in its socket.
    fn hear(fd_server: &UnixStream) -> io::Result<(OwnedFd, Self)> {
        require_same_user(fd_server)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut extras = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            recvmsg(fd_server, &mut [IoSliceMut::new(&mut [0])], &mut extras, RecvFlags::CMSG_CLOEXEC)
        })?;
        if received.bytes == 0 {
            return Err(io::Error::new(ErrorKind::ConnectionReset, "its owner has hung up"));
        }
        let files = extras.drain().find_map(|extra| match extra {
            RecvAncillaryMessage::ScmRights(mut files) => files.next().zip(files.next()),
            _ => None,
        });
        let (file, listener) =
            files.ok_or_else(|| io::Error::other("no descriptor is left for it; see `ulimit -n`"))?;
        Ok((file, Self(listener.into())))
    }

    /// Starts a thread that serves until some process closes the socket.
    pub fn start(self, file: BorrowedFd<'static>) -> io::Result<()> {
        let work = move || {
            let mut ready = [PollFd::new(&self.0, PollFlags::IN)];
            while poll(&mut ready, None).is_err() || !ready[0].revents().contains(PollFlags::HUP) {
                // A caller's failure is its own affair.
                if self.serve(file).is_err_and(|cause| cause.kind() != ErrorKind::WouldBlock) {
                    std::thread::sleep(RESPITE);
                }
            }
        };
        tutti_sys::thread::spawn("tutti-fd-server", work).map(drop)
    }

    /// Ends the threads of all processes that serve on it.
    pub fn close(self) -> io::Result<()> {
        // Another of them may be doing the same.
        _ = self.0.local_addr()?.as_pathname().map(fs::remove_file);
        Ok(shutdown(&self.0, Shutdown::Both)?)
    }

    fn serve(&self, file: BorrowedFd) -> io::Result<()> {
        let _guard = StdioGuard::hold();
        let (caller, _) = self.0.accept()?;
        require_same_user(&caller)?;
        let (files, mut space) =
            ([file, self.0.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
        let mut extras = SendAncillaryBuffer::new(&mut space);
        extras.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(&caller, &[IoSlice::new(&[0])], &mut extras, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}
