//! When a sender stops waiting for room, and has its transport [make more](crate::Transport::make_room).
//!
//! More room costs page faults. So a sender first waits a moment, and goes on waiting for as long as its receiver takes frames.

use std::time::{Duration, Instant};

/// How long a sender waits. It is shorter than the first sleep of a wait, so a sender finds it over when it wakes.
pub const STALL_TIME: Duration = Duration::from_micros(900);

/// How far a receiver had come when its sender last found no room, and since when it had been there.
#[derive(Default)]
pub struct Stall<Progress>(Option<(Progress, Instant)>);

impl<Progress: Copy + Eq> Stall<Progress> {
    /// Whether the receiver has stopped taking frames.
    pub fn lasts(&mut self, progress: Progress) -> bool {
        self.0.take_if(|(earlier, _)| *earlier != progress);
        self.0.get_or_insert_with(|| (progress, Instant::now())).1.elapsed() > STALL_TIME
    }

    /// Gives the same progress another name.
    pub fn restate(&mut self, progress: Progress) {
        self.0.iter_mut().for_each(|(earlier, _)| *earlier = progress);
    }
}
