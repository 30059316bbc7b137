//! Attributes and their keys, the same for every kind of object.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use tutti_error::{Error, Result, ensure, error};
use tutti_objects::{Comm, CopyFunction, DeleteFunction, Keyval, Object, ObjectKind};

pub use self::{
    comm_create_keyval as keyval_create, comm_free_keyval as keyval_free, comm_get_attr as attr_get,
    delete_attr as attr_delete, delete_attr as comm_delete_attr, delete_attr as type_delete_attr,
    delete_attr as win_delete_attr, get_attr as type_get_attr, set_attr as attr_put,
    set_attr as comm_set_attr, set_attr as type_set_attr, set_attr as win_set_attr,
};
use crate::args::{Callback, Out};
use crate::entry::Call;
use crate::extra_state::ExtraState;
use crate::handle::{RawHandle, raw_handle};
use crate::table::Table;

type KeyOut = Out<i32>;

const NO_DESTRUCTOR: Callback = Callback(0);

const COMM_KEYS: [i32; 8] = [
    abi::MPI_TAG_UB,
    abi::MPI_IO,
    abi::MPI_HOST,
    abi::MPI_WTIME_IS_GLOBAL,
    abi::MPI_APPNUM,
    abi::MPI_UNIVERSE_SIZE,
    abi::MPI_LASTUSEDCODE,
    abi::MPIX_FT,
];
const WIN_KEYS: [i32; 5] = [
    abi::MPI_WIN_BASE,
    abi::MPI_WIN_DISP_UNIT,
    abi::MPI_WIN_SIZE,
    abi::MPI_WIN_CREATE_FLAVOR,
    abi::MPI_WIN_MODEL,
];

/// Where the values of [`COMM_KEYS`] lie, since users are given their addresses.
pub type CommAttributes = [Cell<i32>; COMM_KEYS.len()];

/// The user's keys. They are numbered as handles are, so none is a predefined key.
pub struct Keyvals(pub Table<Rc<Keyval>>);

impl Keyvals {
    /// A key that has been freed stays valid while an attribute uses it.
    pub fn find(&self, keyval: i32) -> Option<Rc<Keyval>> {
        self.0.find(keyval as u32)
    }

    fn get(&self, kind: ObjectKind, keyval: i32) -> Result<Rc<Keyval>> {
        let key = self.find(keyval).ok_or_else(|| invalid(keyval))?;
        ensure!(key.kind == kind, Keyval, "keyval was made for a {}, but must be for a {kind}", key.kind);
        Ok(key)
    }
}

fn invalid(keyval: i32) -> Error {
    let problem = match keyval {
        abi::MPI_KEYVAL_INVALID => "MPI_KEYVAL_INVALID",
        _ if COMM_KEYS.contains(&keyval) || WIN_KEYS.contains(&keyval) => "a predefined key",
        _ => "not a key, or one that has been freed",
    };
    error!(Keyval, "keyval is {keyval}, which is {problem}; it must be a key that the program has created")
}

fn outcome(code: i32, callback: &str) -> Result {
    if code == abi::MPI_SUCCESS { Ok(()) } else { Err(Error::from_callback(code, callback)) }
}

fn copy_function(callback: Callback, keyval: i32, extra_state: usize) -> CopyFunction {
    type Function = unsafe extern "C" fn(RawHandle, i32, usize, usize, *mut usize, *mut i32) -> i32;
    if [abi::MPI_DUP_FN, abi::MPI_COMM_DUP_FN, abi::MPI_TYPE_DUP_FN, abi::MPI_WIN_DUP_FN]
        .contains(&callback.0)
    {
        return Box::new(|_, value| Ok(Some(value)));
    }
    // SAFETY: the standard gives this type to the copy callbacks of all kinds of object.
    let function = unsafe { callback.function::<Function>() };
    Box::new(move |handle, value| {
        let Some(function) = function else { return Ok(None) };
        let (mut copy, mut keep) = (0, 0);
        // SAFETY: the user vouches for the function.
        let code = unsafe { function(raw_handle(handle), keyval, extra_state, value, &mut copy, &mut keep) };
        outcome(code, "attribute's copy").map(|()| (keep != 0).then_some(copy))
    })
}

/// It holds the state, which so lasts as long as the key.
fn delete_function(callback: Callback, keyval: i32, extra_state: Arc<ExtraState>) -> DeleteFunction {
    // SAFETY: the standard gives this type to the delete callbacks of all kinds of object.
    let function =
        unsafe { callback.function::<unsafe extern "C" fn(RawHandle, i32, usize, usize) -> i32>() };
    Box::new(move |handle, value| {
        let Some(function) = function else { return Ok(()) };
        // SAFETY: the user vouches for the function.
        outcome(
            unsafe { function(raw_handle(handle), keyval, value, extra_state.pointer) },
            "attribute's delete",
        )
    })
}

fn create_keyval(
    cx: &Call,
    kind: ObjectKind,
    copy: Callback,
    delete: Callback,
    keyval: KeyOut,
    extra_state: Arc<ExtraState>,
) -> Result {
    let id = cx.keyvals.borrow_mut().0.insert_with(|id| {
        let copy = copy_function(copy, id as i32, extra_state.pointer);
        let delete = delete_function(delete, id as i32, extra_state);
        Rc::new(Keyval { id, kind, copy, delete, observer: OnceCell::new() })
    })?;
    keyval.set(id as i32)
}

