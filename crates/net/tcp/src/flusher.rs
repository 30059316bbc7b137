//! The thread that writes what a process has left in its outboxes before it went off to compute.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use crate::link::{Outbox, Writer};

/// The longest that a frame waits for company.
const DELAY: Duration = Duration::from_micros(500);

/// How often a socket that has taken nothing is tried again.
const RETRY: Duration = Duration::from_millis(10);

pub type Shared = Arc<Mutex<Writer>>;

/// It works until the last of these is dropped.
#[derive(Clone)]
pub struct Flusher(mpsc::Sender<Shared>);

impl Flusher {
    pub fn start() -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        tutti_sys::thread::spawn("tutti-flusher", move || run(&receiver))?;
        Ok(Self(sender))
    }

    /// Sees to it that a writer, which the caller has locked, is flushed soon.
    #[inline]
    pub fn entrust(&self, shared: &Shared, writer: &mut Writer) {
        if writer.outbox.held() > 0
            && writer.socket.is_some()
            && !std::mem::replace(&mut writer.is_entrusted, true)
        {
            self.0.send(shared.clone()).expect("the thread lasts as long as its sender");
        }
    }
}

fn run(entrusted: &mpsc::Receiver<Shared>) {
    let mut writers = Vec::new();
    loop {
        match entrusted.recv_timeout(if writers.is_empty() { Duration::MAX } else { RETRY }) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
            first => writers.extend(first),
        }
        std::thread::sleep(DELAY);
        writers.extend(entrusted.try_iter());
        writers.retain(|writer| {
            let mut writer = writer.lock();
            writer.write(Outbox::flush);
            writer.is_entrusted = writer.outbox.held() > 0;
            writer.is_entrusted
        });
    }
}
