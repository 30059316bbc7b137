//! Short cuts for the calls that programs make in tight loops.
//!
//! Each is named as its function, takes C's arguments as they are, and runs inside the export itself, before any
//! [`Call`](crate::call::Call) is made, or just after if threads share the lock. It never releases that.
//! It gives `None`, having done nothing, for whatever is unusual or wrong. The row's body then does the work, or names
//! the fault.

#![expect(clippy::too_many_arguments, reason = "they are the standard's")]

mod p2p;
mod window;

use std::ffi::c_void;

pub use p2p::*;
use tutti_datatype::{Buffer, Predefined, TypeMap};
use tutti_objects::Datatype;
pub use window::*;

use crate::handle::Handle;

type Type = Handle<Datatype>;

/// The named datatypes with no gaps, each with its handle and size, by [`abi::predefined_slot`].
pub struct PlainTypes([Option<(u32, u8, Predefined)>; 256]);

impl PlainTypes {
    pub fn new() -> Self {
        let mut slots = [None; 256];
        for constant in abi::constants().filter(|constant| constant.is_handle()) {
            let (handle, element) = (constant.value as u32, Predefined::from_name(constant.name));
            if let Some(element) = element
                && let map = TypeMap::predefined(element)
                && map.is_contiguous(2)
            {
                slots[usize::from(abi::predefined_slot(handle))] = Some((handle, map.size() as u8, element));
            }
        }
        Self(slots)
    }

    /// The elements at an address, if their type is one of these.
    #[inline(always)]
    fn at(&self, base: *mut c_void, count: i64, datatype: Type) -> Option<(Buffer, Predefined)> {
        let (handle, size, element) = self.0[usize::from(abi::predefined_slot(datatype.bits()))]?;
        let len = u32::try_from(count).ok()? as usize * usize::from(size);
        let is_plain = Type::new(handle) == datatype && !base.is_null() && base as usize != abi::MPI_IN_PLACE;
        // SAFETY: the C caller vouches for the elements.
        is_plain.then(|| (unsafe { Buffer::bytes(base.cast(), len) }, element))
    }
}
