//! `MPI_Pack` and `MPI_Unpack`, which programs call for each field or each small halo.

use std::ffi::c_void;

use tutti_datatype::Buffer;
use tutti_objects::Comm;

use super::{Type, find};
use crate::handle::Handle;
use crate::mpi::Mpi;

/// Moves the position past the room for some elements. Gives the elements, and the address of that room.
#[inline(always)]
fn advance<Count: Copy + Into<i64> + TryFrom<usize>>(
    mpi: &Mpi,
    (base, count, datatype): (*mut c_void, Count, Type),
    (packed, size, position): (*mut c_void, Count, *mut Count),
    comm: Handle<Comm>,
) -> Option<(Buffer, *mut u8)> {
    let natural = |number: Count| usize::try_from(number.into()).ok();
    find(mpi, comm).filter(|_| !packed.is_null() && base as usize != abi::MPI_IN_PLACE)?;
    // SAFETY: the C caller vouches for the elements and the position.
    let (data, position) = unsafe {
        (
            mpi.datatypes.borrow().get(datatype.bits())?.buffer(base.cast(), natural(count)?).ok()?,
            position.as_mut()?,
        )
    };
    let start = natural(*position)?;
    (start + data.len() <= natural(size)?).then_some(())?;
    *position = (start + data.len()).try_into().ok()?;
    Some((data, packed.cast::<u8>().wrapping_add(start)))
}

#[inline(always)]
pub fn pack<Count: Copy + Into<i64> + TryFrom<usize>>(
    mpi: &Mpi,
    inbuf: *mut c_void,
    incount: Count,
    datatype: Type,
    outbuf: *mut c_void,
    outsize: Count,
    position: *mut Count,
    comm: Handle<Comm>,
) -> Option<()> {
    let (data, to) = advance(mpi, (inbuf, incount, datatype), (outbuf, outsize, position), comm)?;
    // SAFETY: the C caller vouches for both buffers, which are apart, and the data fits.
    unsafe { data.pack(0, data.len(), to) };
    Some(())
}

#[inline(always)]
pub fn unpack<Count: Copy + Into<i64> + TryFrom<usize>>(
    mpi: &Mpi,
    inbuf: *mut c_void,
    insize: Count,
    position: *mut Count,
    outbuf: *mut c_void,
    outcount: Count,
    datatype: Type,
    comm: Handle<Comm>,
) -> Option<()> {
    let (room, from) = advance(mpi, (outbuf, outcount, datatype), (inbuf, insize, position), comm)?;
    // SAFETY: as for `pack`.
    unsafe { room.unpack(0, room.len(), from) };
    Some(())
}
