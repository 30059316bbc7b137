//! Making connections whose other end has proved a secret: at most one for each pair of processes.

mod connect;
mod handshake;
mod thread;

use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use thread::Thread;
use tutti_sys::StdioGuard;
use tutti_sys::poll::{Receiver, Sender, channel};
use tutti_sys::socket::CloseOnFork;
use tutti_transport::ProcessId;
use tutti_transport::Secret;

use crate::{Address, interfaces};

/// A connection to a process, which does not block; or why there can be none.
type Event = (ProcessId, Result<Arc<TcpStream>, String>);

type Hook = Box<dyn Fn(ProcessId, &Arc<TcpStream>) + Send>;

enum Command {
    Connect(ProcessId, Secret, Address),
    Forget(ProcessId),
}

/// A thread that accepts and makes connections until this is dropped. It is readable while it has an event.
pub struct ConnectionManager {
    commands: Sender<Command>,
    events: Receiver<Event>,
    preamble: Arc<Mutex<Vec<u8>>>,
}

impl ConnectionManager {
    /// One that accepts those who know `secret`, on all interfaces or on the one named. A handshake or an idle
    /// connection is given up once its other host has been silent for `timeout`. The thread shows each connection
    /// to `hook` before its event.
    pub fn listening(
        me: ProcessId,
        secret: Secret,
        interface: Option<&str>,
        timeout: Duration,
        hook: impl Fn(ProcessId, &Arc<TcpStream>) + Send + 'static,
    ) -> io::Result<(Self, Address)> {
        let (listener, address) = interfaces::listen(interface)?;
        Ok((Self::start(me, Some((listener, secret)), timeout, Box::new(hook))?, address))
    }

    /// One that only connects.
    pub fn outgoing(me: ProcessId, timeout: Duration) -> io::Result<Self> {
        Self::start(me, None, timeout, Box::new(|_, _| ()))
    }

    fn start(
        me: ProcessId,
        listener: Option<(CloseOnFork<TcpListener>, Secret)>,
        timeout: Duration,
        hook: Hook,
    ) -> io::Result<Self> {
        let _guard = StdioGuard::hold();
        let ((our_commands, commands), (events, our_events)) = (channel()?, channel()?);
        let (networks, (preamble, state)) = (interfaces::networks()?, Default::default());
        let manager = Self { commands: our_commands, events: our_events, preamble: Arc::clone(&preamble) };
        let thread = Thread { me, listener, networks, timeout, hook, commands, events, preamble, state };
        tutti_sys::thread::spawn("tutti-connect", || thread.run())?;
        Ok(manager)
    }

    /// From now on each accepted connection starts with these few bytes, even if its event is never taken.
    pub(crate) fn set_preamble(&self, bytes: &[u8]) {
        *self.preamble.lock() = bytes.into();
    }

    /// Asks for a connection to a process with this secret. There will be an event for it, unless there has been.
    pub fn connect(&self, process: ProcessId, secret: Secret, address: Address) {
        self.commands.send(Command::Connect(process, secret, address));
    }

    /// Frees what is kept about a process.
    pub fn forget(&self, process: ProcessId) {
        self.commands.send(Command::Forget(process));
    }

    /// The oldest event.
    pub fn take_event(&self) -> Option<Event> {
        self.events.try_recv().ok()
    }
}

impl AsFd for ConnectionManager {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}
