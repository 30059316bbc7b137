//! Packing and unpacking, natively and in external32.

use std::rc::Rc;

use bstr::BStr;
use tutti_error::{Result, ensure};
use tutti_objects::{Comm, Datatype};

use crate::args::{Address, CountOut, Packed, Representation};
use crate::call::Call;

type Type = Rc<Datatype>;

fn external(datarep: &BStr) -> Result<Representation> {
    ensure!(
        datarep == "external32",
        UnsupportedDatarep,
        "datarep is {datarep:?}, but must be \"external32\""
    );
    Ok(Representation::External32)
}

pub fn pack(
    _: &Call,
    inbuf: Address,
    incount: usize,
    datatype: Type,
    outbuf: Address,
    outsize: usize,
    position: CountOut,
    _: Rc<Comm>,
) -> Result {
    Packed::new(Representation::Native, outbuf, outsize, position).pack(inbuf, incount, &datatype)
}

pub fn unpack(
    _: &Call,
    inbuf: Address,
    insize: usize,
    position: CountOut,
    outbuf: Address,
    outcount: usize,
    datatype: Type,
    _: Rc<Comm>,
) -> Result {
    Packed::new(Representation::Native, inbuf, insize, position).unpack(outbuf, outcount, &datatype)
}

pub fn pack_size(_: &Call, incount: usize, datatype: Type, _: Rc<Comm>, size: CountOut) -> Result {
    size.set(Representation::Native.size(incount, &datatype))
}

pub fn pack_external(
    _: &Call,
    datarep: &BStr,
    inbuf: Address,
    incount: usize,
    datatype: Type,
    outbuf: Address,
    outsize: usize,
    position: CountOut,
) -> Result {
    Packed::new(external(datarep)?, outbuf, outsize, position).pack(inbuf, incount, &datatype)
}

pub fn unpack_external(
    _: &Call,
    datarep: &BStr,
    inbuf: Address,
    insize: usize,
    position: CountOut,
    outbuf: Address,
    outcount: usize,
    datatype: Type,
) -> Result {
    Packed::new(external(datarep)?, inbuf, insize, position).unpack(outbuf, outcount, &datatype)
}

pub fn pack_external_size(
    _: &Call,
    datarep: &BStr,
    incount: usize,
    datatype: Type,
    size: CountOut,
) -> Result {
    size.set(external(datarep)?.size(incount, &datatype))
}
