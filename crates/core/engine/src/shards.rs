//! Several engines in one process. A *shard* takes over the messages of some contexts from the *main*
//! engine, and has channels of its own to the same shard of other processes.
//!
//! A shard can open at any time, and in each process at another, since only matching moves to it. A transfer ends in the
//! engine whose channel it began on, and if its receive is in the other engine, the outcome is *relayed*.
//!
//! | Packet | Channel | Means |
//! |---|---|---|
//! | `Invite` | Main | The sender has opened the shard. The receiver does the same, and invites it in turn |
//! | `Switch` | Main | No more of the shard's messages come this way. It is sent once both have invited |
//! | `Hold` | The shard's | The first message follows, and must not overtake those before the `Switch` |
//!
//! So no send waits for its receiver, and a process that cannot open a shard still gets all its messages.

mod plans;

use std::collections::VecDeque;
use std::mem;

use plans::RoundId;
use rustc_hash::FxHashMap;
use tutti_datatype::Buffer;
use tutti_error::Class;
use tutti_transport::{Doorbell, Peer, PeerMap, SHARDS, Transport};

use crate::backlog::Ordered;
use crate::faults::Fault;
use crate::op::Owner;
use crate::send::Outgoing;
use crate::wire::{Packet, Serial};
use crate::{Engine, Envelope, OpId, Outcome, Pattern, Sink};

/// Something that has happened in the main engine, and that a shard must hear of. Their order matters.
pub struct Notice {
    /// The shard's number.
    pub shard: u8,
    event: Event,
}

enum Event {
    Invited {
        by: Peer,
        address: Vec<u8>,
    },
    Switched(Peer),
    /// One of its messages has come by the main channel.
    Kept {
        from: Peer,
        serial: Serial,
        envelope: Envelope,
    },
    /// The message of one of its receives has been stored.
    Received(OpId, Outcome),
    /// A run of the main engine has come to a send in one of its contexts.
    Send {
        op: OpId,
        to: Peer,
        envelope: Envelope,
        data: Outgoing,
    },
    /// Or to a receive.
    Receive(OpId, Pattern),
    /// Or has been stopped short of a send, since a member has died.
    Failure(Peer, Envelope),
    Fault(Fault),
}

/// What has passed between a shard and one peer.
#[derive(Default)]
struct Handshake {
    has_invited: bool,
    was_invited: bool,
    has_switched: bool,
    peer_has_switched: bool,
}

/// What the main engine knows of the shards.
#[derive(Default)]
pub(crate) struct MainState {
    /// A bit for each that is open.
    open: u32,
    notices: VecDeque<Notice>,
    /// The transfers of runs. They come after all other notices, since earlier receives have the first claim to a message.
    deferred: VecDeque<Notice>,
    /// A bit for each shard that a run may be waiting for.
    awaited: u32,
    complete_rounds: Vec<RoundId>,
}

/// What a shard knows of the main engine.
#[derive(Default)]
pub(crate) struct ShardState {
    /// 0 in the main engine.
    number: u8,
    address: Vec<u8>,
    handshakes: PeerMap<Handshake>,
    /// The main engine's transfers that have moved here, each with the one that stands for it.
    moved: FxHashMap<OpId, OpId>,
    /// How many of them belong to runs.
    steps: usize,
    /// Those of them that have ended.
    ended: Vec<(OpId, Outcome)>,
    /// Whether the main engine may hold unexpected messages of this shard. None of them fits a receive that is posted here.
    has_leftovers: bool,
}

/// The main engine's part.
impl<T: Transport> Engine<T> {
    /// Makes a new engine the shard with a number, which peers reach at an address.
    pub fn open_shard(&mut self, number: u8, shard: &mut Self, address: Vec<u8>) {
        self.main.open |= 1 << number;
        shard.shard = ShardState { number, address, ..ShardState::default() };
        shard.shard.has_leftovers = self.keeps_messages_of(number);
        shard.buffer_limit = self.buffer_limit;
        shard.want_events(self.observed.wanted);
        self.faults.all().for_each(|fault| shard.apply(fault));
        for receive in self.posted.in_order() {
            let pattern = self.op(receive).receive().pattern;
            let Some(pattern) = pattern.filter(|it| it.context.shard() == number) else { continue };
            self.move_receive(shard, receive, pattern);
            self.posted.remove(pattern, receive);
        }
    }

    /// Whether [`Self::take_notice`] has any that tells of what has arrived.
    #[inline]
    pub fn has_notices(&self) -> bool {
        !self.main.notices.is_empty()
    }

    /// The oldest notice. Pass it to [`Self::notify`] before the next is taken, unless it is an invitation to be declined.
    pub fn take_notice(&mut self) -> Option<Notice> {
        self.main.notices.pop_front().or_else(|| self.main.deferred.pop_front())
    }

