//! A channel whose receiver can be polled beside other descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{self, TryRecvError};
use std::sync::{Arc, Mutex};

use rustix::event::{EventfdFlags, eventfd};

/// Makes a channel between threads.
pub fn channel<T>() -> io::Result<(Sender<T>, Receiver<T>)> {
    let event = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
    let (sender, receiver) = mpsc::channel();
    Ok((Sender(Some(sender), event.clone()), Receiver(receiver.into(), event)))
}

fn signal(event: &OwnedFd) {
    // This fails only if it is readable already.
    _ = rustix::io::write(event, &1u64.to_ne_bytes());
}

/// The sending end of a [`channel`].
pub struct Sender<T>(Option<mpsc::Sender<T>>, Arc<OwnedFd>);

impl<T> Sender<T> {
    /// With no receiver left, the value is dropped.
    pub fn send(&self, value: T) {
        _ = self.0.as_ref().map(|sender| sender.send(value));
        signal(&self.1);
    }
}

impl<T> Drop for Sender<T> {
    /// The receiver wakes to find the channel closed.
    fn drop(&mut self) {
        self.0 = None;
        signal(&self.1);
    }
}

/// The receiving end of a [`channel`]. It is readable until [`Self::try_recv`] has found nothing.
pub struct Receiver<T>(Mutex<mpsc::Receiver<T>>, Arc<OwnedFd>);

impl<T> Receiver<T> {
    /// The oldest value.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        let receiver = self.0.lock().expect("a panic ends the process");
        receiver.try_recv().or_else(|_| {
            _ = rustix::io::read(&self.1, &mut [0; 8]);
            // What came just before that read may have more behind it.
            receiver.try_recv().inspect(|_| signal(&self.1))
        })
    }
}

impl<T> AsFd for Receiver<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.1.as_fd()
    }
}
