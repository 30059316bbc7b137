//! Messages on a simulated network, whose [`SimulatedNetwork`] takes a copy of each and decides when it arrives.
//!
//! Every message has an RTS, and its receive claims it. Only a send that must wait for that is an operation.

use tutti_datatype::Buffer;
use tutti_transport::simulated::{
    Delivery, MatchKey, SimulatedCollective, SimulatedMessage, SimulatedNetwork, Work as CoreWork,
};
use tutti_transport::{Peer, Transport};
use zerocopy::IntoBytes;

use crate::backlog::Piece;
use crate::op::{Owner, Send, Work};
use crate::run::Cursor;
use crate::slots::Round;
use crate::wire::{Packet, Serial, Source};
use crate::{Context, Engine, Envelope, Mode, OpId, Schedule, Sending};

/// With more receives than this, telling the simulated network of them at each sleep costs more than it saves.
const MAX_RECEIVES: usize = 64;

/// The same for looking through this many operations.
const MAX_SURVEYED: usize = 1024;

impl<T: Transport> Engine<T> {
    fn simulated_network(&mut self) -> &mut dyn SimulatedNetwork {
        self.transport.simulated_network().expect("the network is simulated")
    }

    #[cold]
    pub(crate) fn send_simulated(
        &mut self,
        to: Peer,
        envelope: Envelope,
        data: Buffer,
        mode: Mode,
    ) -> Sending {
        if matches!(mode, Mode::Collective(_) | Mode::Reduction) {
            self.simulated_network().work(CoreWork::Step, data.len());
        }
        let delivery = match envelope.context {
            Context::RMA => Delivery::Expected,
            context if self.simulated_collective == Some((context.0, envelope.tag)) => Delivery::Free,
            _ => Delivery::Claimed,
        };
        self.send_by(delivery, to, envelope, data, mode)
    }

    /// Gives each reader its piece as a message, for which the writer pays only once.
    #[cold]
    pub(crate) fn publish_simulated(&mut self, round: Round, cursor: &Cursor, envelope: Envelope) {
        for part in round.others() {
            let data = cursor.buffer(round.schedule, round.piece(part));
            self.send_by(Delivery::Published, round.peer(part), envelope, data, Mode::Buffered);
        }
        self.simulated_network().work(
            CoreWork::Publish,
            round.schedule.plan.published_len(round.transfer, round.schedule.team.rank),
        );
    }

    /// Has a simulated rank's core take the time of work on so many bytes.
    #[inline(always)]
    pub(crate) fn charge(&mut self, work: CoreWork, len: usize) {
        if let Some(network) = self.transport.simulated_network() {
            network.work(work, len);
        }
    }

    fn send_by(
        &mut self,
        delivery: Delivery,
        to: Peer,
        envelope: Envelope,
        data: Buffer,
        mode: Mode,
    ) -> Sending {
        let (len, serial, Envelope { context, source, tag }) = (data.len(), self.new_serial(), envelope);
        let is_detached = matches!(delivery, Delivery::Free | Delivery::Published)
            || mode != Mode::Synchronous && self.simulated_network().detaches(len);
        let rts = Packet::Rts { envelope, serial, data: Source::Simulated(len) };
        let trailer = rts.trailer();
        let message = SimulatedMessage {
            serial: serial.0,
            key: MatchKey { context: context.0, source, tag },
            delivery,
            rts: (rts.header(), trailer.as_bytes().into()),
            fin: (!is_detached).then(|| Packet::Fin { serial }.header()),
        };
        self.simulated_network().send_message(to, message, &Piece { buffer: &data, offset: 0, len });
        if is_detached {
            self.counts.eager_messages += 1;
            self.counts.eager_bytes += len as u64;
            return Sending::new(None, to, serial);
        }
        self.counts.rendezvous_messages += 1;
        self.counts.rendezvous_bytes += len as u64;
        let send = Send::new(to, envelope, serial, mode, data);
        let op = self.begin(Work::Send(send), 1);
        self.awaiting.insert(serial, op);
        Sending::new(Some(op), to, serial)
    }

    #[cold]
    pub(crate) fn claim_simulated(&mut self, from: Peer, serial: Serial, receive: OpId) {
        if self.faults.any && self.has_died(from) {
            return match self.simulated_network().take_arrived(from, serial.0) {
                Some(bytes) => self.on_simulated(receive, &bytes),
                None => self.fail(receive, self.death_of("the sender")),
            };
        }
        let request = matches!(self.op(receive).owner, Owner::Caller).then_some(receive.0);
        self.simulated_network().claim(from, serial.0, Packet::Simulated { receive }.header(), request);
    }

