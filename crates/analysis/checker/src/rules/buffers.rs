//! While an operation may write a buffer, no other may use it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tutti_journal::routine::Row;
use tutti_journal::{At, Data, Handle, OpId, Record, Sync};

use crate::Kind;
use crate::context::Context;
use crate::findings::Note;
use crate::regions::{Key, Regions};

/// How many buffers of one process are remembered, of those that are read and of those that are written.
const MAX_BUFFERS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Read,
    Write,
}

/// The buffers that the pending operations of one process use.
#[derive(Default)]
struct InUse {
    /// By their use.
    regions: [Regions<At>; 2],
    by_op: FxHashMap<OpId, Vec<(Use, Key)>>,
    /// Those of one-sided operations, by window and target.
    by_target: FxHashMap<Handle, FxHashMap<u32, BTreeSet<(Use, Key)>>>,
    /// The window and target of those that also have a request.
    targets: FxHashMap<OpId, (Handle, u32)>,
}

/// By process.
#[derive(Default)]
pub struct Buffers(FxHashMap<usize, InUse>);

impl Buffers {
    pub fn record(&mut self, cx: &mut Context, process: usize, record: &Record) {
        let in_use = self.0.entry(process).or_default();
        let mut acquire = |at, usage, data| in_use.acquire(cx, process, at, usage, data);
        let replaces = |at: At| matches!(at.routine.row(), Row::SendrecvReplace | Row::IsendrecvReplace);
        let (op, keys) = match record {
            // The partitions of a buffer are in use one by one.
            Record::Send(it) | Record::Receive(it) if it.pair > 0 => return,
            Record::Send(it) if !replaces(it.at) => {
                (it.op, Vec::from_iter(acquire(it.at, Use::Read, &it.data)))
            }
            Record::Receive(it) => (it.op, Vec::from_iter(acquire(it.at, Use::Write, &it.data))),
            Record::Claim { op, at, data } => (*op, Vec::from_iter(acquire(*at, Use::Write, data))),
            Record::Collective(it) => {
                (it.op, it.written.iter().filter_map(|data| acquire(it.at, Use::Write, data)).collect())
            }
            Record::Access(it) => {
                let buffers =
                    [(Use::Read, &it.origin), (Use::Read, &it.compare), (Use::Write, &it.result)].into_iter();
                let keys =
                    Vec::from_iter(buffers.filter_map(|(usage, data)| acquire(it.at, usage, data.as_ref()?)));
                // Whichever comes first ends it: its request, or a call that synchronizes.
                in_use.by_target.entry(it.window).or_default().entry(it.rank).or_default().extend(&keys);
                let Some(op) = it.op else { return };
                in_use.targets.insert(op, (it.window, it.rank));
                (op, keys)
            }
            Record::Completed(op, _) => return in_use.complete(*op),
            Record::Sync(_, window, sync) => return in_use.synchronize(*window, sync),
            _ => return,
        };
        in_use.by_op.insert(op, keys);
    }
}

impl InUse {
    fn acquire(
        &mut self,
        cx: &mut Context,
        process: usize,
        at: At,
        usage: Use,
        data: &Data,
    ) -> Option<(Use, Key)> {
        let elements = cx.elements(process, data);
        let note = |at, usage, elements| match usage {
            Use::Read => Note::new(process, at, format_args!("reads {elements}")),
            Use::Write => Note::new(process, at, format_args!("writes {elements}")),
        };
        if usage == Use::Write && elements.has_repeats() {
            let summary = "a buffer is received with a datatype whose entries overlap";
            cx.report(Kind::OverlappingBuffers, summary, [note(at, usage, &elements)]);
        }
        let others =
            [Use::Write, Use::Read].into_iter().filter(|&other| other == Use::Write || usage == Use::Write);
        let mut near =
            others.flat_map(|other| self.regions[other as usize].near(&elements).map(move |it| (other, it)));
        let clash =
            near.find_map(|(other, (_, theirs, at))| Some((other, theirs, *at, theirs.overlap(&elements)?)));
        if let Some((other, theirs, their_at, bytes)) = clash {
            let summary = match usage == other {
                true => "two operations that are pending together receive into the same memory",
                false => "an operation receives into memory that another is sending",
            };
            let mut own = note(at, usage, &elements);
            let offset = bytes.start.wrapping_sub(elements.span()?.start);
            own.detail += &format!(", which overlap them from byte {offset} on");
            cx.report(Kind::OverlappingBuffers, summary, [note(their_at, other, theirs), own]);
        }
        drop(near);
        let regions = &mut self.regions[usage as usize];
        (regions.len() < MAX_BUFFERS).then(|| Some((usage, regions.insert(elements, at)?)))?
    }

    fn complete(&mut self, op: OpId) {
        let keys = self.by_op.remove(&op);
        if let Some((window, rank)) = self.targets.remove(&op)
            && let Some(pending) = self.by_target.get_mut(&window).and_then(|targets| targets.get_mut(&rank))
        {
            keys.iter().flatten().for_each(|key| _ = pending.remove(key));
        }
        self.release(keys);
    }

    fn synchronize(&mut self, window: Handle, sync: &Sync) {
        match sync.completes_locally() {
            Some(Some(rank)) => {
                let keys = self.by_target.get_mut(&window).and_then(|targets| targets.remove(&rank));
                self.release(keys);
            }
            Some(None) => {
                let targets = self.by_target.remove(&window).unwrap_or_default();
                self.release(targets.into_values());
            }
            None => {}
        }
    }

    fn release(&mut self, keys: impl IntoIterator<Item: IntoIterator<Item = (Use, Key)>>) {
        keys.into_iter().flatten().for_each(|(usage, key)| self.regions[usage as usize].remove(key));
    }
}
