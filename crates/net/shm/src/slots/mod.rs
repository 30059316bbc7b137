//! The slots in which the ranks of one job on one host publish for their collectives.
//!
//! A stamp's number picks the slot, so all communicators share a rank's slots with no set-up, and their memory is fixed.
//! Each shard has further slots of the same layout, after those of the main engine. They take memory only once they are used.

mod layout;
mod protocol;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

pub use layout::Layout;
use layout::{Cells, Contents, INLINE, LARGE_CELLS, SLOTS, SMALL_CELLS, Slot};
use protocol::{Header, Receipts, Unreleased};
use tutti_sys::memory::{self, Mapping};
use tutti_transport::{Claim, Label, Peer, Publication, STALL_TIME, Slots, Stamp};

use crate::ABORT;
use crate::home::Homes;
use crate::segment::{Inbox, Segment};
use crate::streaming::{self, MIN_STREAMED};

/// A rank of this host.
struct Member {
    /// Its slots, and after them its receipts.
    table: *const Slot,
    inbox: &'static Inbox,
    unreleased: Unreleased,
    /// Whether streaming stores pay for it, once that has been asked.
    is_far: Option<bool>,
}

/// The last publication in one of this rank's slots.
#[derive(Clone, Copy, Default)]
struct Occupant {
    series: u64,
    context: u64,
    /// The bit of its cell, if it has one.
    cell: u16,
    /// Since when another publication has waited for its room.
    awaited_since: Option<Instant>,
}

/// This rank's view of its host's slots.
pub struct HostSlots {
    segment: &'static Segment,
    homes: Arc<Homes>,
    rank: u32,
    /// Where they lie in the segment.
    offset: u64,
    memory: Mapping,
    layout: Layout,
    /// The local rank of each rank of the job that is on this host.
    local_ranks: Vec<u32>,
    members: Vec<Member>,
    me: usize,
    /// A bit for each slot, and for each cell, that some reader may not have released.
    busy_slots: u64,
    busy_cells: u16,
    /// A bit for each cell that is sure to get its pages.
    committed_cells: u16,
    occupants: [Occupant; SLOTS as usize],
    /// The length and the cell of the last claim.
    claimed: (u32, u8),
    /// Those of the engines whose guest this one has been.
    others: BTreeMap<u8, Box<Self>>,
}

fn slot_of(stamp: Stamp) -> u32 {
    (stamp.number % u64::from(SLOTS)) as u32
}

fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || (word != 0).then(|| (word.trailing_zeros() as usize, word &= word - 1).0))
}

impl HostSlots {
    /// Maps the slots of the engine with a number. The segment has slots.
    pub fn open(segment: &'static Segment, engine: u8, homes: Arc<Homes>, rank: u32) -> Self {
        let slots = Self::map(segment, engine, homes, rank);
        if !segment.is_oversubscribed() {
            // Its slots get their pages from its own NUMA node, and not from that of their first reader.
            let table_len = slots.layout.table_len();
            slots.memory.populate(slots.me * table_len..(slots.me + 1) * table_len);
        }
        slots
    }

    fn map(segment: &'static Segment, engine: u8, homes: Arc<Homes>, rank: u32) -> Self {
        Self::try_map(segment, engine, homes, rank)
            .unwrap_or_else(|cause| ABORT.wait()(&format!("cannot map the slots of collectives: {cause}")))
    }

    fn try_map(segment: &'static Segment, engine: u8, homes: Arc<Homes>, rank: u32) -> io::Result<Self> {
        let ranks = homes.local_ranks();
        let layout = Layout { ranks: ranks.len() };
        let offset = segment.slots().expect("it has slots") + u64::from(engine) * layout.len() as u64;
        let table_len = layout.table_len();
        memory::commit(segment.file(), offset, (ranks.len() * table_len) as u64)?;
        let memory = segment.map(offset, layout.len())?.not_dumped();
        let mut local_ranks = vec![u32::MAX; ranks.last().map_or(0, |&last| last as usize + 1)];
        let members = ranks.iter().enumerate().map(|(index, &rank)| {
            local_ranks[rank as usize] = index as u32;
            let table = memory.base().wrapping_add(index * table_len).cast_const().cast();
            Member { table, inbox: segment.inbox(rank), unreleased: Unreleased::default(), is_far: None }
        });
        let (members, me) = (members.collect(), local_ranks[rank as usize] as usize);
        Ok(Self {
            segment,
            homes,
            rank,
            offset,
            memory,
            layout,
            local_ranks,
            members,
            me,
            busy_slots: 0,
            busy_cells: 0,
            committed_cells: 0,
            occupants: [Occupant::default(); SLOTS as usize],
            claimed: (0, 0),
            others: BTreeMap::new(),
        })
    }

