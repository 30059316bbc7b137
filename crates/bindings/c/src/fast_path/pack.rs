//! `MPI_Pack` and `MPI_Unpack`, which programs call for each field or each small halo.

use tutti_datatype::TypeMap;
use tutti_objects::Comm;

use super::{RawElements, find};
use crate::args::Packed;
use crate::handle::Handle;
use crate::state::Mpi;

/// The packed length of elements whose type has this map, if they lie at an address and no memory can be a GPU's.
#[inline(always)]
fn len_on_host(RawElements { address, count, .. }: RawElements, map: &TypeMap) -> Option<usize> {
    (!tutti_gpu::is_loaded() && !address.base.is_null() && !address.is_in_place()).then_some(())?;
    count.checked_mul(map.size()).filter(|&len| isize::try_from(len).is_ok())
}

#[inline(always)]
fn map_on(mpi: &Mpi, comm: Handle<Comm>, elements: RawElements) -> Option<&TypeMap> {
    find(mpi, comm)?;
    Some(&find(mpi, elements.datatype).filter(|it| it.is_committed())?.map)
}

#[inline(always)]
pub fn pack(mpi: &Mpi, from: RawElements, to: Packed, comm: Handle<Comm>) -> Option<()> {
    transfer::<true>(from, map_on(mpi, comm, from)?, to)
}

#[inline(always)]
pub fn unpack(mpi: &Mpi, from: Packed, to: RawElements, comm: Handle<Comm>) -> Option<()> {
    transfer::<false>(to, map_on(mpi, comm, to)?, from)
}

/// Packs elements whose type has this map and is committed, or unpacks them.
#[inline(always)]
pub(crate) fn transfer<const PACK: bool>(elements: RawElements, map: &TypeMap, packed: Packed) -> Option<()> {
    let len = len_on_host(elements, map).filter(|_| !packed.start.base.is_null())?;
    let packed = packed.advance(len)?;
    // SAFETY: the C caller vouches for both buffers, which are apart, and the data fits.
    unsafe { map.transfer::<PACK>(elements.address.base, elements.count, packed) };
    Some(())
}
