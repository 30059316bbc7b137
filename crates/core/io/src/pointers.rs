//! Moving and asking about the individual and the shared pointer. Both count etypes.

use tutti_error::{Result, error};

use crate::File;
use crate::file::require_same;

/// What a seek counts from.
#[derive(Clone, Copy)]
pub enum Whence {
    /// `MPI_SEEK_SET`
    Set,
    /// `MPI_SEEK_CUR`
    Current,
    /// `MPI_SEEK_END`
    End,
}

impl File {
    /// `MPI_File_get_position`
    pub fn position(&self) -> Result<u64> {
        self.amode.require_random_access().map(|()| self.position.get())
    }

    /// `MPI_File_get_position_shared`
    pub fn shared_position(&self) -> Result<u64> {
        self.amode.require_random_access().and_then(|()| self.shared.advance(0))
    }

    /// `MPI_File_seek`
    pub fn seek(&self, offset: i64, whence: Whence) -> Result {
        self.position.set(self.target(self.position()?, offset, whence)?);
        Ok(())
    }

    /// `MPI_File_seek_shared`
    pub fn seek_shared(&self, offset: i64, whence: Result<Whence>) -> Result {
        let whence = self.agree(whence)?;
        require_same(&self.comm, [("offset", offset), ("whence", whence as i64)])?;
        self.on_root(|| self.shared.seek(self.target(self.shared_position()?, offset, whence)?))
    }

    fn target(&self, current: u64, offset: i64, whence: Whence) -> Result<u64> {
        let from = match whence {
            Whence::Set => 0,
            Whence::Current => current,
            Whence::End => self.view().tiling()?.end(self.size()?),
        };
        let target = from.checked_add_signed(offset).filter(|&target| target <= i64::MAX as u64);
        target.ok_or_else(|| {
            error!(Arg, "offset is {offset}, which from position {from} leads outside the view")
        })
    }

    /// Moves the shared pointer past all ranks' etypes, and gives the offset of this rank's. Collective.
    pub(crate) fn claim_in_order(&self, etypes: u64) -> Result<u64> {
        let all = self.comm.allgather(etypes)?;
        let sum = |some: &[u64]| some.iter().copied().fold(0, u64::saturating_add);
        let first = self.comm.share(0, || Ok(vec![self.shared.advance(sum(&all))?]))?[0];
        Ok(first.saturating_add(sum(&all[..self.comm.rank as usize])))
    }
}
