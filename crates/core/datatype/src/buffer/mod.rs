//! A user's memory, seen as its packed stream.

mod device;
mod locate;

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::{fmt, ptr};

use device::OnDevice;
use tutti_error::Result;

use crate::TypeMap;
use crate::layout::Layout;

/// An address, a count and a datatype, or a range of their packed stream. It keeps the layout alive, but not
/// the memory.
///
/// A GPU's driver may fail, so the methods that move data on any kind of memory begin with `try_`. Their namesakes
/// are for the host's memory alone.
#[derive(Clone)]
pub struct Buffer {
    /// The first byte of data; with a layout, the origin of the first element.
    base: *mut u8,
    len: usize,
    /// Nothing, if the data is contiguous and the host's.
    access: Option<Arc<Access>>,
    /// Where in the packed stream of `access` the buffer starts.
    start: usize,
}

/// How to reach data that is not just a run of the host's bytes.
pub(crate) enum Access {
    Host(Arc<Layout>),
    Device(OnDevice),
}

impl Buffer {
    /// No data.
    pub const EMPTY: Self = Self { base: ptr::dangling_mut(), len: 0, access: None, start: 0 };

    /// `count` elements in the host's memory at `base`, which is null for `MPI_BOTTOM`.
    ///
    /// # Safety
    /// `count * map.size()` does not overflow. Whenever the buffer, a clone or a slice is used, the data
    /// (not its gaps) is valid for that use.
    #[inline(always)]
    pub unsafe fn new(base: *mut u8, count: usize, map: &TypeMap) -> Self {
        let shape = map.shape();
        let len = count * shape.size;
        if count <= shape.contiguous_up_to {
            Self { base: base.wrapping_offset(shape.true_lb), len, access: None, start: 0 }
        } else {
            Self { base, len, access: Some(map.host_access()), start: 0 }
        }
    }

    /// `len` contiguous bytes in the host's memory.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    #[inline]
    pub const unsafe fn bytes(base: *mut u8, len: usize) -> Self {
        Self { base, len, access: None, start: 0 }
    }

