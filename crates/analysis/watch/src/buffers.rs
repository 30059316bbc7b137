//! The buffers that pending operations write, which the program may neither load from nor store to.

use std::collections::VecDeque;
use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};
use tutti_datatype::TypeMap;
use tutti_journal::routine::Form;
use tutti_journal::{At, Data, Handle, OpId, Record};
use tutti_site::Site;
use tutti_sys::watchpoint::{Trigger, Watchpoint};

use crate::{Observed, SetWatchpoint, instruction, sampling, snapshots};

/// How many are watched. A further one displaces the oldest.
const MAX_BUFFERS: usize = 32;

/// How many contiguous runs of one are.
const MAX_RUNS: usize = 1024;

struct Pending {
    writer: At,
    op: Option<OpId>,
    /// The window and rank of a one-sided operation.
    target: Option<(Handle, u32)>,
    data: Data,
    map: TypeMap,
}

#[derive(Default)]
pub struct Buffers {
    types: FxHashMap<Handle, TypeMap>,
    /// The newest first.
    pending: VecDeque<Pending>,
}

/// A buffer during one interval.
pub struct WatchedBuffer {
    writer: At,
    runs: Vec<Range<u64>>,
    checksum: Option<u64>,
    /// Each with the offset of its byte in the packed data.
    watchpoints: Vec<(u64, Watchpoint)>,
}

impl Buffers {
    pub fn note(&mut self, record: &Record) {
        let outlasts_call = |at: &At| at.routine.form() != Form::Blocking;
        match record {
            Record::Datatype(handle, bytes) => {
                self.types.extend(TypeMap::from_bytes(bytes).ok().map(|map| (*handle, map)))
            }
            Record::Freed(handle) => {
                self.types.remove(handle);
                self.end_accesses(*handle, None);
            }
            // The program may use each partition as soon as it has arrived.
            Record::Receive(it) if outlasts_call(&it.at) && it.pair == 0 => {
                self.add(it.at, Some(it.op), None, &it.data)
            }
            Record::Claim { op, at, data } if outlasts_call(at) => self.add(*at, Some(*op), None, data),
            Record::Collective(it) if outlasts_call(&it.at) => {
                it.written.iter().take(MAX_BUFFERS).for_each(|data| self.add(it.at, Some(it.op), None, data))
            }
            Record::Access(it) => {
                it.result.iter().for_each(|data| self.add(it.at, it.op, Some((it.window, it.rank)), data))
            }
            Record::Completed(op, _) => self.pending.retain(|it| it.op != Some(*op)),
            Record::Sync(_, window, sync) => {
                sync.completes_locally().into_iter().for_each(|rank| self.end_accesses(*window, rank))
            }
            Record::Finished => self.clear(),
            _ => {}
        }
    }

    fn add(&mut self, writer: At, op: Option<OpId>, target: Option<(Handle, u32)>, &data: &Data) {
        if let Some(map) = self.types.get(&data.datatype).filter(|_| data.bytes > 0) {
            self.pending.truncate(MAX_BUFFERS - 1);
            self.pending.push_front(Pending { writer, op, target, data, map: map.clone() });
        }
    }

    fn end_accesses(&mut self, window: Handle, rank: Option<u32>) {
        let is_ended = |target: (Handle, u32)| target == (window, rank.unwrap_or(target.1));
        self.pending.retain(|it| !it.target.is_some_and(is_ended));
    }

    pub fn clear(&mut self) {
        self.pending.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn watch(
        &self,
        round: usize,
        slots: usize,
        is_quiet: bool,
        set: SetWatchpoint,
    ) -> Vec<WatchedBuffer> {
        let mut watched = Vec::from_iter(self.pending.iter().map(|it| WatchedBuffer::new(it, is_quiet)));
        for (index, nth) in sampling::deal(round, slots, watched.len()) {
            let Pending { data, map, .. } = &self.pending[index];
            let offset = sampling::offset(nth, data.bytes);
            let address =
                map.runs(offset as usize, 1).next().map(|it| data.address.wrapping_add(it.0 as u64));
            let watchpoint = address.and_then(|address| set(address, Trigger::LoadOrStore));
            watched[index].watchpoints.extend(watchpoint.map(|it| (offset, it)));
        }
        watched
    }
}

impl WatchedBuffer {
    fn new(Pending { writer, data, map, .. }: &Pending, is_quiet: bool) -> Self {
        let runs = map.runs(0, data.bytes as usize).take(if is_quiet { MAX_RUNS } else { 0 });
        let runs = Vec::from_iter(runs.map(|(displacement, len)| {
            let start = data.address.wrapping_add(displacement as u64);
            start..start.saturating_add(len as u64)
        }));
        Self { writer: *writer, checksum: checksum(&runs), runs, watchpoints: Vec::new() }
    }

    pub fn end(self, is_quiet: bool) -> Option<(Option<Site>, Observed)> {
        let Self { writer, runs, checksum: before, watchpoints } = self;
        let has_changed = is_quiet && before.zip(checksum(&runs)).is_some_and(|(before, now)| before != now);
        let hits = watchpoints
            .into_iter()
            .flat_map(|(offset, it)| it.into_hits().into_iter().map(move |hit| (offset, hit)));
        // Collecting them ends every watchpoint.
        let mut hits = Vec::from_iter(hits).into_iter();
        let (offset, site) =
            hits.find_map(|(offset, hit)| Some((offset, instruction::site(hit, false)?))).unzip();
        (has_changed || site.is_some()).then_some((site, Observed::Buffer { writer, offset, has_changed }))
    }
}

/// It covers as much as one copy holds.
fn checksum(runs: &[Range<u64>]) -> Option<u64> {
    let span = runs.iter().map(|run| run.start).min()?..runs.iter().map(|run| run.end).max()?;
    let (bytes, mut hasher) = (snapshots::copy(&span)?, FxHasher::default());
    let index = |address: u64| bytes.len().min((address - span.start) as usize);
    runs.iter().for_each(|run| hasher.write(&bytes[index(run.start)..index(run.end)]));
    Some(hasher.finish())
}
