//! Handles, typed by what they stand for.

use std::cell::{Cell, RefCell};
use std::fmt::LowerHex;
use std::rc::Rc;

#[cfg(not(openmpi))]
pub use abi::{RawFile, RawHandle};
use tutti_error::{Class, Error, Result};
use tutti_io::File;
use tutti_objects::{
    Comm, Datatype, Errhandler, Group, Info, Message, Metadata, Object, ObjectKind, Op, Request, Session,
};
use tutti_rma::Window;

#[cfg(openmpi)]
pub use crate::openmpi::{Address as RawFile, Address as RawHandle};
use crate::state::Mpi;
use crate::table::Table;
use crate::{fast_path, parallel};

/// What `MPI_Info` stands for.
pub type InfoCell = RefCell<Info>;

/// An info argument that may be `MPI_INFO_NULL`.
pub type Hints = Option<Rc<InfoCell>>;

/// A handle as C holds it. The default is no handle at all, not even the null one.
#[repr(transparent)]
pub struct Handle<K: Kind>(K::Raw);

impl<K: Kind> Clone for Handle<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Kind> Copy for Handle<K> {}

impl<K: Kind> PartialEq for Handle<K> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<K: Kind> Default for Handle<K> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<K: Kind> Handle<K> {
    pub const NULL: Self = Self(K::RAW_NULL);

    #[inline(always)]
    pub fn new(bits: u32) -> Self {
        Self(bits.try_into().unwrap_or(K::RAW_NULL))
    }

    /// The 32 bits that every valid handle fits in, or 0.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0.try_into().unwrap_or(0)
    }

    /// All its bits, valid or not.
    #[inline(always)]
    pub fn raw(self) -> K::Raw {
        self.0
    }

    #[inline(always)]
    pub fn from_raw(raw: K::Raw) -> Self {
        Self(raw)
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.0 == Self::NULL.0
    }

    /// The error for a handle that stands for nothing.
    #[cold]
    pub fn invalid(self, argument: &str) -> Error {
        // The ABIs share no predefined handle, so this is where a call that was meant for another shows.
        if !self.is_null() {
            tutti_bootstrap::refuse_second_abi();
        }
        let (value, noun) = (self.0, K::NOUN);
        let is_this = |known: &&abi::Constant| known.is_handle() && Self::new(known.value as u32).0 == value;
        let problem = match abi::constants().find(is_this) {
            // Under MPICH's ABI, two kinds share a null handle.
            _ if self.is_null() => format!("{}, but must be {noun}", K::NULL_NAME),
            Some(_)
                if K::NULL == abi::MPI_COMM_NULL
                    && matches!(self.bits(), abi::MPI_COMM_WORLD | abi::MPI_COMM_SELF) =>
            {
                "a predefined communicator, which exists only between MPI_Init and MPI_Finalize".into()
            }
            Some(known) => format!("{}, but must be {noun}", known.name),
            None => format!("{value:#x}, which is not {noun}, or is one that has been freed"),
        };
        Error::new(K::CLASS, format_args!("{argument} is {problem}"))
    }
}

/// What a callback is given for the handle of any kind of object but a file.
pub fn raw_handle(bits: u32) -> RawHandle {
    Handle::<Comm>::new(bits).raw()
}

/// A kind of object that has handles.
pub trait Kind: Sized + 'static {
    /// What its table holds.
    type Stored;
    /// What C holds.
    type Raw: Copy + Eq + LowerHex + TryFrom<u32> + TryInto<u32>;
    const RAW_NULL: Self::Raw;
    const NULL: u32;
    const NULL_NAME: &'static str;
    const CLASS: Class;
    const NOUN: &'static str;
    /// Whether a copy of a freed handle works while the library still uses the object, as in MPICH and Open MPI.
    const OUTLIVES_FREE: bool = false;

    fn table(mpi: &Mpi) -> &RefCell<Table<Self::Stored>>;

    /// Where an object remembers its handle, if callbacks or queries need that.
    fn handle_cell(&self) -> Option<&Cell<u32>> {
        None
    }

    /// Hears what a handle now stands for, if anything.
    fn publish(_handle: u32, _object: Option<&Self>) {}

    /// The object whose error handler hears of failures in calls on a handle.
    fn error_object(_mpi: &Mpi, _handle: Handle<Self>) -> Option<Rc<dyn Object>> {
        None
    }
}