    #[inline(always)]
    fn local_rank(&self, peer: Peer) -> usize {
        self.local_ranks[peer.0 as usize] as usize
    }

    #[inline(always)]
    fn slot(&self, rank: usize, stamp: Stamp) -> *const Slot {
        self.members[rank].table.wrapping_add(slot_of(stamp) as usize)
    }

    #[inline(always)]
    fn header(&self, rank: usize, stamp: Stamp) -> &Header<Contents> {
        // SAFETY: the slot lies in the mapping, and its header is valid when zeroed.
        unsafe { &(*self.slot(rank, stamp)).header }
    }

    #[inline(always)]
    fn receipts(&self, reader: usize, writer: usize) -> *const Receipts {
        self.members[reader].table.wrapping_byte_add(self.layout.receipts(writer)).cast()
    }

    #[inline(always)]
    fn own_receipts(&self, writer: usize) -> &Receipts {
        // SAFETY: receipts lie in the mapping, and are valid when zeroed.
        unsafe { &*self.receipts(self.me, writer) }
    }

    #[inline(always)]
    fn room(&self, rank: usize, stamp: Stamp, (len, cell): (u32, u8)) -> *mut u8 {
        if len as usize <= INLINE {
            self.slot(rank, stamp).cast::<Header<Contents>>().wrapping_add(1).cast_mut().cast()
        } else {
            self.memory.base().wrapping_add(self.layout.cell(rank, cell).start)
        }
    }

    /// Finds out what the readers have released.
    fn update(&mut self) {
        let mut busy = 0;
        for reader in 0..self.members.len() {
            // SAFETY: receipts lie in the mapping, and are valid when zeroed.
            let receipts = unsafe { &*self.receipts(reader, self.me) };
            let member = &mut self.members[reader];
            let unreleased = member.unreleased.update(receipts);
            if unreleased != 0 && !member.inbox.is_dead.load(Relaxed) {
                busy |= unreleased;
            }
        }
        self.busy_slots = busy;
        self.busy_cells = bits(busy).fold(0, |cells, slot| cells | self.occupants[slot].cell);
    }

    /// As [`Transport::reclaim_slots`](tutti_transport::Transport::reclaim_slots).
    pub fn reclaim(&mut self, context: u64) {
        self.update();
        for slot in bits(self.busy_slots).filter(|&slot| self.occupants[slot].context == context) {
            self.members.iter_mut().for_each(|member| member.unreleased.remove(slot as u32));
        }
        self.update();
    }

    fn free_cell(&self, cells: &Cells) -> Option<u8> {
        cells.numbers.clone().find(|cell| self.busy_cells >> cell & 1 == 0)
    }

    #[inline(never)]
    fn claim_slowly(&mut self, stamp: Stamp, len: usize) -> Claim {
        let (slot, is_large) = (1 << slot_of(stamp), len > SMALL_CELLS.len);
        let cells = if is_large { &LARGE_CELLS } else { &SMALL_CELLS };
        // Large cells are freed at once, so that few of them are in use and those stay in the cache.
        if is_large || self.busy_slots & slot != 0 || self.free_cell(cells).is_none() {
            self.update();
        }
        if len > cells.len {
            return Claim::Refused;
        } else if self.busy_slots & slot != 0 {
            return self.wait_for(slot, stamp, is_large);
        }
        let cell = match self.free_cell(cells) {
            _ if len <= INLINE => 0,
            Some(cell) if self.commit(cell) => cell,
            Some(_) => return Claim::Refused,
            None => {
                let has_cell = |slot: &usize| {
                    cells.numbers.contains(&(self.occupants[*slot].cell.trailing_zeros() as u8))
                };
                let holders = bits(self.busy_slots).filter(has_cell).fold(0, |all, slot| all | 1 << slot);
                return self.wait_for(holders, stamp, is_large);
            }
        };
        self.claimed = (len as u32, cell);
        Claim::Room(self.room(self.me, stamp, self.claimed))
    }

