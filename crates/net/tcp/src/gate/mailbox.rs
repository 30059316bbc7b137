//! A channel whose receiver can be polled beside sockets.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{self, TryRecvError};
use std::sync::{Arc, Mutex};

use rustix::event::{EventfdFlags, eventfd};

pub fn mailbox<T>() -> io::Result<(Sender<T>, Receiver<T>)> {
    let flag = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
    let (sender, receiver) = mpsc::channel();
    Ok((Sender { sender, flag: Flag(flag.clone()) }, Receiver { receiver: receiver.into(), flag }))
}

/// The flag is dropped last, so the receiver wakes to find the channel closed.
pub struct Sender<T> {
    sender: mpsc::Sender<T>,
    flag: Flag,
}

struct Flag(Arc<OwnedFd>);

fn raise(flag: &OwnedFd) {
    // This fails only if it is up already.
    let _ = rustix::io::write(flag, &1u64.to_ne_bytes());
}

impl Drop for Flag {
    fn drop(&mut self) {
        raise(&self.0);
    }
}

impl<T> Sender<T> {
    /// With no receiver left, the value is dropped.
    pub fn send(&self, value: T) {
        let _ = self.sender.send(value);
        raise(&self.flag.0);
    }
}

/// It is readable until [`Self::take`] has found nothing.
pub struct Receiver<T> {
    receiver: Mutex<mpsc::Receiver<T>>,
    flag: Arc<OwnedFd>,
}

impl<T> Receiver<T> {
    pub fn take(&self) -> Result<T, TryRecvError> {
        let receiver = self.receiver.lock().expect("a panic ends the process");
        receiver.try_recv().or_else(|_| {
            let _ = rustix::io::read(&self.flag, &mut [0; 8]);
            // What came just before the flag fell may have more behind it.
            receiver.try_recv().inspect(|_| raise(&self.flag))
        })
    }
}

impl<T> AsFd for Receiver<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.flag.as_fd()
    }
}