/// A kind whose objects are shared.
pub trait Shared: Kind<Stored = Rc<Self>> {}

impl<K: Kind<Stored = Rc<K>>> Shared for K {}

/// The width of a kind's handles, by the name of its null one.
macro_rules! raw {
    (MPI_FILE_NULL) => {
        RawFile
    };
    ($other:ident) => {
        RawHandle
    };
}

macro_rules! kind {
    ($kind:ty, $stored:ty, $table:ident, $null:ident, $class:ident, $noun:literal $(, { $($rest:item)* })?) => {
        impl Kind for $kind {
            type Stored = $stored;
            type Raw = raw!($null);
            const RAW_NULL: Self::Raw = cfg_select! {
                openmpi => Self::Raw::predefined(abi::$null),
                _ => abi::$null as _,
            };
            const NULL: u32 = abi::$null;
            const NULL_NAME: &'static str = stringify!($null);
            const CLASS: Class = Class::$class;
            const NOUN: &'static str = $noun;

            #[inline(always)]
            fn table(mpi: &Mpi) -> &RefCell<Table<Self::Stored>> {
                &mpi.$table
            }

            $($($rest)*)?
        }
    };
}

/// A kind that has [`Metadata`](tutti_objects::Metadata).
macro_rules! object_kind {
    ($kind:ty, $table:ident, $null:ident, $class:ident, $noun:literal $(, { $($rest:item)* })?) => {
        kind!($kind, Rc<Self>, $table, $null, $class, $noun, {
            $($($rest)*)?

            fn handle_cell(&self) -> Option<&Cell<u32>> {
                Some(&self.metadata().handle)
            }

            fn error_object(mpi: &Mpi, handle: Handle<Self>) -> Option<Rc<dyn Object>> {
                Some(mpi.find(handle)?)
            }
        });
    };
}

object_kind!(Comm, comms, MPI_COMM_NULL, Comm, "a communicator", {
    const OUTLIVES_FREE: bool = true;

    fn publish(handle: u32, comm: Option<&Self>) {
        fast_path::publish(handle, comm);
        parallel::publish(handle, comm);
    }
});
object_kind!(Datatype, datatypes, MPI_DATATYPE_NULL, Type, "a datatype", {
    const OUTLIVES_FREE: bool = true;

    fn publish(handle: u32, datatype: Option<&Self>) {
        if datatype.is_none() {
            parallel::forget_datatype(handle);
        }
    }
});
object_kind!(Session, sessions, MPI_SESSION_NULL, Session, "a session");
object_kind!(Window, windows, MPI_WIN_NULL, Win, "a window", {
    fn publish(handle: u32, window: Option<&Self>) {
        parallel::publish_window(handle, window);
    }
});
kind!(InfoCell, Rc<Self>, infos, MPI_INFO_NULL, Info, "an info object");
kind!(Message, Self, messages, MPI_MESSAGE_NULL, Request, "a matched message");
kind!(Op, Rc<Self>, ops, MPI_OP_NULL, Op, "an operation");
kind!(Request, Self, requests, MPI_REQUEST_NULL, Request, "a request");
kind!(Errhandler, Rc<Self>, errhandlers, MPI_ERRHANDLER_NULL, Errhandler, "an error handler", {
    const OUTLIVES_FREE: bool = true;

    fn handle_cell(&self) -> Option<&Cell<u32>> {
        if let Self::User { handle, .. } = self { Some(handle) } else { None }
    }

    /// A constructor that is given a handler raises its errors there, on the null handle of its kind.
    fn error_object(mpi: &Mpi, handle: Handle<Self>) -> Option<Rc<dyn Object>> {
        let errhandler = mpi.find(handle)?;
        let (kind, null) = match *errhandler {
            Self::User { kind: ObjectKind::Session, .. } => (ObjectKind::Session, Session::NULL),
            Self::User { kind: ObjectKind::Win | ObjectKind::File, .. } => return None,
            _ => (ObjectKind::Comm, Comm::NULL),
        };
        let metadata = Metadata::new(kind, Some(errhandler));
        metadata.handle.set(null);
        Some(Rc::new(metadata))
    }
});
kind!(File, Rc<Self>, files, MPI_FILE_NULL, File, "a file", {
    fn handle_cell(&self) -> Option<&Cell<u32>> {
        Some(&self.metadata().handle)
    }

    fn error_object(mpi: &Mpi, handle: Handle<Self>) -> Option<Rc<dyn Object>> {
        Some(mpi.find(handle).map_or_else(|| mpi.null_file.clone() as _, |file| file as _))
    }
});
kind!(Group, Rc<Self>, groups, MPI_GROUP_NULL, Group, "a group", {
    const OUTLIVES_FREE: bool = true;

    fn handle_cell(&self) -> Option<&Cell<u32>> {
        Some(&self.handle)
    }

    fn publish(handle: u32, group: Option<&Self>) {
        if group.is_none() {
            parallel::forget_group(handle);
        }
    }

    fn error_object(mpi: &Mpi, handle: Handle<Self>) -> Option<Rc<dyn Object>> {
        Some(mpi.find(handle)?.session.clone()?)
    }
});

