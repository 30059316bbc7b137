//! Two-phase access. The file is cut into chunks of up to `cb_buffer_size` bytes, which go round-robin to
//! `cb_nodes` aggregators. In each round every aggregator moves one chunk in one system call, and exchanges its
//! pieces with the ranks that they belong to.
//!
//! A piece goes straight between a user's buffer and its place in the chunk, as a message with a datatype at
//! each end. An aggregator learns a regular view once, as a type map; an irregular one, as the runs in each chunk.

use std::mem;
use std::ops::Range;

use bstr::ByteSlice;
use tutti_datatype::Buffer;
use tutti_engine::Mode;
use tutti_error::Result;
use tutti_objects::{Activity, Comm, Source, buffer_of};
use tutti_rma::break_off_at_fault;
use zerocopy::{FromBytes, IntoBytes};

use crate::Direction;
use crate::access::FileTransfer;
use crate::background::{finish, until};
use crate::collective::CollectiveAccess;
use crate::independent::prefix;
use crate::region::{CALL_COST, FileRegion};
use crate::storage::Storage;

/// The tag of the messages that say where pieces lie, and of the pieces.
const LAYOUT: u32 = 0;
const DATA: u32 = 1;

/// What each rank tells all others of its part.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes)]
#[repr(C)]
pub struct Summary {
    start: u64,
    end: u64,
    runs: u64,
    /// Where reading stops.
    limit: u64,
    is_regular: u64,
}

impl Summary {
    /// Nothing, if the transfer cannot be aggregated.
    pub fn of(transfer: &FileTransfer) -> Option<Self> {
        let region = Some(&transfer.region).filter(|region| region.is_ascending())?;
        let Range { start, end } = region.span();
        let limit =
            if transfer.direction == Direction::Read { transfer.storage.size().ok()? } else { u64::MAX };
        let is_regular = transfer.view.tiling().ok()?.short_description().is_some().into();
        Some(Self { start, end, runs: region.estimated_runs(), limit, is_regular })
    }

    fn overlaps(&self, addresses: &Range<u64>) -> bool {
        self.start.max(addresses.start) < self.end.min(addresses.end)
    }
}

/// Some rank's bytes in this aggregator's chunk.
struct Piece {
    rank: u32,
    region: FileRegion,
}

/// The ranks of so many aggregators: the first rank of each host, then the second, and so on. On one host they are
/// spread evenly, and so over its caches.
fn aggregators(comm: &Comm, count: u32) -> Vec<u32> {
    let Some(hosts) = comm.group.hosts() else {
        let (count, size) = (u64::from(count), u64::from(comm.size()));
        return (0..count).map(|index| (index * size / count) as u32).collect();
    };
    let nth_of_each = |nth: usize| (0..hosts.count()).filter_map(move |host| hosts.members(host).get(nth));
    (0..).flat_map(nth_of_each).take(count as usize).copied().collect()
}

pub struct TwoPhase<'a> {
    access: &'a CollectiveAccess,
    aggregators: Vec<u32>,
    summaries: Vec<Summary>,
    /// From the first byte of any rank to the last.
    span: Range<u64>,
}

impl<'a> TwoPhase<'a> {
    /// It pays if the ranks' parts interleave, in runs that are short and close together, or if hosts would write
    /// to the same stripes.
    pub fn if_worthwhile(access: &'a CollectiveAccess, summaries: Vec<Summary>) -> Option<Self> {
        let mut parts: Vec<_> = summaries.iter().filter(|it| it.start < it.end).collect();
        parts.sort_by_key(|it| it.start);
        let interleave = parts.windows(2).any(|pair| pair[1].start < pair[0].end);
        let (start, end) = (parts.first()?.start, parts.iter().map(|it| it.end).max()?);
        let calls = parts.iter().map(|it| it.runs).fold(0, u64::saturating_add);
        let span = start..end.min(summaries.iter().map(|it| it.limit).max()?);
        let share_stripes = access
            .contended_stripe()
            .is_some_and(|stripe| parts.len() > 1 && calls > (end - start).div_ceil(stripe));
        (interleave && calls > (end - start) / CALL_COST || share_stripes).then(|| Self {
            access,
            aggregators: aggregators(&access.comm, access.hints.cb_nodes),
            summaries,
            span,
        })
    }

