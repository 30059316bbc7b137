//! One connection to a peer that has proved the secret.

#[expect(unsafe_code)]
mod receive;
mod record;
#[expect(unsafe_code)]
mod send;
mod socket;
#[cfg(test)]
#[expect(unsafe_code)]
mod tests;

use std::io;
use std::net::Shutdown;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
pub use receive::{Item, ReceiveBuffer};
pub use record::{MAX_FRAME, RECORD, Record};
pub use send::{SendQueue, Span};
pub use socket::Socket;
use tutti_sys::socket::CloseOnFork;

/// So many frames in a row are each written at once. The frames after them are coalesced.
const IMMEDIATE_FRAMES: u32 = 2;

/// Frames that are further apart than this are not in a row.
const GAP: Duration = Duration::from_micros(5);

pub struct Connection {
    pub socket: Socket,
    pub received: ReceiveBuffer,
    pub writer: Arc<Mutex<Writer>>,
    pub coalescer: Coalescer,
    /// Whether the peer has said that it may exit.
    pub peer_has_finished: bool,
    /// Whether the connection has ended. Frames may still be in the buffer.
    pub is_closed: bool,
    /// Whether it is among those that are polled for frames.
    pub is_ready: bool,
    /// Whether room in the socket is being waited for.
    pub is_blocked: bool,
    /// Whether it has carried anything since the last check.
    pub is_in_use: bool,
}

impl Connection {
    pub fn new(socket: Socket, writer: Arc<Mutex<Writer>>) -> Self {
        Self {
            socket,
            received: ReceiveBuffer::default(),
            writer,
            coalescer: Coalescer::default(),
            peer_has_finished: false,
            is_closed: false,
            is_ready: false,
            is_blocked: false,
            is_in_use: true,
        }
    }
}

/// The half of a connection that the flusher shares.
#[derive(Default)]
pub struct Writer {
    /// Until there is one, all stays in the queue.
    pub socket: Option<CloseOnFork<Socket>>,
    pub queue: SendQueue,
    /// Once writing has failed, all is dropped. The reader ends the connection, when it has read what is left.
    pub failure: Option<io::Error>,
    /// Whether the flusher has it.
    pub is_scheduled: bool,
}

impl Writer {
    #[inline]
    pub fn write(&mut self, work: impl FnOnce(&mut SendQueue, &mut Socket) -> io::Result<()>) {
        if self.failure.is_none()
            && let Some(socket) = &mut self.socket
            && let Err(cause) = work(&mut self.queue, &mut socket.0)
        {
            self.fail(cause);
        }
    }

    pub fn fail(&mut self, cause: io::Error) {
        self.queue = SendQueue::default();
        // Both readers still get what has arrived.
        self.socket.iter().for_each(|CloseOnFork(socket)| _ = socket.0.shutdown(Shutdown::Both));
        self.failure.get_or_insert(cause);
    }
}

/// Tells a stream of frames, which is worth coalescing into one write, from an exchange, which is not.
#[derive(Default)]
pub struct Coalescer {
    /// The round of progress in which these frames were sent.
    round: u64,
    frames: u32,
    last_write: Option<Instant>,
}

impl Coalescer {
    /// Counts a frame, and tells whether it should be held back.
    #[inline]
    pub fn should_hold(&mut self, round: u64) -> bool {
        if round != self.round || self.last_write.take().is_some_and(|then| then.elapsed() > GAP) {
            *self = Self { round, frames: 0, last_write: None };
        }
        self.frames = self.frames.saturating_add(1);
        self.frames > IMMEDIATE_FRAMES
    }

    #[inline]
    pub fn note_write(&mut self) {
        self.last_write = (self.frames >= IMMEDIATE_FRAMES).then(Instant::now);
    }
}
