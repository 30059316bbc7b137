//! Whether a call stays within an array section, whose counts and datatypes describe it as if it had no gaps.
//!
//! `forms.txt` names one of these for each buffer. They look only at arguments that are significant on this rank,
//! and leave invalid ones for the C function to refuse.

use crate::c::{self, Datatype, Handle};
use crate::convert::{Choice, address, handle, is_root, query_comm};
use crate::extension;
use crate::reference::Ref;
use crate::section::{Array, Section};

/// The error ends a sentence about the buffer.
pub type Checked = Result<(), String>;

/// A handle, a rank or another default integer.
type Int = Ref<i32>;

pub const POLYMORPHIC: &str =
    "is CLASS(*), which gfortran cannot pass to this routine; call it inside SELECT TYPE";

/// A count or a displacement, of either width.
pub trait Number: Copy + Into<i128> + 'static {}

impl<N: Copy + Into<i128> + 'static> Number for N {}

/// Raises `MPI_ERR_BUFFER` on the object that the call works on.
#[cold]
pub fn refuse<H: Handle>(
    buffer: &str,
    why: &str,
    raise: unsafe extern "C" fn(H, i32) -> i32,
    object: i32,
) -> i32 {
    eprintln!("tutti: {buffer} {why}");
    // SAFETY: it takes no pointer.
    unsafe { raise(H::from_fortran(object), abi::MPI_ERR_BUFFER) };
    abi::MPI_ERR_BUFFER
}

/// The size of a datatype's real numbers, if the buffer has real numbers of another. A module cannot see a flag
/// such as `-fdefault-real-8`, so only this shows that its datatypes are not the program's.
#[inline]
pub fn other_real_size(buffer: &Array, datatype: Int) -> Option<usize> {
    if buffer.real_size == 0 {
        return None;
    }
    let size = match datatype.get() as u32 {
        abi::MPI_REAL | abi::MPI_COMPLEX | abi::MPI_2REAL | abi::MPI_REAL4 | abi::MPI_COMPLEX8 => 4,
        abi::MPI_DOUBLE_PRECISION | abi::MPI_DOUBLE_COMPLEX | abi::MPI_2DOUBLE_PRECISION => 8,
        abi::MPI_REAL8 | abi::MPI_COMPLEX16 => 8,
        abi::MPI_REAL16 | abi::MPI_COMPLEX32 => 16,
        _ => return None,
    };
    (size != buffer.real_size).then_some(size)
}

#[cold]
pub fn kinds_differ(buffer: &Array, size: usize) -> String {
    format!(
        "has real numbers of {} bytes, but its datatype has ones of {size}; if a flag such as -fdefault-real-8 \
         changes the kinds, compile with mpifort or add what `mpifort FLAG -showme:compile` prints, and note that \
         DOUBLE PRECISION then has 16 bytes without -fdefault-double-8",
        buffer.real_size
    )
}

/// For memory that MPI keeps, where no copy could stand in.
pub fn kept(_: &Section) -> Checked {
    Err("is an array section with gaps, but must be contiguous".into())
}

/// For an operation that goes on after its call.
pub fn after_return() -> Checked {
    let why = "is an array section with gaps, which this call takes only on Tutti's own C library";
    extension::find().map(drop).ok_or_else(|| why.into())
}

fn within(section: &Section, start: i128, end: i128) -> Checked {
    let size = section.size();
    if start >= 0 && end <= size as i128 {
        return Ok(());
    }
    Err(format!("is an array section of {size} bytes, but the call would use those from {start} up to {end}"))
}

/// `count` items that start so many bytes and so many extents into the buffer.
fn part(section: &Section, count: i128, datatype: i32, bytes: i128, extents: i128) -> Checked {
    if count <= 0 || datatype == abi::MPI_DATATYPE_NULL as i32 {
        return Ok(());
    }
    let (datatype, mut extent, mut true_lb, mut true_extent) = (Datatype::from_fortran(datatype), 0, 0, 0);
    // SAFETY: each writes two integers.
    unsafe {
        if c::PMPI_Type_get_extent(datatype, &mut 0, &mut extent) == abi::MPI_SUCCESS {
            c::PMPI_Type_get_true_extent(datatype, &mut true_lb, &mut true_extent);
        }
    }
    if true_extent == 0 {
        return Ok(());
    }
    let start = |item: i128| {
        item.saturating_add(extents).saturating_mul(extent.into()).saturating_add(bytes + i128::from(true_lb))
    };
    let (first, last) = (start(0), start(count - 1));
    within(section, first.min(last), first.max(last).saturating_add(true_extent.into()))
}

