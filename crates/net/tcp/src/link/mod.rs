//! One connection to a peer that has proved the secret.

#[expect(unsafe_code)]
mod inbox;
#[expect(unsafe_code)]
mod outbox;
mod record;
#[cfg(test)]
#[expect(unsafe_code)]
mod tests;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use inbox::{Inbox, Item};
pub use outbox::{Loan, Outbox};
use parking_lot::Mutex;
pub use record::{MAX_FRAME, RECORD, Record};

use crate::socket::{CloseOnFork, Socket};

/// So many frames in a row are each written at once. The frames after them wait for company.
const PROMPT_FRAMES: u32 = 2;

/// Frames that are further apart than this are not in a row.
const GAP: Duration = Duration::from_micros(5);

pub struct Link {
    pub socket: Socket,
    pub inbox: Inbox,
    pub writer: Arc<Mutex<Writer>>,
    pub burst: Burst,
    /// Whether the peer has said that it may exit.
    pub peer_has_finished: bool,
    /// Whether the connection has ended. Frames may still be in the inbox.
    pub is_closed: bool,
    /// Whether it is among those that are polled for frames.
    pub is_listed: bool,
    /// Whether room in the socket is being waited for.
    pub is_blocked: bool,
    /// Whether it has carried anything since the last survey.
    pub is_in_use: bool,
}

impl Link {
    pub fn new(socket: Socket, writer: Arc<Mutex<Writer>>) -> Self {
        Self {
            socket,
            inbox: Inbox::default(),
            writer,
            burst: Burst::default(),
            peer_has_finished: false,
            is_closed: false,
            is_listed: false,
            is_blocked: false,
            is_in_use: true,
        }
    }
}

/// The half of a link that the flusher shares.
#[derive(Default)]
pub struct Writer {
    /// Until there is one, all stays in the outbox.
    pub socket: Option<CloseOnFork<Socket>>,
    pub outbox: Outbox,
    /// Once writing has failed, all is dropped. The reader ends the link, when it has read what is left.
    pub failure: Option<io::Error>,
    /// Whether the flusher has it.
    pub is_entrusted: bool,
}

impl Writer {
    #[inline]
    pub fn write(&mut self, work: impl FnOnce(&mut Outbox, &mut Socket) -> io::Result<()>) {
        if self.failure.is_none()
            && let Some(socket) = &mut self.socket
            && let Err(cause) = work(&mut self.outbox, &mut socket.0)
        {
            self.fail(cause);
        }
    }

    pub fn fail(&mut self, cause: io::Error) {
        self.outbox = Outbox::default();
        self.socket.iter().for_each(|socket| socket.0.shut_down());
        self.failure.get_or_insert(cause);
    }
}

/// Tells a stream of frames, which is worth gathering into one write, from an exchange, which is not.
#[derive(Default)]
pub struct Burst {
    /// The look at the network after which it began.
    round: u64,
    frames: u32,
    last_write: Option<Instant>,
}

impl Burst {
    /// Counts a frame, and tells whether it should wait.
    #[inline]
    pub fn extends(&mut self, round: u64) -> bool {
        if round != self.round || self.last_write.take().is_some_and(|then| then.elapsed() > GAP) {
            *self = Self { round, frames: 0, last_write: None };
        }
        self.frames = self.frames.saturating_add(1);
        self.frames > PROMPT_FRAMES
    }

    #[inline]
    pub fn note_write(&mut self) {
        self.last_write = (self.frames >= PROMPT_FRAMES).then(Instant::now);
    }
}
