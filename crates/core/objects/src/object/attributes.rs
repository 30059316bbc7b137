//! Attribute caching, the same for every kind of object.
//!
//! A callback may call MPI, even on the attributes that it was called for. So the table is read anew
//! after each.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tutti_error::Result;

use crate::{Metadata, ObjectKind, lock};

/// Given an object's handle and an attribute's value, gives the value for the object's duplicate, if any.
pub type CopyFunction = Box<dyn Fn(u32, usize) -> Result<Option<usize>> + Sync>;

/// Given an object's handle and an attribute's value, lets go of the value.
pub type DeleteFunction = Box<dyn Fn(u32, usize) -> Result + Sync>;

/// An attribute key. Attributes keep it alive after the user has freed it.
pub struct Keyval {
    /// The number that the user knows it by.
    pub id: u32,
    /// What it may be cached on.
    pub kind: ObjectKind,
    /// Called with the lock released.
    pub copy: CopyFunction,
    /// Called with the lock released.
    pub delete: DeleteFunction,
    /// Called under the lock, and dropped with the key.
    pub observer: OnceCell<Observer>,
}

/// Given a value and 1 when an object gets it, and -1 when an object has lost it and its delete callback has returned.
type Observer = Box<dyn Fn(usize, isize)>;

pub(crate) struct Attribute {
    keyval: Rc<Keyval>,
    value: usize,
    /// Whether its delete callback is running.
    is_deleting: Cell<bool>,
}

impl Attribute {
    fn new(keyval: Rc<Keyval>, value: usize) -> Rc<Self> {
        keyval.observer.get().inspect(|observer| observer(value, 1));
        Rc::new(Self { keyval, value, is_deleting: Cell::new(false) })
    }
}

impl Drop for Attribute {
    fn drop(&mut self) {
        self.keyval.observer.get().inspect(|observer| observer(self.value, -1));
    }
}

/// In the order in which they were set.
pub(crate) type Attributes = RefCell<IndexMap<u32, Rc<Attribute>, FxBuildHasher>>;

impl Metadata {
    /// The key with this id and its value, if it is cached here.
    pub fn attribute(&self, id: u32) -> Option<(Rc<Keyval>, usize)> {
        self.attributes.borrow().get(&id).map(|it| (it.keyval.clone(), it.value))
    }

    /// Caches a value, after deleting the one before. If that fails, the old one stays.
    pub fn set_attribute(&self, keyval: Rc<Keyval>, value: usize) -> Result {
        let (id, attribute) = (keyval.id, Attribute::new(keyval, value));
        self.delete_attribute(id)?;
        self.attributes.borrow_mut().insert(id, attribute);
        Ok(())
    }

    /// Deletes an attribute if it is there. Its callback can still read it, as in MPICH and Open MPI. If the callback
    /// fails, it stays.
    pub fn delete_attribute(&self, id: u32) -> Result {
        let Some(attribute) = self.attributes.borrow().get(&id).cloned() else { return Ok(()) };
        if !attribute.is_deleting.replace(true) {
            let (handle, Attribute { keyval, value, is_deleting }) = (self.handle.get(), &*attribute);
            let delete = &keyval.delete;
            lock::unlocked(|| delete(handle, *value)).inspect_err(|_| is_deleting.set(false))?;
        }
        let mut attributes = self.attributes.borrow_mut();
        if attributes.get(&id).is_some_and(|current| Rc::ptr_eq(current, &attribute)) {
            attributes.shift_remove(&id);
        }
        Ok(())
    }

    /// Deletes all attributes, newest first, and stops at the first failure.
    pub fn delete_attributes(&self) -> Result {
        let newest = || self.attributes.borrow().last().map(|(&id, _)| id);
        while let Some(id) = newest() {
            self.delete_attribute(id)?;
        }
        Ok(())
    }

    /// Gives a duplicate the attributes whose callbacks ask for it. On failure it is left with none.
    pub fn copy_attributes(&self, duplicate: &Self) -> Result {
        let ids: Vec<u32> = self.attributes.borrow().keys().copied().collect();
        let handle = self.handle.get();
        for (keyval, value) in ids.into_iter().filter_map(|id| self.attribute(id)) {
            let copy = &keyval.copy;
            // The first failure is the one to report.
            let copied =
                lock::unlocked(|| copy(handle, value)).inspect_err(|_| _ = duplicate.delete_attributes())?;
            if let Some(value) = copied {
                duplicate.attributes.borrow_mut().insert(keyval.id, Attribute::new(keyval, value));
            }
        }
        Ok(())
    }
}
