//! Memory for long unexpected messages, kept for the next ones of the same length.
//!
//! The C library would hand it back to the kernel after each burst, and page faults cost more than the copies do.

/// Shorter ones are `malloc`'s everyday work.
pub const SHORTEST: usize = 8 << 10;
const MOST_BYTES: usize = 16 << 20;

/// All have one length: the last that was asked for.
#[derive(Default)]
pub struct Spares(Vec<Box<[u8]>>);

impl Spares {
    /// An empty vector with room for exactly `len` bytes.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let Some(spare) = self.0.pop().filter(|spare| spare.len() == len) else {
            self.0.clear();
            return Vec::with_capacity(len);
        };
        let mut room = spare.into_vec();
        room.clear();
        room
    }

    #[inline]
    pub fn give(&mut self, used: Box<[u8]>) {
        let len = used.len();
        if len > SHORTEST
            && len * self.0.len() < MOST_BYTES
            && self.0.last().is_none_or(|last| last.len() == len)
        {
            self.0.push(used);
        }
    }
}
