//! Which of a process's loads, stores and MPI buffers lie in its own windows.
//!
//! A buffer counts as used at one moment only: where the operation starts or, if a message writes it, where that ends. So
//! a rank may wait in a receive for the very message that says that the buffer is free.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tutti_journal::routine::{Form, Row};
use tutti_journal::{At, CommId, Data, Handle, OpId, Outcome, Record};

use super::Event;
use super::owner::{Use, Way};
use crate::context::Context;
use crate::elements::Elements;

/// A process's memory in one window.
struct Memory {
    window: CommId,
    rank: u32,
    /// The address of displacement 0.
    base: u64,
    /// The ends of its regions, by their starts.
    regions: BTreeMap<u64, u64>,
}

#[derive(Default)]
struct Exposed {
    windows: FxHashMap<Handle, Memory>,
    /// The uses that begin when an operation ends.
    writes: FxHashMap<OpId, Vec<(CommId, Elements, Use)>>,
}

/// By process, as far as the journals are read.
#[derive(Default)]
pub struct Exposures(FxHashMap<usize, Exposed>);

impl Exposures {
    /// Learns from a record, and gives the uses that it stands for.
    pub fn uses(&mut self, cx: &Context, process: usize, record: &Record) -> Vec<Event> {
        if let Record::Exposed(it) = record {
            let (comm, regions) = (cx.all[process].comm(it.window), BTreeMap::new());
            let new = Memory { window: comm.id(), rank: comm.rank, base: it.base, regions };
            let memory = self.0.entry(process).or_default().windows.entry(it.window).or_insert(new);
            memory.regions.insert(it.memory.start, it.memory.end);
        }
        let uses = self.0.get_mut(&process).map(|exposed| exposed.uses(cx, process, record));
        Vec::from_iter(uses.into_iter().flatten().map(|(window, bytes, it)| Event::Use(window, bytes, it)))
    }
}

impl Exposed {
    /// A use that no call makes.
    fn direct(&self, window: Handle, bytes: Range<u64>, at: At, way: Way) -> Vec<(CommId, Elements, Use)> {
        let make = |it: &Memory| (it.window, Elements::of_bytes(bytes), Use { at, rank: it.rank, way });
        Vec::from_iter(self.windows.get(&window).map(make))
    }

    fn uses(&mut self, cx: &Context, process: usize, record: &Record) -> Vec<(CommId, Elements, Use)> {
        let find =
            |at: At, way, buffers: &mut dyn Iterator<Item = &Data>| {
                let mut uses = Vec::new();
                for elements in buffers.map(|data| cx.elements(process, data)) {
                    uses.extend(self.windows.values().filter(|it| it.holds(&elements)).map(|it| {
                        (it.window, elements.relative_to(it.base), Use { at, rank: it.rank, way })
                    }));
                }
                uses
            };
        let (now, op, later) = match record {
            &Record::Touch { at, window, displacement, is_store } => {
                let way = if is_store { Way::Store } else { Way::Load };
                return self.direct(window, displacement..displacement + 1, at, way);
            }
            Record::Change { at, window, bytes, times } => {
                let (at, way) = (At { time: times.start, ..*at }, Way::Changed { until: times.end });
                return self.direct(*window, bytes.clone(), at, way);
            }
            // The partitions of a buffer are in use one by one.
            Record::Send(it) | Record::Receive(it) if it.pair > 0 => return Vec::new(),
            Record::Send(it) => return find(it.at, Way::Read, &mut [&it.data].into_iter()),
            Record::Receive(it) => {
                (Vec::new(), it.op, find(it.at, Way::Written, &mut [&it.data].into_iter()))
            }
            Record::Claim { op, at, data } => {
                (Vec::new(), *op, find(*at, Way::Written, &mut [data].into_iter()))
            }
            Record::Collective(it) => {
                let is_only_made = it.at.routine.form() == Form::Persistent && it.starts.is_none();
                // Their blocks tell the sizes, but not the addresses.
                let is_scattered =
                    matches!(it.at.routine.row(), Row::ReduceScatter | Row::ReduceScatterBlock);
                let mut sent = it.send.data().filter(|_| !is_only_made && !is_scattered);
                (find(it.at, Way::Read, &mut sent), it.op, find(it.at, Way::Written, &mut it.written.iter()))
            }
            Record::Access(it) => {
                let mut uses = find(it.at, Way::Read, &mut it.origin.iter().chain(&it.compare));
                uses.extend(find(it.at, Way::Written, &mut it.result.iter()));
                return uses;
            }
            Record::Completed(op, it) => {
                let writes = self.writes.remove(op).unwrap_or_default().into_iter();
                return match it.outcome {
                    Outcome::Done => writes.collect(),
                    Outcome::Received { bytes, .. } => {
                        writes.map(|(window, buffer, it)| (window, buffer.filled_by(bytes), it)).collect()
                    }
                    _ => Vec::new(),
                };
            }
            Record::Detached(window, address) => {
                self.windows.entry(*window).and_modify(|it| _ = it.regions.remove(address));
                return Vec::new();
            }
            Record::Freed(handle) => {
                self.windows.remove(handle);
                return Vec::new();
            }
            _ => return Vec::new(),
        };
        self.writes.extend((!later.is_empty()).then_some((op, later)));
        now
    }
}

impl Memory {
    /// Whether it has any byte of a buffer.
    fn holds(&self, buffer: &Elements) -> bool {
        let Some(Range { start, end }) = buffer.span() else { return false };
        let near = self.regions.range(..end as u64).rev().take_while(|(_, end)| **end > start as u64);
        near.into_iter().any(|(&start, &end)| buffer.overlap(&Elements::of_bytes(start..end)).is_some())
    }
}
