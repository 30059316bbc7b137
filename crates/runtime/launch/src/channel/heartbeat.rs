//! The sending half of a channel, and a thread that keeps it from falling silent while the agent is held up.
//!
//! Loading a program from a slow file system, or waiting for a rank's core dump, can take longer than the timeout.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use tutti_sys::fd;

use crate::channel::frames::{self, HEARTBEAT};

/// How often the thread looks at the channels.
const INTERVAL: Duration = Duration::from_millis(200);

/// With two threads, the table of descriptors grows slowly. So it is given this size first.
const DESCRIPTORS: i32 = 1023;

static OUTBOXES: Mutex<Vec<Weak<Mutex<Outbox>>>> = Mutex::new(Vec::new());

pub(crate) struct Outbox {
    /// Once the channel is attached. It does not block.
    pub output: Option<File>,
    unsent: VecDeque<u8>,
    last_sent: Instant,
    /// After how long a silence the other end gives up.
    pub timeout: Duration,
}

impl Outbox {
    pub fn new(timeout: Duration) -> Arc<Mutex<Self>> {
        let unsent = frames::handshake().into();
        let outbox = Arc::new(Mutex::new(Self { output: None, unsent, last_sent: Instant::now(), timeout }));
        lock(&OUTBOXES).push(Arc::downgrade(&outbox));
        outbox
    }

    pub fn send(&mut self, frame: &[u8]) {
        self.unsent.extend(frame);
        self.last_sent = Instant::now();
        self.flush();
    }

    pub fn flush(&mut self) {
        let Some(output) = &mut self.output else { return };
        while !self.unsent.is_empty() {
            match output.write(self.unsent.as_slices().0) {
                Ok(written) => _ = self.unsent.drain(..written),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return,
                // The other end has gone, which reading will show.
                Err(_) => self.unsent.clear(),
            }
        }
    }

    pub fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the thread, unless it runs. Without it, the agent's own heartbeats have to do.
pub(crate) fn start() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        drop(fd::duplicate_from(fd::stderr(), DESCRIPTORS));
        _ = thread::Builder::new().stack_size(128 << 10).spawn(|| {
            loop {
                thread::sleep(INTERVAL);
                lock(&OUTBOXES)
                    .retain(|outbox| outbox.upgrade().inspect(|it| beat_if_idle(&mut lock(it))).is_some());
            }
        });
    });
}

fn beat_if_idle(outbox: &mut Outbox) {
    if outbox.last_sent.elapsed() >= outbox.timeout / 4 {
        outbox.send(HEARTBEAT);
    }
}
