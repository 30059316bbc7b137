//! One process's access by itself. Runs that lie close together are *sieved*: moved in one system call with
//! the gaps between them.
//!
//! To write so, a process reads the gaps and writes them back, under an exclusive lock. Every other write takes a
//! shared lock, so that it cannot be undone: whatever its own view, another open of the file may be sieving.

use std::ops::Range;
use std::slice;

use tutti_datatype::Buffer;
use tutti_error::{Class, Result};

use crate::Direction;
use crate::region::{CALL_COST, Region};
use crate::storage::{RangeLock, Sharing, Storage};

/// The most that goes through temporary memory at a time.
const WINDOW: usize = 512 << 10;

/// What all ranks have agreed on about the way to the file.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    /// Every access locks all that it touches.
    pub atomic: bool,
    /// Some rank's view has holes.
    pub has_holes: bool,
    /// Writes may be sieved.
    pub sieves_writes: bool,
    /// The file is a pipe or the like on some rank.
    pub is_stream: bool,
}

impl Rules {
    /// The lock that a write needs because of sieving.
    pub fn guard<'a>(
        &self,
        storage: &'a Storage,
        range: Range<u64>,
        sharing: Sharing,
    ) -> Result<Option<RangeLock<'a>>> {
        match (!self.atomic && !storage.is_stream).then(|| storage.lock(range, sharing)).transpose() {
            // Where there are no locks, nobody sieves.
            Err(error) if error.class() == Class::UnsupportedOperation && !self.sieves_writes => Ok(None),
            lock => lock,
        }
    }
}

/// The first `len` bytes of some memory that grows as needed.
pub fn room(memory: &mut Vec<u8>, len: usize) -> &mut [u8] {
    memory.resize(memory.len().max(len), 0);
    &mut memory[..len]
}

/// Moves data to or from a region of the same length. Gives the bytes moved: fewer only at the end of the file.
pub fn transfer(
    storage: &Storage,
    rules: Rules,
    direction: Direction,
    region: &Region,
    data: &Buffer,
) -> Result<usize> {
    let sharing = if direction == Direction::Read { Sharing::Shared } else { Sharing::Exclusive };
    let _whole =
        (rules.atomic && region.len() > 0).then(|| storage.lock(region.hull(), sharing)).transpose()?;
    let mut mover = Mover { storage, rules, direction, memory: Vec::new() };
    let may_sieve =
        rules.has_holes && (direction == Direction::Read || rules.sieves_writes) && region.is_ascending();
    let mut done = 0;
    while done < region.len() {
        let rest = region.slice(done..region.len());
        let (window, is_dense) = if may_sieve { next_window(&rest) } else { (rest, false) };
        let data = data.slice(done, window.len());
        let moved = if is_dense { mover.sieve(&window, &data)? } else { mover.run_by_run(&window, &data)? };
        done += moved;
        if moved < window.len() {
            break;
        }
    }
    Ok(done)
}

/// The start of an ascending region, and whether that is worth sieving.
fn next_window(region: &Region) -> (Region, bool) {
    let (start, first) = region.runs().next().expect("the region is not empty");
    if first >= region.len().min(WINDOW) {
        return (region.slice(0..first), false);
    }
    let window = region.slice(0..region.len().min(WINDOW));
    let window = window.slice(0..window.below(start + WINDOW as u64));
    let calls = (window.hull().end - start) / CALL_COST + 1;
    let is_dense = window.runs().nth(calls as usize).is_some();
    (window, is_dense)
}

struct Mover<'a> {
    storage: &'a Storage,
    rules: Rules,
    direction: Direction,
    memory: Vec<u8>,
}

impl Mover<'_> {
    fn sieve(&mut self, window: &Region, data: &Buffer) -> Result<usize> {
        let hull = window.hull();
        let copy = room(&mut self.memory, (hull.end - hull.start) as usize);
        if self.direction == Direction::Read {
            let len = window.below(hull.start + self.storage.read(hull.start, copy)? as u64);
            // SAFETY: the copy covers the window, and the data of a read is writable.
            unsafe { data.copy_from(&window.in_copy(copy.as_mut_ptr(), hull.start).slice(0, len)) };
            return Ok(len);
        }
        let _lock = self.rules.guard(self.storage, hull.clone(), Sharing::Exclusive)?;
        // SAFETY: the copy covers the window.
        self.storage.patch(hull.start, copy, |copy| unsafe {
            window.in_copy(copy.as_mut_ptr(), hull.start).copy_from(data)
        })?;
        Ok(window.len())
    }

    fn run_by_run(&mut self, window: &Region, data: &Buffer) -> Result<usize> {
        let _lock = match self.direction {
            Direction::Write => self.rules.guard(self.storage, window.hull(), Sharing::Shared)?,
            Direction::Read => None,
        };
        let most = if data.contiguous().is_some() { usize::MAX } else { WINDOW };
        let mut done = 0;
        for (address, len) in window.runs() {
            for offset in (0..len).step_by(most) {
                let piece = data.slice(done, most.min(len - offset));
                let moved = self.contiguous(address + offset as u64, &piece)?;
                done += moved;
                if moved < piece.len() {
                    return Ok(done);
                }
            }
        }
        Ok(done)
    }

    fn contiguous(&mut self, address: u64, data: &Buffer) -> Result<usize> {
        let (len, is_scattered) = (data.len(), data.contiguous().is_none());
        let bytes = data.contiguous().unwrap_or_else(|| room(&mut self.memory, len).as_mut_ptr());
        // SAFETY: `bytes` is the data itself or room for it, and the data of a read is writable.
        unsafe {
            if self.direction == Direction::Read {
                let len = self.storage.read(address, slice::from_raw_parts_mut(bytes, len))?;
                if is_scattered {
                    data.unpack(0, len, bytes);
                }
                return Ok(len);
            }
            if is_scattered {
                data.pack(0, len, bytes);
            }
            self.storage.write(address, slice::from_raw_parts(bytes, len)).map(|()| len)
        }
    }
}
