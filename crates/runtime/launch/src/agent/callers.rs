//! A listening socket whose clients begin by saying who they are. Nothing here waits for one that is slow to do so.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tutti_sys::fd::nonblocking;
use tutti_sys::poll::{Epoll, EventFlags};
use tutti_sys::socket::{tcp, transferred, unix};

/// With more clients that have yet to greet, the oldest is dropped.
const MAX_SILENT: usize = 256;

const LISTENER: u64 = 0;

/// A listening socket that never blocks.
pub(crate) trait Listen: AsFd {
    fn accept(&self) -> io::Result<Option<OwnedFd>>;
}

impl Listen for unix::Listener {
    fn accept(&self) -> io::Result<Option<OwnedFd>> {
        Ok(self.accept()?.map(Into::into))
    }
}

impl Listen for TcpListener {
    fn accept(&self) -> io::Result<Option<OwnedFd>> {
        match tcp::accept(self) {
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(None),
            client => Ok(Some(client?.into())),
        }
    }
}

/// The clients of `L`, each of which greets with `N` bytes. It is readable while there is something to [`take`](Self::take).
pub(crate) struct Callers<L, const N: usize> {
    poller: Epoll,
    /// Until it fails, which clients then see.
    listener: Option<L>,
    /// By their tokens, which rise, and with the part of the greeting that has come.
    silent: BTreeMap<u64, (File, Vec<u8>)>,
    last_token: u64,
}

impl<L: Listen, const N: usize> Callers<L, N> {
    pub fn new(listener: L) -> io::Result<Self> {
        let poller = Epoll::new()?;
        poller.add(&listener, LISTENER, EventFlags::IN)?;
        Ok(Self { poller, listener: Some(listener), silent: BTreeMap::new(), last_token: LISTENER })
    }

    /// The clients that have greeted since the last call. Their sockets do not block.
    pub fn take(&mut self) -> Vec<(OwnedFd, [u8; N])> {
        let mut greeted = Vec::new();
        for token in self.poller.tokens() {
            if token != LISTENER {
                greeted.extend(self.read(token));
            } else if self.accept().is_err_and(|cause| cause.kind() != ErrorKind::ConnectionAborted) {
                self.listener.take().inspect(|listener| self.poller.remove(listener));
            }
        }
        greeted
    }

    fn accept(&mut self) -> io::Result<()> {
        let Some(client) = self.listener.as_ref().map_or(Ok(None), L::accept)? else { return Ok(()) };
        let client = nonblocking(client)?;
        self.last_token += 1;
        self.poller.add(&client, self.last_token, EventFlags::IN)?;
        self.silent.insert(self.last_token, (client, Vec::new()));
        if self.silent.len() > MAX_SILENT {
            self.silent.pop_first().inspect(|(_, (client, _))| self.poller.remove(client));
        }
        Ok(())
    }

    fn read(&mut self, token: u64) -> Option<(OwnedFd, [u8; N])> {
        let (client, greeting) = self.silent.get_mut(&token)?;
        let mut bytes = [0; N];
        if let Ok(length) = transferred(client.read(&mut bytes[greeting.len()..])) {
            greeting.extend_from_slice(&bytes[greeting.len()..][..length]);
            if greeting.len() < N {
                return None;
            }
        }
        let (client, greeting) = self.silent.remove(&token)?;
        self.poller.remove(&client);
        Some((client.into(), greeting.try_into().ok()?))
    }
}

impl<L, const N: usize> AsFd for Callers<L, N> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}
