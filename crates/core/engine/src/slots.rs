//! The steps of a plan that go through shared slots.
//!
//! A writer with no slot free sends each reader a message instead, so a reader takes whichever comes. That keeps the
//! slots' memory fixed, however many collectives are under way.

use std::hint;
use std::ops::RangeInclusive;

use tutti_coll::{Area, Fold, Part, Party, SlotTransfer, Span};
use tutti_datatype::Buffer;
use tutti_error::{Class, Error};
use tutti_transport::simulated::Work;
use tutti_transport::{Claim, Label, Peer, SHORT, Slots, Stamp, Transport};

use crate::op::{in_collective, misfit};
use crate::run::Cursor;
use crate::send::{Outgoing, host_copy};
use crate::{Combiner, Context, Engine, Envelope, Mode, Patience, Pattern, Reducer, Schedule, Scratch, Sink};

/// A longer result would not stay in a core's share of the caches, so it is written with streaming stores, which do not read it first.
const CACHED_RESULT: usize = 4 << 20;

/// How the bytes of all writers have come.
#[derive(Clone, Copy, PartialEq)]
enum Arrived {
    InSlots,
    /// Some have come as messages, or in the slots of another engine.
    Mixed,
}

/// One step in slots, with the call that it belongs to.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    pub schedule: &'a Schedule,
    pub transfer: &'a SlotTransfer,
    parts: &'a [Part],
    pub stamp: Stamp,
}

impl<'a> Round<'a> {
    #[inline(always)]
    pub fn new(schedule: &'a Schedule, cursor: &Cursor, transfer: &'a SlotTransfer) -> Self {
        let stamp = Stamp { number: cursor.stamp.number.wrapping_add(transfer.round), ..cursor.stamp };
        Self { schedule, transfer, parts: schedule.plan.parts_of(transfer), stamp }
    }

    /// The listed ranks but this one.
    #[inline(always)]
    pub fn others(self) -> impl Iterator<Item = &'a Part> {
        let me = self.schedule.team.rank;
        self.parts.iter().filter(move |part| part.rank != me)
    }

    #[inline(always)]
    pub fn peer(self, part: &Part) -> Peer {
        self.schedule.team.local.0.peer(part.rank)
    }

    #[inline(always)]
    pub fn piece(self, part: &Part) -> Span {
        self.transfer.piece.of(part.block)
    }

    pub fn context(self) -> Context {
        self.schedule.team.local.1
    }

    /// The pattern of the message that may come in place of a publication.
    fn pattern(self, part: &Part) -> Pattern {
        Pattern::new(self.context(), Some(part.rank), Some(self.schedule.tag))
    }

    /// The other ranks, each with that pattern.
    pub fn partners(self) -> impl Iterator<Item = (Peer, Pattern)> {
        self.others().map(move |part| (self.peer(part), self.pattern(part)))
    }

    /// This rank's bytes in a writer's publication, unless the call has failed. More than `lens` are cut, and fewer make it fail.
    #[inline(always)]
    fn open(
        self,
        slots: &mut impl Slots,
        cursor: &mut Cursor,
        part: &Part,
        lens: RangeInclusive<usize>,
    ) -> Option<(*const u8, usize)> {
        let found = slots.read(self.peer(part), self.stamp);
        let start = self.transfer.index.map_or(0, |index| index as usize * self.transfer.piece.len);
        let (Label { call_len, piece_len, failure }, agreed) = (found.label, self.schedule.plan.agreed_len);
        let len = *lens.end().min(&(piece_len as usize));
        if call_len != agreed as u64 || failure != 0 || start + len > found.len || len < *lens.start() {
            cursor.reject(slots, part.rank, found.label, agreed);
        }
        cursor.error.is_none().then_some((found.bytes.wrapping_add(start), len))
    }
}

impl Cursor {
    #[cold]
    fn reject(&mut self, slots: &mut impl Slots, writer: u32, label: Label, agreed_len: usize) {
        let class = usize::from(label.failure).checked_sub(1).map(|index| Class::ALL[index]);
        self.is_out_of_step |= label.call_len != agreed_len as u64 || class.is_none();
        if self.is_out_of_step {
            slots.abandon();
        }
        self.fail(Some(in_collective(match class.filter(|_| !self.is_out_of_step) {
            Some(class) => Error::new(class, format_args!("the collective has failed on rank {writer}")),
            None => misfit(writer, label.call_len as usize, agreed_len),
        })));
    }
}

