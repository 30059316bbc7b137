//! The types that can be in a message, and their datatypes.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Mutex;

use tutti_error::{Result, error};

use crate::ffi::{Owner, check, lock, output};
use crate::sys::*;

/// A type that can be in a message. Derive it for a `#[repr(C)]` struct.
///
/// A peer can send any bytes, so `bool`, `char`, enums, references and the like are not elements. A struct's
/// padding is never sent.
///
/// # Safety
///
/// Any bytes must be a valid value, and `LAYOUT` must describe the type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an `Element`",
    note = "an element is a number, or a struct with `#[derive(Element)]`"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// Where its numbers lie.
    const LAYOUT: Layout;
}

/// An element that MPI can add and multiply.
///
/// # Safety
///
/// It must have a predefined datatype and no padding.
pub unsafe trait Number: Element {}

/// A [`Number`] that MPI can compare.
pub trait Real: Number {}

/// A [`Number`] that MPI can treat as bits or as a truth value.
pub trait Integer: Real {}

macro_rules! numbers {
    ($traits:tt: $($type:ty = $datatype:ident),*) => {$(
        // SAFETY: any bytes are a number, and this is its datatype.
        unsafe impl Element for $type {
            const LAYOUT: Layout = Layout::predefined($datatype);
        }
        // SAFETY: it has no padding.
        unsafe impl Number for $type {}
        super::buffer_of_one!([] $type []);
        numbers!(@mark $type $traits);
    )*};
    (@mark $type:ty [$($trait:ident),*]) => { $(impl $trait for $type {})* };
}

numbers!([Real, Integer]: i8 = MPI_INT8_T, i16 = MPI_INT16_T, i32 = MPI_INT32_T, i64 = MPI_INT64_T);
numbers!([Real, Integer]: u8 = MPI_UINT8_T, u16 = MPI_UINT16_T, u32 = MPI_UINT32_T, u64 = MPI_UINT64_T);
#[cfg(target_pointer_width = "64")]
numbers!([Real, Integer]: isize = MPI_INT64_T, usize = MPI_UINT64_T);
numbers!([Real]: f32 = MPI_FLOAT, f64 = MPI_DOUBLE);
#[cfg(feature = "complex")]
numbers!([]: num_complex::Complex32 = MPI_C_FLOAT_COMPLEX, num_complex::Complex64 = MPI_C_DOUBLE_COMPLEX);

/// What a derived [`Element`] may hold: an element, or an array of fields.
///
/// # Safety
///
/// It must be nothing but `Item`s, side by side.
#[diagnostic::on_unimplemented(
    message = "an `Element` cannot hold `{Self}`",
    label = "not a number, an `Element` or an array of them",
    note = "a peer can send any bytes, so any bytes must be valid: use `u8` for a `bool`, `u32` for a `char`"
)]
pub unsafe trait Field {
    /// The element that it is made of.
    type Item: Element;
}

// SAFETY: it is one item.
#[diagnostic::do_not_recommend]
unsafe impl<T: Element> Field for T {
    type Item = T;
}

// SAFETY: an array has no gaps.
unsafe impl<F: Field, const N: usize> Field for [F; N] {
    type Item = F::Item;
}

/// Where the numbers of an [`Element`] lie. The derive macro writes one.
#[derive(Clone, Copy, Debug)]
pub struct Layout(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Predefined(MPI_Datatype),
    Struct { size: usize, members: &'static [Member] },
}

/// One field in the [`Layout`] of a struct.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    offset: usize,
    count: usize,
    layout: Layout,
}

impl Member {
    /// A field of the type `F`, which starts `offset` bytes into its struct.
    pub const fn of<F: Field>(offset: usize) -> Self {
        Self { offset, count: size_of::<F>() / size_of::<F::Item>(), layout: F::Item::LAYOUT }
    }
}

impl Layout {
    /// That of a type which has a predefined datatype.
    pub const fn predefined(datatype: MPI_Datatype) -> Self {
        Self(Kind::Predefined(datatype))
    }

    /// That of the struct `T`.
    pub const fn of_struct<T>(members: &'static [Member]) -> Self {
        assert!(size_of::<T>() > 0, "an `Element` must have a size");
        Self(Kind::Struct { size: size_of::<T>(), members })
    }

    /// A new, committed datatype.
    ///
    /// # Safety
    ///
    /// This thread may call MPI for as long as the result exists.
    unsafe fn build(self) -> Result<Owner<MPI_Datatype>> {
        let (size, members) = match self.0 {
            // SAFETY: the caller's promise.
            Kind::Predefined(raw) => return output(|new| unsafe { MPI_Type_dup(raw, new) }).map(Owner),
            Kind::Struct { size, members } => (size as i64, members),
        };
        let (mut counts, mut offsets, mut types, mut nested) = (vec![], vec![], vec![], vec![]);
        for member in members {
            counts.push(member.count as i64);
            offsets.push(member.offset as i64);
            types.push(match member.layout.0 {
                Kind::Predefined(raw) => raw,
                // SAFETY: the caller's promise.
                Kind::Struct { .. } => nested.push_mut(unsafe { member.layout.build() }?).0,
            });
        }
        let (len, counts, offsets, types) =
            (types.len() as i64, counts.as_ptr(), offsets.as_ptr(), types.as_ptr());
        // SAFETY: the caller's promise, and each array has `len` entries.
        unsafe {
            let fields = Owner(output(|new| MPI_Type_create_struct_c(len, counts, offsets, types, new))?);
            let mut whole = Owner(output(|new| MPI_Type_create_resized_c(fields.0, 0, size, new))?);
            check(MPI_Type_commit(&mut whole.0))?;
            Ok(whole)
        }
    }
}

static STRUCT_DATATYPES: Mutex<BTreeMap<TypeId, Owner<MPI_Datatype>>> = Mutex::new(BTreeMap::new());

/// The datatype of an element, which is live for as long as any runtime is.
///
/// # Safety
///
/// This thread may call MPI.
#[inline(always)]
pub unsafe fn datatype_of<T: Element>() -> Result<MPI_Datatype> {
    if let Kind::Predefined(raw) = T::LAYOUT.0 {
        return Ok(raw);
    }
    if let Some(known) = lock(&STRUCT_DATATYPES).get(&TypeId::of::<T>()) {
        return Ok(known.0);
    }
    // SAFETY: the caller's promise, and the last runtime frees it.
    let built = unsafe { T::LAYOUT.build() }?;
    Ok(lock(&STRUCT_DATATYPES).entry(TypeId::of::<T>()).or_insert(built).0)
}

/// # Safety
///
/// This thread may call MPI, and nothing uses a result of [`datatype_of`].
pub unsafe fn free_struct_datatypes() {
    let _datatypes = std::mem::take(&mut *lock(&STRUCT_DATATYPES));
}

/// An empty `Vec` with room for a receive, whose length may come from a peer.
pub fn reserved<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(|_| error!(NoMem, "there is no memory for {len} elements"))?;
    Ok(items)
}

/// The same room, filled with zeros.
pub fn zeroed<T: Element>(len: usize) -> Result<Vec<T>> {
    let mut items = reserved::<T>(len)?;
    // SAFETY: any bytes are a valid element.
    items.resize(len, unsafe { std::mem::zeroed() });
    Ok(items)
}
