//! Making connections whose other end has proved a secret: at most one for each pair of processes.

mod dial;
mod greeting;
mod keeper;
mod mailbox;

use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use keeper::Keeper;
use mailbox::{Receiver, Sender, mailbox};
use parking_lot::Mutex;
use tutti_sys::StdioGuard;
use tutti_transport::ProcessId;
use tutti_transport::trust::Secret;

use crate::socket::CloseOnFork;
use crate::{Address, interfaces};

/// A connection to a process, which does not block; or why there can be none.
pub type News = (ProcessId, Result<Arc<TcpStream>, String>);

type Hook = Box<dyn Fn(ProcessId, &Arc<TcpStream>) + Send>;

enum Order {
    Dial(ProcessId, Secret, Address),
    Forget(ProcessId),
}

/// A thread that answers and makes calls until this is dropped. It is readable while there is news.
pub struct Gate {
    orders: Sender<Order>,
    news: Receiver<News>,
    postscript: Arc<Mutex<Vec<u8>>>,
}

impl Gate {
    /// A gate that admits those who know `secret`, on all interfaces or on the one named. A call or an idle
    /// connection is given up once its other host has been silent for `patience`. The gate's thread shows each
    /// connection to `hook` before there is news of it.
    pub fn listening(
        me: ProcessId,
        secret: Secret,
        interface: Option<&str>,
        patience: Duration,
        hook: impl Fn(ProcessId, &Arc<TcpStream>) + Send + 'static,
    ) -> io::Result<(Self, Address)> {
        let (listener, address) = interfaces::listen(interface)?;
        Ok((Self::start(me, Some((CloseOnFork::new(listener), secret)), patience, Box::new(hook))?, address))
    }

    /// A gate that only makes calls.
    pub fn outgoing(me: ProcessId, patience: Duration) -> io::Result<Self> {
        Self::start(me, None, patience, Box::new(|_, _| ()))
    }

    fn start(
        me: ProcessId,
        listener: Option<(CloseOnFork<TcpListener>, Secret)>,
        patience: Duration,
        hook: Hook,
    ) -> io::Result<Self> {
        let _guard = StdioGuard::hold();
        let ((our_orders, orders), (news, our_news)) = (mailbox()?, mailbox()?);
        let (networks, (postscript, calls)) = (interfaces::networks()?, Default::default());
        let gate = Self { orders: our_orders, news: our_news, postscript: Arc::clone(&postscript) };
        let keeper = Keeper { me, listener, networks, patience, hook, orders, news, postscript, calls };
        tutti_sys::thread::spawn("tutti-gate", || keeper.run())?;
        Ok(gate)
    }

    /// From now on each caller gets these few bytes right after its welcome, though the news of it be never taken.
    pub fn set_postscript(&self, bytes: &[u8]) {
        *self.postscript.lock() = bytes.into();
    }

    /// Asks for a connection to a process with this secret. There will be news of it, unless there has been.
    pub fn dial(&self, process: ProcessId, secret: Secret, address: Address) {
        self.orders.send(Order::Dial(process, secret, address));
    }

    /// Frees what is kept about a process.
    pub fn forget(&self, process: ProcessId) {
        self.orders.send(Order::Forget(process));
    }

    /// The oldest news.
    pub fn take_news(&self) -> Option<News> {
        self.news.take().ok()
    }
}

impl AsFd for Gate {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.news.as_fd()
    }
}
