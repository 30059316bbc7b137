//! What communicators, datatypes, windows, files and sessions have in common.

pub(crate) mod attributes;
pub(crate) mod errhandler;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;

use attributes::Attributes;
use bstr::BString;

use crate::Errhandler;

/// The kinds of object that keyvals and error handlers are made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum ObjectKind {
    Comm,
    Datatype,
    Win,
    File,
    Session,
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Comm => "communicator",
            Self::Datatype => "datatype",
            Self::Win => "window",
            Self::File => "file",
            Self::Session => "session",
        })
    }
}

/// What a user has attached to an object.
pub struct Metadata {
    /// What the object is.
    pub kind: ObjectKind,
    /// The number that the user knows it by, which callbacks are given. The C interface sets it.
    pub handle: Cell<u32>,
    /// Its name, which is empty at first.
    pub name: RefCell<BString>,
    pub(crate) attributes: Attributes,
    /// What happens on an error. A datatype has none.
    pub errhandler: RefCell<Option<Rc<Errhandler>>>,
}

impl Metadata {
    /// With no name and no attributes.
    pub fn new(kind: ObjectKind, errhandler: Option<Rc<Errhandler>>) -> Self {
        let (handle, name, attributes) = Default::default();
        Self { kind, handle, name, attributes, errhandler: RefCell::new(errhandler) }
    }

    /// Exchanges all of it with that of another object of the same kind.
    pub fn swap(&self, other: &Self) {
        self.handle.swap(&other.handle);
        self.name.swap(&other.name);
        self.attributes.swap(&other.attributes);
        self.errhandler.swap(&other.errhandler);
    }
}

/// Anything that errors can be raised on, or that attributes can be cached on.
pub trait Object {
    /// Its metadata.
    fn metadata(&self) -> &Metadata;
}

/// Metadata alone stands in for an object that could not be made.
impl Object for Metadata {
    fn metadata(&self) -> &Metadata {
        self
    }
}
