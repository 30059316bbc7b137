//! Frames for processes to which there is no link yet. They leave as soon as the gate has a connection, so a
//! sender need not call again.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tutti_transport::{Header, Payload, ProcessId};

use crate::flusher::{Flusher, Shared};
use crate::link::Outbox;
use crate::socket::{CloseOnFork, Socket};

/// So many bytes can wait for one process, which is about what its socket would take.
const LIMIT: usize = 1 << 20;

/// The writers of the links to come. The gate's thread has a clone.
#[derive(Clone)]
pub struct Early {
    writers: Arc<Mutex<HashMap<ProcessId, Shared>>>,
    flusher: Flusher,
}

impl Early {
    pub fn new(flusher: Flusher) -> Self {
        Self { writers: Arc::default(), flusher }
    }

    fn writer(&self, process: ProcessId) -> Shared {
        self.writers.lock().entry(process).or_default().clone()
    }

    /// Takes a frame, unless too much waits already.
    pub fn send(&self, to: ProcessId, header: Header, payload: &dyn Payload) -> bool {
        let shared = self.writer(to);
        let mut writer = shared.lock();
        let has_room = writer.outbox.held() < LIMIT;
        if has_room {
            writer.outbox.push_frame(header, payload);
            writer.write(Outbox::flush);
            self.flusher.entrust(&shared, &mut writer);
        }
        has_room
    }

    /// Writes what has waited for a connection.
    pub fn connect(&self, process: ProcessId, socket: Socket) {
        let shared = self.writer(process);
        let mut writer = shared.lock();
        writer.socket = Some(CloseOnFork::new(socket));
        writer.write(Outbox::flush);
        self.flusher.entrust(&shared, &mut writer);
    }

    /// Gives up a process's writer, for its link or for good.
    pub fn take(&self, process: ProcessId) -> Option<Shared> {
        self.writers.lock().remove(&process)
    }
}