impl<T: Transport> Engine<T> {
    /// Returns `false` if it must be tried again.
    #[inline(never)]
    pub(crate) fn publish(&mut self, round: Round, cursor: &mut Cursor) -> bool {
        let Round { schedule, transfer, parts, stamp } = round;
        if self.transport.simulated_network().is_some() {
            return (self.send_instead(round, cursor), true).1;
        }
        let failure = cursor.error.as_ref().map_or(0, |error| error.class() as u8 + 1);
        let pieces = if failure != 0 { 0 } else { transfer.index.map_or(1, |_| parts.len()) };
        let slots = self.transport.slots();
        let room = match slots.claim(stamp, pieces.saturating_mul(transfer.piece.len)) {
            Claim::Room(room) => room,
            Claim::Wait => return false,
            Claim::Refused => return (self.send_instead(round, cursor), true).1,
        };
        let mut piece_len = 0;
        for (index, part) in parts[..pieces].iter().enumerate() {
            let Span { area, offset, len } = round.piece(part);
            piece_len = piece_len.max(len);
            if len == 0 || transfer.index.is_some() && part.rank == schedule.team.rank {
                continue;
            }
            let mut is_far = |part| slots.prefers_streaming(round.peer(part), len);
            let streams = if transfer.index.is_some() {
                is_far(part)
            } else {
                len >= SHORT / 2 && round.others().any(is_far)
            };
            let (from, to) = (cursor.area(schedule, area), room.wrapping_add(index * transfer.piece.len));
            // SAFETY: a plan keeps its spans within their areas, and the room has a whole piece for each part.
            unsafe { if streams { from.pack_streaming(offset, len, to) } else { from.pack(offset, len, to) } }
        }
        let label = Label { call_len: schedule.plan.agreed_len as u64, piece_len: piece_len as u32, failure };
        slots.publish(
            stamp,
            round.context().in_shard(0).0,
            label,
            round.others().map(|part| round.peer(part)),
        );
        self.counts.publications += 1;
        true
    }

    #[cold]
    fn send_instead(&mut self, round: Round, cursor: &mut Cursor) {
        let Schedule { team, tag, .. } = round.schedule;
        let envelope = Envelope { context: team.local.1, source: team.rank, tag: *tag };
        if cursor.error.is_none() && self.transport.simulated_network().is_some() {
            return self.publish_simulated(round, cursor, envelope);
        }
        for part in round.others() {
            let (peer, data) = (round.peer(part), || cursor.buffer(round.schedule, round.piece(part)));
            let may_go_now = cursor.error.is_none() && !self.defers(envelope.context);
            if may_go_now && self.send_now(peer, envelope, &data()).is_some() {
                continue;
            }
            let copy = cursor.error.clone().map_or_else(|| host_copy(&data()), Err);
            let outgoing = copy.map(Outgoing::Copied).unwrap_or_else(|error| {
                let mode = Mode::Failure(error.class());
                cursor.fail(Some(error));
                Outgoing::Lent(Buffer::EMPTY, mode)
            });
            if self.defers(envelope.context) {
                self.defer_send(cursor, peer, envelope, outgoing);
            } else if let Some(send) = self.send_outgoing(peer, envelope, outgoing).op {
                self.adopt(cursor, send);
            }
        }
    }

    /// Whether the bytes of all writers have come. Their lines are read in one loop, so that the cache misses overlap.
    #[inline(always)]
    fn arrived(&mut self, round: Round, patience: Patience) -> Option<Arrived> {
        // A simulated network carries each publication as messages.
        if self.transport.simulated_network().is_some() {
            return Some(Arrived::Mixed);
        }
        let is_idle = self.unfinished + self.backlogged.len() == 0;
        let mut spins = if is_idle { patience.spins(self.transport.policy()) } else { 0 };
        loop {
            let slots = self.transport.slots();
            if round.others().fold(true, |all, part| all & slots.is_published(round.peer(part), round.stamp))
            {
                return Some(Arrived::InSlots);
            } else if spins == 0 {
                let may_be_elsewhere = self.unexpected.len() > 0 || self.is_one_of_several();
                return (may_be_elsewhere && self.have_all_come(round)).then_some(Arrived::Mixed);
            }
            spins -= 1;
            hint::spin_loop();
        }
    }

    #[cold]
    fn have_all_come(&mut self, round: Round) -> bool {
        if self.defers(round.context()) {
            return self.is_found_complete(round);
        }
        round.partners().all(|(peer, pattern)| self.has_come(round, peer, pattern))
    }

    /// Whether a writer has published, or this engine has its message.
    pub(crate) fn has_come(&mut self, round: Round, writer: Peer, pattern: Pattern) -> bool {
        self.slots_with(round, writer).is_some() || self.unexpected.find(&pattern).is_some()
    }

    /// The slots in which a writer has published, if it has, and whether they are another engine's.
    fn slots_with(&mut self, round: Round, writer: Peer) -> Option<(&mut T::Slots, bool)> {
        if self.transport.simulated_network().is_some() {
            return None;
        }
        let (other, own) = (self.other_engine(round.context()), self.transport.slots());
        if own.is_published(writer, round.stamp) {
            return Some((own, false));
        }
        let slots = own.of_engine(other?);
        slots.is_published(writer, round.stamp).then_some((slots, true))
    }