    fn aggregators(&self) -> impl Iterator<Item = u32> {
        self.aggregators.iter().copied()
    }

    /// Each aggregator with its chunk, round by round. Chunks are aligned to stripes or, if those are not known, to
    /// their own size. They have fewer stripes than a buffer holds if that gives work to more aggregators.
    fn rounds(&self) -> impl Iterator<Item = impl Iterator<Item = (u32, Range<u64>)>> {
        let (hints, count, Range { start, end }) =
            (self.access.hints, self.aggregators.len(), self.span.clone());
        let unit = hints.stripe().unwrap_or(hints.buffer_size());
        let aligned = start - start % unit;
        let share = end.saturating_sub(aligned).div_ceil(count as u64);
        let size = share.clamp(1, hints.buffer_size()).next_multiple_of(unit);
        (aligned..end).step_by(size as usize * count).map(move |first| {
            let chunks = (first..end).step_by(size as usize).map(move |at| at.max(start)..end.min(at + size));
            self.aggregators().zip(chunks)
        })
    }

    /// Gives the bytes of `transfer` that were moved. After a failure of the file it still takes part.
    pub async fn run(&self, transfer: Option<&FileTransfer>) -> Result<usize> {
        let (comm, mut chunk) =
            (&self.access.comm, Chunk { access: self.access, bytes: Vec::new(), mask: Vec::new() });
        let regular = self.exchange_regions(transfer).await?;
        let mut result = Ok(());
        for round in self.rounds() {
            let (mut activities, mut own, mut mine) = (Vec::new(), Buffer::EMPTY, None);
            for (aggregator, addresses) in round {
                if let Some(transfer) =
                    transfer.filter(|_| self.summaries[comm.rank as usize].overlaps(&addresses))
                {
                    let range = transfer.region.within(&addresses);
                    let data = transfer.staged.buffer().slice(range.start, range.len());
                    if aggregator == comm.rank {
                        own = data;
                    } else {
                        activities.extend(self.start_piece(
                            aggregator,
                            &addresses,
                            &transfer.region.slice(range),
                            data,
                        )?);
                    }
                }
                if aggregator == comm.rank {
                    mine = Some(addresses);
                }
            }
            let pieces = match mine {
                Some(addresses) => break_off_at_fault(comm, self.pieces(&addresses, &regular).await),
                None => Ok(Vec::new()),
            };
            let pieces = match pieces {
                Ok(pieces) => pieces,
                Err(error) => return finish(comm.process, activities).await.and(Err(error)),
            };
            result = result.and(break_off_at_fault(comm, chunk.aggregate(&pieces, &own, activities).await));
        }
        result.map(|()| transfer.map_or(0, |transfer| transfer.region.below(self.span.end)))
    }

    /// Tells the aggregators of a regular part. An aggregator gets every rank's, and its own of any kind.
    async fn exchange_regions(&self, transfer: Option<&FileTransfer>) -> Result<Vec<Option<FileRegion>>> {
        let (comm, mut sends) = (&self.access.comm, Vec::new());
        if let Some(transfer) = transfer
            && let Some(filetype) = transfer.view.tiling()?.short_description()
        {
            let mut bytes = transfer.region.to_bytes(filetype);
            for aggregator in self.aggregators().filter(|&rank| rank != comm.rank) {
                sends.push(self.send_layout(aggregator, &mut bytes)?);
            }
        }
        let regions = break_off_at_fault(comm, self.receive_regions(transfer).await);
        finish(comm.process, sends).await.and(regions)
    }

