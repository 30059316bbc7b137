//! The questions that crash handlers ask before they abort.
//!
//! A handler may have interrupted any call, so these take no lock and read only atomics.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

use tutti_objects::Comm;

use crate::args::Out;
use crate::handle::Handle;

/// A communicator's rank and size, each below its handle. Both are 0 while the entry is free.
type Entry = [AtomicU64; 2];

/// Hash tables, each twice as large as the one before, that are never moved. A handle has one place in each, and takes the
/// first that is free.
static TABLES: [OnceLock<Box<[Entry]>>; 24] = [const { OnceLock::new() }; 24];
const FIRST_TABLE: usize = 16;

/// Whether the world model has started, and whether it has ended.
pub static IS_INITIALIZED: AtomicBool = AtomicBool::new(false);
pub static IS_FINALIZED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn place(table: &[Entry], handle: u32) -> &Entry {
    &table[((u64::from(handle.wrapping_mul(0x9e37_79b9)) * table.len() as u64) >> 32) as usize]
}

/// The entry of a handle, and the value in one of its words.
#[inline(always)]
fn find(handle: u32, word: usize) -> Option<(&'static Entry, c_int)> {
    TABLES.iter().map_while(OnceLock::get).map(|table| place(table, handle)).find_map(|entry| {
        let bits = entry[word].load(Relaxed);
        (handle != 0 && (bits >> 32) as u32 == handle).then_some((entry, bits as c_int))
    })
}

/// Records what a handle now stands for, if anything. The caller holds the lock.
pub(crate) fn publish(handle: u32, comm: Option<&Comm>) {
    let table = |level: usize| {
        TABLES[level].get_or_init(|| (0..FIRST_TABLE << level).map(|_| Entry::default()).collect())
    };
    let free = || {
        (0..TABLES.len()).map(|level| place(table(level), handle)).find(|entry| entry[0].load(Relaxed) == 0)
    };
    if let Some(entry) = find(handle, 0).map(|(entry, _)| entry).or_else(|| comm.and_then(|_| free())) {
        let words = comm.map_or([0; 2], |it| {
            [it.rank, it.size()].map(|value| u64::from(handle) << 32 | u64::from(value))
        });
        entry.iter().zip(words).for_each(|(word, bits)| word.store(bits, Relaxed));
    }
}

#[inline(always)]
pub fn comm_rank(comm: Handle<Comm>, rank: Out<i32>) -> Option<()> {
    rank.set(find(comm.bits(), 0)?.1).ok()
}

#[inline(always)]
pub fn comm_size(comm: Handle<Comm>, size: Out<i32>) -> Option<()> {
    size.set(find(comm.bits(), 1)?.1).ok()
}

pub fn initialized(flag: Out<i32>) -> Option<()> {
    flag.set(IS_INITIALIZED.load(Acquire)).ok()
}

pub fn finalized(flag: Out<i32>) -> Option<()> {
    flag.set(IS_FINALIZED.load(Acquire)).ok()
}
