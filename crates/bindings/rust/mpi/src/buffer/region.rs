//! A buffer as C wants it: an address, a count and a datatype.

use std::ffi::c_void;
use std::ptr;

use tutti_error::{Result, error};

use super::{Element, datatype_of};
use crate::ffi::{Owner, check, output};
use crate::sys::*;

/// An operation holds on to its datatype, so this may be dropped as soon as one has started.
pub struct Region {
    pub(crate) address: *mut c_void,
    pub(crate) count: MPI_Count,
    pub(crate) datatype: MPI_Datatype,
    /// The number of elements.
    pub(crate) len: usize,
    pub(crate) _built: Option<Owner<MPI_Datatype>>,
}

/// An empty slice of bytes lies at the address 1, which MPI would take for `MPI_IN_PLACE`.
#[inline(always)]
pub fn address<T>(items: *const [T]) -> *mut c_void {
    if items.is_empty() { ptr::null_mut() } else { items.cast_mut().cast() }
}

impl Region {
    /// # Safety
    ///
    /// This thread may call MPI.
    #[inline(always)]
    pub(crate) unsafe fn of<T: Element>(items: *const [T]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (datatype, len) = (unsafe { datatype_of::<T>() }?, items.len());
        Ok(Self { address: address(items), count: len as i64, datatype, len, _built: None })
    }

    /// The elements that `axes` reach from `first`. An axis is a length and a stride, and the last varies
    /// fastest.
    ///
    /// # Safety
    ///
    /// This thread may call MPI for as long as the result exists.
    pub(crate) unsafe fn strided<T: Element>(first: *const T, axes: &[(usize, isize)]) -> Result<Self> {
        let len = axes.iter().try_fold(1_usize, |product, axis| product.checked_mul(axis.0));
        let len = len.filter(|&len| len <= isize::MAX as usize / size_of::<T>());
        let len = len.ok_or_else(|| error!(Count, "the view has more bytes than an isize can count"))?;
        let mut axes = axes.iter().rev().filter(|axis| len > 0 && axis.0 > 1).peekable();
        let mut run = len.min(1);
        while let Some(axis) = axes.next_if(|axis| axis.1 == run as isize) {
            run *= axis.0;
        }
        // SAFETY: the caller's promise.
        let mut region = Self { len, ..unsafe { Self::of(ptr::slice_from_raw_parts(first, run)) }? };
        for &(count, stride) in axes {
            let (count, bytes) = (count as i64, stride as i64 * size_of::<T>() as i64);
            // SAFETY: the caller's promise.
            let built = output(|new| unsafe {
                MPI_Type_create_hvector_c(count, region.count, bytes, region.datatype, new)
            })?;
            region = Self { count: 1, datatype: built, _built: Some(Owner(built)), ..region };
        }
        if region._built.is_some() {
            // SAFETY: the handle is live.
            check(unsafe { MPI_Type_commit(&mut region.datatype) })?;
        }
        Ok(region)
    }
}
