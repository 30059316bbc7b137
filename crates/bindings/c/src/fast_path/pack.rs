//! `MPI_Pack` and `MPI_Unpack`, which programs call for each field or each small halo.

use tutti_objects::Comm;

use super::{Type, find};
use crate::args::{Address, CountOut, Packed, Representation};
use crate::handle::Handle;
use crate::mpi::Mpi;

#[inline(always)]
pub fn pack(
    mpi: &Mpi,
    inbuf: Address,
    incount: usize,
    datatype: Type,
    outbuf: Address,
    outsize: usize,
    position: CountOut,
    comm: Handle<Comm>,
) -> Option<()> {
    find(mpi, comm).filter(|_| !outbuf.base.is_null() && !inbuf.is_in_place())?;
    let data = inbuf.buffer(incount, find(mpi, datatype)?).ok()?;
    let to = Packed::new(Representation::Native, outbuf, outsize, position).advance(data.len())?;
    // SAFETY: the C caller vouches for both buffers, which are apart, and the data fits.
    unsafe { data.pack(0, data.len(), to) };
    Some(())
}

#[inline(always)]
pub fn unpack(
    mpi: &Mpi,
    inbuf: Address,
    insize: usize,
    position: CountOut,
    outbuf: Address,
    outcount: usize,
    datatype: Type,
    comm: Handle<Comm>,
) -> Option<()> {
    find(mpi, comm).filter(|_| !inbuf.base.is_null() && !outbuf.is_in_place())?;
    let room = outbuf.buffer(outcount, find(mpi, datatype)?).ok()?;
    let from = Packed::new(Representation::Native, inbuf, insize, position).advance(room.len())?;
    // SAFETY: as for `pack`.
    unsafe { room.unpack(0, room.len(), from) };
    Some(())
}
