//! From a datatype back to its constructor.

use std::ffi::c_int;
use std::vec::IntoIter;

use tutti_error::{Result, bail};

use super::{Axis, Constructor, Datatype, Distribution, Order};
use crate::ffi::{Handle, check};
use crate::sys::*;

pub struct Envelope {
    combiner: c_int,
    /// Of the integers, the addresses, the large counts and the datatypes.
    lens: [MPI_Count; 4],
}

impl Envelope {
    /// # Safety
    ///
    /// The handle must be live.
    pub unsafe fn of(raw: MPI_Datatype) -> Result<Self> {
        let mut it = Self { combiner: 0, lens: [0; 4] };
        let [ints, addresses, counts, types] = it.lens.each_mut();
        // SAFETY: the caller's promise.
        check(unsafe { MPI_Type_get_envelope_c(raw, ints, addresses, counts, types, &mut it.combiner) })?;
        Ok(it)
    }

    pub fn is_predefined(&self) -> bool {
        self.is_named()
            || [MPI_COMBINER_F90_REAL, MPI_COMBINER_F90_COMPLEX, MPI_COMBINER_F90_INTEGER]
                .contains(&self.combiner)
    }

    fn is_named(&self) -> bool {
        [MPI_COMBINER_NAMED, MPI_COMBINER_VALUE_INDEX].contains(&self.combiner)
    }
}

/// A constructor's numbers, in order. Its large-count twin has the counts and the addresses in an array
/// apart.
struct Numbers {
    ints: IntoIter<c_int>,
    addresses: IntoIter<isize>,
    large: IntoIter<MPI_Count>,
}

impl Numbers {
    fn int(&mut self) -> c_int {
        self.ints.next().unwrap_or_default()
    }

    fn stride(&mut self) -> isize {
        self.large.next().unwrap_or_else(|| self.int().into()) as isize
    }

    fn count(&mut self) -> usize {
        self.stride() as usize
    }

    fn address(&mut self) -> isize {
        self.large.next().map(|large| large as isize).or_else(|| self.addresses.next()).unwrap_or_default()
    }

    fn list<T>(&mut self, len: usize, next: fn(&mut Self) -> T) -> Vec<T> {
        (0..len).map(|_| next(self)).collect()
    }

    fn blocks(&mut self, displacement: fn(&mut Self) -> isize) -> Vec<(isize, usize)> {
        let count = self.count();
        let lens = self.list(count, Self::count);
        self.list(count, displacement).into_iter().zip(lens).collect()
    }

    fn order(&mut self) -> Order {
        if self.int() == MPI_ORDER_C { Order::C } else { Order::Fortran }
    }

    fn distribution(&mut self) -> Distribution {
        match self.int() {
            MPI_DISTRIBUTE_BLOCK => Distribution::Block,
            MPI_DISTRIBUTE_CYCLIC => Distribution::Cyclic,
            _ => Distribution::None,
        }
    }

    fn digits(&mut self) -> Option<usize> {
        self.int().try_into().ok()
    }
}

impl<L> Datatype<'_, L> {
    /// The constructor that built it, from which [`new`](Self::new) builds it again.
    pub fn contents(&self) -> Result<Constructor<Self>> {
        let (runtime, raw) = (self.0.runtime, self.as_raw());
        // SAFETY: the handle is live.
        let envelope = unsafe { Envelope::of(raw) }?;
        if envelope.is_named() {
            return Ok(Constructor::Named(Self(Handle::new(runtime, raw, false))));
        }
        let [i, a, l, d] = envelope.lens;
        let (mut ints, mut addresses, mut large) =
            (vec![0; i as usize], vec![0; a as usize], vec![0; l as usize]);
        let mut types = vec![MPI_DATATYPE_NULL; d as usize];
        // SAFETY: the handle is live, the arrays have those lengths, and the datatypes in them are ours.
        let types = unsafe {
            let to = (ints.as_mut_ptr(), addresses.as_mut_ptr(), large.as_mut_ptr(), types.as_mut_ptr());
            check(MPI_Type_get_contents_c(raw, i, a, l, d, to.0, to.1, to.2, to.3))?;
            types.into_iter().map(|raw| Self::adopt(runtime, raw)).collect::<Result<_>>()?
        };
        let numbers =
            Numbers { ints: ints.into_iter(), addresses: addresses.into_iter(), large: large.into_iter() };
        decode(envelope.combiner, numbers, types)
    }
}