    /// The length of the packed stream.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no data.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the packed stream, if the host's memory holds it as it is. With no data, that may be null.
    #[inline]
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.access.is_none().then_some(self.base)
    }

    /// A range of the packed stream.
    ///
    /// # Panics
    /// If the range does not lie within the buffer.
    #[inline]
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        assert!(self.holds(offset, len), "a slice must lie within its buffer");
        match &self.access {
            None => Self { base: self.base.wrapping_add(offset), len, access: None, start: 0 },
            Some(access) => {
                Self { base: self.base, len, access: Some(access.clone()), start: self.start + offset }
            }
        }
    }

    /// Where the first element of a buffer with gaps has its origin.
    pub(crate) fn origin(&self) -> *mut u8 {
        debug_assert_eq!(self.start, 0);
        self.base
    }

    #[inline]
    fn holds(&self, offset: usize, len: usize) -> bool {
        offset <= self.len && len <= self.len - offset
    }

    /// Reads a range of the packed stream.
    ///
    /// # Safety
    /// The range lies within the buffer, and `to` has room for `len` bytes that are not the buffer's.
    #[inline(always)]
    pub unsafe fn pack(&self, offset: usize, len: usize, to: *mut u8) {
        debug_assert!(self.holds(offset, len));
        // SAFETY: the buffer's maker vouches for its data, and the caller for the rest.
        unsafe {
            match self.access.as_deref() {
                None => tutti_sys::cpu::copy_out(self.base.wrapping_add(offset), to, len),
                Some(Access::Host(layout)) => {
                    layout.transfer::<true>(self.base, self.start + offset, len, to)
                }
                Some(Access::Device(_)) => on_device(),
            }
        }
    }

    /// Writes a range of the packed stream.
    ///
    /// # Safety
    /// The range lies within the buffer, which is writable, and `from` holds `len` bytes that are not the
    /// buffer's.
    #[inline(always)]
    pub unsafe fn unpack(&self, offset: usize, len: usize, from: *const u8) {
        debug_assert!(self.holds(offset, len));
        // SAFETY: the buffer's maker vouches for its data, and the caller for the rest. `from` is only read.
        unsafe {
            match self.access.as_deref() {
                None => tutti_sys::cpu::copy_in(from, self.base.wrapping_add(offset), len),
                Some(Access::Host(layout)) => {
                    layout.transfer::<false>(self.base, self.start + offset, len, from.cast_mut())
                }
                Some(Access::Device(_)) => on_device(),
            }
        }
    }

    /// As [`pack`](Self::pack), for memory of any kind.
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub unsafe fn try_pack(&self, offset: usize, len: usize, to: *mut u8) -> Result {
        // SAFETY: passed on from the caller.
        unsafe {
            if self.is_on_device() {
                return self.transfer_with_host::<true>(offset, len, to);
            }
            self.pack(offset, len, to);
        }
        Ok(())
    }

    /// Likewise for [`unpack`](Self::unpack).
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub unsafe fn try_unpack(&self, offset: usize, len: usize, from: *const u8) -> Result {
        // SAFETY: passed on from the caller. `from` is only read.
        unsafe {
            if self.is_on_device() {
                return self.transfer_with_host::<false>(offset, len, from.cast_mut());
            }
            self.unpack(offset, len, from);
        }
        Ok(())
    }

    /// As [`pack`](Self::pack), but leaves the copy out of the caches if the buffer is contiguous.
    ///
    /// # Safety
    /// The same.
    pub unsafe fn pack_streaming(&self, offset: usize, len: usize, to: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.contiguous() {
                Some(base) => tutti_sys::cpu::stream(base.wrapping_add(offset), to, len),
                None => self.pack(offset, len, to),
            }
        }
    }

    /// Likewise for [`unpack`](Self::unpack).
    ///
    /// # Safety
    /// The same.
    pub unsafe fn unpack_streaming(&self, offset: usize, len: usize, from: *const u8) {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.contiguous() {
                Some(base) => tutti_sys::cpu::stream(from, base.wrapping_add(offset), len),
                None => self.unpack(offset, len, from),
            }
        }
    }

    /// Copies the start of another's packed stream to the start of this one's, as far as both reach.
    ///
    /// # Safety
    /// This buffer is writable. The two share no data, unless both are contiguous.
    #[inline]
    pub unsafe fn copy_from(&self, source: &Self) {
        debug_assert!(!self.is_on_device() && !source.is_on_device());
        // SAFETY: passed on from the caller.
        unsafe { self.try_copy_from(source) }.expect("only a driver can fail");
    }

    /// As [`copy_from`](Self::copy_from), for memory of any kind.
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub unsafe fn try_copy_from(&self, source: &Self) -> Result {
        let len = self.len.min(source.len);
        // SAFETY: both buffers hold `len` bytes.
        unsafe {
            match (source.contiguous(), self.contiguous()) {
                (Some(from), Some(to)) => ptr::copy(from, to, len),
                (Some(from), None) => self.try_unpack(0, len, from)?,
                (None, Some(to)) => source.try_pack(0, len, to)?,
                _ if source.is_on_device() || self.is_on_device() => self.copy_with_device(source, len)?,
                (None, None) => self.repack(source, len),
            }
        }
        Ok(())
    }

    /// Copies between two layouts by way of the first-level cache.
    #[inline(never)]
    unsafe fn repack(&self, source: &Self, len: usize) {
        const PIECE: usize = 8192;
        let mut scratch = MaybeUninit::<[u8; PIECE]>::uninit();
        for offset in (0..len).step_by(PIECE) {
            let piece = PIECE.min(len - offset);
            // SAFETY: the piece lies within both buffers and fits the scratch space.
            unsafe {
                source.pack(offset, piece, scratch.as_mut_ptr().cast());
                self.unpack(offset, piece, scratch.as_ptr().cast());
            }
        }
    }
}

impl TypeMap {
    /// Packs `count` elements of the host's memory, or unpacks them, with no [`Buffer`] to keep the layout alive.
    ///
    /// # Safety
    /// As for [`Buffer::new`], and then for [`Buffer::pack`] or [`Buffer::unpack`] of all of it.
    #[inline(always)]
    pub unsafe fn transfer<const PACK: bool>(&self, base: *mut u8, count: usize, packed: *mut u8) {
        let len = count * self.size();
        // SAFETY: passed on from the caller.
        unsafe {
            if count > self.shape().contiguous_up_to {
                self.borrow_layout().transfer::<PACK>(base, 0, len, packed)
            } else if PACK {
                Buffer::new(base, count, self).pack(0, len, packed)
            } else {
                Buffer::new(base, count, self).unpack(0, len, packed)
            }
        }
    }
}

#[cold]
fn on_device() -> ! {
    panic!("a buffer on a GPU has been taken for the host's")
}

impl Default for Buffer {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = if self.address().is_some() { "contiguous" } else { "scattered" };
        let memory = if self.is_on_device() { " on a device" } else { "" };
        write!(f, "{} {form} bytes at {:p}{memory}", self.len, self.base)
    }
}
