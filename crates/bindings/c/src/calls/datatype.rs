//! Making, committing and freeing datatypes.

use std::rc::Rc;

use tutti_datatype::{Constructor, Distribution, Order, Predefined, TypeClass};
use tutti_error::{Result, ensure, error};
use tutti_objects::{Datatype, Object, Origin};

use crate::args::{Array, Integers, Out, decoder};
use crate::entry::Call;
use crate::handle::Handle;

type Type = Rc<Datatype>;
type TypeOut = Out<Handle<Datatype>>;

decoder!([] i32 => Order, |_, raw, it| match raw {
    abi::MPI_ORDER_C => Ok(Order::C),
    abi::MPI_ORDER_FORTRAN => Ok(Order::Fortran),
    _ => Err(it.wrong(raw, "MPI_ORDER_C or MPI_ORDER_FORTRAN")),
});

decoder!([] i32 => TypeClass, |_, raw, it| match raw {
    abi::MPI_TYPECLASS_INTEGER => Ok(TypeClass::Integer),
    abi::MPI_TYPECLASS_REAL => Ok(TypeClass::Real),
    abi::MPI_TYPECLASS_COMPLEX => Ok(TypeClass::Complex),
    _ => Err(it.wrong(raw, "one of the three MPI_TYPECLASS_ constants")),
});

fn build(cx: &Call, constructor: Constructor<Type>, newtype: TypeOut) -> Result {
    newtype.give(cx, Datatype::build(constructor, cx.routine.large)?)
}

pub fn type_contiguous(cx: &Call, count: i64, old: Type, newtype: TypeOut) -> Result {
    build(cx, Constructor::Contiguous { count, old }, newtype)
}

pub fn type_vector(
    cx: &Call,
    count: i64,
    blocklength: i64,
    stride: i64,
    old: Type,
    newtype: TypeOut,
) -> Result {
    build(cx, Constructor::Vector { count, blocklength, stride, old }, newtype)
}

pub fn type_create_hvector(
    cx: &Call,
    count: i64,
    blocklength: i64,
    stride: i64,
    old: Type,
    newtype: TypeOut,
) -> Result {
    build(cx, Constructor::Hvector { count, blocklength, stride, old }, newtype)
}

pub fn type_indexed(
    cx: &Call,
    count: usize,
    blocklengths: Integers,
    displacements: Integers,
    old: Type,
    newtype: TypeOut,
) -> Result {
    let (blocklengths, displacements) = (blocklengths.to_vec(count)?, displacements.to_vec(count)?);
    build(cx, Constructor::Indexed { blocklengths, displacements, old }, newtype)
}

pub fn type_create_hindexed(
    cx: &Call,
    count: usize,
    blocklengths: Integers,
    displacements: Integers,
    old: Type,
    newtype: TypeOut,
) -> Result {
    let (blocklengths, displacements) = (blocklengths.to_vec(count)?, displacements.to_vec(count)?);
    build(cx, Constructor::Hindexed { blocklengths, displacements, old }, newtype)
}

pub fn type_create_indexed_block(
    cx: &Call,
    count: usize,
    blocklength: i64,
    displacements: Integers,
    old: Type,
    newtype: TypeOut,
) -> Result {
    let displacements = displacements.to_vec(count)?;
    build(cx, Constructor::IndexedBlock { blocklength, displacements, old }, newtype)
}

pub fn type_create_hindexed_block(
    cx: &Call,
    count: usize,
    blocklength: i64,
    displacements: Integers,
    old: Type,
    newtype: TypeOut,
) -> Result {
    let displacements = displacements.to_vec(count)?;
    build(cx, Constructor::HindexedBlock { blocklength, displacements, old }, newtype)
}

pub fn type_create_struct(
    cx: &Call,
    count: usize,
    blocklengths: Integers,
    displacements: Integers,
    types: Array<Handle<Datatype>>,
    newtype: TypeOut,
) -> Result {
    let (blocklengths, displacements) = (blocklengths.to_vec(count)?, displacements.to_vec(count)?);
    build(cx, Constructor::Struct { blocklengths, displacements, types: types.objects(cx, count)? }, newtype)
}

pub fn type_create_subarray(
    cx: &Call,
    ndims: usize,
    sizes: Integers,
    subsizes: Integers,
    starts: Integers,
    order: Order,
    old: Type,
    newtype: TypeOut,
) -> Result {
    let (sizes, subsizes, starts) = (sizes.to_vec(ndims)?, subsizes.to_vec(ndims)?, starts.to_vec(ndims)?);
    build(cx, Constructor::Subarray { sizes, subsizes, starts, order, old }, newtype)
}