    /// The same among one shard's notices of what has arrived.
    pub fn take_notice_for(&mut self, shard: u8) -> Option<Notice> {
        self.main.notices.remove(self.main.notices.iter().position(|it| it.shard == shard)?)
    }

    /// Acts on a notice. `connect` gives the shard's transport the address of a peer's shard, and tells whether the two can
    /// reach each other. Both sides must get the same answer.
    pub fn notify(
        &mut self,
        shard: &mut Self,
        notice: Notice,
        connect: impl FnOnce(&mut T, Peer, &[u8]) -> bool,
    ) {
        match notice.event {
            Event::Invited { by, address } => {
                shard.handshake(by).was_invited = connect(&mut shard.transport, by, &address);
                self.invite(shard, by);
            }
            Event::Switched(peer) => shard.handshake(peer).peer_has_switched = true,
            Event::Kept { from, serial, envelope } => {
                self.invite(shard, from);
                self.offer(shard, from, serial, &envelope);
            }
            Event::Received(receive, outcome) => {
                shard.ends.delegated.remove(&receive);
                shard.cut_short(receive, outcome);
            }
            Event::Failure(to, envelope) => {
                let engine = if shard.has_switched(to) { &mut *shard } else { &mut *self };
                engine.send_failure(to, envelope, Class::ProcFailed);
            }
            Event::Fault(fault) => shard.apply(fault),
            Event::Send { op, to, envelope, data } => self.send_deferred(shard, op, to, envelope, data),
            Event::Receive(receive, pattern) => {
                if !(self.has_leftover(shard, pattern) && self.match_unexpected(pattern, receive)) {
                    self.move_receive(shard, receive, pattern);
                }
            }
        }
        self.transport.doorbell().ring();
    }

    /// Takes the next step towards sending to a peer through a shard. Returns whether the shard's messages go that way
    /// from now on. Until then they go through this engine.
    pub fn switch(&mut self, shard: &mut Self, to: Peer) -> bool {
        self.invite(shard, to);
        let (number, handshake) = (shard.shard.number, shard.handshake(to));
        let is_due = handshake.has_invited && handshake.was_invited && !handshake.has_switched;
        if is_due && self.send_last(to, Packet::Switch { shard: number }, &[]) {
            handshake.has_switched = true;
            shard.enqueue(to, Ordered::Hold);
        }
        shard.has_switched(to)
    }

    /// Whether the message that a pattern of a shard accepts is one that has come by the main channel. Those are older than
    /// any of the same sender in the shard. There must be no [notices](Self::has_notices).
    pub fn has_leftover(&mut self, shard: &mut Self, pattern: Pattern) -> bool {
        if !shard.shard.has_leftovers {
            return false;
        }
        let is_here = self.unexpected.find(&pattern).is_some();
        shard.shard.has_leftovers = is_here || self.keeps_messages_of(shard.shard.number);
        is_here
    }

    /// Ends its transfers that have moved to a shard, and have ended there. Returns whether there were any.
    pub fn finish_moved(&mut self, shard: &mut Self) -> bool {
        let has_any = !shard.shard.ended.is_empty();
        for (receive, outcome) in shard.shard.ended.drain(..) {
            shard.shard.moved.remove(&receive);
            shard.shard.steps -= usize::from(matches!(self.op(receive).owner, Owner::Run(_)));
            self.op(receive).receive().pattern = None;
            self.cut_short(receive, outcome);
            self.transport.doorbell().ring();
        }
        has_any
    }

    /// The number of the shard that an unmatched receive has moved to, or else 0.
    pub fn shard_of(&mut self, receive: OpId) -> u8 {
        let number = self.op(receive).receive().pattern.map_or(0, |it| it.context.shard());
        if self.is_open(number) { number } else { 0 }
    }

    /// [`Self::cancel_receive`] for a receive that has moved to a shard.
    pub fn cancel_moved(&mut self, shard: &mut Self, receive: OpId) {
        self.finish_moved(shard);
        if let Some(&stand_in) = shard.shard.moved.get(&receive) {
            shard.cancel_receive(stand_in);
            self.finish_moved(shard);
        }
    }

    fn move_receive(&mut self, shard: &mut Self, receive: OpId, pattern: Pattern) {
        let posted = self.op(receive).receive();
        let stand_in = shard.receive(posted.from, pattern, take(&mut posted.sink));
        self.delegate(shard, receive, stand_in);
    }

