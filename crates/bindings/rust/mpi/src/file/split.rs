//! Split collective access, which overlaps with a closure.

use std::ffi::c_int;

use tutti_error::Result;

use super::{At, File, offset};
use crate::Status;
use crate::buffer::{Buffer, BufferMut, Region};
use crate::ffi::check;
use crate::p2p::Received;
use crate::runtime::without_unwinding;
use crate::sys::*;

/// Begins one of the standard's three ways to read, or to write, and gives a closure that ends it.
macro_rules! begin {
    ($raw:expr, $region:expr, $at:expr, $($place:pat $(, $offset:ident)? => $begin:ident $end:ident,)*) => {{
        let (raw, &Region { address, count, datatype, .. }) = ($raw, &$region);
        let (code, end): (_, unsafe extern "C" fn(_, _, _) -> c_int) = match $at {
            $($place => ($begin(raw, $(offset($offset)?,)? address, count, datatype), $end),)*
        };
        check(code).map(|()| move |status: *mut MPI_Status| end(raw, address, status))
    }};
}

impl<'m, L> File<'m, L> {
    /// Like [`read_all`](Self::read_all), but runs `work` while the data is on its way. Gives what that returns too.
    ///
    /// This is MPI's split collective access, the only one that overlaps with work at [`At::Shared`]. The file is
    /// borrowed uniquely, because MPI allows no other collective access meanwhile.
    pub fn read_all_during<B: BufferMut, R>(
        &mut self,
        mut into: B,
        at: impl Into<At>,
        work: impl FnOnce() -> R,
    ) -> Result<(Received<'m, B, L>, R)> {
        self.complete_dropped()?;
        let mut status = Status::empty();
        // SAFETY: the handle is live, and the region is the buffer's, which stays in place until the end.
        let result = unsafe {
            let region = into.region_mut()?;
            let end = begin!(
                self.raw, region, at.into(),
                At::Offset(n), n => MPI_File_read_at_all_begin_c MPI_File_read_at_all_end,
                At::Pointer => MPI_File_read_all_begin_c MPI_File_read_all_end,
                At::Shared => MPI_File_read_ordered_begin_c MPI_File_read_ordered_end,
            )?;
            let result = without_unwinding(work);
            check(end(&mut status.raw)).map(|()| result)?
        };
        Ok(((into, status), result))
    }

    /// Like [`read_all_during`](Self::read_all_during), for a write.
    ///
    /// ```
    /// use tutti_mpi::file::{At, Mode};
    /// use tutti_mpi::{File, Info};
    ///
    /// # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("steps");
    /// let mut file = File::open(&mpi.world(), path, Mode::CREATE | Mode::WRITE, &Info::NONE)?;
    /// let mut state = [1.0; 100];
    /// for _ in 0..10 {
    ///     (_, state) = file.write_all_during(&state, At::Shared, || state.map(|x| x / 2.0))?;
    /// }
    /// file.close()
    /// # }) }
    /// ```
    pub fn write_all_during<B: Buffer, R>(
        &mut self,
        data: B,
        at: impl Into<At>,
        work: impl FnOnce() -> R,
    ) -> Result<(B, R)> {
        self.complete_dropped()?;
        // SAFETY: the handle is live, and the region is the buffer's, which stays in place until the end.
        let result = unsafe {
            let region = data.region()?;
            let end = begin!(
                self.raw, region, at.into(),
                At::Offset(n), n => MPI_File_write_at_all_begin_c MPI_File_write_at_all_end,
                At::Pointer => MPI_File_write_all_begin_c MPI_File_write_all_end,
                At::Shared => MPI_File_write_ordered_begin_c MPI_File_write_ordered_end,
            )?;
            let result = without_unwinding(work);
            check(end(MPI_STATUS_IGNORE)).map(|()| result)?
        };
        Ok((data, result))
    }
}
