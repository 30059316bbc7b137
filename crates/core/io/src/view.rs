//! Views: which bytes of a file a process sees, and in what representation.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use tutti_datatype::{Arrangement, Constructor, Predefined, TypeMap};
use tutti_error::{Result, bail, ensure, error};
use tutti_objects::Datatype;

use crate::region::FileRegion;
use crate::{Amode, Datarep, partition_point};

/// The longest description of a filetype that an aggregator holds for each rank. Some hundred blocks fit.
const LONGEST_SENT_DESCRIPTION: usize = 4096;

/// Where a view starts.
#[derive(Clone, Copy)]
pub enum Displacement {
    /// At this byte.
    Bytes(i64),
    /// `MPI_DISPLACEMENT_CURRENT`
    Current,
}

/// What a view is made of.
pub struct ViewTypes {
    /// The unit of offsets.
    pub etype: Rc<Datatype>,
    /// The pattern that is repeated.
    pub filetype: Rc<Datatype>,
    /// How data is represented.
    pub datarep: Rc<Datarep>,
}

/// One process's view.
pub struct View {
    /// The byte at which it starts.
    pub disp: u64,
    /// What it is made of.
    pub types: ViewTypes,
    amode: Amode,
    tiling: OnceCell<Tiling>,
}

impl View {
    pub(crate) fn new(disp: u64, types: ViewTypes, amode: Amode) -> Result<Self> {
        for (name, datatype) in [("etype", &types.etype), ("filetype", &types.filetype)] {
            ensure!(datatype.is_committed(), Type, "{name} is not committed; call MPI_Type_commit first");
        }
        let view = Self { disp, types, amode, tiling: OnceCell::new() };
        // The standard does not let a user's callback run before the first access.
        if !view.types.datarep.is_registered() {
            view.tiling()?;
        }
        Ok(view)
    }

    /// All of the file, as bytes.
    pub(crate) fn initial(byte: Rc<Datatype>, amode: Amode) -> Result<Self> {
        Self::new(0, ViewTypes { etype: byte.clone(), filetype: byte, datarep: Datarep::native() }, amode)
    }

    pub(crate) fn may_have_holes(&self) -> bool {
        self.tiling.get().is_none_or(|tiling| !tiling.filetype.is_contiguous(2))
    }

    pub(crate) fn tiling(&self) -> Result<&Tiling> {
        if let Some(tiling) = self.tiling.get() {
            return Ok(tiling);
        }
        let ViewTypes { etype, filetype, datarep } = &self.types;
        let tiling = Tiling::new(self.disp, datarep.image(etype)?, datarep.image(filetype)?, self.amode)?;
        Ok(self.tiling.get_or_init(|| tiling))
    }

    /// `MPI_File_get_byte_offset`
    pub fn byte_offset(&self, offset: u64) -> Result<u64> {
        let tiling = self.tiling()?;
        Ok(if tiling.filetype.size() == 0 { self.disp } else { tiling.region(offset, 1)?.address(0) })
    }
}

/// A view's types as they lie in the file.
pub(crate) struct Tiling {
    origin: u64,
    etype: TypeMap,
    filetype: TypeMap,
    description: OnceCell<Arc<[u8]>>,
}

fn check_order(name: &str, map: &TypeMap, amode: Amode) -> Result {
    ensure!(
        map.true_lb() >= 0,
        Io,
        "{name} has the displacement {}, but none may be negative",
        map.true_lb()
    );
    match map.arrangement() {
        Arrangement::Descending => bail!(Io, "the displacements of {name} decrease, which they must not"),
        Arrangement::Overlapping if !amode.contains(Amode::RDONLY) => {
            bail!(Io, "the blocks of {name} overlap, which only a file opened with MPI_MODE_RDONLY allows")
        }
        _ => Ok(()),
    }
}

impl Tiling {
    fn new(mut origin: u64, etype: TypeMap, mut filetype: TypeMap, amode: Amode) -> Result<Self> {
        check_order("etype", &etype, amode)?;
        check_order("filetype", &filetype, amode)?;
        let (unit, size) = (etype.size(), filetype.size());
        ensure!(
            size.is_multiple_of(unit),
            Type,
            "filetype has {size} bytes, but must be made of etypes of {unit}"
        );
        // A huge tile with no holes would otherwise seem to reach past the end of the addresses.
        if size > 0 && filetype.is_contiguous(2) {
            origin += filetype.true_lb() as u64;
            filetype = TypeMap::new(&Constructor::Dup { old: TypeMap::predefined(Predefined::Byte) })?;
        }
        Ok(Self { origin, etype, filetype, description: OnceCell::new() })
    }

    /// How many etypes there are in `len` bytes of data.
    pub fn etypes(&self, len: usize) -> Result<u64> {
        let unit = self.etype.size();
        ensure!(len.is_multiple_of(unit), Io, "the data has {len} bytes, but must be whole etypes of {unit}");
        Ok(len.checked_div(unit).unwrap_or(0) as u64)
    }

    pub fn is_empty(&self) -> bool {
        self.filetype.size() == 0
    }

    /// `len` bytes from the etype at `offset` on.
    pub fn region(&self, offset: u64, len: usize) -> Result<FileRegion> {
        let start = (offset as usize).checked_mul(self.etype.size());
        start.and_then(|start| FileRegion::new(&self.filetype, self.origin, start, len)).ok_or_else(|| {
            error!(
                Arg,
                "{len} bytes at offset {offset} of this view lie outside the addresses that a file can have"
            )
        })
    }

    /// The offset of the first etype that starts at or after the end of a file of this size.
    pub fn end(&self, size: u64) -> u64 {
        // Tiles that do not move on are of use only once.
        let etypes = match self.filetype.extent() {
            1.. => isize::MAX as usize,
            _ => self.filetype.size().checked_div(self.etype.size()).unwrap_or(0),
        };
        partition_point(etypes, |offset| self.region(offset as u64, 1).is_ok_and(|it| it.address(0) < size))
            as u64
    }

    /// The filetype for another thread.
    pub fn description(&self) -> &Arc<[u8]> {
        self.description.get_or_init(|| self.filetype.to_bytes().into())
    }

    /// The same for another process, unless it is long.
    pub fn short_description(&self) -> Option<&[u8]> {
        Some(&**self.description()).filter(|it| it.len() <= LONGEST_SENT_DESCRIPTION)
    }
}
