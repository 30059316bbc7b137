//! From records to the steps of the replay, and from messages to who waits for whom.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_journal::routine::Row;
use tutti_journal::{
    At, Comm, CommId, Completion, End, Handle, Message, OpId, Outcome, Process, ProcessId, Record, Sync,
    Unpaired,
};

use super::{Envelope, Finish, Latch, Operation, Partner, Role, Step};

/// An operation until both its end and its partner are known.
struct Open {
    operation: Rc<Operation>,
    partner: Rc<OnceCell<Partner>>,
    has_ended: bool,
}

/// The two signals of general active target synchronization.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Signal {
    Posted,
    Completed,
}

/// The latches that one side has reached and the other has not.
struct Signals {
    are_sent: bool,
    latches: VecDeque<Rc<Latch>>,
}

#[derive(Default)]
pub struct StepBuilder {
    open: FxHashMap<(usize, OpId), Open>,
    /// By window, sender and receiver.
    signals: FxHashMap<(Signal, CommId, ProcessId, ProcessId), Signals>,
    /// By process and window, the ranks of its open epoch that began with `MPI_Win_post`, or with `MPI_Win_start`.
    groups: FxHashMap<(usize, Handle, Signal), Vec<u32>>,
}

impl StepBuilder {
    /// `collective` is the latch of a collective, unless its communicator is no longer followed.
    pub fn steps<E>(
        &mut self,
        (process, who): (usize, &Process),
        record: &Record,
        collective: Option<Rc<Latch>>,
    ) -> Vec<Step<E>> {
        let mut start = |op, at, comm, role, latch: Option<_>| {
            let is_followed = latch.is_some();
            let (comm, latch) = (who.comm(comm).clone(), latch.unwrap_or_else(|| Latch::of_one(who.id)));
            let operation = Rc::new(Operation { process, op, at, comm, role, latch });
            let partner = Rc::new(match role {
                Role::Collective if is_followed => Partner::Known(operation.clone()).into(),
                Role::Collective => Partner::Untraceable.into(),
                _ => OnceCell::new(),
            });
            self.open.insert((process, op), Open { operation: operation.clone(), partner, has_ended: false });
            vec![Step::Start(operation)]
        };
        match record {
            Record::Send(it) => start(it.op, it.at, it.comm, Role::Send(Envelope::of(it)), None),
            Record::Receive(it) => {
                start(it.op, it.at, it.comm, Role::Receive(Envelope::of(it), it.chosen), None)
            }
            Record::Collective(it) => start(it.op, it.at, it.comm, Role::Collective, collective),
            Record::Completed(op, completion) => self.end(process, *op, *completion).into_iter().collect(),
            Record::Sync(at, window, sync) => self.sync(process, at, (*window, who.comm(*window)), sync),
            _ => Vec::new(),
        }
    }

    pub fn message(&mut self, Message { send, receive }: &Message) {
        let partner = |end: &End| {
            let open = self.open.get(&(end.process, end.transfer.op));
            open.map_or(Partner::Untraceable, |open| Partner::Known(open.operation.clone()))
        };
        for (end, partner) in [(send, partner(receive)), (receive, partner(send))] {
            self.pair(end, partner);
        }
    }

    pub fn unpaired(&mut self, end: &End, why: Unpaired) {
        // A receive that has completed without a send had it from a process that keeps no journal.
        let is_untraceable = why == Unpaired::Untraceable || why == Unpaired::Unmatched && !end.is_send;
        self.pair(end, if is_untraceable { Partner::Untraceable } else { Partner::Nobody });
    }

    fn pair(&mut self, end: &End, partner: Partner) {
        if let Entry::Occupied(open) = self.open.entry((end.process, end.transfer.op)) {
            open.get().partner.get_or_init(|| partner);
            if open.get().has_ended {
                open.remove();
            }
        }
    }

    fn end<E>(&mut self, process: usize, op: OpId, completion: Completion) -> Option<Step<E>> {
        let Entry::Occupied(mut open) = self.open.entry((process, op)) else { return None };
        open.get_mut().has_ended = true;
        let (operation, mut partner) = (open.get().operation.clone(), open.get().partner.clone());
        if partner.get().is_some() {
            open.remove();
        }
        let is_buffered = operation.at.routine.row() == Row::Bsend;
        if is_buffered || !matches!(completion.outcome, Outcome::Done | Outcome::Received { .. }) {
            // A collective that has failed may have synchronized with the others first.
            let may_have_synchronized = matches!(operation.role, Role::Collective);
            partner =
                Rc::new(if may_have_synchronized { Partner::Untraceable } else { Partner::Nobody }.into());
        }
        Some(Step::Finish(Finish { operation, completion, partner }))
    }

    fn sync<E>(
        &mut self,
        process: usize,
        at: &At,
        (handle, window): (Handle, &Comm),
        sync: &Sync,
    ) -> Vec<Step<E>> {
        let mut open = |signal, ranks: &Vec<u32>| {
            self.groups.insert((process, handle, signal), ranks.clone());
            ranks.clone()
        };
        let (signal, sends, ranks) = match sync {
            Sync::Post(origins) => (Signal::Posted, true, Some(open(Signal::Posted, origins))),
            Sync::Start(targets) => (Signal::Posted, false, Some(open(Signal::Completed, targets))),
            Sync::Complete => {
                (Signal::Completed, true, self.groups.remove(&(process, handle, Signal::Completed)))
            }
            Sync::Wait => (Signal::Completed, false, self.groups.remove(&(process, handle, Signal::Posted))),
            _ => return Vec::new(),
        };
        let step = |rank| {
            let [own, other] = [window.rank, rank].map(|rank| window.local.get(rank));
            let (sender, receiver) = if sends { (own, other) } else { (other, own) };
            let latch = self.latch((signal, window.id(), sender, receiver), sends);
            if sends { Step::Signal(latch) } else { Step::Await(latch, at.time) }
        };
        ranks.into_iter().flatten().map(step).collect()
    }

    /// The nth signal that is sent is the nth that is awaited.
    fn latch(
        &mut self,
        key @ (_, _, sender, _): (Signal, CommId, ProcessId, ProcessId),
        sends: bool,
    ) -> Rc<Latch> {
        let signals =
            self.signals.entry(key).or_insert(Signals { are_sent: sends, latches: VecDeque::new() });
        if signals.are_sent == sends {
            return signals.latches.push_back_mut(Latch::of_one(sender)).clone();
        }
        let latch = signals.latches.pop_front().expect("an empty queue is removed");
        if signals.latches.is_empty() {
            self.signals.remove(&key);
        }
        latch
    }
}
