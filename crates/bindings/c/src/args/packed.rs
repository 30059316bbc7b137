//! A user's buffer of packed data, and the position in it.

use tutti_datatype::{external_size, pack_external, unpack_external};
use tutti_error::{Result, error};
use tutti_objects::Datatype;

use super::{Address, CountOut, Elements};

/// How packed data is spelt.
#[derive(Clone, Copy)]
pub enum Representation {
    Native,
    External32,
}

impl Representation {
    /// The bytes that `count` elements take. No buffer is as long as the value on overflow.
    pub fn size(self, count: usize, datatype: &Datatype) -> usize {
        count.saturating_mul(match self {
            Self::Native => datatype.map.size(),
            Self::External32 => external_size(&datatype.map),
        })
    }
}

pub struct Packed {
    pub start: Address,
    pub size: usize,
    pub position: CountOut,
}

impl Packed {
    /// Moves the position past `len` bytes, if the buffer has them, and gives their address.
    #[inline(always)]
    pub fn advance(&self, len: usize) -> Option<*mut u8> {
        let position = usize::try_from(self.position.get()).ok()?;
        (len <= self.size.checked_sub(position)? && (!self.start.base.is_null() || len == 0)).then_some(())?;
        self.position.set(position + len).ok()?;
        Some(self.start.base.wrapping_add(position))
    }

    /// As [`Self::advance`], with an error that names the fault.
    fn room_for(&self, len: usize) -> Result<*mut u8> {
        let (position, size) = (self.position.get(), self.size);
        self.advance(len).ok_or_else(|| match size.checked_sub(position as usize) {
            None => error!(Arg, "position is {position}, but must be from 0 to the buffer's size, {size}"),
            Some(room) if room < len => error!(
                Truncate,
                "the data takes {len} bytes, but the packed buffer has only {room} after position {position}"
            ),
            Some(_) => error!(Buffer, "the packed buffer is null, but is to hold {len} bytes"),
        })
    }

    /// Appends elements.
    pub fn pack(self, representation: Representation, from: Elements) -> Result {
        let (data, to) = (from.buffer()?, self.room_for(representation.size(from.count, &from.datatype))?);
        // SAFETY: the C caller vouches for both buffers, which are apart, and the data fits.
        unsafe {
            match representation {
                _ if data.is_empty() => {}
                Representation::Native => data.pack(0, data.len(), to),
                Representation::External32 => {
                    pack_external(from.address.base, from.count, &from.datatype.map, to)
                }
            }
        }
        Ok(())
    }

    /// Reads the next elements. As in MPICH and Open MPI, it is no error that an empty message has none.
    pub fn unpack(self, representation: Representation, mut to: Elements) -> Result {
        if self.size == 0 && matches!(representation, Representation::Native) {
            to.count = 0;
        }
        let (data, from) = (to.buffer()?, self.room_for(representation.size(to.count, &to.datatype))?);
        // SAFETY: as for `pack`.
        unsafe {
            match representation {
                _ if data.is_empty() => {}
                Representation::Native => data.unpack(0, data.len(), from),
                Representation::External32 => {
                    unpack_external(to.address.base, to.count, &to.datatype.map, from)
                }
            }
        }
        Ok(())
    }
}