    /// Lets one of its operations end as a transfer in a shard does.
    fn delegate(&mut self, shard: &mut Self, op: OpId, stand_in: OpId) {
        if let Some(outcome) = shard.finish(stand_in) {
            return self.cut_short(op, outcome);
        }
        shard.op(stand_in).owner = Owner::Relay { shard: 0, receive: op };
        shard.shard.moved.insert(op, stand_in);
        if let Owner::Run(_) = self.op(op).owner {
            shard.shard.steps += 1;
            self.main.awaited |= 1 << shard.shard.number;
        }
    }

    fn is_open(&self, shard: u8) -> bool {
        self.main.open >> shard & 1 == 1
    }

    fn keeps_messages_of(&self, shard: u8) -> bool {
        self.unexpected.iter().any(|arrival| arrival.envelope.context.shard() == shard)
    }

    fn invite(&mut self, shard: &mut Self, peer: Peer) {
        if !shard.handshake(peer).has_invited {
            let packet = Packet::Invite { shard: shard.shard.number };
            shard.handshake(peer).has_invited = self.send_last(peer, packet, &shard.shard.address);
        }
    }

    /// Sends a packet behind all messages to a peer, if it can leave at once. One that waited here would hold up sends
    /// that are complete.
    fn send_last(&mut self, to: Peer, packet: Packet, payload: &[u8]) -> bool {
        self.peer(to).ordered.is_empty() && self.transport.send(to, packet.header(), payload)
    }

    /// Matches an unexpected message, unless it has been cancelled, with a shard's posted receives.
    fn offer(&mut self, shard: &mut Self, from: Peer, serial: Serial, envelope: &Envelope) {
        let Some(place) = self.unexpected.find_sent(from, serial) else { return };
        let Some(receive) = shard.posted.take(envelope) else { return shard.shard.has_leftovers = true };
        let posted = shard.op(receive).receive();
        (posted.from, posted.pattern) = (Some(from), None);
        let arrival = self.take_unexpected(place);
        let transfer = self.receive_arrival(arrival, take(&mut posted.sink));
        match self.finish(transfer) {
            Some(outcome) => shard.cut_short(receive, outcome),
            None => {
                self.op(transfer).owner = Owner::Relay { shard: shard.shard.number, receive };
                shard.ends.delegated.insert(receive);
            }
        }
    }

    pub(crate) fn on_invite(&mut self, by: Peer, shard: u8, address: &[u8]) {
        self.main.notices.push_back(Notice { shard, event: Event::Invited { by, address: address.into() } });
    }

    pub(crate) fn on_switch(&mut self, from: Peer, shard: u8) {
        self.main.notices.push_back(Notice { shard, event: Event::Switched(from) });
    }

    pub(crate) fn tell_shards(&mut self, fault: Fault) {
        for shard in Vec::from_iter((1..=SHARDS).filter(|&shard| self.is_open(shard))) {
            let notice = Notice { shard, event: Event::Fault(fault) };
            match fault {
                // Messages have been dropped here, and no older notice may let a later one take the place of those.
                Fault::Closed(..) => self.main.notices.push_front(notice),
                _ => self.main.notices.push_back(notice),
            }
        }
    }

    /// Call when a message has joined the unexpected ones.
    #[inline]
    pub(crate) fn note_kept(&mut self, from: Peer, serial: Serial, envelope: Envelope) {
        let shard = envelope.context.shard();
        if self.is_open(shard) {
            self.main.notices.push_back(Notice { shard, event: Event::Kept { from, serial, envelope } });
        }
    }

    /// Passes on the outcome of a receive that stood for one of another engine.
    #[cold]
    pub(crate) fn relay(&mut self, shard: u8, receive: OpId, outcome: Outcome) {
        match shard {
            0 => self.shard.ended.push((receive, outcome)),
            _ => self.main.notices.push_back(Notice { shard, event: Event::Received(receive, outcome) }),
        }
    }
}

/// A shard's part.
impl<T: Transport> Engine<T> {
    /// Whether its messages to a peer go by its own channel.
    #[inline]
    pub fn has_switched(&mut self, to: Peer) -> bool {
        self.shard.handshakes.get(to).is_some_and(|it| it.has_switched)
    }

    /// Whether a receive or probe must first ask [`Self::has_leftover`].
    #[inline]
    pub fn has_leftovers(&self) -> bool {
        self.shard.has_leftovers
    }

    /// Whether frames behind a peer's `Hold` must wait.
    #[cold]
    pub(crate) fn must_hold(&mut self, from: Peer) -> bool {
        !self.handshake(from).peer_has_switched
    }

    fn handshake(&mut self, peer: Peer) -> &mut Handshake {
        self.shard.handshakes.get_or_insert_with(peer, Handshake::default)
    }
}

fn take(sink: &mut Sink) -> Sink {
    mem::replace(sink, Buffer::EMPTY.into())
}
