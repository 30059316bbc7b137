//! What the ABI says of itself, and of Fortran's types.

use std::rc::Rc;
use std::sync::OnceLock;

use tutti_datatype::Predefined;
use tutti_error::{Result, bail, ensure};
use tutti_objects::Info;

use super::datatype::named_handle;
use crate::args::{Array, Out};
use crate::c_types as c;
use crate::entry::Call;
use crate::handle::{Handle, InfoCell};

pub fn abi_get_version(_: &Call, abi_major: Out<i32>, abi_minor: Out<i32>) -> Result {
    abi_major.set(abi::MPI_ABI_VERSION)?;
    abi_minor.set(abi::MPI_ABI_SUBVERSION)
}

fn sizes_info<const N: usize>(sizes: [(&str, usize); N]) -> Info {
    sizes.into_iter().map(|(name, size)| (format!("mpi_{name}_size"), size.to_string())).collect()
}

pub fn abi_get_info(cx: &Call, info: Out<Handle<InfoCell>>) -> Result {
    let sizes = [
        ("aint", size_of::<c::MPI_Aint>()),
        ("count", size_of::<c::MPI_Count>()),
        ("offset", Predefined::Offset.size()),
    ];
    info.give(cx, Rc::new(sizes_info(sizes).into()))
}

/// What is known of Fortran's types. In the standard ABI that is fixed from the start. In MPICH's it is not known
/// until it is set, since the optional types that a program has depend on the version of MPICH that built it.
fn fortran_facts() -> &'static OnceLock<Info> {
    static FACTS: OnceLock<Info> = OnceLock::new();
    if abi::MPI_ABI_VERSION > 0 {
        FACTS.get_or_init(fortran_types);
    }
    &FACTS
}

fn fortran_types() -> Info {
    use Predefined::*;
    let mut facts = sizes_info([
        ("logical", Logical.size()),
        ("integer", Integer.size()),
        ("real", Real.size()),
        ("double_precision", DoublePrecision.size()),
    ]);
    let optional: [&[Predefined]; 4] = [
        &[Logical1, Logical2, Logical4, Logical8, Logical16],
        &[Integer1, Integer2, Integer4, Integer8, Integer16],
        &[Real2, Real4, Real8, Real16],
        &[Complex4, Complex8, Complex16, Complex32, DoubleComplex],
    ];
    for datatype in optional.concat() {
        let key = format!("{}_supported", datatype.name().to_lowercase());
        facts.set(key, named_handle(datatype).is_some().to_string());
    }
    facts
}

pub fn abi_get_fortran_info(cx: &Call, info: Out<Handle<InfoCell>>) -> Result {
    match fortran_facts().get() {
        Some(facts) => info.give(cx, Rc::new(facts.clone().into())),
        None => info.set(Handle::NULL),
    }
}

/// An optional type may be disowned, but the datatypes are laid out for one Fortran, so no size can change.
pub fn abi_set_fortran_info(_: &Call, info: Rc<InfoCell>) -> Result {
    let (given, mut facts) = (info.borrow(), fortran_types());
    let mut clash = None;
    for (key, value) in given.iter() {
        match facts.get(key) {
            Some(own) if own == "true" && value == "false" => facts.set(key, value),
            Some(own) if own != value => clash = Some(format!("{key} is {value}, but must be {own}")),
            _ => {}
        }
    }
    ensure!(
        fortran_facts().set(facts).is_ok(),
        Abi,
        "the sizes of Fortran's types are already set; MPI_Abi_get_fortran_info gives them"
    );
    clash.map_or(Ok(()), |clash| bail!(Abi, "{clash}"))
}

pub fn abi_get_fortran_booleans(
    _: &Call,
    logical_size: usize,
    logical_true: Array<u8>,
    logical_false: Array<u8>,
    is_set: Out<i32>,
) -> Result {
    ensure!(
        matches!(logical_size, 1 | 2 | 4 | 8 | 16),
        Arg,
        "logical_size is {logical_size}, but must be 1, 2, 4, 8 or 16"
    );
    let lowest = if cfg!(target_endian = "little") { 0 } else { logical_size - 1 };
    logical_true.fill((0..logical_size).map(|byte| (byte == lowest).into()))?;
    logical_false.fill((0..logical_size).map(|_| 0))?;
    is_set.set(true)
}

pub fn abi_set_fortran_booleans(
    _: &Call,
    _logical_size: i32,
    _logical_true: usize,
    _logical_false: usize,
) -> Result {
    bail!(Abi, "Fortran's .TRUE. and .FALSE. are already set, to 1 and 0")
}
