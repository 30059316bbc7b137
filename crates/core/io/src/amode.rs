//! Access modes.

use tutti_error::{Result, ensure};

use crate::Direction;

bitflags::bitflags! {
    /// A union of `MPI_MODE_*`. The bits are not those of any ABI.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Amode: u16 {
        /// Only read.
        const RDONLY = 1;
        /// Read and write.
        const RDWR = 1 << 1;
        /// Only write.
        const WRONLY = 1 << 2;
        /// Create the file if it does not exist.
        const CREATE = 1 << 3;
        /// Fail to create a file that exists.
        const EXCL = 1 << 4;
        /// Delete the file when it is closed.
        const DELETE_ON_CLOSE = 1 << 5;
        /// Nobody else has the file open.
        const UNIQUE_OPEN = 1 << 6;
        /// Only the shared pointer is used, and it only moves on.
        const SEQUENTIAL = 1 << 7;
        /// The pointers start at the end.
        const APPEND = 1 << 8;
    }
}

impl Amode {
    pub(crate) fn checked(self) -> Result<Self> {
        let ways = (self & (Self::RDONLY | Self::RDWR | Self::WRONLY)).bits().count_ones();
        ensure!(
            ways == 1,
            Amode,
            "amode has {ways} of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY, but must have one"
        );
        ensure!(
            !(self.contains(Self::RDONLY) && self.intersects(Self::CREATE | Self::EXCL)),
            Amode,
            "amode has MPI_MODE_RDONLY, so it must have neither MPI_MODE_CREATE nor MPI_MODE_EXCL"
        );
        ensure!(
            !self.contains(Self::RDWR | Self::SEQUENTIAL),
            Amode,
            "amode has MPI_MODE_SEQUENTIAL, so it must have MPI_MODE_RDONLY or MPI_MODE_WRONLY"
        );
        Ok(self)
    }

    pub(crate) fn require(self, direction: Direction) -> Result {
        match direction {
            Direction::Read => {
                ensure!(!self.contains(Self::WRONLY), Access, "the file was opened with MPI_MODE_WRONLY");
            }
            Direction::Write => {
                ensure!(!self.contains(Self::RDONLY), ReadOnly, "the file was opened with MPI_MODE_RDONLY");
            }
        }
        Ok(())
    }

    pub(crate) fn require_random_access(self) -> Result {
        ensure!(
            !self.contains(Self::SEQUENTIAL),
            UnsupportedOperation,
            "the file was opened with MPI_MODE_SEQUENTIAL, so only shared and ordered access is allowed"
        );
        Ok(())
    }
}
