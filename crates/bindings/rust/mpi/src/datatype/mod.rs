//! Datatypes that are built at run time, for [files](crate::File::set_view) and [views](crate::View::typed).
//! Ordinary buffers need none.
//!
//! ```
//! use tutti_mpi::Datatype;
//! use tutti_mpi::datatype::Constructor;
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let old = Datatype::of::<f64>(&mpi)?;
//! let column = Datatype::new(&mpi, Constructor::Vector { count: 4, block: 1, stride: 4, old })?;
//! assert!(matches!(column.contents()?, Constructor::Vector { count: 4, .. }));
//! let rebuilt = Datatype::new(&mpi, column.contents()?)?;
//! assert_eq!((rebuilt.size()?, rebuilt.bounds()?), (32, 0..104));
//! # Ok(()) }) }
//! ```

mod constructor;
mod contents;

use std::ffi::c_int;
use std::fmt;
use std::ops::Range;

pub use constructor::{Axis, Constructor, Distribution, Order};
use tutti_error::Result;

use crate::Funneled;
use crate::attribute::Object;
use crate::buffer::{Element, datatype_of};
use crate::ffi::{Handle, check, output};
use crate::runtime::Runtime;
use crate::sys::*;

/// A committed datatype.
pub struct Datatype<'m, L = Funneled>(Handle<'m, MPI_Datatype, L>);

impl<'m, L> Datatype<'m, L> {
    /// The datatype of an element.
    pub fn of<T: Element>(runtime: &'m Runtime<L>) -> Result<Self> {
        // SAFETY: MPI runs.
        Ok(Self(Handle::new(runtime, unsafe { datatype_of::<T>() }?, false)))
    }

    /// Borrows a predefined datatype of [`sys`](crate::sys), or one of a C library's.
    ///
    /// # Safety
    ///
    /// It must be committed, and exist for as long as the result does.
    pub unsafe fn from_raw(runtime: &'m Runtime<L>, raw: MPI_Datatype) -> Self {
        Self(Handle::new(runtime, raw, false))
    }

    /// Owns and commits what a call gave, unless it is predefined.
    ///
    /// # Safety
    ///
    /// The handle must be live, and new unless it is predefined.
    pub(crate) unsafe fn adopt(runtime: &'m Runtime<L>, mut raw: MPI_Datatype) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let owned = !contents::Envelope::of(raw)?.is_predefined();
            let adopted = Self(Handle::new(runtime, raw, owned));
            check(if owned { MPI_Type_commit(&mut raw) } else { MPI_SUCCESS }).map(|()| adopted)
        }
    }

    /// The bytes of data in it.
    pub fn size(&self) -> Result<usize> {
        Ok(self.0.get(MPI_Type_size_c)? as usize)
    }

    /// Its lower and upper bound in bytes. The distance between them is its extent.
    pub fn bounds(&self) -> Result<Range<isize>> {
        self.span(MPI_Type_get_extent_c)
    }

    /// The bytes from its first datum to the end of its last.
    pub fn true_bounds(&self) -> Result<Range<isize>> {
        self.span(MPI_Type_get_true_extent_c)
    }

    fn span(
        &self,
        query: unsafe extern "C" fn(MPI_Datatype, *mut i64, *mut i64) -> c_int,
    ) -> Result<Range<isize>> {
        let mut start = 0;
        // SAFETY: the handle is live.
        let extent = output(|extent| unsafe { query(self.as_raw(), &mut start, extent) })?;
        Ok(start as isize..start.wrapping_add(extent) as isize)
    }

    /// Its handle, for a C library or for [`sys`](crate::sys).
    pub fn as_raw(&self) -> MPI_Datatype {
        self.0.raw
    }
}

impl<L> fmt::Debug for Datatype<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.contents() {
            Ok(Constructor::Named(_)) => f.write_str(&self.name().unwrap_or_default()),
            Ok(constructor) => constructor.fmt(f),
            Err(_) => self.as_raw().fmt(f),
        }
    }
}
