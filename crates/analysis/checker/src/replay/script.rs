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

use super::{Envelope, Finish, Gate, Operation, Partner, Role, Step};

/// An operation until both its end and its partner are known.
struct Open {
    operation: Rc<Operation>,
    partner: Rc<OnceCell<Partner>>,
    has_ended: bool,
}

/// The two notices of general active target synchronization.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Notice {
    Posted,
    Completed,
}

/// The gates that one side has come to and the other has not.
struct Notices {
    are_given: bool,
    gates: VecDeque<Rc<Gate>>,
}

#[derive(Default)]
pub struct Script {
    open: FxHashMap<(usize, OpId), Open>,
    /// By window, giver and taker.
    notices: FxHashMap<(Notice, CommId, ProcessId, ProcessId), Notices>,
    /// By process and window, the ranks of its open epoch that began with `MPI_Win_post`, or with `MPI_Win_start`.
    groups: FxHashMap<(usize, Handle, Notice), Vec<u32>>,
}

impl Script {
    /// `meeting` is the gate of a collective, unless its communicator is no longer followed.
    pub fn steps<E>(
        &mut self,
        (process, who): (usize, &Process),
        record: &Record,
        meeting: Option<Rc<Gate>>,
    ) -> Vec<Step<E>> {
        let mut start = |op, at, comm, role, gate: Option<_>| {
            let is_followed = gate.is_some();
            let (comm, gate) = (who.comm(comm).clone(), gate.unwrap_or_else(|| Gate::of_one(who.id)));
            let operation = Rc::new(Operation { process, op, at, comm, role, gate });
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
            Record::Collective(it) => start(it.op, it.at, it.comm, Role::Collective, meeting),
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
        let is_buffered = operation.at.routine.row() == Row::Bsend
            || operation.may_be_buffered() && !completion.was_awaited;
        if is_buffered || !matches!(completion.outcome, Outcome::Done | Outcome::Received { .. }) {
            // A collective that has failed may have met the others first.
            let has_met = matches!(operation.role, Role::Collective);
            partner = Rc::new(if has_met { Partner::Untraceable } else { Partner::Nobody }.into());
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
        let mut open = |notice, ranks: &Vec<u32>| {
            self.groups.insert((process, handle, notice), ranks.clone());
            ranks.clone()
        };
        let (notice, gives, ranks) = match sync {
            Sync::Post(origins) => (Notice::Posted, true, Some(open(Notice::Posted, origins))),
            Sync::Start(targets) => (Notice::Posted, false, Some(open(Notice::Completed, targets))),
            Sync::Complete => {
                (Notice::Completed, true, self.groups.remove(&(process, handle, Notice::Completed)))
            }
            Sync::Wait => (Notice::Completed, false, self.groups.remove(&(process, handle, Notice::Posted))),
            _ => return Vec::new(),
        };
        let step = |rank| {
            let [own, other] = [window.rank, rank].map(|rank| window.local.get(rank));
            let (giver, taker) = if gives { (own, other) } else { (other, own) };
            let gate = self.gate((notice, window.id(), giver, taker), gives);
            if gives { Step::Signal(gate) } else { Step::Await(gate, at.time) }
        };
        ranks.into_iter().flatten().map(step).collect()
    }

    /// The nth notice that is given is the nth that is awaited.
    fn gate(
        &mut self,
        key @ (_, _, giver, _): (Notice, CommId, ProcessId, ProcessId),
        gives: bool,
    ) -> Rc<Gate> {
        let notices = self.notices.entry(key).or_insert(Notices { are_given: gives, gates: VecDeque::new() });
        if notices.are_given == gives {
            return notices.gates.push_back_mut(Gate::of_one(giver)).clone();
        }
        let gate = notices.gates.pop_front().expect("an empty queue is removed");
        if notices.gates.is_empty() {
            self.notices.remove(&key);
        }
        gate
    }
}