impl Mpi {
    #[inline(always)]
    pub fn find<K: Shared>(&self, handle: Handle<K>) -> Option<Rc<K>> {
        K::table(self).borrow().find(handle.bits())
    }

    /// The object of a handle that has not been freed.
    pub fn live<K: Shared>(&self, handle: Handle<K>) -> Option<Rc<K>> {
        K::table(self).borrow().get(handle.bits()).cloned()
    }

    /// The object behind the handle in an argument.
    #[inline(always)]
    pub fn get<K: Shared>(&self, handle: Handle<K>, argument: &str) -> Result<Rc<K>> {
        self.find(handle).ok_or_else(|| handle.invalid(argument))
    }

    /// A handle that the user will free. An object that remembers its handle keeps it.
    pub fn register<K: Shared>(&self, object: Rc<K>) -> Result<Handle<K>> {
        let known = object.handle_cell().map_or(0, Cell::get);
        let handle = K::table(self).borrow_mut().insert_again(known, object.clone(), Rc::ptr_eq)?;
        object.handle_cell().inspect(|cell| cell.set(handle));
        K::publish(handle, Some(&object));
        Ok(Handle::new(handle))
    }

    /// Lets the handle of a communicator stand for another, unless it has been freed. What the program has attached stays.
    pub fn replace_comm(&self, old: &Rc<Comm>, new: Rc<Comm>) {
        let handle = old.metadata().handle.get();
        self.forget_in_shards(handle);
        if let Some(stored) = self.comms.borrow_mut().get_mut(handle).filter(|it| Rc::ptr_eq(it, old)) {
            new.metadata().swap(old.metadata());
            Comm::publish(handle, Some(&new));
            *stored = new;
        }
    }

    /// Gives a predefined handle its object.
    pub fn define<K: Shared>(&self, handle: u32, object: Rc<K>) {
        object.handle_cell().inspect(|cell| cell.set(handle));
        K::publish(handle, Some(&object));
        K::table(self).borrow_mut().define(handle, Some(object));
    }

    /// Takes it away again.
    pub fn undefine<K: Shared>(&self, handle: u32) {
        self.forget_in_shards(handle);
        K::publish(handle, None);
        K::table(self).borrow_mut().define(handle, None);
    }

    /// Takes back one use of a handle.
    pub fn release<K: Shared>(&self, handle: Handle<K>) {
        self.forget_in_shards(handle.bits());
        let last = K::table(self).borrow_mut().remove(handle.bits());
        if let Some(object) = &last {
            K::publish(handle.bits(), None);
            if K::OUTLIVES_FREE && Rc::strong_count(object) > 1 {
                K::table(self).borrow_mut().keep_freed(handle.bits(), object);
            }
        }
        // An object may hold others, whose tables must be free when it goes.
        drop(last);
    }

    /// The object behind a handle that the user wants to free, which must be neither predefined nor freed.
    pub fn get_freeable<K: Shared>(&self, handle: Handle<K>, argument: &str) -> Result<Rc<K>> {
        let object = self.live(handle).ok_or_else(|| handle.invalid(argument))?;
        if K::table(self).borrow_mut().uses(handle.bits()) == 0 {
            return Err(Error::new(K::CLASS, format_args!("{argument} is predefined, and cannot be freed")));
        }
        Ok(object)
    }
}
