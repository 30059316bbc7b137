//! An array section as a derived datatype, so that an operation works on the section itself, however it ends.
//!
//! Each function has the arguments of its namesake in [`crate::bounds`], which has been called.

use std::cell::Cell;

use crate::bounds::Number;
use crate::c::{self, Datatype, Handle};
use crate::extension;
use crate::reference::Ref;
use crate::section::Section;

/// The count and the datatype to give C.
pub struct SectionType<N> {
    count: Cell<N>,
    datatype: Cell<i32>,
    /// Unless the caller's will do.
    made: Option<Datatype>,
}

/// The error is a code that has been raised.
type Outcome<N> = Result<SectionType<N>, i32>;

impl<N: Number> SectionType<N> {
    fn unchanged(count: Ref<N>, datatype: Ref<i32>) -> Self {
        Self { count: Cell::new(count.get()), datatype: datatype.get().into(), made: None }
    }

    /// Valid until this is moved or dropped.
    pub fn arguments(&self) -> (Ref<N>, Ref<i32>) {
        (Ref::to(&self.count), Ref::to(&self.datatype))
    }
}

impl<N> Drop for SectionType<N> {
    /// An operation in flight keeps what it needs of its datatype.
    fn drop(&mut self) {
        if let Some(made) = &mut self.made {
            // SAFETY: it is given one handle.
            unsafe { c::PMPI_Type_free(made) };
        }
    }
}

#[cold]
pub fn items<N: Number + From<u8>>(section: &Section, count: Ref<N>, datatype: Ref<i32>) -> Outcome<N> {
    // What is invalid is for the call itself to refuse.
    let (Ok(len @ 1..), false) =
        (usize::try_from(count.get().into()), datatype.get() == abi::MPI_DATATYPE_NULL as i32)
    else {
        return Ok(SectionType::unchanged(count, datatype));
    };
    let (old, steps, mut made) = (Datatype::from_fortran(datatype.get()), &section.steps, Datatype::UNSET);
    let create = extension::get().type_create_section;
    // SAFETY: a section has elements, so each of its extents is positive.
    match unsafe { create(len, old, section.run, steps.len(), steps.as_ptr(), &mut made) } {
        abi::MPI_SUCCESS => Ok(SectionType {
            count: Cell::new(1.into()),
            datatype: made.to_fortran().into(),
            made: Some(made),
        }),
        code => Err(code),
    }
}

#[cold]
pub fn operand<N: Number + From<u8>>(
    section: &Section,
    count: Ref<N>,
    datatype: Ref<i32>,
    op: Ref<i32>,
) -> Outcome<N> {
    let is_ignored = op.get() == abi::MPI_NO_OP as i32;
    if is_ignored { Ok(SectionType::unchanged(count, datatype)) } else { items(section, count, datatype) }
}
