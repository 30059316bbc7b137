//! What Fortran passes for an argument.

use std::cell::Cell;
use std::slice;

/// The address of a variable or an array.
///
/// Fortran passes these. It vouches for them while the call lasts, for as many elements as the standard
/// says that the routine uses.
#[repr(transparent)]
pub struct Ref<T>(*mut T);

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> Ref<T> {
    /// An argument that stands in for Fortran's. The cell must outlive the call.
    pub fn to(cell: &Cell<T>) -> Self {
        Self(cell.as_ptr())
    }

    pub fn cast<U>(self) -> *mut U {
        self.0.cast()
    }

    pub fn is_absent(self) -> bool {
        self.0.is_null()
    }
}

impl<T: Copy> Ref<T> {
    pub fn get(self) -> T {
        // SAFETY: Fortran vouches for it.
        unsafe { self.0.read() }
    }

    pub fn set(self, value: T) {
        // SAFETY: Fortran vouches for it.
        unsafe { self.0.write(value) }
    }

    /// The first `len` elements. A negative length is for the C function to refuse.
    pub fn elements<'a>(self, len: impl TryInto<usize>) -> &'a [Cell<T>] {
        match len.try_into() {
            // SAFETY: Fortran vouches for them, and a cell is laid out as its contents.
            Ok(len @ 1..) => unsafe { slice::from_raw_parts(self.cast(), len) },
            _ => &[],
        }
    }
}
