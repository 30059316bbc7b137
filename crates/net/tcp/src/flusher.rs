//! The thread that writes what a process has left in its send queues before it went off to compute.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use crate::connection::{SendQueue, Writer};

/// The longest that a frame is held back to be coalesced.
const DELAY: Duration = Duration::from_micros(500);

/// How often a socket that has taken nothing is tried again.
const RETRY: Duration = Duration::from_millis(10);

pub type SharedWriter = Arc<Mutex<Writer>>;

/// It works until the last of these is dropped.
#[derive(Clone)]
pub struct Flusher(mpsc::Sender<SharedWriter>);

impl Flusher {
    pub fn start() -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        tutti_sys::thread::spawn("tutti-flusher", move || run(&receiver))?;
        Ok(Self(sender))
    }

    /// Has a writer, which the caller has locked, flushed soon.
    #[inline]
    pub fn schedule(&self, shared: &SharedWriter, writer: &mut Writer) {
        if writer.queue.buffered() > 0
            && writer.socket.is_some()
            && !std::mem::replace(&mut writer.is_scheduled, true)
        {
            self.0.send(shared.clone()).expect("the thread lasts as long as its sender");
        }
    }
}

fn run(scheduled: &mpsc::Receiver<SharedWriter>) {
    let mut writers = Vec::new();
    loop {
        match scheduled.recv_timeout(if writers.is_empty() { Duration::MAX } else { RETRY }) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            first => writers.extend(first),
        }
        std::thread::sleep(DELAY);
        writers.extend(scheduled.try_iter());
        writers.retain(|writer| {
            let mut writer = writer.lock();
            writer.write(SendQueue::flush);
            writer.is_scheduled = writer.queue.buffered() > 0;
            writer.is_scheduled
        });
    }
}