    /// Pays now the simulated overhead of an operation that is done.
    pub fn pay_overhead(&mut self, op: OpId) {
        self.simulated_network().pay_for_request(op.0);
    }

    /// Pays the simulated overheads of the receives that the program has completed.
    pub fn pay_for_finished_receives(&mut self) {
        for request in self.simulated_network().unpaid_requests() {
            if !matches!(self.op(OpId(request)).work, Work::Receive(_)) {
                self.pay_overhead(OpId(request));
            }
        }
    }

    #[cold]
    pub(crate) fn on_simulated(&mut self, receive: OpId, bytes: &[u8]) {
        let op = self.op(receive);
        match (
            op.run(),
            op.receive().from,
            op.receive().sink.address(),
            op.receive().sink.buffer().contiguous(),
        ) {
            (None, Some(from), ..) => self.simulated_network().finish_receive(from, bytes.len()),
            // A contiguous buffer takes a plain copy, unless the message is reduced into it.
            (Some(_), _, None, Some(_)) => self.charge(CoreWork::ReduceInsteadOfCopy, bytes.len()),
            _ => {}
        }
        self.store(receive, 0, bytes);
        self.settle(receive, 1);
    }

    /// Has the network go through the transfers of an intracommunicator's plan, without their bytes. The real
    /// messages with the schedule's tag then take no time, so that any plan may carry the values.
    pub fn simulate_collective(&mut self, schedule: &Schedule) {
        let steps =
            schedule.plan.simulated_steps(schedule.team.rank, |party| schedule.team.locate(party).0.0);
        let id = (schedule.team.local.1.0, schedule.tag);
        self.simulated_collective = Some(id);
        self.simulated_network().simulate_collective(SimulatedCollective { id, steps });
    }

    /// Promises that the caller would do nothing, if woken in virtual time, until so many transfers have ended.
    pub fn set_wake_threshold(&mut self, transfers: Option<usize>) {
        self.wake_threshold = transfers;
    }

    /// The fewest transfers that must end before a plan can take a step, or the caller can go on.
    fn wake_threshold(&self) -> usize {
        if self.ops.iter().len() > MAX_SURVEYED || self.is_agreeing() || self.faults.any {
            return 1;
        }
        let (mut wake_threshold, mut outside_runs) = (usize::MAX, self.unfinished);
        for (id, op) in self.ops.iter() {
            let (in_flight, has_steps_left) = match &op.work {
                // One that is polled counts that among the things it waits for.
                Work::Run(Some(_)) if self.polled.contains(&id) => (op.pending - 2, true),
                Work::Run(Some(run)) => (op.pending - 1, run.has_steps_left()),
                Work::Tail if op.pending > 0 => (op.pending, false),
                _ => continue,
            };
            outside_runs = outside_runs.saturating_sub(in_flight);
            if has_steps_left || self.wake_threshold.is_none() {
                wake_threshold = wake_threshold.min(in_flight);
            }
        }
        wake_threshold
            .min(self.wake_threshold.unwrap_or(if outside_runs > 0 { 1 } else { usize::MAX }))
            .max(1)
    }

    pub(crate) fn is_at_standstill(&mut self) -> bool {
        self.transport.simulated_network().is_some_and(|network| network.standstill().is_some())
    }

    /// Lets virtual time pass until something has happened. Returns `false` on a real network.
    pub(crate) fn sleep_virtually(&mut self) -> bool {
        if self.transport.simulated_network().is_none() {
            return false;
        }
        // All frames have been taken by now, so none from the dead is still to come.
        if let dead @ [_, ..] = &self.simulated_network().take_deaths()[..] {
            self.note_deaths(dead);
            return true;
        }
        // Whoever probes must hear of every RTS.
        let is_foreseeable =
            !std::mem::take(&mut self.has_probed) && !self.is_agreeing() && self.posted.len() <= MAX_RECEIVES;
        let receives =
            is_foreseeable.then(|| self.posted.in_order().into_iter().map(|op| self.match_key(op)).collect());
        let wake_threshold = self.wake_threshold();
        self.simulated_network().sleep(receives, wake_threshold);
        true
    }

    fn match_key(&mut self, receive: OpId) -> MatchKey {
        self.op(receive).receive().pattern.expect("it is posted").key()
    }

    /// Whether no transfer is waiting or under way.
    pub fn is_idle(&self) -> bool {
        self.unfinished == 0
    }
}
