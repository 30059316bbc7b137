//! The channel between two agents. It never blocks, and notices when the other end falls silent.

pub mod frames;
pub mod heartbeat;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, ioctl_fionbio, read};
use serde::de::DeserializeOwned;
use tutti_error::Result;

use crate::channel::frames::{Frames, HEARTBEAT};
use crate::channel::heartbeat::{Outbox, lock};
use crate::poll::{unwatch, watch, watch_room};

/// The heartbeats in one timeout. Silence is counted in our own beats, not by the clock, so that it is no
/// alarm when both ends were suspended.
const BEATS: u32 = 8;

pub(crate) struct Link {
    /// Until it ends.
    input: Option<OwnedFd>,
    outbox: Arc<Mutex<Outbox>>,
    frames: Frames,
    last_beat: Instant,
    silent_beats: u32,
}

impl Link {
    /// `poller` gives `token` whenever it is time to [`exchange`](Self::exchange).
    pub fn new(
        [input, output]: [OwnedFd; 2],
        timeout: Duration,
        poller: &OwnedFd,
        token: u64,
    ) -> io::Result<Self> {
        ioctl_fionbio(&input, true)?;
        ioctl_fionbio(&output, true)?;
        watch(poller, &input, token)?;
        watch_room(poller, &output, token)?;
        Ok(Self {
            input: Some(input),
            outbox: Outbox::new(output, timeout),
            frames: Frames::default(),
            last_beat: Instant::now(),
            silent_beats: 0,
        })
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
    pub fn exchange(&mut self, poller: &OwnedFd) -> bool {
        lock(&self.outbox).flush();
        let Some(input) = &self.input else { return false };
        let mut bytes = Vec::with_capacity(1 << 16);
        match read(input, spare_capacity(&mut bytes)) {
            Err(Errno::AGAIN) => {}
            Ok(0) | Err(_) => unwatch(poller, self.input.take()),
            Ok(_) => {
                self.frames.feed(&bytes);
                if self.is_greeted() {
                    self.silent_beats = 0;
                }
            }
        }
        !bytes.is_empty()
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let was_greeted = self.is_greeted();
        let message = self.frames.pop();
        if self.is_greeted() != was_greeted {
            self.silent_beats = 0;
        }
        message
    }

    /// When to call [`beat`](Self::beat) again at the latest.
    pub fn deadline(&self) -> Instant {
        self.last_beat + self.timeout() / BEATS
    }

    /// Sends a heartbeat if one is due, and says whether the other end is still heard.
    pub fn beat(&mut self, now: Instant) -> bool {
        if self.deadline() <= now {
            self.last_beat = now;
            self.silent_beats += 1;
            self.send(HEARTBEAT);
        }
        self.silent_beats < BEATS
    }

    pub fn is_greeted(&self) -> bool {
        self.frames.is_greeted()
    }

    pub fn is_closed(&self) -> bool {
        self.input.is_none()
    }

    pub fn is_flushed(&self) -> bool {
        lock(&self.outbox).is_flushed()
    }
}
