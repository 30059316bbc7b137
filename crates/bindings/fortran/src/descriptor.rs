//! The ways in which gfortran describes a buffer of any type.

use std::slice;

use crate::reference::Ref;
use crate::section::{Array, Dimension};

/// The dimensions that follow a descriptor.
fn dimensions<'a, Head>(head: Ref<Head>, rank: u8) -> &'a [[isize; 3]] {
    // SAFETY: both kinds of descriptor end with three integers for each dimension.
    unsafe { slice::from_raw_parts(head.cast::<Head>().add(1).cast(), rank.into()) }
}

/// The bytes in each real number of an element. Both kinds of descriptor number these types alike.
fn real_size(element_type: u8, element_size: usize) -> usize {
    const REAL: u8 = 3;
    const COMPLEX: u8 = 4;
    match element_type {
        REAL => element_size,
        COMPLEX => element_size / 2,
        _ => 0,
    }
}

/// What a Fortran procedure gets from gfortran 8 and later.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor {
    first: *mut u8,
    offset: isize,
    pub element_size: usize,
    version: i32,
    rank: u8,
    element_type: u8,
    attribute: i16,
    span: isize,
}

/// The type that a `CLASS(*)` variable is given. Only its span tells the size of its elements.
const VOID: u8 = 10;

impl Ref<Descriptor> {
    pub fn array(self) -> Array {
        let Descriptor { first, element_size, rank, element_type, span, .. } = self.get();
        let element_size = if element_type == VOID && rank > 0 { span as usize } else { element_size };
        // A pointer to a component has the whole structure as its span.
        let unit = span.max(element_size as isize);
        let dimension = |&[stride, lower, upper]: &[isize; 3]| Dimension {
            extent: upper - lower + 1,
            stride: stride * unit,
        };
        let real_size = real_size(element_type, element_size);
        Array::new(first, element_size, real_size, dimensions(self, rank).iter().map(dimension))
    }
}

/// What a `BIND(C)` procedure gets: `CFI_cdesc_t`. Only this can describe a section of components, such as `p%x`,
/// for which a Fortran procedure gets a temporary.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CDescriptor {
    first: *mut u8,
    pub element_size: usize,
    version: i32,
    rank: u8,
    attribute: i8,
    element_type: i16,
}

const CFI_TYPE_OTHER: i16 = -1;

impl Ref<CDescriptor> {
    pub fn array(self) -> Array {
        let CDescriptor { first, element_size, rank, element_type, .. } = self.get();
        let dimension = |&[_, extent, stride]: &[isize; 3]| Dimension { extent, stride };
        // The high byte has the kind.
        let real_size = real_size(element_type as u8, element_size);
        Array::new(first, element_size, real_size, dimensions(self, rank).iter().map(dimension))
    }

    /// For a `CLASS(*)` variable, gfortran describes its own bookkeeping in place of the data.
    pub fn is_polymorphic(self) -> bool {
        self.get().element_type == CFI_TYPE_OTHER
    }
}

/// What a `CLASS(*)` scalar is given. An array is given a [`Descriptor`] in its place.
#[repr(C)]
pub struct Polymorphic {
    _data: *mut u8,
    of: &'static TypeTable,
    /// That of a string, and otherwise 0.
    len: usize,
}

/// The start of gfortran's table of a type.
#[repr(C)]
struct TypeTable {
    _hash: i32,
    size: usize,
}

impl Polymorphic {
    pub fn size(&self) -> usize {
        self.of.size * self.len.max(1)
    }
}
