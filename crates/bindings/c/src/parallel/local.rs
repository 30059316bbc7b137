//! Packing and reducing within a process, which needs no lock at all.

use std::ffi::c_int;

use tutti_datatype::TypeMap;
use tutti_objects::Comm;

use super::objects::{predefined, type_map};
use super::{DONE, RULES};
use crate::args::Packed;
use crate::entry::Routine;
use crate::fast_path::{self, RawElements, RawOperands};
use crate::handle::Handle;

fn map_on<'call>(comm: Handle<Comm>, elements: RawElements) -> Option<&'call TypeMap> {
    RULES.get(comm.bits()).and_then(|_| type_map(elements.datatype))
}

pub fn pack(_: &Routine, from: RawElements, to: Packed, comm: Handle<Comm>) -> Option<c_int> {
    fast_path::transfer::<true>(from, map_on(comm, from)?, to).and(DONE)
}

pub fn unpack(_: &Routine, from: Packed, to: RawElements, comm: Handle<Comm>) -> Option<c_int> {
    fast_path::transfer::<false>(to, map_on(comm, to)?, from).and(DONE)
}

pub fn reduce_local(_: &Routine, operands: RawOperands) -> Option<c_int> {
    fast_path::reduce_plain(predefined(), operands).and(DONE)
}
