//! Several buffers in one message.
//!
//! ```
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let (world, mut bytes) = (mpi.world(), Vec::new());
//! world.pack(7_u8, &mut bytes)?;
//! world.pack([0.5, 1.5], &mut bytes)?;
//! let mut rest = &bytes[..];
//! assert_eq!(world.unpack(&mut rest, 0_u8)?, 7);
//! assert_eq!(world.unpack(&mut rest, [0.0; 2])?, [0.5, 1.5]);
//! # Ok(()) }) }
//! ```

use tutti_error::{Result, ensure, error};

use crate::Comm;
use crate::buffer::{Buffer, BufferMut, Region};
use crate::ffi::{check, output};
use crate::sys::*;

impl<L> Comm<'_, L> {
    /// Appends `data` to `bytes`, in a form that the communicator's ranks can [`unpack`](Self::unpack).
    pub fn pack(&self, data: impl Buffer, bytes: &mut Vec<u8>) -> Result {
        // SAFETY: MPI runs.
        let it = unsafe { data.region() }?;
        let (start, room, mut used) = (bytes.len(), self.packed_size(&it)?, 0);
        bytes.try_reserve(room).map_err(|_| error!(NoMem, "there is no memory for {room} bytes"))?;
        if room == 0 {
            return Ok(());
        }
        bytes.resize(start + room, 0);
        let (into, comm) = (bytes[start..].as_mut_ptr().cast(), self.as_raw());
        // SAFETY: the handle is live, the region is the buffer's, and there is that much room.
        let code =
            unsafe { MPI_Pack_c(it.address, it.count, it.datatype, into, room as i64, &mut used, comm) };
        bytes.truncate(start + used as usize);
        check(code)
    }

    /// Fills a buffer from the start of `bytes`, which moves on.
    pub fn unpack<B: BufferMut>(&self, bytes: &mut &[u8], mut into: B) -> Result<B> {
        // SAFETY: MPI runs.
        let it = unsafe { into.region_mut() }?;
        let (len, needed, mut used) = (bytes.len(), self.packed_size(&it)?, 0);
        ensure!(needed <= len, Truncate, "the buffer needs {needed} packed bytes, but there are {len}");
        if needed > 0 {
            let (from, comm) = (bytes.as_ptr().cast(), self.as_raw());
            // SAFETY: the handle is live, the region is the buffer's, and there are enough bytes.
            check(unsafe {
                MPI_Unpack_c(from, len as i64, &mut used, it.address, it.count, it.datatype, comm)
            })?;
        }
        *bytes = &bytes[used as usize..];
        Ok(into)
    }

    fn packed_size(&self, it: &Region) -> Result<usize> {
        // SAFETY: the handles are live.
        Ok(output(|size| unsafe { MPI_Pack_size_c(it.count, it.datatype, self.as_raw(), size) })? as usize)
    }
}
