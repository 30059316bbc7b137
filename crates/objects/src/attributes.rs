//! Attribute caching, the same for every kind of object.
//!
//! A callback may call MPI, even on the attributes that it was called for. So each change is complete before a
//! callback runs, and the table is read anew afterwards.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tutti_error::Result;

use crate::{Identity, ObjectKind, lock};

/// Given an object's handle and an attribute's value, gives the value for the object's duplicate, if any.
pub type CopyFunction = Box<dyn Fn(u32, usize) -> Result<Option<usize>>>;

/// Given an object's handle and an attribute's value, lets go of the value.
pub type DeleteFunction = Box<dyn Fn(u32, usize) -> Result>;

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
}

/// In the order in which they were set.
pub(crate) type Attributes = RefCell<IndexMap<u32, (Rc<Keyval>, usize), FxBuildHasher>>;

impl Identity {
    /// The key with this id and its value, if it is cached here.
    pub fn attribute(&self, id: u32) -> Option<(Rc<Keyval>, usize)> {
        self.attributes.borrow().get(&id).cloned()
    }

    /// Caches a value, after deleting the one before. If that fails, the old one stays.
    pub fn set_attribute(&self, keyval: Rc<Keyval>, value: usize) -> Result {
        self.delete_attribute(keyval.id)?;
        self.attributes.borrow_mut().insert(keyval.id, (keyval, value));
        Ok(())
    }

    /// Deletes an attribute if it is there. If its callback fails, it stays.
    pub fn delete_attribute(&self, id: u32) -> Result {
        let Some((place, _, (keyval, value))) = self.attributes.borrow_mut().shift_remove_full(&id) else {
            return Ok(());
        };
        let handle = self.handle.get();
        lock::unlocked(|| (keyval.delete)(handle, value)).inspect_err(|_| {
            let mut attributes = self.attributes.borrow_mut();
            let place = place.min(attributes.len());
            attributes.insert_before(place, id, (keyval.clone(), value));
        })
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
            match lock::unlocked(|| (keyval.copy)(handle, value)) {
                Ok(None) => {}
                Ok(Some(copy)) => _ = duplicate.attributes.borrow_mut().insert(keyval.id, (keyval, copy)),
                Err(error) => {
                    // The first failure is the one to report.
                    let _ = duplicate.delete_attributes();
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}
