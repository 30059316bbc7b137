//! Bounce buffers: cells for large payloads that go back and forth between two processes.
//!
//! Reading a payload brings its cache lines to the reader's core. A ring's writer must fetch them all back before it
//! can write there again, so each line crosses twice. A bounce buffer stays with whoever read it last, who fills it with
//! the next payload the other way, so each line crosses once. Nobody ever gives one back: where traffic goes mostly
//! one way, its sender runs out of bounce buffers, and uses the ring's own area.

/// Smaller payloads have their lines fetched ahead of time instead.
pub const MIN_BOUNCED: usize = 2049;

/// A cell in one of the two channels between a pair of processes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BounceBuffer {
    /// Whether that is the channel that this process writes.
    is_outbound: bool,
    offset: u32,
}

/// Where the channels lie in this process. One that is not open yet has no bounce buffer that this process could hold.
#[derive(Clone, Copy)]
pub struct Bases {
    pub outbound: *mut u8,
    pub inbound: *mut u8,
}

impl BounceBuffer {
    /// One of those that come with a channel that this process has opened.
    pub fn new(offset: usize) -> Self {
        Self { is_outbound: true, offset: offset as u32 }
    }

    pub fn address(self, bases: Bases) -> *mut u8 {
        if self.is_outbound { bases.outbound } else { bases.inbound }.wrapping_add(self.offset as usize)
    }

    /// The same cell, as the peer names it.
    pub fn mirrored(self) -> Self {
        Self { is_outbound: !self.is_outbound, ..self }
    }
}
