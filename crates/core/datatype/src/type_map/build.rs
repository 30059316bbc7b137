//! Checks a constructor's arguments and turns them into parts.

use std::iter;

use tutti_error::{Error, Result, bail, ensure, error};

use super::{Part, Shape, TypeMap, arrays};
use crate::{Constructor, Predefined};

impl TypeMap {
    /// The type map that a constructor describes.
    pub fn new(constructor: &Constructor<Self>) -> Result<Self> {
        use Constructor::*;
        match constructor {
            Dup { old } => Self::derived(
                Shape { depth: old.shape().depth + 1, ..*old.shape() },
                vec![Part::block(0, 1, old)],
            ),
            Contiguous { count, old } => vector(1, checked_count(*count)? as i64, 0, 1, old),
            Vector { count, blocklength, stride, old } => {
                vector(*count, *blocklength, *stride, old.extent(), old)
            }
            Hvector { count, blocklength, stride, old } => vector(*count, *blocklength, *stride, 1, old),
            Indexed { blocklengths, displacements, old } | Hindexed { blocklengths, displacements, old } => {
                let unit = if let Indexed { .. } = constructor { old.extent() } else { 1 };
                Self::joined(blocks(blocklengths, displacements, unit, iter::repeat(old))?)
            }
            IndexedBlock { blocklength, displacements, old }
            | HindexedBlock { blocklength, displacements, old } => {
                checked_blocklength(*blocklength)?;
                let unit = if let IndexedBlock { .. } = constructor { old.extent() } else { 1 };
                Self::joined(blocks(iter::repeat(blocklength), displacements, unit, iter::repeat(old))?)
            }
            Struct { blocklengths, displacements, types } => {
                let parts = blocks(blocklengths, displacements, 1, types.iter())?;
                Self::derived(Shape::join(&parts).and_then(Shape::padded).ok_or_else(overflow)?, parts)
            }
            Subarray { sizes, subsizes, starts, order, old } => {
                arrays::nest(arrays::subarray(sizes, subsizes, starts)?, *order, old)
            }
            Darray { size, rank, gsizes, distribs, dargs, psizes, order, old } => {
                let dimensions = arrays::darray(*size, *rank, gsizes, distribs, dargs, psizes)?;
                arrays::nest(dimensions, *order, old)
            }
            Resized { lb, extent, old } => {
                Self::resized(vec![Part::block(0, 1, old)], *lb as isize, *extent as isize)
            }
            F90Real { p, r } => Ok(Predefined::selected_real(*p, *r)?.0.into()),
            F90Complex { p, r } => Ok(Predefined::selected_real(*p, *r)?.1.into()),
            F90Integer { r } => Ok(Predefined::selected_integer(*r)?.into()),
        }
    }

    /// A predefined type as it lies in a file, where a basic element is `width` bytes with no alignment.
    /// Applying a derived type's constructors to such images gives that type's layout in the file.
    pub fn image(&self, width: &impl Fn(Predefined) -> Result<usize>) -> Result<Self> {
        let members: Vec<_> = self.with_parts(|parts| parts.iter().map(|part| part.old.clone()).collect());
        match (&members[..], self.as_predefined()) {
            ([value, index], _) => {
                let (value, index) = (value.image(width)?, index.image(width)?);
                Self::joined(vec![Part::block(0, 1, &value), Part::block(value.extent(), 1, &index)])
            }
            ([], Some(basic)) => {
                let parts = vec![Part::block(0, width(basic)?, &Predefined::Byte.into())];
                Self::derived(Shape { elements: 1, ..Shape::join(&parts).ok_or_else(overflow)? }, parts)
            }
            _ if self.size() == 0 => Ok(self.clone()),
            _ => bail!(Type, "{self:?} is not predefined"),
        }
    }

    fn joined(parts: Vec<Part>) -> Result<Self> {
        Self::derived(Shape::join(&parts).ok_or_else(overflow)?, parts)
    }

    pub(super) fn resized(parts: Vec<Part>, lb: isize, extent: isize) -> Result<Self> {
        let shape = Shape::join(&parts).and_then(|shape| shape.bounded(lb, extent, [true; 2]));
        Self::derived(shape.ok_or_else(overflow)?, parts)
    }
}

fn vector(count: i64, blocklength: i64, stride: i64, unit: isize, old: &TypeMap) -> Result<TypeMap> {
    let (count, length) = (checked_count(count)?, checked_blocklength(blocklength)?);
    let stride = if count > 1 && length > 0 { bytes(stride, unit)? } else { 0 };
    TypeMap::joined(vec![Part { offset: 0, count, stride, length, old: old.clone() }])
}

fn blocks<'a>(
    lengths: impl IntoIterator<Item = &'a i64>,
    displacements: &[i64],
    unit: isize,
    types: impl Iterator<Item = &'a TypeMap>,
) -> Result<Vec<Part>> {
    let mut parts = Vec::with_capacity(displacements.len());
    for (at, ((&displacement, &length), old)) in displacements.iter().zip(lengths).zip(types).enumerate() {
        ensure!(length >= 0, Arg, "array_of_blocklengths[{at}] is {length}, but must not be negative");
        let offset = if length > 0 { bytes(displacement, unit)? } else { 0 };
        parts.push(Part::block(offset, length as usize, old));
    }
    Ok(parts)
}

fn checked_count(count: i64) -> Result<usize> {
    ensure!(count >= 0, Count, "count is {count}, but must not be negative");
    Ok(count as usize)
}

fn checked_blocklength(blocklength: i64) -> Result<usize> {
    ensure!(blocklength >= 0, Arg, "blocklength is {blocklength}, but must not be negative");
    Ok(blocklength as usize)
}

pub(super) fn bytes(count: i64, extent: isize) -> Result<isize> {
    (count as isize).checked_mul(extent).ok_or_else(overflow)
}

pub(super) fn overflow() -> Error {
    error!(Arg, "the datatype's size, bounds and extent must fit in an MPI_Aint, but one of them overflows")
}
