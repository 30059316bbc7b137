//! The addresses of a user's data and functions.

use std::ffi::c_void;

use tutti_datatype::Buffer;
use tutti_error::Result;
use tutti_objects::Datatype;

use super::{Argument, checker, decoder};

/// The address of data: a buffer, `MPI_BOTTOM`, or `MPI_IN_PLACE`.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: *mut u8,
    argument: &'static Argument,
}

checker!([] *mut c_void => Address, |raw, argument| Address { base: raw.cast(), argument });
// A value that merely travels as a pointer, such as an attribute's.
decoder!([] *mut c_void => usize, |_, raw, _| Ok(raw as usize));

impl Address {
    #[inline(always)]
    pub fn is_in_place(self) -> bool {
        self.base as usize == abi::MPI_IN_PLACE
    }

    /// The elements that lie here.
    #[inline(always)]
    pub fn buffer(self, count: usize, datatype: &Datatype) -> Result<Buffer> {
        self.buffer_at(0, count, datatype)
    }

    /// The elements that lie some bytes on from here.
    #[inline(always)]
    pub fn buffer_at(self, offset: isize, count: usize, datatype: &Datatype) -> Result<Buffer> {
        if self.is_in_place() && count > 0 {
            return Err(self.argument.wrong("MPI_IN_PLACE", "a buffer in this call on this rank"));
        }
        // No data lies in the first page, so this is a null buffer and not `MPI_BOTTOM` with an absolute displacement.
        let is_null = self.base.is_null() && (0..4096).contains(&offset) && datatype.map.true_lb() == 0;
        let offset = if is_null { 0 } else { offset };
        // SAFETY: the C caller vouches for the elements until the operation on them is complete.
        unsafe { datatype.buffer(self.base.wrapping_offset(offset), count) }
    }
}

/// A pointer to a user's function, or a constant that stands for one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Callback(pub usize);

decoder!([] Callback => Callback, |_, raw, _| Ok(raw));

impl Callback {
    /// The function, unless the pointer is null.
    ///
    /// # Safety
    /// `F` is the function pointer type that the standard gives this argument.
    pub unsafe fn function<F: Copy>(self) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller vouches for the type, and the pointer is not null.
        (self.0 != 0).then(|| unsafe { std::mem::transmute_copy(&self.0) })
    }
}
