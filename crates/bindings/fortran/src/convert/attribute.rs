//! Attributes, which are integers in Fortran and addresses in C.
//!
//! What Fortran sets, C must see as the address of an integer. So the value goes in a cell, and C caches the cell's
//! address. Fortran then gets the integer for a cell, and any other address as it is. The C library counts
//! the objects that have a cell, since C may copy or delete an attribute without Fortran's knowledge.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard};

use super::callback::{call, with_ierror};
use super::{Argument, Procedure, address_out, direct};
use crate::c::{Callback, Handle};
use crate::extension;
use crate::reference::Ref;

/// `INTEGER(MPI_ADDRESS_KIND)`, or `INTEGER` in the routines that MPI-2 deprecated.
pub trait Integer: Copy + Into<i64> {
    fn truncated(value: i64) -> Self;
}

impl Integer for i32 {
    fn truncated(value: i64) -> Self {
        value as i32
    }
}

impl Integer for i64 {
    fn truncated(value: i64) -> Self {
        value
    }
}

/// The predefined keys whose values C gives as the address of an `int`.
const INT_KEYS: [i32; 11] = [
    abi::MPI_TAG_UB,
    abi::MPI_IO,
    abi::MPI_HOST,
    abi::MPI_WTIME_IS_GLOBAL,
    abi::MPI_APPNUM,
    abi::MPI_UNIVERSE_SIZE,
    abi::MPI_LASTUSEDCODE,
    abi::MPIX_FT,
    abi::MPI_WIN_DISP_UNIT,
    abi::MPI_WIN_CREATE_FLAVOR,
    abi::MPI_WIN_MODEL,
];

struct Cell {
    /// It starts with the value, in the width that Fortran gave.
    _memory: Box<i64>,
    value: i64,
    /// How many attributes and calls hold its address.
    uses: isize,
}

/// By key and address.
fn cells() -> MutexGuard<'static, BTreeMap<(i32, usize), Cell>> {
    static CELLS: Mutex<BTreeMap<(i32, usize), Cell>> = Mutex::new(BTreeMap::new());
    CELLS.lock().expect("a panic ends the process")
}

fn new_cell<N: Integer>(key: i32, value: N, uses: isize) -> usize {
    let mut memory = Box::new(0_i64);
    let address = ptr::from_mut(&mut *memory);
    // SAFETY: no `N` is wider than the memory.
    unsafe { address.cast::<N>().write(value) };
    cells().insert((key, address as usize), Cell { _memory: memory, value: value.into(), uses });
    address as usize
}

extern "C" fn count_use(key: i32, address: usize, change: isize) {
    if let Entry::Occupied(mut cell) = cells().entry((key, address)) {
        cell.get_mut().uses += change;
        if cell.get().uses == 0 {
            cell.remove();
        }
    }
}

/// Asks the C library to count the uses of a key's cells, and to say when the key has gone. Tells whether it can.
fn observe(key: i32) -> bool {
    extern "C" fn ended(key: i32) {
        key_states().remove(&key);
    }
    extension::find().inspect(|it| (it.keyval_observe)(key, count_use, ended)).is_some()
}

fn cell_value(key: i32, address: usize) -> Option<i64> {
    cells().get(&(key, address)).map(|cell| cell.value)
}

fn fortran_value<N: Integer>(key: i32, address: usize) -> N {
    N::truncated(match key {
        // SAFETY: the standard says what these point to.
        _ if INT_KEYS.contains(&key) => unsafe { *(address as *const i32) }.into(),
        // SAFETY: as above.
        abi::MPI_WIN_SIZE => unsafe { *(address as *const i64) },
        _ => cell_value(key, address).unwrap_or(address as i64),
    })
}

