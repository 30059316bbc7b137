//! Hands segments to other processes of the same user, over an abstract Unix socket.
//!
//! Anyone on the host can connect to such a socket, so both ends check whom they are talking to first.

use std::collections::HashMap;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};

use crate::JobId;
use crate::trust::require_same_user;

/// How long a caller may take to say which segment it wants.
const PATIENCE: Duration = Duration::from_secs(30);

/// The segments that a porter may hand out.
pub type Stock = Arc<Mutex<HashMap<JobId, OwnedFd>>>;

/// Where a porter listens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PorterAddress(pub u64);

impl PorterAddress {
    fn socket(self) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("tutti/porter/{:016x}", self.0))
    }

    pub(super) fn fetch(self, job: JobId) -> io::Result<OwnedFd> {
        let mut porter = UnixStream::connect_addr(&self.socket()?)?;
        require_same_user(&porter)?;
        porter.write_all(&job.0.to_le_bytes())?;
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
    listener: UnixListener,
    stock: Stock,
}

impl Porter {
    pub fn open(address: PorterAddress, stock: Stock) -> io::Result<Self> {
        Ok(Self { listener: UnixListener::bind_addr(&address.socket()?)?, stock })
    }

    /// Serves for ever. Accepting fails while descriptors run short, which passes.
    pub fn serve_all(self) {
        loop {
            if self.serve_one().is_err() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }

    /// Waits until one caller has been served. A caller's failure is its own affair.
    pub fn serve_one(&self) -> io::Result<()> {
        while self.serve(self.listener.accept()?.0).is_err() {}
        Ok(())
    }

    fn serve(&self, mut caller: UnixStream) -> io::Result<()> {
        require_same_user(&caller)?;
        let mut job = [0; 8];
        caller.set_read_timeout(Some(PATIENCE))?;
        caller.read_exact(&mut job)?;
        let stock = self.stock.lock().expect("a panic ends the process");
        let files = [stock.get(&JobId(u64::from_le_bytes(job))).ok_or(io::ErrorKind::NotFound)?.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut extras = SendAncillaryBuffer::new(&mut space);
        extras.push(SendAncillaryMessage::ScmRights(&files));
        sendmsg(&caller, &[IoSlice::new(&[0])], &mut extras, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}
