//! What a frame is filled from.

/// Bytes that can be written straight into a transport's own memory.
pub trait Payload {
    /// How many bytes there are.
    fn size(&self) -> usize;

    /// Where they lie, if they lie together.
    fn address(&self) -> Option<*const u8>;

    /// Writes them out.
    ///
    /// # Safety
    /// `to` has room for [`Self::size`] bytes.
    unsafe fn write(&self, to: *mut u8);
}

impl Payload for [u8] {
    fn size(&self) -> usize {
        self.len()
    }

    fn address(&self) -> Option<*const u8> {
        Some(self.as_ptr())
    }

    #[inline]
    unsafe fn write(&self, to: *mut u8) {
        // SAFETY: the caller gives room for the whole slice.
        unsafe { to.copy_from_nonoverlapping(self.as_ptr(), self.len()) }
    }
}

/// A user's bytes that lie together. Unlike a slice, they may include padding, or be none at a null address.
pub struct Bytes {
    first: *const u8,
    len: usize,
}

impl Bytes {
    /// # Safety
    /// They are readable for as long as this value is used.
    #[inline(always)]
    pub unsafe fn new(first: *const u8, len: usize) -> Self {
        Self { first, len }
    }
}

impl Payload for Bytes {
    #[inline(always)]
    fn size(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn address(&self) -> Option<*const u8> {
        Some(self.first)
    }

    #[inline(always)]
    unsafe fn write(&self, to: *mut u8) {
        // SAFETY: its maker vouches for the bytes, and the caller for the room.
        unsafe { tutti_sys::cpu::copy_out(self.first, to, self.len) }
    }
}

impl<P: Payload + ?Sized> Payload for &P {
    fn size(&self) -> usize {
        P::size(self)
    }

    fn address(&self) -> Option<*const u8> {
        P::address(self)
    }

    unsafe fn write(&self, to: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe { P::write(self, to) }
    }
}
