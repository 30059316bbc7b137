//! Hands a segment to other processes of the same user, over an abstract Unix socket.
//!
//! Anyone on the host can connect to such a socket, so both ends check whom they are talking to first.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use crate::trust::{random, require_same_user};

/// Where a porter listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PorterAddress(pub u64);

impl PorterAddress {
    fn socket(self) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("tutti/porter/{:016x}", self.0))
    }

    pub(super) fn fetch(self) -> io::Result<OwnedFd> {
        let porter = UnixStream::connect_addr(&self.socket()?)?;
        require_same_user(&porter)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut extras = RecvAncillaryBuffer::new(&mut space);
        rustix::io::retry_on_intr(|| {
            recvmsg(&porter, &mut [IoSliceMut::new(&mut [0])], &mut extras, RecvFlags::CMSG_CLOEXEC)
        })?;
        let file = extras.drain().find_map(|extra| match extra {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        file.ok_or_else(|| io::Error::other("its owner refused to share it"))
    }
}

pub struct Porter {
    pub address: PorterAddress,
    listener: UnixListener,
}

impl Porter {
    pub fn open() -> io::Result<Self> {
        let address = PorterAddress(random());
        Ok(Self { address, listener: UnixListener::bind_addr(&address.socket()?)? })
    }

    /// Serves for ever. Accepting fails while descriptors run short, which passes.
    pub fn serve_all(self, file: OwnedFd) {
        loop {
            if self.serve_one(file.as_fd()).is_err() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }

    /// Waits until one caller has been served. A caller's failure is its own affair.
    pub fn serve_one(&self, file: BorrowedFd) -> io::Result<()> {
        while serve(&self.listener.accept()?.0, file).is_err() {}
        Ok(())
    }
}

fn serve(caller: &UnixStream, file: BorrowedFd) -> io::Result<()> {
    require_same_user(caller)?;
    let (files, mut space) = ([file], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut extras = SendAncillaryBuffer::new(&mut space);
    extras.push(SendAncillaryMessage::ScmRights(&files));
    sendmsg(caller, &[IoSlice::new(&[0])], &mut extras, SendFlags::NOSIGNAL)?;
    Ok(())
}