pub fn type_create_darray(
    cx: &Call,
    size: i64,
    rank: i64,
    ndims: usize,
    gsizes: Integers,
    distribs: Array<i32>,
    dargs: Array<i32>,
    psizes: Integers,
    order: Order,
    old: Type,
    newtype: TypeOut,
) -> Result {
    let distribution = |(index, code)| match code {
        abi::MPI_DISTRIBUTE_NONE => Ok(Distribution::None),
        abi::MPI_DISTRIBUTE_BLOCK => Ok(Distribution::Block),
        abi::MPI_DISTRIBUTE_CYCLIC => Ok(Distribution::Cyclic),
        _ => Err(distribs
            .argument
            .wrong(format_args!("{code} at index {index}"), "MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE")),
    };
    let distribs =
        distribs.to_vec(ndims)?.into_iter().enumerate().map(distribution).collect::<Result<_>>()?;
    let dargs =
        dargs.to_vec(ndims)?.into_iter().map(|darg| unless(abi::MPI_DISTRIBUTE_DFLT_DARG, darg)).collect();
    let (gsizes, psizes) = (gsizes.to_vec(ndims)?, psizes.to_vec(ndims)?);
    build(cx, Constructor::Darray { size, rank, gsizes, distribs, dargs, psizes, order, old }, newtype)
}

/// A number, unless it is the constant that stands for none.
fn unless(absent: i32, value: i32) -> Option<i64> {
    (value != absent).then_some(value.into())
}

pub fn type_create_resized(cx: &Call, old: Type, lb: i64, extent: i64, newtype: TypeOut) -> Result {
    build(cx, Constructor::Resized { lb, extent, old }, newtype)
}

pub fn type_dup(cx: &Call, old: Type, newtype: TypeOut) -> Result {
    let duplicate = Datatype::build(Constructor::Dup { old: old.clone() }, false)?;
    if old.is_committed() {
        duplicate.commit();
    }
    newtype.give(cx, duplicate.clone())?;
    old.metadata().copy_attributes(duplicate.metadata()).or_else(|error| newtype.free(cx).and(Err(error)))
}

pub fn type_commit(cx: &Call, datatype: TypeOut) -> Result {
    cx.get(datatype.get(), "datatype")?.commit();
    Ok(())
}

pub fn type_free(cx: &Call, datatype: TypeOut) -> Result {
    let object = cx.get(datatype.get(), "datatype")?;
    ensure!(!object.is_predefined(), Type, "datatype is predefined, and cannot be freed");
    // `MPI_Type_get_contents` gives a handle out again, and the attributes last until its last use ends.
    if cx.datatypes.borrow_mut().uses(datatype.get().bits()) == 1 {
        object.metadata().delete_attributes()?;
    }
    datatype.free(cx)
}

/// Gives the predefined type that has no name, which is the same one for the same arguments.
fn give_unnamed(cx: &Call, constructor: Constructor<Type>, newtype: TypeOut) -> Result {
    let key = constructor.clone().map(|part| part.metadata().handle.get());
    let mut known = cx.unnamed_datatypes.borrow_mut();
    if let Some(&handle) = known.get(&key) {
        return newtype.set(handle);
    }
    let datatype = Datatype::build(constructor, false)?;
    datatype.commit();
    newtype.give(cx, datatype)?;
    known.insert(key, newtype.get());
    Ok(())
}

pub fn type_create_f90_real(cx: &Call, p: i32, r: i32, newtype: TypeOut) -> Result {
    let [p, r] = [p, r].map(|digits| unless(abi::MPI_UNDEFINED, digits));
    give_unnamed(cx, Constructor::F90Real { p, r }, newtype)
}

pub fn type_create_f90_complex(cx: &Call, p: i32, r: i32, newtype: TypeOut) -> Result {
    let [p, r] = [p, r].map(|digits| unless(abi::MPI_UNDEFINED, digits));
    give_unnamed(cx, Constructor::F90Complex { p, r }, newtype)
}

pub fn type_create_f90_integer(cx: &Call, r: i64, newtype: TypeOut) -> Result {
    give_unnamed(cx, Constructor::F90Integer { r }, newtype)
}

/// The handle of a named type, if this ABI has one.
pub(super) fn named_handle(predefined: Predefined) -> Option<Handle<Datatype>> {
    let constant = abi::constants().find(|constant| constant.name == predefined.name())?;
    Some(Handle::new(constant.value as u32))
}

pub(super) fn require_named(predefined: Predefined) -> Result<Handle<Datatype>> {
    named_handle(predefined).ok_or_else(|| error!(Arg, "this ABI has no {}", predefined.name()))
}

pub fn type_match_size(_: &Call, typeclass: TypeClass, size: i64, datatype: TypeOut) -> Result {
    datatype.set(require_named(Predefined::match_size(typeclass, size)?)?)
}

/// Only the named pairs exist, as the standard allows.
pub fn type_get_value_index(_: &Call, value: Type, index: Type, pair_type: TypeOut) -> Result {
    let pair = match (&value.origin, &index.origin) {
        (&Origin::Named(value), &Origin::Named(index)) => Predefined::value_index(value, index),
        _ => None,
    };
    pair_type.set(pair.and_then(named_handle).unwrap_or(Handle::NULL))
}
