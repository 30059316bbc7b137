//! Attributes and names: what a program attaches to a communicator, a datatype or a window.
//!
//! ```
//! use tutti_mpi::attribute::Key;
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let history = Key::<Vec<&str>>::new(&mpi)?;
//! let solver = mpi.world().dup()?;
//! history.set(&solver, vec!["assembled"])?;
//! assert_eq!(*history.get(&solver.dup()?)?.unwrap(), ["assembled"]);
//! # Ok(()) }) }
//! ```

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tutti_error::{Result, ensure};

use self::Raw::{Comm as OnComm, Datatype as OnType, Window as OnWindow};
use self::sealed::{HasRaw, Raw};
use crate::ffi::{c_string, check, lock, output, text_output};
use crate::runtime::Runtime;
use crate::sys::*;
use crate::window::DynamicWindow;
use crate::{Comm, Datatype, Element, Funneled, Window};

mod sealed {
    use super::*;

    /// A live handle.
    pub enum Raw {
        Comm(MPI_Comm),
        Datatype(MPI_Datatype),
        Window(MPI_Win),
    }

    pub trait HasRaw {
        fn raw(&self) -> Raw;
    }
}

/// A communicator, a datatype or a window.
pub trait Object: HasRaw {
    /// Its name, which tools and error messages show.
    fn name(&self) -> Result<String> {
        // SAFETY: the handle is live, and the text has the room that the standard asks for.
        text_output(MPI_MAX_OBJECT_NAME, |text| unsafe {
            match self.raw() {
                OnComm(raw) => MPI_Comm_get_name(raw, text, &mut 0),
                OnType(raw) => MPI_Type_get_name(raw, text, &mut 0),
                OnWindow(raw) => MPI_Win_get_name(raw, text, &mut 0),
            }
        })
    }

    /// Names it, in at most 127 bytes.
    fn set_name(&self, name: &str) -> Result {
        let (len, longest) = (name.len(), MPI_MAX_OBJECT_NAME as usize - 1);
        ensure!(len <= longest, Arg, "the name has {len} bytes, but may have at most {longest}");
        let name = c_string("the name", name)?;
        // SAFETY: the handle is live.
        check(unsafe {
            match self.raw() {
                OnComm(raw) => MPI_Comm_set_name(raw, name.as_ptr()),
                OnType(raw) => MPI_Type_set_name(raw, name.as_ptr()),
                OnWindow(raw) => MPI_Win_set_name(raw, name.as_ptr()),
            }
        })
    }
}

impl<O: HasRaw> Object for O {}

impl<L> HasRaw for Comm<'_, L> {
    fn raw(&self) -> Raw {
        OnComm(self.as_raw())
    }
}

impl<L> HasRaw for Datatype<'_, L> {
    fn raw(&self) -> Raw {
        OnType(self.as_raw())
    }
}

impl<T: Element, L> HasRaw for Window<'_, T, L> {
    fn raw(&self) -> Raw {
        OnWindow(self.as_raw())
    }
}

impl<T: Element, L> HasRaw for DynamicWindow<'_, T, L> {
    fn raw(&self) -> Raw {
        OnWindow(self.as_raw())
    }
}

/// A key under which each [`Object`] can hold a `T`. The value is cloned when its object is duplicated, and
/// dropped when its object is freed, even if the key is gone by then.
pub struct Key<'m, T, L = Funneled> {
    comm: c_int,
    datatype: c_int,
    window: c_int,
    runtime: PhantomData<&'m Runtime<L>>,
    value: PhantomData<fn(T) -> T>,
}

