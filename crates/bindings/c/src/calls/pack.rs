//! Packing and unpacking, natively and in external32.

use std::rc::Rc;

use bstr::BStr;
use tutti_error::{Result, ensure};
use tutti_objects::{Comm, Datatype};

use crate::args::{CountOut, Elements, Packed, Representation};
use crate::entry::Call;

type Type = Rc<Datatype>;

fn external(datarep: &BStr) -> Result<Representation> {
    ensure!(
        datarep == "external32",
        UnsupportedDatarep,
        "datarep is {datarep:?}, but must be \"external32\""
    );
    Ok(Representation::External32)
}

pub fn pack(_: &Call, from: Elements, to: Packed, _: Rc<Comm>) -> Result {
    to.pack(Representation::Native, from)
}

pub fn unpack(_: &Call, from: Packed, to: Elements, _: Rc<Comm>) -> Result {
    from.unpack(Representation::Native, to)
}

pub fn pack_size(_: &Call, incount: usize, datatype: Type, _: Rc<Comm>, size: CountOut) -> Result {
    size.set(Representation::Native.size(incount, &datatype))
}

pub fn pack_external(_: &Call, datarep: &BStr, from: Elements, to: Packed) -> Result {
    to.pack(external(datarep)?, from)
}

pub fn unpack_external(_: &Call, datarep: &BStr, from: Packed, to: Elements) -> Result {
    from.unpack(external(datarep)?, to)
}

pub fn pack_external_size(_: &Call, datarep: &BStr, count: usize, datatype: Type, size: CountOut) -> Result {
    size.set(external(datarep)?.size(count, &datatype))
}
