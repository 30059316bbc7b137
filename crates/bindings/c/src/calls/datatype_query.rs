//! Asking about datatypes and addresses.

use std::rc::Rc;

use tutti_datatype::{Constructor, Contents, Distribution, Integer, Order};
use tutti_error::{Result, bail, ensure};
use tutti_objects::{Datatype, Object, Origin};

pub use self::{
    type_get_extent as type_get_extent_x, type_get_true_extent as type_get_true_extent_x,
    type_size as type_size_x,
};
use crate::args::{Array, CountOut, Out};
use crate::entry::Call;
use crate::handle::Handle;

type Type = Rc<Datatype>;

pub fn type_size(_: &Call, datatype: Type, size: CountOut) -> Result {
    size.set(datatype.map.size())
}

pub fn type_get_extent(_: &Call, datatype: Type, lb: CountOut, extent: CountOut) -> Result {
    lb.set(datatype.map.lb())?;
    extent.set(datatype.map.extent())
}

pub fn type_get_true_extent(_: &Call, datatype: Type, true_lb: CountOut, true_extent: CountOut) -> Result {
    true_lb.set(datatype.map.true_lb())?;
    true_extent.set(datatype.map.true_extent())
}

pub fn get_address(_: &Call, location: usize, address: Out<i64>) -> Result {
    address.set(location as i64)
}

pub fn aint_add(base: i64, disp: i64) -> i64 {
    base.wrapping_add(disp)
}

pub fn aint_diff(addr1: i64, addr2: i64) -> i64 {
    addr1.wrapping_sub(addr2)
}

fn combiner_code(datatype: &Datatype) -> i32 {
    let Origin::Built { constructor, .. } = &datatype.origin else { return abi::MPI_COMBINER_NAMED };
    match constructor {
        Constructor::Dup { .. } => abi::MPI_COMBINER_DUP,
        Constructor::Contiguous { .. } => abi::MPI_COMBINER_CONTIGUOUS,
        Constructor::Vector { .. } => abi::MPI_COMBINER_VECTOR,
        Constructor::Hvector { .. } => abi::MPI_COMBINER_HVECTOR,
        Constructor::Indexed { .. } => abi::MPI_COMBINER_INDEXED,
        Constructor::Hindexed { .. } => abi::MPI_COMBINER_HINDEXED,
        Constructor::IndexedBlock { .. } => abi::MPI_COMBINER_INDEXED_BLOCK,
        Constructor::HindexedBlock { .. } => abi::MPI_COMBINER_HINDEXED_BLOCK,
        Constructor::Struct { .. } => abi::MPI_COMBINER_STRUCT,
        Constructor::Subarray { .. } => abi::MPI_COMBINER_SUBARRAY,
        Constructor::Darray { .. } => abi::MPI_COMBINER_DARRAY,
        Constructor::Resized { .. } => abi::MPI_COMBINER_RESIZED,
        Constructor::F90Real { .. } => abi::MPI_COMBINER_F90_REAL,
        Constructor::F90Complex { .. } => abi::MPI_COMBINER_F90_COMPLEX,
        Constructor::F90Integer { .. } => abi::MPI_COMBINER_F90_INTEGER,
    }
}

fn integer_code(integer: Integer) -> i32 {
    match integer {
        // It came in as an `int`.
        Integer::Value(value) => value as i32,
        Integer::Order(Order::C) => abi::MPI_ORDER_C,
        Integer::Order(Order::Fortran) => abi::MPI_ORDER_FORTRAN,
        Integer::Distribution(Distribution::None) => abi::MPI_DISTRIBUTE_NONE,
        Integer::Distribution(Distribution::Block) => abi::MPI_DISTRIBUTE_BLOCK,
        Integer::Distribution(Distribution::Cyclic) => abi::MPI_DISTRIBUTE_CYCLIC,
        Integer::DefaultDarg => abi::MPI_DISTRIBUTE_DFLT_DARG,
        Integer::Undefined => abi::MPI_UNDEFINED,
    }
}

/// The arguments that built a type, unless it is a named one.
fn contents<'a>(cx: &Call, datatype: &'a Datatype) -> Result<Option<Contents<'a, Type>>> {
    let Origin::Built { constructor, large } = &datatype.origin else { return Ok(None) };
    ensure!(
        cx.routine.large || !large,
        Type,
        "datatype was built by a large-count constructor, so only {}_c can describe it",
        cx.routine.name
    );
    Ok(Some(constructor.contents(*large)))
}

/// In the order of the arguments.
fn lengths(contents: &Contents<Type>) -> [usize; 4] {
    [contents.integers.len(), contents.addresses.len(), contents.large_counts.len(), contents.datatypes.len()]
}

pub fn type_get_envelope(
    cx: &Call,
    datatype: Type,
    num_integers: CountOut,
    num_addresses: CountOut,
    num_large_counts: Option<CountOut>,
    num_datatypes: CountOut,
    combiner: Out<i32>,
) -> Result {
    let [integers, addresses, large_counts, datatypes] =
        contents(cx, &datatype)?.as_ref().map_or([0; 4], lengths);
    num_integers.set(integers)?;
    num_addresses.set(addresses)?;
    num_large_counts.map_or(Ok(()), |out| out.set(large_counts))?;
    num_datatypes.set(datatypes)?;
    combiner.set(combiner_code(&datatype))
}

pub fn type_get_contents(
    cx: &Call,
    datatype: Type,
    max_integers: usize,
    max_addresses: usize,
    max_large_counts: Option<usize>,
    max_datatypes: usize,
    integers: Array<i32>,
    addresses: Array<i64>,
    large_counts: Option<Array<i64>>,
    datatypes: Array<Handle<Datatype>>,
) -> Result {
    let Some(contents) = contents(cx, &datatype)? else {
        bail!(Type, "datatype is {:?}, but must not be a named type, which has no contents", datatype.map);
    };
    let rooms = [
        ("max_integers", max_integers),
        ("max_addresses", max_addresses),
        ("max_large_counts", max_large_counts.unwrap_or(0)),
        ("max_datatypes", max_datatypes),
    ];
    for ((name, room), needed) in rooms.into_iter().zip(lengths(&contents)) {
        ensure!(room >= needed, Arg, "{name} is {room}, but must be at least {needed}");
    }
    integers.fill(contents.integers.into_iter().map(integer_code))?;
    addresses.fill(contents.addresses.into_iter())?;
    large_counts.map_or(Ok(()), |array| array.fill(contents.large_counts.into_iter()))?;
    for (out, part) in datatypes.cells(contents.datatypes.len())?.iter().zip(contents.datatypes) {
        // The user will free all but the predefined ones.
        out.set(if part.is_predefined() {
            Handle::new(part.metadata().handle.get())
        } else {
            cx.register(part.clone())?
        });
    }
    Ok(())
}
