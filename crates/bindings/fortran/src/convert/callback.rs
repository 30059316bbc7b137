//! Fortran's procedures as C's callbacks. Attributes and generalized requests have modules of their own.

use std::ffi::c_void;
use std::mem::transmute_copy;
use std::sync::OnceLock;

use crate::c::{Callback, Datatype, Handle};
use crate::exports;
use crate::reference::Ref;

/// The address of a Fortran procedure.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Procedure(usize);

/// Calls a procedure with arguments that the standard gives it. Each is an address.
macro_rules! call {
    ($procedure:expr, $($argument:expr),*) => {
        // SAFETY: the user vouches for the procedure.
        unsafe { $procedure.typed::<unsafe extern "C" fn($(call!(@address $argument)),*)>()($($argument),*) }
    };
    (@address $argument:expr) => { *mut _ };
}
pub(super) use call;

impl Procedure {
    /// # Safety
    ///
    /// `F` is the type of a pointer to it.
    pub(super) unsafe fn typed<F>(self) -> F {
        // SAFETY: the caller's promise.
        unsafe { transmute_copy(&self.0) }
    }
}

/// Gives a procedure C's handle, then the other arguments.
type Adapter = fn(Procedure, [*mut c_void; 4]);

/// C passes no state to reductions and error handlers, so each distinct procedure takes a C function of its own.
static SLOTS: [OnceLock<(Procedure, Adapter)>; 256] = [const { OnceLock::new() }; 256];

#[inline(never)]
fn dispatch(slot: usize, arguments: [*mut c_void; 4]) {
    let &(procedure, adapter) = SLOTS[slot].get().expect("C is given only slots that are filled");
    adapter(procedure, arguments);
}

/// An error handler has two arguments and then any number, of which none is used.
extern "C" fn entry<const ROW: usize, const COLUMN: usize>(
    a: *mut c_void,
    b: *mut c_void,
    c: *mut c_void,
    d: *mut c_void,
) {
    dispatch(16 * ROW + COLUMN, [a, b, c, d]);
}

macro_rules! entries {
    ($($index:literal)*) => { entries!(@rows [$($index)*] $($index)*) };
    (@rows $columns:tt $($row:literal)*) => { [$(entries!(@row $row $columns)),*] };
    (@row $row:literal [$($column:literal)*]) => { [$(entry::<$row, $column> as Callback),*] };
}

const ENTRIES: [[Callback; 16]; 16] = entries!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// Null, for C to refuse, if all are taken.
fn entry_for(procedure: Procedure, adapter: Adapter) -> Callback {
    let is_own = |slot: &OnceLock<_>| {
        let &(taken_by, its_adapter) = slot.get_or_init(|| (procedure, adapter));
        taken_by == procedure && std::ptr::fn_addr_eq(its_adapter, adapter)
    };
    let Some(slot) = SLOTS.iter().position(is_own) else {
        eprintln!(
            "tutti: at most {} distinct Fortran procedures may be reductions or error handlers",
            SLOTS.len()
        );
        return std::ptr::null();
    };
    ENTRIES.as_flattened()[slot]
}

fn fortran_handle<H: Handle>(handle: *mut c_void) -> i32 {
    // SAFETY: C passes the address of such a handle.
    unsafe { handle.cast::<H>().read() }.to_fortran()
}

pub fn reduction(procedure: Procedure) -> Callback {
    entry_for(procedure, |procedure, [input, inout, len, datatype]| {
        call!(procedure, input, inout, len, &mut fortran_handle::<Datatype>(datatype));
    })
}

pub fn errhandler<H: Handle>(procedure: Procedure) -> Callback {
    entry_for(procedure, |procedure, [object, code, ..]| {
        call!(procedure, &mut fortran_handle::<H>(object), code)
    })
}

/// Gives a procedure its `ierror`, and returns what it leaves there.
pub(super) fn with_ierror(call: impl FnOnce(*mut i32)) -> i32 {
    let mut ierror = abi::MPI_SUCCESS;
    call(&mut ierror);
    ierror
}

/// A data representation is never taken back.
struct DatarepState {
    state: i64,
    read_and_write: [Procedure; 2],
    extent: Procedure,
}

pub fn datarep_state(state: Ref<i64>, read: Procedure, write: Procedure, extent: Procedure) -> *mut c_void {
    Box::into_raw(Box::new(DatarepState { state: state.get(), read_and_write: [read, write], extent })).cast()
}

/// `N` is the type of the count, and `WAY` is 0 for reading and 1 for writing.
pub fn conversion_callback<N, const WAY: usize>(procedure: Procedure) -> Callback {
    extern "C" fn convert<N, const WAY: usize>(
        user: *mut c_void,
        datatype: Datatype,
        mut count: N,
        file: *mut c_void,
        mut position: i64,
        extra: &DatarepState,
    ) -> i32 {
        let (procedure, mut datatype, mut state) =
            (extra.read_and_write[WAY], datatype.to_fortran(), extra.state);
        with_ierror(|ierror| {
            call!(procedure, user, &mut datatype, &mut count, file, &mut position, &mut state, ierror)
        })
    }
    if exports::conversion_fn_nulls().contains(&(procedure.0 as Callback)) {
        abi::MPI_CONVERSION_FN_NULL as Callback
    } else {
        convert::<N, WAY> as Callback
    }
}

pub fn extent_callback(_: Procedure) -> Callback {
    extern "C" fn file_extent(datatype: Datatype, extent: *mut i64, extra: &DatarepState) -> i32 {
        with_ierror(|ierror| {
            call!(extra.extent, &mut datatype.to_fortran(), extent, &mut { extra.state }, ierror)
        })
    }
    file_extent as Callback
}