fn repeated(section: &Section, times: i32, count: Ref<impl Number>, datatype: Int) -> Checked {
    part(section, i128::from(times.max(0)) * count.get().into(), datatype.get(), 0, 0)
}

pub fn items(section: &Section, count: Ref<impl Number>, datatype: Int) -> Checked {
    repeated(section, 1, count, datatype)
}

/// For the atomic calls, which take no derived datatype.
pub fn item(section: &Section, datatype: Int) -> Checked {
    part(&section.first_run(), 1, datatype.get(), 0, 0)
        .map_err(|_| "is an array section with a gap inside its one element; use MPI_Get_accumulate".into())
}

pub fn bytes(section: &Section, size: Ref<impl Number>) -> Checked {
    within(section, 0, size.get().into())
}

pub fn partitions(section: &Section, number: Int, count: Ref<impl Number>, datatype: Int) -> Checked {
    repeated(section, number.get(), count, datatype)
}

pub fn operand(section: &Section, count: Ref<impl Number>, datatype: Int, op: Int) -> Checked {
    repeated(section, (op.get() != abi::MPI_NO_OP as i32).into(), count, datatype)
}

// Collectives with a root. In an intercommunicator, the root's group gives MPI_ROOT or MPI_PROC_NULL for it.

pub fn broadcast(section: &Section, count: Ref<impl Number>, datatype: Int, root: Int) -> Checked {
    repeated(section, (root.get() != abi::MPI_PROC_NULL).into(), count, datatype)
}

pub fn non_root(section: &Section, count: Ref<impl Number>, datatype: Int, root: Int) -> Checked {
    repeated(section, (root.get() >= 0).into(), count, datatype)
}

pub fn root_items(
    section: &Section,
    count: Ref<impl Number>,
    datatype: Int,
    root: Int,
    comm: Int,
) -> Checked {
    repeated(section, is_root(root, comm).into(), count, datatype)
}

// Collectives with a block for each of some ranks.

pub fn blocks(section: &Section, count: Ref<impl Number>, datatype: Int, ranks: i32) -> Checked {
    repeated(section, ranks, count, datatype)
}

fn each(numbers: Ref<impl Number>, ranks: i32) -> impl Iterator<Item = i128> {
    numbers.elements(ranks).iter().map(|number| number.get().into())
}

pub fn displaced<N: Number>(
    section: &Section,
    counts: Ref<N>,
    displacements: Ref<N>,
    datatype: Int,
    ranks: i32,
) -> Checked {
    let mut blocks = each(counts, ranks).zip(each(displacements, ranks));
    blocks.try_for_each(|(count, extents)| part(section, count, datatype.get(), 0, extents))
}

pub fn typed(
    section: &Section,
    counts: Ref<impl Number>,
    displacements: Ref<impl Number>,
    datatypes: Int,
    ranks: i32,
) -> Checked {
    let mut blocks = each(counts, ranks).zip(each(displacements, ranks)).zip(datatypes.elements(ranks));
    blocks.try_for_each(|((count, bytes), datatype)| part(section, count, datatype.get(), bytes, 0))
}

// Scattered reductions. The input is in the send buffer, or else in place.

fn holds_input(buffer: &Section, sendbuf: impl Choice) -> bool {
    sendbuf.first() == buffer.first || address(sendbuf).addr() == abi::MPI_IN_PLACE
}

pub fn parts(
    section: &Section,
    sendbuf: impl Choice,
    counts: Ref<impl Number>,
    datatype: Int,
    comm: Int,
) -> Checked {
    let [rank, ranks] = [c::PMPI_Comm_rank, c::PMPI_Comm_size].map(|query| query_comm(query, handle(comm)));
    let mut counts = each(counts, ranks);
    let count =
        if holds_input(section, sendbuf) { counts.sum() } else { counts.nth(rank as usize).unwrap_or(0) };
    part(section, count, datatype.get(), 0, 0)
}

pub fn equal_parts(
    section: &Section,
    sendbuf: impl Choice,
    count: Ref<impl Number>,
    datatype: Int,
    comm: Int,
) -> Checked {
    let parts = if holds_input(section, sendbuf) { query_comm(c::PMPI_Comm_size, handle(comm)) } else { 1 };
    repeated(section, parts, count, datatype)
}
