//! Datatypes as users see them: a type map, and how it came to be.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use tutti_datatype::{Bound, Buffer, Constructor, Predefined, TypeMap};
use tutti_error::{Result, ensure, error, require_memory};
use zerocopy::{FromBytes, IntoBytes};

use crate::{Metadata, Object, ObjectKind};

/// What built a datatype.
pub enum Origin {
    /// It has a name in the standard.
    Named(Predefined),
    /// It is `MPI_LB` or `MPI_UB`.
    Marker,
    /// A constructor did.
    Built {
        /// The call, with its arguments.
        constructor: Constructor<Rc<Datatype>>,
        /// Whether that was the large-count form, which changes how the arguments are given back.
        large: bool,
    },
}

/// A datatype.
pub struct Datatype {
    /// Where its data lies.
    pub map: TypeMap,
    committed: Cell<bool>,
    /// What built it.
    pub origin: Origin,
    metadata: Metadata,
    /// Present in a shard's copy. Its count tells the process whether the original must be kept.
    _in_use: Option<Arc<()>>,
}

impl Datatype {
    fn new(map: TypeMap, origin: Origin) -> Rc<Self> {
        let metadata = Metadata::new(ObjectKind::Datatype, None);
        Rc::new(Self { map, committed: Cell::new(false), origin, metadata, _in_use: None })
    }

    /// A predefined type, which is committed and bears its name.
    pub fn named(predefined: Predefined) -> Rc<Self> {
        Self::with_name(TypeMap::predefined(predefined), Origin::Named(predefined), predefined.name())
    }

    /// The predefined type that marks a bound.
    pub fn marker(bound: Bound) -> Rc<Self> {
        Self::with_name(TypeMap::marker(bound), Origin::Marker, bound.name())
    }

    fn with_name(map: TypeMap, origin: Origin, name: &str) -> Rc<Self> {
        let datatype = Self::new(map, origin);
        datatype.committed.set(true);
        datatype.metadata.name.replace(name.into());
        datatype
    }

    /// A derived type, which is not committed.
    pub fn build(constructor: Constructor<Rc<Self>>, large: bool) -> Result<Rc<Self>> {
        // About the most that a block takes at once, while it is built or committed.
        const BYTES_PER_BLOCK: usize = 128;
        require_memory(constructor.listed_blocks(), BYTES_PER_BLOCK)?;
        let map = TypeMap::new(&constructor.clone().map(|part| part.map.clone()))?;
        Ok(Self::new(map, Origin::Built { constructor, large }))
    }

    /// A copy of a committed type, good only for communication, for a shard to keep.
    pub(crate) fn for_shard(&self, in_use: Arc<()>) -> Rc<Self> {
        let (map, metadata) = (self.map.unshared(), Metadata::new(ObjectKind::Datatype, None));
        metadata.handle.set(self.metadata.handle.get());
        Rc::new(Self {
            map,
            committed: Cell::new(true),
            origin: Origin::Marker,
            metadata,
            _in_use: Some(in_use),
        })
    }

    /// Whether the library owns it, so that it cannot be freed. Some such types have no name.
    pub fn is_predefined(&self) -> bool {
        use Constructor::{F90Complex, F90Integer, F90Real};
        match &self.origin {
            Origin::Named(_) | Origin::Marker => true,
            Origin::Built { constructor, .. } => {
                matches!(constructor, F90Real { .. } | F90Complex { .. } | F90Integer { .. })
            }
        }
    }

    /// Makes it ready for communication.
    pub fn commit(&self) {
        self.map.commit();
        self.committed.set(true);
    }

    /// Whether it is ready for communication.
    pub fn is_committed(&self) -> bool {
        self.committed.get()
    }

    /// Fails unless it is ready for communication.
    #[inline(always)]
    pub fn require_committed(&self) -> Result {
        ensure!(self.committed.get(), Type, "the datatype is not committed; call MPI_Type_commit first");
        Ok(())
    }

    /// The bytes of data in `count` elements, which are about to be communicated.
    #[inline(always)]
    pub fn packed_len(&self, count: usize) -> Result<usize> {
        self.require_committed()?;
        packed_len(count, &self.map)
    }

    /// `count` elements in any memory at `base`, which is null for `MPI_BOTTOM`.
    ///
    /// # Safety
    /// The elements stay valid for every use that is made of the buffer.
    #[inline(always)]
    pub unsafe fn buffer(&self, base: *mut u8, count: usize) -> Result<Buffer> {
        self.require_committed()?;
        // SAFETY: passed on from the caller.
        unsafe { elements(base, count, &self.map) }
    }
}

#[inline(always)]
fn packed_len(count: usize, map: &TypeMap) -> Result<usize> {
    let size = map.size();
    let len = count.checked_mul(size).filter(|&len| len <= isize::MAX as usize);
    len.ok_or_else(move || error!(Count, "{count} elements of {size} bytes are more than memory can hold"))
}

/// [`Datatype::buffer`] of a committed type's map.
///
/// # Safety
/// The same.
#[inline(always)]
pub unsafe fn elements(base: *mut u8, count: usize, map: &TypeMap) -> Result<Buffer> {
    let len = packed_len(count, map)?;
    if base.is_null() && len > 0 && map.true_lb() == 0 {
        return Err(error!(Buffer, "the buffer is null, but is to hold {} bytes", { len }));
    }
    // SAFETY: the length has been checked, and the caller vouches for the memory.
    unsafe { Buffer::locate(base, count, map) }
}

/// A value's bytes.
///
/// # Safety
/// The value outlives every use of the buffer, and is left alone meanwhile.
pub unsafe fn buffer_of<T: IntoBytes + FromBytes + ?Sized>(value: &mut T) -> Buffer {
    // SAFETY: passed on from the caller.
    unsafe { Buffer::bytes(value.as_mut_bytes().as_mut_ptr(), size_of_val(value)) }
}

impl Object for Datatype {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}