fn free_keyval(cx: &Call, kind: ObjectKind, keyval: KeyOut) -> Result {
    let mut keyvals = cx.keyvals.borrow_mut();
    let id = keyvals.get(kind, keyval.get())?.id;
    // A delete callback that frees its key does so once for each attribute, which is harmless.
    if let Some(key) = keyvals.0.remove(id) {
        keyvals.0.keep_freed(id, &key);
    }
    keyval.set(abi::MPI_KEYVAL_INVALID)
}

pub fn comm_create_keyval(cx: &Call, copy: Callback, delete: Callback, key: KeyOut, state: usize) -> Result {
    comm_create_keyval_x(cx, copy, delete, NO_DESTRUCTOR, key, state)
}

pub fn type_create_keyval(cx: &Call, copy: Callback, delete: Callback, key: KeyOut, state: usize) -> Result {
    type_create_keyval_x(cx, copy, delete, NO_DESTRUCTOR, key, state)
}

pub fn win_create_keyval(cx: &Call, copy: Callback, delete: Callback, key: KeyOut, state: usize) -> Result {
    win_create_keyval_x(cx, copy, delete, NO_DESTRUCTOR, key, state)
}

pub fn comm_create_keyval_x(
    cx: &Call,
    copy: Callback,
    delete: Callback,
    destructor: Callback,
    key: KeyOut,
    state: usize,
) -> Result {
    ExtraState::lend(state, destructor, |state| create_keyval(cx, ObjectKind::Comm, copy, delete, key, state))
}

pub fn type_create_keyval_x(
    cx: &Call,
    copy: Callback,
    delete: Callback,
    destructor: Callback,
    key: KeyOut,
    state: usize,
) -> Result {
    ExtraState::lend(state, destructor, |state| {
        create_keyval(cx, ObjectKind::Datatype, copy, delete, key, state)
    })
}

pub fn win_create_keyval_x(
    cx: &Call,
    copy: Callback,
    delete: Callback,
    destructor: Callback,
    key: KeyOut,
    state: usize,
) -> Result {
    ExtraState::lend(state, destructor, |state| create_keyval(cx, ObjectKind::Win, copy, delete, key, state))
}

pub fn comm_free_keyval(cx: &Call, keyval: KeyOut) -> Result {
    free_keyval(cx, ObjectKind::Comm, keyval)
}

pub fn type_free_keyval(cx: &Call, keyval: KeyOut) -> Result {
    free_keyval(cx, ObjectKind::Datatype, keyval)
}

pub fn win_free_keyval(cx: &Call, keyval: KeyOut) -> Result {
    free_keyval(cx, ObjectKind::Win, keyval)
}

fn key_for(cx: &Call, object: &impl Object, keyval: i32) -> Result<Rc<Keyval>> {
    cx.keyvals.borrow().get(object.metadata().kind, keyval)
}

pub fn set_attr(cx: &Call, object: Rc<impl Object>, keyval: i32, value: usize) -> Result {
    object.metadata().set_attribute(key_for(cx, &*object, keyval)?, value)
}

pub fn delete_attr(cx: &Call, object: Rc<impl Object>, keyval: i32) -> Result {
    object.metadata().delete_attribute(key_for(cx, &*object, keyval)?.id)
}

fn report(found: Option<usize>, value: Out<usize>, flag: Out<i32>) -> Result {
    found.map_or(Ok(()), |found| value.set(found))?;
    flag.set(found.is_some())
}

/// Reads an attribute that is not predefined.
pub fn get_attr(
    cx: &Call,
    object: Rc<impl Object>,
    keyval: i32,
    value: Out<usize>,
    flag: Out<i32>,
) -> Result {
    let found = object.metadata().attribute(key_for(cx, &*object, keyval)?.id);
    report(found.map(|(_, found)| found), value, flag)
}

pub fn comm_get_attr(cx: &Call, comm: Rc<Comm>, keyval: i32, value: Out<usize>, flag: Out<i32>) -> Result {
    let Some(place) = COMM_KEYS.iter().position(|&key| key == keyval) else {
        return get_attr(cx, comm, keyval, value, flag);
    };
    let home = &cx.comm_attributes[place];
    let found = predefined_value(cx, &comm, keyval).inspect(|&number| home.set(number));
    report(found.map(|_| home.as_ptr() as usize), value, flag)
}

/// All communicators of the world model have these, for libraries look for them on their own duplicates.
/// Those of a session have only the first two.
fn predefined_value(cx: &Call, comm: &Comm, keyval: i32) -> Option<i32> {
    let job = comm.process.job.borrow();
    match keyval {
        abi::MPI_TAG_UB => Some(i32::MAX),
        abi::MPIX_FT => Some(comm.process.is_fault_tolerant().into()),
        _ if !cx.running_world().is_ok_and(|world| Rc::ptr_eq(&world.session, &comm.session)) => None,
        abi::MPI_IO => Some(abi::MPI_ANY_SOURCE),
        abi::MPI_HOST => Some(abi::MPI_PROC_NULL),
        // Nothing synchronizes the clocks of different real hosts.
        abi::MPI_WTIME_IS_GLOBAL => Some(comm.process.is_simulated.into()),
        abi::MPI_APPNUM => job.appnum()?.try_into().ok(),
        abi::MPI_UNIVERSE_SIZE => job.universe_size()?.try_into().ok(),
        abi::MPI_LASTUSEDCODE => Some(cx.user_errors.borrow().last_class()),
        _ => None,
    }
}
