//! Where received bytes go.

use tutti_datatype::{Buffer, Kernel};
use tutti_error::Result;

use crate::Flow;

/// A receive buffer. Bytes beyond its end are dropped.
#[derive(Clone)]
pub struct Sink {
    buffer: Buffer,
    fusion: Option<Fusion>,
    /// Whether a shorter message is an error too.
    exact: bool,
    pub(crate) flow: Flow,
}

/// A reduction done on bytes as they arrive, which saves a copy.
#[derive(Clone)]
pub(crate) struct Fusion {
    pub kernel: Kernel,
    /// The bytes of one element: a power of two, so that fragments hold whole ones.
    pub unit: usize,
    pub mine: *const u8,
    pub theirs_first: bool,
}

impl From<Buffer> for Sink {
    #[inline]
    fn from(buffer: Buffer) -> Self {
        Self::new(buffer, false)
    }
}

impl Sink {
    #[inline]
    pub(crate) fn new(buffer: Buffer, exact: bool) -> Self {
        Self { buffer, fusion: None, exact, flow: Flow::Even }
    }

    /// `into` is contiguous, and as long as the operand in `fusion`.
    pub(crate) fn fused(into: Buffer, fusion: Fusion) -> Self {
        Self { buffer: into, fusion: Some(fusion), exact: true, flow: Flow::Even }
    }

    #[inline(always)]
    pub(crate) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// Whether a message of this length is no error.
    #[inline(always)]
    pub(crate) fn fits(&self, len: usize) -> bool {
        if self.exact { len == self.capacity() } else { len <= self.capacity() }
    }

    /// Where a plain copy of the message would do.
    #[inline(always)]
    pub(crate) fn address(&self) -> Option<*mut u8> {
        self.buffer.contiguous().filter(|_| self.fusion.is_none())
    }

    /// Takes a whole message from a buffer of this process. No plan sends one, so it is never reduced.
    pub(crate) fn copy_from(&self, data: &Buffer) -> Result {
        // SAFETY: the buffers' makers vouch for them, and MPI forbids that a send's overlaps a pending receive's.
        unsafe { self.buffer.try_copy_from(data) }
    }

    /// Takes the bytes of a message that begin at `offset`, unless its buffer is on a GPU.
    #[inline(always)]
    pub(crate) fn write(&self, offset: usize, bytes: &[u8]) {
        let (from, len) = (bytes.as_ptr(), bytes.len().min(self.capacity().saturating_sub(offset)));
        if len == 0 {
            return;
        }
        // SAFETY: the range has been cut to the buffer, whose maker vouched for it and for the operand.
        unsafe {
            let (Some(fusion), Some(into)) = (&self.fusion, self.buffer.contiguous()) else {
                return self.buffer.unpack(offset, len, from);
            };
            let mine = fusion.mine.add(offset);
            let (left, right) = if fusion.theirs_first { (from, mine) } else { (mine, from) };
            fusion.kernel.apply(left, right, into.add(offset), len >> fusion.unit.trailing_zeros());
        }
    }
}