/// In MPICH's `mpif.h`, each predefined key is one more than in C.
pub fn key(key: Ref<i32>) -> i32 {
    let (key, before) = (key.get(), key.get().wrapping_sub(1));
    let follows_predefined =
        INT_KEYS.contains(&before) || matches!(before, abi::MPI_WIN_BASE | abi::MPI_WIN_SIZE);
    if cfg!(mpich) && follows_predefined { before } else { key }
}

/// A cell that is being set. It goes again if the call fails.
pub fn attribute<N: Integer>(value: Ref<N>, key: Ref<i32>) -> impl Argument<c_void> {
    let key = key.get();
    let (is_counted, address) = (observe(key), new_cell(key, value.get(), 1));
    direct(address as _, move || {
        if is_counted {
            count_use(key, address, -1);
        }
    })
}

pub fn attribute_out<N: Integer>(value: Ref<N>, keyval: Ref<i32>, found: Ref<i32>) -> impl Argument<c_void> {
    found.set(0);
    let key = key(keyval);
    address_out(move |address| {
        if found.get() != 0 {
            value.set(fortran_value(key, address));
        }
    })
}

struct KeyState {
    state: i64,
    copy: Procedure,
    delete: Procedure,
}

/// Those of the keys that Fortran has made, until each has been freed and has lost its last attribute.
fn key_states() -> MutexGuard<'static, BTreeMap<i32, Arc<KeyState>>> {
    static STATES: Mutex<BTreeMap<i32, Arc<KeyState>>> = Mutex::new(BTreeMap::new());
    STATES.lock().expect("a panic ends the process")
}

/// The state of a key that is being made.
pub fn key_state<N: Integer>(
    state: Ref<N>,
    copy: Procedure,
    delete: Procedure,
    key: Ref<i32>,
) -> impl Argument<c_void> {
    let state = Arc::new(KeyState { state: state.get().into(), copy, delete });
    // It stays invalid if the call fails.
    key.set(abi::MPI_KEYVAL_INVALID);
    direct(Arc::as_ptr(&state).cast_mut().cast(), move || {
        if key.get() != abi::MPI_KEYVAL_INVALID {
            key_states().insert(key.get(), state.clone());
            observe(key.get());
        }
    })
}

pub fn copy_callback<H: Handle, N: Integer>(_: Procedure) -> Callback {
    extern "C" fn copy<H: Handle, N: Integer>(
        old: H,
        key: i32,
        extra: &KeyState,
        address: usize,
        new_address: &mut usize,
        flag: &mut i32,
    ) -> i32 {
        let (value, mut state) = (fortran_value::<N>(key, address), N::truncated(extra.state));
        let (mut old, mut copy, mut keep) = (old.to_fortran(), N::truncated(0), 0);
        let code = with_ierror(|ierror| {
            call!(
                extra.copy,
                &mut old,
                &mut { key },
                &mut state,
                &mut { value },
                &mut copy,
                &mut keep,
                ierror
            );
        });
        *flag = (keep != 0).into();
        if keep != 0 && code == abi::MPI_SUCCESS {
            // An address that C set stays one if it is only duplicated.
            let is_same_address = copy.into() == value.into() && cell_value(key, address).is_none();
            *new_address = if is_same_address { address } else { new_cell(key, copy, 0) };
        }
        code
    }
    copy::<H, N> as Callback
}

pub fn delete_callback<H: Handle, N: Integer>(_: Procedure) -> Callback {
    extern "C" fn delete<H: Handle, N: Integer>(
        object: H,
        key: i32,
        address: usize,
        extra: &KeyState,
    ) -> i32 {
        let (mut value, mut state) = (fortran_value::<N>(key, address), N::truncated(extra.state));
        let mut object = object.to_fortran();
        let code = with_ierror(|ierror| {
            call!(extra.delete, &mut object, &mut { key }, &mut value, &mut state, ierror)
        });
        // Where nothing counts, a cell goes with its first attribute.
        if code == abi::MPI_SUCCESS && extension::find().is_none() {
            cells().remove(&(key, address));
        }
        code
    }
    delete::<H, N> as Callback
}