impl<'m, T: Clone + Send + Sync + 'static, L> Key<'m, T, L> {
    /// A key that differs from all others.
    pub fn new(_: &'m Runtime<L>) -> Result<Self> {
        let (copy, delete, state) = (copy::<T> as Callback, delete as Callback, ptr::null_mut());
        // SAFETY: MPI runs, and the callbacks of all three kinds have these signatures.
        unsafe {
            Ok(Self {
                comm: output(|key| MPI_Comm_create_keyval(copy, delete, key, state))?,
                datatype: output(|key| MPI_Type_create_keyval(copy, delete, key, state))?,
                window: output(|key| MPI_Win_create_keyval(copy, delete, key, state))?,
                runtime: PhantomData,
                value: PhantomData,
            })
        }
    }

    /// Gives the object a value, in place of any that it had.
    pub fn set(&self, object: &impl Object, value: T) -> Result {
        let id = store(value);
        // SAFETY: the handle and the key are live.
        let code = unsafe {
            match object.raw() {
                OnComm(raw) => MPI_Comm_set_attr(raw, self.comm, id),
                OnType(raw) => MPI_Type_set_attr(raw, self.datatype, id),
                OnWindow(raw) => MPI_Win_set_attr(raw, self.window, id),
            }
        };
        check(code).inspect_err(|_| discard(id))
    }

    /// The object's value.
    pub fn get(&self, object: &impl Object) -> Result<Option<Arc<T>>> {
        let mut id: ValueId = ptr::null_mut();
        let place = (&raw mut id).cast();
        // SAFETY: the handle and the key are live, and the place holds a pointer.
        let found = output(|found| unsafe {
            match object.raw() {
                OnComm(raw) => MPI_Comm_get_attr(raw, self.comm, place, found),
                OnType(raw) => MPI_Type_get_attr(raw, self.datatype, place, found),
                OnWindow(raw) => MPI_Win_get_attr(raw, self.window, place, found),
            }
        })?;
        Ok(load(id).filter(|_| found != 0))
    }

    /// Takes the object's value away.
    pub fn remove(&self, object: &impl Object) -> Result<Option<Arc<T>>> {
        let Some(value) = self.get(object)? else { return Ok(None) };
        // SAFETY: the handle and the key are live.
        check(unsafe {
            match object.raw() {
                OnComm(raw) => MPI_Comm_delete_attr(raw, self.comm),
                OnType(raw) => MPI_Type_delete_attr(raw, self.datatype),
                OnWindow(raw) => MPI_Win_delete_attr(raw, self.window),
            }
        })?;
        Ok(Some(value))
    }
}

impl<T, L> Drop for Key<'_, T, L> {
    fn drop(&mut self) {
        // SAFETY: the keys are live.
        unsafe {
            MPI_Comm_free_keyval(&mut self.comm);
            MPI_Type_free_keyval(&mut self.datatype);
            MPI_Win_free_keyval(&mut self.window);
        }
    }
}

/// What MPI holds in place of a value: a number. A pointer could dangle if another thread replaced the value.
type ValueId = *mut c_void;

static VALUES: Mutex<BTreeMap<usize, Arc<dyn Any + Send + Sync>>> = Mutex::new(BTreeMap::new());

fn store(value: impl Any + Send + Sync) -> ValueId {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let number = NEXT.fetch_add(1, Relaxed);
    lock(&VALUES).insert(number, Arc::new(value));
    ptr::without_provenance_mut(number)
}

fn load<T: Any + Send + Sync>(id: ValueId) -> Option<Arc<T>> {
    lock(&VALUES).get(&id.addr())?.clone().downcast().ok()
}

fn discard(id: ValueId) {
    // The value's `drop` may use attributes, so it runs after the lock is released.
    let _value = lock(&VALUES).remove(&id.addr());
}

unsafe extern "C" fn copy<T: Clone + Send + Sync + 'static>(
    _object: usize,
    _key: c_int,
    _state: *mut c_void,
    old: ValueId,
    new: *mut ValueId,
    copied: *mut c_int,
) -> c_int {
    let id = load::<T>(old).map(|value| store(T::clone(&value)));
    // SAFETY: MPI passes places for both.
    unsafe { (*new, *copied) = (id.unwrap_or_default(), id.is_some().into()) };
    MPI_SUCCESS
}

extern "C" fn delete(_object: usize, _key: c_int, id: ValueId, _state: *mut c_void) -> c_int {
    discard(id);
    MPI_SUCCESS
}
