//! One process's access by itself. Runs that lie close together are *sieved*: moved in one system call with
//! the gaps between them.
//!
//! To write so, a process reads the gaps and writes them back, under an exclusive guard. Every other write takes a
//! shared guard, so that it cannot be undone: whatever its own view, another open of the file may be sieving. On a
//! parallel file system no open does, so no write takes a guard.

use std::slice;

use tutti_datatype::{Buffer, Predefined};
use tutti_engine::Scratch;
use tutti_error::Result;
use tutti_sys::file::lock::Sharing;

use crate::Direction;
use crate::region::{CALL_COST, FileRegion};
use crate::storage::{Storage, Writer};

/// The most that goes through temporary memory at a time.
const SIEVE_BUFFER_SIZE: usize = 512 << 10;

/// What keeps the accesses of atomic mode apart.
#[derive(Clone, Copy, PartialEq)]
pub enum Exclusion {
    /// Each locks all that it touches.
    Locks,
    /// They take turns, as the file system has no locks that hold on all hosts.
    Mutex,
}

/// What all ranks have agreed on about the way to the file.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub atomic: Option<Exclusion>,
    /// Some rank's view has holes.
    pub has_holes: bool,
    /// Writes may be sieved.
    pub sieves_writes: bool,
    /// The file is a pipe or the like on some rank.
    pub is_stream: bool,
    /// This access is one that must not wait for the lock of another process's program.
    pub must_return: bool,
}

/// The first `len` bytes of some memory that grows as needed.
pub fn prefix(memory: &mut Vec<u8>, len: usize) -> &mut [u8] {
    memory.resize(memory.len().max(len), 0);
    &mut memory[..len]
}

/// Moves data to or from a region of the same length. Gives the bytes moved: fewer only at the end of the file.
pub fn transfer(
    storage: &Storage,
    rules: Rules,
    direction: Direction,
    region: &FileRegion,
    data: &Buffer,
) -> Result<usize> {
    let mut access = IndependentAccess { storage, rules, direction, memory: Vec::new() };
    if rules.atomic.is_none() || region.len() == 0 {
        return access.run(region, data);
    }
    let sharing = if direction == Direction::Read { Sharing::Shared } else { Sharing::Exclusive };
    let _lock = (rules.atomic == Some(Exclusion::Locks))
        .then(|| storage.lock(&region.span(), sharing))
        .transpose()?;
    storage.invalidate_cache();
    let moved = access.run(region, data)?;
    storage.write_back().map(|()| moved)
}

/// The start of an ascending region, and whether that is worth sieving.
fn next_segment(region: &FileRegion) -> (FileRegion, bool) {
    let (start, first) = region.runs().next().expect("the region is not empty");
    if first >= region.len().min(SIEVE_BUFFER_SIZE) {
        return (region.slice(0..first), false);
    }
    let segment = region.slice(0..region.len().min(SIEVE_BUFFER_SIZE));
    let segment = segment.slice(0..segment.below(start + SIEVE_BUFFER_SIZE as u64));
    let calls = (segment.span().end - start) / CALL_COST + 1;
    let is_dense = segment.runs().nth(calls as usize).is_some();
    (segment, is_dense)
}

struct IndependentAccess<'a> {
    storage: &'a Storage,
    rules: Rules,
    direction: Direction,
    memory: Vec<u8>,
}

impl IndependentAccess<'_> {
    fn run(&mut self, region: &FileRegion, data: &Buffer) -> Result<usize> {
        let (rules, is_read) = (self.rules, self.direction == Direction::Read);
        let may_sieve = rules.has_holes && (is_read || rules.sieves_writes) && region.is_ascending();
        let mut done = 0;
        while done < region.len() {
            let rest = region.slice(done..region.len());
            let (segment, is_dense) = if may_sieve { next_segment(&rest) } else { (rest, false) };
            let data = data.slice(done, segment.len());
            let moved =
                if is_dense { self.sieve(&segment, &data)? } else { self.run_by_run(&segment, &data)? };
            done += moved;
            if moved < segment.len() {
                break;
            }
        }
        Ok(done)
    }

    fn sieve(&mut self, segment: &FileRegion, data: &Buffer) -> Result<usize> {
        let span = segment.span();
        let copy = prefix(&mut self.memory, (span.end - span.start) as usize);
        if self.direction == Direction::Read {
            let len = segment.below(span.start + self.storage.read(span.start, copy)? as u64);
            // SAFETY: the copy covers the segment, and the data of a read is writable.
            unsafe { data.try_copy_from(&segment.in_copy(copy.as_mut_ptr(), span.start).slice(0, len)) }?;
            return Ok(len);
        }
        let is_locked = self.rules.atomic == Some(Exclusion::Locks);
        // Nothing may fail between the read and the write.
        let on_host =
            data.is_on_device().then(|| Scratch::copy_of(data, &Predefined::Byte.into())).transpose()?;
        let data = on_host.as_ref().map_or(data, |copy| &copy.buffer);
        // SAFETY: the copy covers the segment.
        let is_written = self.storage.read_modify_write(span.start, copy, is_locked, |copy| unsafe {
            segment.in_copy(copy.as_mut_ptr(), span.start).copy_from(data)
        })?;
        if is_written {
            return Ok(segment.len());
        }
        // Other MPIs lock these very bytes, so a program may count on its lock to hold this write back.
        if self.rules.atomic.is_none() && !self.rules.must_return {
            for (address, len) in segment.runs() {
                self.storage.await_other_processes(&(address..address + len as u64))?;
            }
        }
        self.run_by_run(segment, data)
    }

    fn run_by_run(&mut self, segment: &FileRegion, data: &Buffer) -> Result<usize> {
        let mut writer = (self.direction == Direction::Write).then(|| self.storage.writer(&segment.span()));
        let most = if data.contiguous().is_some() { usize::MAX } else { SIEVE_BUFFER_SIZE };
        let mut done = 0;
        for (address, len) in segment.runs() {
            for offset in (0..len).step_by(most) {
                let piece = data.slice(done, most.min(len - offset));
                let moved = self.contiguous(address + offset as u64, &piece, writer.as_mut())?;
                done += moved;
                if moved < piece.len() {
                    return Ok(done);
                }
            }
        }
        Ok(done)
    }

    /// Reads, unless there is a writer.
    fn contiguous(&mut self, address: u64, data: &Buffer, writer: Option<&mut Writer>) -> Result<usize> {
        let (len, is_copied) = (data.len(), data.contiguous().is_none());
        let bytes = data.contiguous().unwrap_or_else(|| prefix(&mut self.memory, len).as_mut_ptr());
        // SAFETY: `bytes` is the data itself or a copy of it, and the data of a read is writable.
        unsafe {
            let Some(writer) = writer else {
                let len = self.storage.read(address, slice::from_raw_parts_mut(bytes, len))?;
                if is_copied {
                    data.try_unpack(0, len, bytes)?;
                }
                return Ok(len);
            };
            if is_copied {
                data.try_pack(0, len, bytes)?;
            }
            writer.write(address, slice::from_raw_parts(bytes, len)).map(|()| len)
        }
    }
}
