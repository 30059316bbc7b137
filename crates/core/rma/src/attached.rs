//! The memory of a dynamic window.

use std::collections::BTreeMap;

use tutti_datatype::TypeMap;
use tutti_error::{Result, bail, ensure, error};

use crate::single_copy::kernel_can_copy;
use crate::{Flavor, Window};

#[derive(Default)]
pub struct Attached {
    /// From the start of each region to its end.
    regions: BTreeMap<usize, usize>,
    /// The bases of regions with no bytes, which overlap nothing.
    empty: Vec<usize>,
}

impl Attached {
    /// Whether the data of elements at an address is all attached. Its gaps need not be.
    pub fn holds(&self, address: isize, count: usize, map: &TypeMap) -> bool {
        let covers = |(offset, len)| self.covers(address.wrapping_add(offset) as usize, len);
        map.span(count).is_ok_and(covers) || map.runs(0, count * map.size()).all(covers)
    }

    fn covers(&self, mut start: usize, len: usize) -> bool {
        let Some(end) = start.checked_add(len) else { return false };
        while start < end {
            match self.regions.range(..=start).next_back() {
                Some((_, &reached)) if reached > start => start = reached,
                _ => return false,
            }
        }
        true
    }
}

impl Window {
    /// `MPI_Win_attach`
    ///
    /// # Safety
    /// The memory stays valid until it is detached or the window is freed.
    pub unsafe fn attach(&self, base: usize, size: i64) -> Result {
        self.require_dynamic()?;
        ensure!(size >= 0, Size, "size is {size}, but must be 0 or more");
        self.targets.with_attached(|attached| {
            if size == 0 {
                attached.empty.push(base);
                return Ok(());
            }
            let end = base.checked_add(size as usize).filter(|_| base != 0);
            let end = end.ok_or_else(|| error!(Base, "base is {base:#x}, where {size} bytes cannot lie"))?;
            if let Some((start, reached)) =
                attached.regions.range(..end).next_back().filter(|it| *it.1 > base)
            {
                bail!(
                    RmaAttach,
                    "{base:#x} to {end:#x} overlaps {start:#x} to {reached:#x}, which is attached"
                );
            }
            attached.regions.insert(base, end);
            if kernel_can_copy(base) {
                self.targets.control().words().attached.replace(0, base..end);
            }
            Ok(())
        })
    }

    /// `MPI_Win_detach`
    pub fn detach(&self, base: usize) -> Result {
        self.require_dynamic()?;
        self.targets.with_attached(|attached| {
            if let Some(place) = attached.empty.iter().position(|&empty| empty == base) {
                attached.empty.swap_remove(place);
            } else if attached.regions.remove(&base).is_some() {
                self.targets.control().words().attached.replace(base, 0..0);
            } else {
                bail!(Base, "base is {base:#x}, but must be one that was given to MPI_Win_attach");
            }
            Ok(())
        })
    }

    fn require_dynamic(&self) -> Result {
        ensure!(
            self.targets.flavor == Flavor::Dynamic,
            RmaFlavor,
            "win was not made by MPI_Win_create_dynamic"
        );
        Ok(())
    }
}
