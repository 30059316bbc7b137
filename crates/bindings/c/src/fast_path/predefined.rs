//! The predefined handles that fast paths take, in tables that need no borrow.

use std::mem::ManuallyDrop;

use tutti_datatype::{Buffer, Operation, Predefined, TypeMap};
use tutti_objects::Op;

use super::{RawElements, Type};
use crate::args::Address;
use crate::handle::Handle;

/// Both tables are by [`abi::predefined_slot`], and keep each handle beside what it stands for.
#[derive(Clone)]
pub struct PredefinedTables {
    /// The named datatypes with no gaps, with their sizes.
    types: [Option<(u32, u8, Predefined)>; 256],
    operations: [Option<(u32, Operation)>; 256],
}

impl PredefinedTables {
    pub fn new() -> Self {
        Self { types: [None; 256], operations: [None; 256] }
    }

    pub fn add_type(&mut self, handle: u32, element: Predefined) {
        let map = TypeMap::predefined(element);
        self.types[usize::from(abi::predefined_slot(handle))] =
            map.is_contiguous(2).then_some((handle, map.size() as u8, element));
    }

    pub fn add_operation(&mut self, handle: u32, operation: Operation) {
        self.operations[usize::from(abi::predefined_slot(handle))] = Some((handle, operation));
    }

    /// The memory of elements, if their type is in the table and no memory can be a GPU's, and that type.
    #[inline(always)]
    pub fn buffer(&self, elements: RawElements) -> Option<(Buffer, Predefined)> {
        let ([buffer], element) = self.buffers([elements.address], elements.count, elements.datatype)?;
        Some((buffer, element))
    }

    /// Only the memory, for a send. It owns nothing, and a drop could keep it out of registers.
    #[inline(always)]
    pub fn data(&self, elements: RawElements) -> Option<ManuallyDrop<Buffer>> {
        Some(ManuallyDrop::new(self.buffer(elements)?.0))
    }

    /// As [`Self::buffer`], for the elements at each of several addresses.
    #[inline(always)]
    pub(super) fn buffers<const N: usize>(
        &self,
        addresses: [Address; N],
        count: usize,
        datatype: Type,
    ) -> Option<([Buffer; N], Predefined)> {
        (!tutti_gpu::is_loaded()).then_some(())?;
        let bits = datatype.bits();
        let (handle, size, element) = self.types[usize::from(abi::predefined_slot(bits))]?;
        let len = u32::try_from(count).ok()? as usize * usize::from(size);
        let is_plain = handle == bits && addresses.iter().all(|it| !it.base.is_null() && !it.is_in_place());
        // SAFETY: the C caller vouches for the elements.
        is_plain.then(|| (addresses.map(|it| unsafe { Buffer::bytes(it.base, len) }), element))
    }

    #[inline(always)]
    pub fn operation(&self, op: Handle<Op>) -> Option<Operation> {
        let bits = op.bits();
        let (handle, operation) = self.operations[usize::from(abi::predefined_slot(bits))]?;
        (handle == bits).then_some(operation)
    }
}