    /// Returns `false` if it must be tried again.
    #[inline(never)]
    pub(crate) fn collect(&mut self, round: Round, cursor: &mut Cursor, patience: Patience) -> bool {
        match self.arrived(round, patience) {
            None => return false,
            Some(Arrived::Mixed) => {
                self.collect_mixed(round, cursor, |cursor, _, part| {
                    cursor.buffer(round.schedule, round.piece(part))
                });
            }
            Some(Arrived::InSlots) => {
                let slots = self.transport.slots();
                for part in round.others() {
                    let (writer, Span { area, offset, len }) = (round.peer(part), round.piece(part));
                    if let Some((bytes, len @ 1..)) = round.open(slots, cursor, part, 0..=len) {
                        let into = cursor.area(round.schedule, area);
                        let streams = into.len().max(round.schedule.plan.agreed_len) > CACHED_RESULT
                            && area != Area::Scratch;
                        // SAFETY: a plan writes only to receive areas and scratch, and the publication has the bytes.
                        unsafe {
                            if streams {
                                into.unpack_streaming(offset, len, bytes)
                            } else {
                                into.unpack(offset, len, bytes)
                            }
                        }
                    }
                    slots.release(writer, round.stamp);
                }
            }
        }
        true
    }

    /// Takes each writer's publication, or else starts to receive its message. A writer that has both has published for
    /// this round, since its later messages are seen only after that.
    #[cold]
    fn collect_mixed(
        &mut self,
        round: Round,
        cursor: &mut Cursor,
        place: impl Fn(&Cursor, usize, &Part) -> Buffer,
    ) {
        let me = round.schedule.team.rank;
        for (index, part) in round.parts.iter().enumerate().filter(|(_, part)| part.rank != me) {
            let into = if cursor.error.is_none() { place(cursor, index, part) } else { Buffer::EMPTY };
            let writer = round.peer(part);
            let Some((slots, is_guest)) = self.slots_with(round, writer) else {
                let sink = Sink::new(into, round.schedule.exact || round.schedule.reducer.is_some());
                self.receive_step(round.schedule, cursor, Party::Local(part.rank), sink, Patience::Once);
                continue;
            };
            if let Some((bytes, len)) = round.open(slots, cursor, part, 0..=into.len()) {
                // SAFETY: a plan writes only to receive areas and scratch, and the publication has the bytes.
                unsafe { into.unpack(0, len, bytes) };
            }
            if is_guest {
                slots.release_as_guest(writer, round.stamp)
            } else {
                slots.release(writer, round.stamp)
            }
        }
    }

    /// Returns `false` if it must be tried again. If some operands come as messages, a first try collects all in
    /// temporary memory, and a later one reduces them.
    #[inline(never)]
    pub(crate) fn collect_reduce(
        &mut self,
        round: Round,
        cursor: &mut Cursor,
        (fold, into): (Fold, Span),
        patience: Patience,
    ) -> bool {
        let Some(reducer @ &Reducer { combiner: Combiner::Kernel(kernel), .. }) =
            round.schedule.reducer.as_ref()
        else {
            unreachable!("only predefined operations are fused")
        };
        if cursor.operands.is_none() {
            match self.arrived(round, patience) {
                None => return false,
                Some(Arrived::Mixed) => self.collect_operands(round, cursor, into.len),
                Some(Arrived::InSlots) => {}
            }
        }
        if cursor.operands.is_some() && !self.end_transfers(cursor) {
            return false;
        }
        let copies = cursor.operands.take();
        if copies.is_some() {
            round.others().for_each(|_| self.charge(Work::ReduceInsteadOfCopy, into.len));
        }
        self.operands.addresses.clear();
        for (index, part) in round.parts.iter().enumerate() {
            let address = if part.rank == round.schedule.team.rank {
                cursor.address(reducer, round.piece(part)).cast_const()
            } else if let Some(copies) = &copies {
                copies.base.wrapping_add(index * into.len).cast_const()
            } else {
                round
                    .open(self.transport.slots(), cursor, part, into.len..=into.len)
                    .map_or(std::ptr::null(), |(bytes, _)| bytes)
            };
            self.operands.addresses.push(address);
        }
        if cursor.error.is_none() && into.len > 0 {
            // SAFETY: each operand has as many bytes as `into`, and the plan keeps this rank's equal to it or apart.
            unsafe {
                self.operands.reduce(
                    kernel,
                    reducer.map.size(),
                    fold,
                    cursor.address(reducer, into),
                    into.len,
                )
            };
        }
        if copies.is_none() {
            let slots = self.transport.slots();
            round.others().for_each(|part| slots.release(round.peer(part), round.stamp));
        }
        true
    }

    #[cold]
    fn collect_operands(&mut self, round: Round, cursor: &mut Cursor, len: usize) {
        let copies = Scratch::bytes(round.parts.len() * len)
            .unwrap_or_else(|error| (cursor.fail(Some(error)), Scratch::NONE).1);
        self.collect_mixed(round, cursor, |_, index, _| copies.buffer.slice(index * len, len));
        cursor.operands = Some(Box::new(copies));
    }
}
