//! From a constructor to a datatype.

use std::borrow::Borrow;
use std::ffi::c_int;
use std::ops::Range;

use tutti_error::{Result, bail, ensure, error};

use super::Datatype;
use crate::ffi::{Handle, check, int, ints};
use crate::runtime::Runtime;
use crate::sys::*;

/// One of the standard's ways to make a datatype from older ones. `D` is a [`Datatype`] or a reference to
/// one.
///
/// A block is a run of old types. Strides and displacements count old types, or bytes where the name starts
/// with `H` and in a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constructor<D> {
    /// A predefined datatype, which has no contents but itself.
    Named(D),
    /// `MPI_Type_dup`.
    Dup(D),
    /// `MPI_Type_contiguous`.
    Contiguous {
        /// The number of old types.
        count: usize,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_vector`.
    Vector {
        /// The number of blocks.
        count: usize,
        /// The length of each.
        block: usize,
        /// From the start of one to that of the next.
        stride: isize,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_create_hvector`.
    Hvector {
        /// The number of blocks.
        count: usize,
        /// The length of each.
        block: usize,
        /// From the start of one to that of the next.
        stride: isize,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_indexed`.
    Indexed {
        /// The displacement and the length of each.
        blocks: Vec<(isize, usize)>,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_create_hindexed`.
    Hindexed {
        /// The displacement and the length of each.
        blocks: Vec<(isize, usize)>,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_create_indexed_block`.
    IndexedBlock {
        /// The length of each block.
        block: usize,
        /// Where each starts.
        displacements: Vec<isize>,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_create_hindexed_block`.
    HindexedBlock {
        /// The length of each block.
        block: usize,
        /// Where each starts.
        displacements: Vec<isize>,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_create_struct`: the displacement, the length and the type of each block.
    Struct(Vec<(isize, usize, D)>),
    /// `MPI_Type_create_subarray`.
    Subarray {
        /// The whole array's length along each axis, and the indices that are selected.
        axes: Vec<(usize, Range<usize>)>,
        /// How the array lies in memory.
        order: Order,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_create_darray`.
    Darray {
        /// The rank whose part is selected, in a row-major grid.
        rank: usize,
        /// How each axis is dealt out.
        axes: Vec<Axis>,
        /// How the array lies in memory.
        order: Order,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_create_resized`.
    Resized {
        /// The new lower and upper bound, in bytes.
        bounds: Range<isize>,
        /// What it is made of.
        old: D,
    },
    /// `MPI_Type_create_f90_real`: the decimal precision and exponent range.
    F90Real(Option<usize>, Option<usize>),
    /// `MPI_Type_create_f90_complex`: the decimal precision and exponent range.
    F90Complex(Option<usize>, Option<usize>),
    /// `MPI_Type_create_f90_integer`: the decimal exponent range.
    F90Integer(usize),
}

/// Which index of an array varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Order {
    /// The last.
    C = MPI_ORDER_C,
    /// The first.
    Fortran = MPI_ORDER_FORTRAN,
}

/// One axis of a distributed array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The whole array's length.
    pub len: usize,
    /// The number of ranks.
    pub ranks: usize,
    /// How the indices are dealt to them.
    pub distribution: Distribution,
    /// How many are dealt at a time, if not MPI's default.
    pub block: Option<usize>,
}

/// How an [`Axis`] is dealt out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Distribution {
    /// Not at all.
    None = MPI_DISTRIBUTE_NONE,
    /// One block for each rank.
    Block = MPI_DISTRIBUTE_BLOCK,
    /// Round and round.
    Cyclic = MPI_DISTRIBUTE_CYCLIC,
}

fn count(count: usize) -> Result<MPI_Count> {
    count.try_into().map_err(|_| error!(Count, "a count is {count}, but must fit in an i64"))
}

fn counts<T>(items: &[T], field: impl Fn(&T) -> usize) -> Result<Vec<MPI_Count>> {
    items.iter().map(field).map(count).collect()
}

fn signed<T>(items: &[T], field: impl Fn(&T) -> isize) -> Vec<MPI_Count> {
    items.iter().map(|item| field(item) as i64).collect()
}

fn int_or(default: c_int, value: Option<usize>) -> Result<c_int> {
    value.map_or(Ok(default), |value| int("an argument", value))
}

impl<'m, L> Datatype<'m, L> {
    /// Builds a datatype, and commits it.
    pub fn new<D: Borrow<Self>>(runtime: &'m Runtime<L>, constructor: Constructor<D>) -> Result<Self> {
        if let Constructor::Named(named) = &constructor {
            let named = named.borrow();
            ensure!(!named.0.is_owned, Type, "the datatype is {named:?}, but must be a predefined one");
            return Ok(Self(Handle::new(runtime, named.as_raw(), false)));
        }
        constructor.validate()?;
        // SAFETY: MPI runs, and the handle is new.
        unsafe { Self::adopt(runtime, constructor.build(|old| old.borrow().as_raw())?) }
    }
}

impl<D> Constructor<D> {
    /// With only a session, no handler can be set for a constructor's errors, and MPI would end the job.
    fn validate(&self) -> Result {
        match self {
            Self::Subarray { axes, .. } => {
                ensure!(!axes.is_empty(), Arg, "a subarray has no axes, but needs at least one");
                for (axis, (len, range)) in axes.iter().enumerate() {
                    let fits = !range.is_empty() && range.end <= *len;
                    ensure!(
                        fits,
                        Arg,
                        "the range of axis {axis} is {range:?}, but must be a nonempty part of 0..{len}"
                    );
                }
            }
            Self::Darray { rank, axes, .. } => {
                ensure!(!axes.is_empty(), Arg, "a darray has no axes, but needs at least one");
                let size = axes.iter().map(|it| it.ranks).fold(1, usize::saturating_mul);
                ensure!(*rank < size, Arg, "the rank is {rank}, but must be less than {size}");
                for (index, axis) in axes.iter().enumerate() {
                    let (len, ranks) = (axis.len, axis.ranks);
                    ensure!(len > 0, Arg, "axis {index} has no elements, but needs at least one");
                    let least = match axis.distribution {
                        Distribution::Block => len.div_ceil(ranks),
                        Distribution::Cyclic => 1,
                        Distribution::None if ranks == 1 => continue,
                        Distribution::None => {
                            bail!(Arg, "axis {index} is not distributed, but has {ranks} ranks")
                        }
                    };
                    let block = axis.block.unwrap_or(least);
                    ensure!(
                        block >= least,
                        Arg,
                        "the block of axis {index} is {block}, but must be at least {least}"
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// # Safety
    ///
    /// This thread may call MPI, and `raw` gives live handles.
    unsafe fn build(&self, raw: impl Fn(&D) -> MPI_Datatype) -> Result<MPI_Datatype> {
        let (mut built, undefined) = (MPI_DATATYPE_NULL, |value| int_or(MPI_UNDEFINED, value));
        let new = &raw mut built;
        // SAFETY: the caller's promise, and the arrays of a call are all as long as it is told.
        check(unsafe {
            match self {
                Self::Named(old) | Self::Dup(old) => MPI_Type_dup(raw(old), new),
                Self::Contiguous { count: len, old } => MPI_Type_contiguous_c(count(*len)?, raw(old), new),
                Self::Vector { count: len, block, stride, old }
                | Self::Hvector { count: len, block, stride, old } => {
                    let call = if let Self::Vector { .. } = self {
                        MPI_Type_vector_c
                    } else {
                        MPI_Type_create_hvector_c
                    };
                    call(count(*len)?, count(*block)?, *stride as i64, raw(old), new)
                }
                Self::Indexed { blocks, old } | Self::Hindexed { blocks, old } => {
                    let call = if let Self::Indexed { .. } = self {
                        MPI_Type_indexed_c
                    } else {
                        MPI_Type_create_hindexed_c
                    };
                    let (starts, lens) = (signed(blocks, |it| it.0), counts(blocks, |it| it.1)?);
                    call(count(lens.len())?, lens.as_ptr(), starts.as_ptr(), raw(old), new)
                }
                Self::IndexedBlock { block, displacements, old }
                | Self::HindexedBlock { block, displacements, old } => {
                    let call = match self {
                        Self::IndexedBlock { .. } => MPI_Type_create_indexed_block_c,
                        _ => MPI_Type_create_hindexed_block_c,
                    };
                    let starts = signed(displacements, |it| *it);
                    call(count(starts.len())?, count(*block)?, starts.as_ptr(), raw(old), new)
                }
                Self::Struct(blocks) => {
                    let (starts, lens) = (signed(blocks, |it| it.0), counts(blocks, |it| it.1)?);
                    let types: Vec<_> = blocks.iter().map(|it| raw(&it.2)).collect();
                    let len = count(lens.len())?;
                    MPI_Type_create_struct_c(len, lens.as_ptr(), starts.as_ptr(), types.as_ptr(), new)
                }
                Self::Subarray { axes, order, old } => {
                    let (sizes, lens) = (counts(axes, |it| it.0)?, counts(axes, |it| it.1.len())?);
                    let (starts, len) =
                        (counts(axes, |it| it.1.start)?, int("the number of axes", axes.len())?);
                    let (sizes, lens, starts) = (sizes.as_ptr(), lens.as_ptr(), starts.as_ptr());
                    MPI_Type_create_subarray_c(len, sizes, lens, starts, *order as c_int, raw(old), new)
                }
                Self::Darray { rank, axes, order, old } => {
                    let (lens, grid) =
                        (counts(axes, |it| it.len)?, ints("ranks", axes.iter().map(|it| it.ranks))?);
                    let ways: Vec<_> = axes.iter().map(|it| it.distribution as c_int).collect();
                    let blocks = axes.iter().map(|it| int_or(MPI_DISTRIBUTE_DFLT_DARG, it.block));
                    let blocks = blocks.collect::<Result<Vec<_>>>()?;
                    let size = axes.iter().map(|it| it.ranks).fold(1, usize::saturating_mul);
                    MPI_Type_create_darray_c(
                        int("the number of ranks", size)?,
                        int("the rank", *rank)?,
                        int("the number of axes", axes.len())?,
                        lens.as_ptr(),
                        ways.as_ptr(),
                        blocks.as_ptr(),
                        grid.as_ptr(),
                        *order as c_int,
                        raw(old),
                        new,
                    )
                }
                Self::Resized { bounds, old } => {
                    let extent = bounds.end.checked_sub(bounds.start);
                    let extent =
                        extent.ok_or_else(|| error!(Arg, "the bounds {bounds:?} are too far apart"))?;
                    MPI_Type_create_resized_c(raw(old), bounds.start as i64, extent as i64, new)
                }
                Self::F90Real(p, r) => MPI_Type_create_f90_real(undefined(*p)?, undefined(*r)?, new),
                Self::F90Complex(p, r) => MPI_Type_create_f90_complex(undefined(*p)?, undefined(*r)?, new),
                Self::F90Integer(r) => MPI_Type_create_f90_integer(int("the range", *r)?, new),
            }
        })?;
        Ok(built)
    }
}