fn decode<D>(combiner: c_int, mut next: Numbers, mut types: Vec<D>) -> Result<Constructor<D>> {
    use Constructor::*;
    if combiner == MPI_COMBINER_STRUCT {
        let blocks = next.blocks(Numbers::address).into_iter().zip(types);
        return Ok(Struct(blocks.map(|((start, len), old)| (start, len, old)).collect()));
    }
    Ok(match (combiner, types.pop()) {
        (MPI_COMBINER_DUP, Some(old)) => Dup(old),
        (MPI_COMBINER_CONTIGUOUS, Some(old)) => Contiguous { count: next.count(), old },
        (MPI_COMBINER_VECTOR, Some(old)) => {
            Vector { count: next.count(), block: next.count(), stride: next.stride(), old }
        }
        (MPI_COMBINER_HVECTOR, Some(old)) => {
            Hvector { count: next.count(), block: next.count(), stride: next.address(), old }
        }
        (MPI_COMBINER_INDEXED, Some(old)) => Indexed { blocks: next.blocks(Numbers::stride), old },
        (MPI_COMBINER_HINDEXED, Some(old)) => Hindexed { blocks: next.blocks(Numbers::address), old },
        (MPI_COMBINER_INDEXED_BLOCK, Some(old)) => {
            let (count, block) = (next.count(), next.count());
            IndexedBlock { block, displacements: next.list(count, Numbers::stride), old }
        }
        (MPI_COMBINER_HINDEXED_BLOCK, Some(old)) => {
            let (count, block) = (next.count(), next.count());
            HindexedBlock { block, displacements: next.list(count, Numbers::address), old }
        }
        (MPI_COMBINER_SUBARRAY, Some(old)) => {
            let count = next.int() as usize;
            let [sizes, lens, starts] = [(); 3].map(|()| next.list(count, Numbers::count));
            let axes =
                (0..count).map(|axis| (sizes[axis], starts[axis]..starts[axis] + lens[axis])).collect();
            Subarray { axes, order: next.order(), old }
        }
        (MPI_COMBINER_DARRAY, Some(old)) => {
            let [_size, rank, count] = [(); 3].map(|()| next.int() as usize);
            let (lens, ways) = (next.list(count, Numbers::count), next.list(count, Numbers::distribution));
            let [blocks, grid] = [(); 2].map(|()| next.list(count, Numbers::int));
            let axes = (0..count).map(|axis| Axis {
                len: lens[axis],
                ranks: grid[axis] as usize,
                distribution: ways[axis],
                block: (blocks[axis] != MPI_DISTRIBUTE_DFLT_DARG).then_some(blocks[axis] as usize),
            });
            Darray { rank, axes: axes.collect(), order: next.order(), old }
        }
        (MPI_COMBINER_RESIZED, Some(old)) => {
            let (start, extent) = (next.address(), next.address());
            Resized { bounds: start..start.wrapping_add(extent), old }
        }
        (MPI_COMBINER_F90_REAL, None) => F90Real(next.digits(), next.digits()),
        (MPI_COMBINER_F90_COMPLEX, None) => F90Complex(next.digits(), next.digits()),
        (MPI_COMBINER_F90_INTEGER, None) => F90Integer(next.int() as usize),
        _ => bail!(Type, "the datatype's combiner is {combiner}, which is none of the standard's"),
    })
}