    fn commit(&mut self, cell: u8) -> bool {
        if self.committed_cells >> cell & 1 == 0 {
            let bytes = self.layout.cell(self.me, cell);
            let result =
                memory::commit(self.segment.file(), self.offset + bytes.start as u64, bytes.len() as u64);
            self.committed_cells |= u16::from(result.is_ok()) << cell;
        }
        self.committed_cells >> cell & 1 == 1
    }

    /// Decides whether a publication waits for any of some slots to be released.
    ///
    /// A reader may take an occupant of another series only after this publication, so that is never awaited for long.
    /// Nor does a short publication wait for long, since programs count on a short broadcast not to synchronize.
    fn wait_for(&mut self, slots: u64, stamp: Stamp, is_large: bool) -> Claim {
        let may_be_lost = || self.members.iter().any(|reader| reader.inbox.has_abandoned.load(Relaxed));
        let is_patient = is_large && !may_be_lost();
        let is_worth_it = |slot: usize| {
            let occupant = &mut self.occupants[slot];
            match (is_large, occupant.series == stamp.series) {
                (true, true) if is_patient => true,
                (false, false) => false,
                _ => occupant.awaited_since.get_or_insert_with(Instant::now).elapsed() < STALL_TIME,
            }
        };
        if bits(slots).map(is_worth_it).fold(false, |any, it| any | it) {
            Claim::Wait
        } else {
            Claim::Refused
        }
    }
}

impl Slots for HostSlots {
    #[inline(always)]
    fn claim(&mut self, stamp: Stamp, len: usize) -> Claim {
        if len > INLINE || self.busy_slots >> slot_of(stamp) & 1 == 1 {
            return self.claim_slowly(stamp, len);
        }
        self.claimed = (len as u32, 0);
        Claim::Room(self.room(self.me, stamp, self.claimed))
    }

    #[inline(always)]
    fn prefers_streaming(&mut self, reader: Peer, len: usize) -> bool {
        len >= MIN_STREAMED && !self.segment.is_oversubscribed() && {
            let member = self.local_rank(reader);
            *self.members[member]
                .is_far
                .get_or_insert_with(|| streaming::pays(&self.homes, self.rank, reader.0))
        }
    }

    #[inline(always)]
    fn publish(&mut self, stamp: Stamp, context: u64, label: Label, readers: impl Iterator<Item = Peer>) {
        let (slot, (len, cell)) = (slot_of(stamp), self.claimed);
        // SAFETY: it is this rank's slot, and the claim has found it free.
        unsafe { self.header(self.me, stamp).publish(stamp.number, Contents { label, len, cell }) };
        let cell = u16::from(len as usize > INLINE) << cell;
        self.occupants[slot as usize] = Occupant { series: stamp.series, context, cell, awaited_since: None };
        self.busy_slots |= 1 << slot;
        self.busy_cells |= cell;
        for reader in readers {
            let reader = self.local_rank(reader);
            let member = &mut self.members[reader];
            member.unreleased.add(slot);
            member.inbox.ring();
        }
    }

    #[inline(always)]
    fn is_published(&mut self, writer: Peer, stamp: Stamp) -> bool {
        self.header(self.local_rank(writer), stamp).has(stamp.number)
    }

    #[inline(always)]
    fn read(&mut self, writer: Peer, stamp: Stamp) -> Publication {
        let writer = self.local_rank(writer);
        // SAFETY: the caller has seen the stamp, and has not released the publication.
        let Contents { label, len, cell } = unsafe { self.header(writer, stamp).read() };
        Publication { label, bytes: self.room(writer, stamp, (len, cell)), len: len as usize }
    }

    #[inline(always)]
    fn release(&mut self, writer: Peer, stamp: Stamp) {
        let writer = self.local_rank(writer);
        self.own_receipts(writer).release(slot_of(stamp));
        self.members[writer].inbox.ring();
    }

    fn of_engine(&mut self, number: u8) -> &mut Self {
        let map = || Box::new(Self::map(self.segment, number, self.homes.clone(), self.rank));
        self.others.entry(number).or_insert_with(|| tutti_sys::stack::with_room(map))
    }

    fn release_as_guest(&mut self, writer: Peer, stamp: Stamp) {
        let writer = self.local_rank(writer);
        self.own_receipts(writer).release_as_guest(slot_of(stamp));
        self.members[writer].inbox.ring();
    }

    fn abandon(&mut self) {
        self.members[self.me].inbox.has_abandoned.store(true, Relaxed);
        self.members.iter().for_each(|member| member.inbox.ring());
    }
}