    async fn receive_regions(&self, transfer: Option<&FileTransfer>) -> Result<Vec<Option<FileRegion>>> {
        let (me, mut regions) = (self.access.comm.rank, Vec::new());
        if self.aggregators().any(|rank| rank == me) {
            for (rank, summary) in (0..).zip(&self.summaries) {
                regions.push(match summary.is_regular {
                    _ if rank == me => transfer.map(|transfer| transfer.region.clone()),
                    0 => None,
                    _ => Some(FileRegion::from_bytes(&self.receive_layout(rank).await?)?),
                });
            }
        }
        Ok(regions)
    }

    /// Starts this rank's side of the exchange of its piece of another's chunk.
    fn start_piece(
        &self,
        aggregator: u32,
        chunk: &Range<u64>,
        piece: &FileRegion,
        data: Buffer,
    ) -> Result<Vec<Activity>> {
        let mut activities = Vec::new();
        if self.summaries[self.access.comm.rank as usize].is_regular == 0 {
            activities.push(self.send_layout(aggregator, &mut piece.to_runs(chunk.start))?);
        }
        if !data.is_empty() {
            activities.push(self.access.exchange(
                aggregator,
                data,
                self.access.direction == Direction::Write,
            )?);
        }
        Ok(activities)
    }

    async fn pieces(&self, chunk: &Range<u64>, regular: &[Option<FileRegion>]) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (rank, _) in (0..).zip(&self.summaries).filter(|(_, summary)| summary.overlaps(chunk)) {
            let region = match &regular[rank as usize] {
                Some(region) => region.slice(region.within(chunk)),
                None => FileRegion::from_runs(chunk.start, &self.receive_layout(rank).await?)?,
            };
            pieces.extend((region.len() > 0).then_some(Piece { rank, region }));
        }
        Ok(pieces)
    }

    fn send_layout<T: IntoBytes + FromBytes>(&self, rank: u32, items: &mut [T]) -> Result<Activity> {
        // SAFETY: the send copies the items before it returns.
        self.access.comm.start_send_copy(&unsafe { buffer_of(items) }, Some(rank), LAYOUT)
    }

    async fn receive_layout<T: IntoBytes + FromBytes>(&self, rank: u32) -> Result<Vec<T>> {
        let (comm, source) = (&self.access.comm, Source::Rank(rank));
        let len = until(|| comm.probe(source, Some(LAYOUT)).transpose()).await?.len;
        let mut items: Vec<T> = (0..len / size_of::<T>()).map(|_| T::new_zeroed()).collect();
        // SAFETY: the items are kept until the receive has finished.
        let receive = comm.start_receive(unsafe { buffer_of(&mut items[..]) }, source, Some(LAYOUT))?;
        finish(comm.process, [receive]).await.map(|()| items)
    }
}

impl CollectiveAccess {
    fn exchange(&self, rank: u32, data: Buffer, sends: bool) -> Result<Activity> {
        match sends {
            true => self.comm.start_send(&data, Some(rank), DATA, Mode::Standard),
            false => self.comm.start_receive(data, Source::Rank(rank), Some(DATA)),
        }
    }
}

/// An aggregator's copy of its chunk, from the first byte of any piece to the last.
struct Chunk<'a> {
    access: &'a CollectiveAccess,
    bytes: Vec<u8>,
    /// All ones where a piece lies, and zeros elsewhere.
    mask: Vec<u8>,
}

