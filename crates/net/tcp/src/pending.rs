//! Frames for processes to which there is no connection yet. They leave as soon as the manager's thread has one, so
//! a sender need not call again.

use std::collections::HashMap;
use std::net::TcpStream;
use std::sync::Arc;

use parking_lot::Mutex;
use tutti_sys::socket::CloseOnFork;
use tutti_transport::{Header, Payload, ProcessId};

use crate::connection::{SendQueue, Socket};
use crate::flusher::{Flusher, SharedWriter};

/// So many bytes can wait for one process, which is about what its socket would take.
const LIMIT: usize = 1 << 20;

/// The writers of the connections to come. The manager's thread has a clone.
#[derive(Clone)]
pub struct PendingWriters {
    writers: Arc<Mutex<HashMap<ProcessId, SharedWriter>>>,
    flusher: Flusher,
}

impl PendingWriters {
    pub fn new(flusher: Flusher) -> Self {
        Self { writers: Arc::default(), flusher }
    }

    fn writer(&self, process: ProcessId) -> SharedWriter {
        self.writers.lock().entry(process).or_default().clone()
    }

    /// Takes a frame, unless too much waits already.
    pub fn send(&self, to: ProcessId, header: Header, payload: &dyn Payload) -> bool {
        let shared = self.writer(to);
        let mut writer = shared.lock();
        let has_room = writer.queue.buffered() < LIMIT;
        if has_room {
            writer.queue.push_frame(header, payload);
            writer.write(SendQueue::flush);
            self.flusher.schedule(&shared, &mut writer);
        }
        has_room
    }

    /// Writes what has waited for a connection.
    pub fn connect(&self, process: ProcessId, stream: &Arc<TcpStream>) {
        let shared = self.writer(process);
        let mut writer = shared.lock();
        writer.socket = Some(CloseOnFork::new(Socket(stream.clone())));
        writer.write(SendQueue::flush);
        self.flusher.schedule(&shared, &mut writer);
    }

    /// Gives up a process's writer, for its connection or for good.
    pub fn take(&self, process: ProcessId) -> Option<SharedWriter> {
        self.writers.lock().remove(&process)
    }
}
