//! The channel between two agents. It never blocks, and notices when the other end falls silent.

pub mod call_back;
pub mod frames;
pub mod heartbeat;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tutti_error::Result;
use tutti_sys::fd::{nonblocking, read_more};
use tutti_sys::poll::{Epoll, EventFlags};
use tutti_sys::socket::transferred;

use crate::channel::frames::{Frames, HEARTBEAT};
use crate::channel::heartbeat::{Outbox, lock};

/// The heartbeats in one timeout. Silence is counted in our own beats, not by the clock, so that it is no
/// alarm when both ends were suspended.
const BEATS: u32 = 8;

pub(crate) struct Channel {
    /// From when it is attached until it ends.
    input: Option<File>,
    outbox: Arc<Mutex<Outbox>>,
    frames: Frames,
    last_beat: Instant,
    silent_beats: u32,
}

impl Channel {
    /// One that keeps what is sent until it is attached. Its timeout runs from now.
    pub fn new(timeout: Duration) -> Self {
        let (outbox, frames) = (Outbox::new(timeout), Frames::default());
        Self { input: None, outbox, frames, last_beat: Instant::now(), silent_beats: 0 }
    }

    /// `poller` gives `token` whenever it is time to [`exchange`](Self::exchange).
    pub fn attach(&mut self, [input, output]: [OwnedFd; 2], poller: &Epoll, token: u64) -> io::Result<()> {
        let (input, output) = (nonblocking(input)?, nonblocking(output)?);
        poller.add(&input, token, EventFlags::IN)?;
        poller.add(&output, token, EventFlags::OUT | EventFlags::ET)?;
        (self.input, lock(&self.outbox).output) = (Some(input), Some(output));
        Ok(())
    }

    /// Closes it now, though the heartbeats' thread may hold its outbox for a moment.
    pub fn detach(self, poller: &Epoll) {
        self.input
            .into_iter()
            .chain(lock(&self.outbox).output.take())
            .for_each(|stream| poller.remove(stream));
    }

    pub fn timeout(&self) -> Duration {
        lock(&self.outbox).timeout
    }

    pub fn set_timeout(&mut self, timeout: Duration) {
        lock(&self.outbox).timeout = timeout;
    }

    pub fn send(&mut self, frame: &[u8]) {
        lock(&self.outbox).send(frame);
    }

    /// Writes what it can and reads once. Says whether anything came.
    pub fn exchange(&mut self, poller: &Epoll) -> bool {
        lock(&self.outbox).flush();
        let Some(input) = &self.input else { return false };
        let mut bytes = Vec::with_capacity(1 << 16);
        if transferred(read_more(input, &mut bytes)).is_err() {
            poller.remove(input);
            self.input = None;
        } else if !bytes.is_empty() {
            self.frames.feed(&bytes);
            if self.is_connected() {
                self.silent_beats = 0;
            }
        }
        !bytes.is_empty()
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let was_connected = self.is_connected();
        let message = self.frames.pop();
        if self.is_connected() != was_connected {
            self.silent_beats = 0;
        }
        message
    }

    /// When to call [`beat`](Self::beat) again at the latest.
    pub fn deadline(&self) -> Instant {
        self.last_beat + self.timeout() / BEATS
    }

    /// Sends a heartbeat if one is due, and says whether the other end still sends.
    pub fn beat(&mut self, now: Instant) -> bool {
        if self.deadline() <= now {
            self.last_beat = now;
            self.silent_beats += 1;
            self.send(HEARTBEAT);
        }
        self.silent_beats < BEATS
    }

    pub fn is_connected(&self) -> bool {
        self.frames.is_connected()
    }

    pub fn is_closed(&self) -> bool {
        self.input.is_none() && lock(&self.outbox).output.is_some()
    }

    pub fn is_flushed(&self) -> bool {
        lock(&self.outbox).is_flushed()
    }
}