impl Chunk<'_> {
    /// Moves the pieces between the file and their ranks, and finishes this rank's other `activities`.
    /// `own` is the data of its own piece.
    async fn aggregate(&mut self, pieces: &[Piece], own: &Buffer, mut activities: Vec<Activity>) -> Result {
        let CollectiveAccess { comm, direction, .. } = self.access;
        let spans = pieces.iter().map(|piece| piece.region.span());
        let Some(span) = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else {
            return finish(comm.process, activities).await;
        };
        let (len, is_read) = ((span.end - span.start) as usize, *direction == Direction::Read);
        prefix(&mut self.bytes, len);
        let read = if is_read { self.read(span.start, len).await } else { Ok(()) };
        let (copy, mut own_place) = (self.bytes.as_mut_ptr(), Buffer::EMPTY);
        for Piece { rank, region } in pieces {
            // SAFETY: the copy covers every piece, and is left alone until the activities have finished.
            let place = unsafe { region.in_copy(copy, span.start) };
            if *rank == comm.rank {
                own_place = place;
            } else {
                activities.push(self.access.exchange(*rank, place, is_read)?);
            }
        }
        // SAFETY: the copy is not the user's memory, and the data of a read is writable.
        let copied =
            unsafe { if is_read { own.try_copy_from(&own_place) } else { own_place.try_copy_from(own) } };
        finish(comm.process, activities).await.and(copied)?;
        if is_read { read } else { self.write(pieces, span.start, len).await }
    }

    async fn read(&mut self, address: u64, len: usize) -> Result {
        self.perform(len, move |storage, bytes, _| {
            storage.read(address, bytes).map(|len| bytes[len..].fill(0))
        })
        .await
    }

    async fn write(&mut self, pieces: &[Piece], address: u64, len: usize) -> Result {
        // Pieces may overlap, so their lengths do not tell whether they leave a hole.
        fill_mask(prefix(&mut self.mask, len), address, pieces);
        let may_sieve = self.access.rules.sieves_writes;
        self.perform(len, move |storage, bytes, mask| {
            write_masked(storage, address, bytes, &mask[..len], may_sieve)
        })
        .await
    }

    /// Lends the first `len` bytes, and the mask, to a job on the file.
    async fn perform(
        &mut self,
        len: usize,
        job: impl FnOnce(&Storage, &mut [u8], &[u8]) -> Result + Send + 'static,
    ) -> Result {
        let (mut bytes, mask) = (mem::take(&mut self.bytes), mem::take(&mut self.mask));
        let job = move |storage: &Storage| (job(storage, &mut bytes[..len], &mask), bytes, mask);
        let result;
        (result, self.bytes, self.mask) = self.access.perform(len as u64, job).await;
        result
    }
}

/// Writes the bytes that the mask has ones for.
fn write_masked(storage: &Storage, address: u64, bytes: &[u8], mask: &[u8], may_sieve: bool) -> Result {
    let range = address..address + bytes.len() as u64;
    if mask.find_byte(0).is_none() {
        return storage.writer(&range).write(address, bytes);
    }
    let merge = |old: &mut [u8]| {
        old.iter_mut().zip(bytes).zip(mask).for_each(|((old, new), mask)| *old = *old & !*mask | new & *mask);
    };
    if may_sieve && storage.read_modify_write(address, &mut vec![0; bytes.len()], false, merge)? {
        return Ok(());
    }
    let (mut writer, mut at) = (storage.writer(&range), 0);
    for run in mask.chunk_by(|a, b| a == b) {
        if run[0] != 0 {
            writer.write(address + at as u64, &bytes[at..][..run.len()])?;
        }
        at += run.len();
    }
    Ok(())
}

/// Makes the mask of a chunk that starts at `address`.
fn fill_mask(mask: &mut [u8], address: u64, pieces: &[Piece]) {
    static ONES: [u8; 8192] = [u8::MAX; _];
    mask.fill(0);
    for piece in pieces {
        // SAFETY: the mask covers every piece.
        let place = unsafe { piece.region.in_copy(mask.as_mut_ptr(), address) };
        for offset in (0..place.len()).step_by(ONES.len()) {
            // SAFETY: the range lies within the piece, and is no longer than `ONES`.
            unsafe { place.unpack(offset, ONES.len().min(place.len() - offset), ONES.as_ptr()) };
        }
    }
}
