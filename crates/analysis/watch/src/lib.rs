//! What a rank under `--check` does to its memory between two MPI calls, which no call's arguments show.
//!
//! A [`Watch`] learns from the rank's own records which buffers are pending and which memory is in windows. When a call
//! returns, it sets the processor's watchpoints on a few of those bytes, and takes checksums and copies. The next
//! call collects what they have seen. None of it changes what the program does, as page protection would for a system call.
//!
//! This crate never knows an ABI or another rank. The checker decides whether a load or store in a window races.

#![deny(unsafe_code)]

mod buffers;
#[expect(unsafe_code)]
mod instruction;
mod lifetime;
mod sampling;
mod snapshots;
mod windows;

use std::ops::Range;

use buffers::{Buffers, WatchedBuffer};
use rustc_hash::FxHashMap;
use sampling::Visits;
use snapshots::{Epochs, Snapshot};
use tutti_journal::{At, Fault, Handle, Record, Routine};
use tutti_site::Site;
use tutti_sys::memory::heap::Heap;
use tutti_sys::watchpoint::{self, Trigger, Watchpoint};
use windows::{WatchedByte, Windows};

/// The state of one process.
#[derive(Default)]
pub struct Watch {
    buffers: Buffers,
    windows: Windows,
    epochs: Epochs,
    /// By the routine and site of the call that has returned.
    visits: FxHashMap<(Routine, u32), Visits>,
    interval: Option<Interval>,
    heap: Heap,
    /// Whether the system has refused a watchpoint for good.
    is_refused: bool,
}

/// The time from the return of one call to the start of the next.
struct Interval {
    start: At,
    buffers: Vec<WatchedBuffer>,
    window_bytes: Vec<WatchedByte>,
    snapshots: Vec<Snapshot>,
}

/// Something that the program has done in an interval.
pub struct Observation {
    /// Its instruction. A checksum or a copy knows of none.
    pub site: Option<Site>,
    /// The call before it, and the time at which that returned.
    pub after: At,
    what: Observed,
}

enum Observed {
    Buffer { writer: At, offset: Option<u64>, has_changed: bool },
    Window { window: Handle, displacement: u64, is_store: bool },
    Change { window: Handle, bytes: Range<u64> },
}

impl Observation {
    /// `at` is the place of its instruction, or else the call that has ended the interval, which it has by `now`.
    pub fn record(&self, at: At, now: u64) -> Record {
        match self.what {
            Observed::Buffer { writer, offset, has_changed } => {
                Record::Fault(at, Fault::Touched { writer, offset, has_changed })
            }
            Observed::Window { window, displacement, is_store } => {
                Record::Touch { at, window, displacement, is_store }
            }
            Observed::Change { window, ref bytes } => {
                Record::Change { at, window, bytes: bytes.clone(), times: self.after.time..now }
            }
        }
    }
}

impl Watch {
    /// Learns from a record that this process writes.
    pub fn note(&mut self, record: &Record) {
        self.buffers.note(record);
        self.windows.note(record, &mut self.heap);
        self.epochs.note(record);
    }

    /// Whether a put that is about to be issued should wait until its target has probably made its next call.
    pub fn is_put_late(&mut self, window: Handle) -> bool {
        self.epochs.is_put_late(window)
    }

    /// A call has failed, and may have ended any operation.
    pub fn forget_buffers(&mut self) {
        self.buffers.clear();
    }

    /// The program is about to give a block back to `MPI_Free_mem`.
    pub fn note_free_mem(&mut self, base: u64) {
        self.windows.note_free_mem(base);
    }

    /// The fault, the first time that a window is found to have lost its memory. The thread is in a call on that window.
    pub fn check_memory(&mut self, window: Handle, is_last_call: bool) -> Option<Fault> {
        self.windows.check_memory(window, is_last_call, &mut self.heap)
    }

    /// A call returns to the program. `is_quiet` tells whether the library writes no buffer before the next one.
    pub fn begin(&mut self, start: At, is_quiet: impl FnOnce() -> bool) {
        if self.buffers.is_empty() && self.windows.is_empty() {
            return;
        }
        let Some(round) = self.visits.entry((start.routine, start.site)).or_default().next_round() else {
            return;
        };
        // A byte of a window takes two watchpoints, to tell loads from stores.
        let pairs = match (self.windows.is_empty(), self.buffers.is_empty()) {
            (true, _) => 0,
            (false, true) => watchpoint::COUNT / 2,
            (false, false) => watchpoint::COUNT / 4,
        };
        let mut set = |address: u64, trigger| {
            let made = (!self.is_refused).then(|| Watchpoint::new(address as usize, trigger))?;
            made.inspect_err(|error| self.is_refused = is_final(error)).ok()
        };
        let buffers = self.buffers.watch(round, watchpoint::COUNT - 2 * pairs, is_quiet(), &mut set);
        let window_bytes = self.windows.watch(round, pairs, &mut set);
        let snapshots = self.windows.recent().filter_map(|it| self.epochs.snapshot(it)).collect();
        self.interval = Some(Interval { start, buffers, window_bytes, snapshots });
    }

    /// The next call begins. `is_quiet` tells whether the library has written no buffer since the last.
    pub fn end(&mut self, is_quiet: impl FnOnce() -> bool) -> Vec<Observation> {
        let Some(Interval { start, buffers, window_bytes, snapshots }) = self.interval.take() else {
            return Vec::new();
        };
        let is_quiet = is_quiet();
        let in_buffers = buffers.into_iter().filter_map(|buffer| buffer.end(is_quiet));
        let in_windows = window_bytes.into_iter().flat_map(WatchedByte::end);
        let changes = snapshots.into_iter().flat_map(Snapshot::changes).map(|change| (None, change));
        in_buffers
            .chain(in_windows)
            .chain(changes)
            .map(|(site, what)| Observation { site, after: start, what })
            .collect()
    }
}

/// Sets a watchpoint on the byte at an address, if the system has one.
type SetWatchpoint<'a> = &'a mut dyn FnMut(u64, Trigger) -> Option<Watchpoint>;

fn is_final(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{NotFound, PermissionDenied, Unsupported};
    matches!(error.kind(), NotFound | PermissionDenied | Unsupported)
}
