//! Packing and reducing within a process, which needs no lock at all.
//!
//! The fast paths take no memory for the host's once a GPU's driver is loaded. These calls then ask the driver.

use std::ffi::c_int;

use tutti_datatype::{Buffer, TypeMap};
use tutti_engine::Combiner;
use tutti_objects::{Comm, TypedOp};

use super::objects::{buffer, predefined, type_map};
use super::{DONE, RULES};
use crate::args::{Operands, Packed};
use crate::entry::Routine;
use crate::fast_path::{self, RawElements, RawOperands};
use crate::handle::Handle;

fn map_on<'call>(comm: Handle<Comm>, elements: RawElements) -> Option<&'call TypeMap> {
    RULES.get(comm.bits()).and_then(|_| type_map(elements.datatype))
}

/// The memory of elements and that of their packed form, if both are the host's. The position has then moved on.
fn locate(elements: RawElements, packed: Packed) -> Option<[Buffer; 2]> {
    let data = buffer(elements)?;
    matches!(tutti_gpu::locate(packed.start.base), Ok(None)).then_some(())?;
    // SAFETY: the C caller vouches for the packed buffer, in which these bytes lie.
    let bytes = unsafe { Buffer::bytes(packed.advance(data.len())?, data.len()) };
    Some([data, bytes])
}

fn transfer<const PACK: bool>(elements: RawElements, packed: Packed, comm: Handle<Comm>) -> Option<c_int> {
    let map = map_on(comm, elements)?;
    if !tutti_gpu::is_loaded() {
        return fast_path::transfer::<PACK>(elements, map, packed).and(DONE);
    }
    let [data, bytes] = locate(elements, packed)?;
    if !data.is_empty() {
        // SAFETY: the C caller vouches for both buffers, which are apart.
        unsafe { if PACK { bytes.copy_from(&data) } else { data.copy_from(&bytes) } }
    }
    DONE
}

pub fn pack(_: &Routine, from: RawElements, to: Packed, comm: Handle<Comm>) -> Option<c_int> {
    transfer::<true>(from, to, comm)
}

pub fn unpack(_: &Routine, from: Packed, to: RawElements, comm: Handle<Comm>) -> Option<c_int> {
    transfer::<false>(to, from, comm)
}

pub fn reduce_local(_: &Routine, operands: RawOperands) -> Option<c_int> {
    if !tutti_gpu::is_loaded() {
        return fast_path::reduce_plain(predefined(), operands).and(DONE);
    }
    let Operands { send, receive, count, datatype, op } = operands;
    let typed = TypedOp::predefined(predefined().operation(op)?, type_map(datatype)?.as_predefined()?)?;
    let Combiner::Kernel(kernel) = typed.combiner else { return None };
    let is_on_host = |address| buffer(RawElements { address, count, datatype }).is_some();
    (send.base != receive.base && is_on_host(send) && is_on_host(receive)).then_some(())?;
    // SAFETY: the C caller vouches for `count` elements in each buffer.
    unsafe { kernel.apply(send.base, receive.base, receive.base, count) };
    DONE
}
