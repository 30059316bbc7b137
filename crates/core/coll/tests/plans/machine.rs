//! Runs all ranks' plans with no buffering, and panics if one breaks a rule of the execution model.
//!
//! Publications go as messages, as they do when no slot is free. That is the stricter way.

use std::collections::VecDeque;

use tutti_coll::{
    Area, Collective, Fold, Part, Party, Plan, Reduction, Shape, SlotTransfer, Span, Step, plan,
};

use crate::memory::{self, Memory, Name, Run};

/// One process's call and what must come of it. An intercommunicator's second group follows its first.
pub struct Call {
    pub shape: Shape,
    pub collective: Collective,
    /// The areas that exist.
    pub areas: Vec<Span>,
    /// A part of a receive area that must not be written.
    pub read_only: Option<Span>,
    /// Spans, each with the vector that it must end up holding and the position in that vector.
    pub results: Vec<(Span, Name, usize)>,
    pub reduction: Option<Reduction>,
}

/// An operation that notices any regrouping or swap, unless the reduction allows both.
pub fn operation(reduction: Reduction) -> fn(Name, Name) -> Name {
    if reduction.commutative && reduction.exact { Name::wrapping_add } else { memory::mix }
}

/// What both ends of a publication must agree on: the round, the reader's piece of a personal one, and the plan's length.
type Label = (u64, Option<(u32, usize)>, usize);

struct Message {
    data: Vec<Run>,
    publication: Option<Label>,
    /// As in its sender.
    entered: Vec<u64>,
}

struct Process<'a> {
    call: &'a Call,
    plan: Plan,
    next: usize,
    memory: Memory,
    /// What the transfers since the last wait read and write.
    reading: Vec<Span>,
    writing: Vec<Span>,
    unfinished: usize,
    /// In a barrier, a bit for each process that is known to have entered, and the same once the next wait is over.
    entered: [Vec<u64>; 2],
    rounds: Vec<u64>,
    /// Messages to this process and its receives, while unmatched, each with its sender.
    messages: VecDeque<(usize, Message)>,
    receives: VecDeque<(usize, Step)>,
}

fn overlap(a: Span, b: Span) -> bool {
    a.offset.max(b.offset) < (a.offset + a.len).min(b.offset + b.len) && a.area == b.area
}

impl<'a> Process<'a> {
    fn new(me: usize, processes: usize, call: &'a Call) -> Self {
        let _blame = Blame(call);
        let mut plan = plan(&call.shape, &call.collective);
        // A reduction of messages ends with a wait.
        let waits = |step| matches!(step, Step::CollectReduce { .. }).then_some(Step::Wait);
        plan.steps = plan.steps.iter().flat_map(|&step| [Some(step), waits(step)]).flatten().collect();
        plan.steps.push(Step::Wait);
        let words = if call.collective == Collective::Barrier { processes.div_ceil(64) } else { 0 };
        let entered: Vec<_> = (0..words).map(|word| u64::from(word == me / 64) << (me % 64)).collect();
        Self {
            call,
            memory: Memory::new(me, &call.areas, plan.scratch),
            plan,
            next: 0,
            entered: [entered.clone(), entered],
            rounds: Vec::new(),
            reading: Vec::new(),
            writing: Vec::new(),
            unfinished: 0,
            messages: VecDeque::new(),
            receives: VecDeque::new(),
        }
    }

    fn may_read(&self, span: Span) {
        let unit = self.call.reduction.map_or(1, |reduction| reduction.unit);
        assert!(
            span.offset.is_multiple_of(unit) && span.len.is_multiple_of(unit),
            "{span:?} cuts an element"
        );
        assert!(!self.writing.iter().any(|&busy| overlap(busy, span)), "{span:?} is being received");
    }

    fn may_write(&self, span: Span) {
        self.may_read(span);
        assert!(
            !self.reading.iter().any(|&busy| overlap(busy, span)),
            "{span:?} is being read by a transfer"
        );
        let fixed =
            matches!(span.area, Area::Send(_)) || self.call.read_only.is_some_and(|it| overlap(it, span));
        assert!(!fixed, "{span:?} is read-only");
    }

    fn may_reduce(&self, operand: Span, into: Span) {
        self.may_read(operand);
        assert!(operand == into || !overlap(operand, into), "{operand:?} partly overlaps {into:?}");
    }

    fn reduce(&mut self, left: &[Run], right: &[Run], into: Span) {
        let op = operation(self.call.reduction.expect("only reductions reduce"));
        self.memory.write(into, &memory::reduce(left, right, op));
    }

    /// Checks a step, and does what it does to this process alone. Returns the messages that it sends.
    fn start(&mut self, step: Step) -> Vec<(Party, Message)> {
        if let Step::Send { data, .. } | Step::Receive { data, .. } = step {
            assert!(data.len > 0 || self.call.collective == Collective::Barrier, "a message has no bytes");
        }
        match step {
            Step::Send { to, data } => {
                assert!(self.writing.is_empty(), "a send follows a receive in one round");
                self.may_read(data);
                self.reading.push(data);
                return vec![(to, self.message(data, None))];
            }
            Step::Publish(transfer) => {
                assert!(!self.rounds.contains(&transfer.round), "a round is used twice");
                self.rounds.push(transfer.round);
                let (parts, me) = (self.plan.parts_of(&transfer).to_vec(), self.call.shape.rank);
                let pieces = transfer.index.map_or(1, |_| parts.len());
                assert!(pieces * transfer.piece.len <= 1 << 20, "a publication is too long");
                assert!(transfer.index.is_some() || parts.iter().all(|part| part.block == parts[0].block));
                let readers = (0..).zip(parts).filter(|(_, part)| part.rank != me);
                let message = |(index, Part { rank, block })| {
                    let label =
                        self.label(SlotTransfer { index: transfer.index.and(Some(index)), ..transfer });
                    (Party::Local(rank), self.message(transfer.piece.of(block), Some(label)))
                };
                return readers.map(message).collect();
            }
            Step::Collect(_) | Step::CollectReduce { .. } => {}
            Step::Receive { data, .. } => {
                self.may_write(data);
                self.writing.push(data);
            }
            Step::ReceiveReduce { mine, into, .. } => {
                assert!(self.call.reduction.is_some_and(|reduction| reduction.fusable));
                self.may_reduce(mine, into);
                self.may_write(into);
                self.reading.push(mine);
                self.writing.push(into);
            }
            Step::Wait => {}
            Step::Copy { from, to } => {
                assert!(!overlap(from, to), "{from:?} overlaps {to:?}");
                self.may_read(from);
                self.may_write(to);
                let data = self.memory.read(from);
                self.memory.write(to, &data);
            }
            Step::Reduce { left, right, into } => {
                assert!(!overlap(left, right), "{left:?} overlaps {right:?}");
                self.may_reduce(left, into);
                self.may_reduce(right, into);
                self.may_write(into);
                let (left, right) = (self.memory.read(left), self.memory.read(right));
                self.reduce(&left, &right, into);
            }
        }
        Vec::new()
    }

    fn label(&self, transfer: SlotTransfer) -> Label {
        (transfer.round, transfer.index.map(|index| (index, transfer.piece.len)), self.plan.agreed_len)
    }

    fn message(&mut self, data: Span, publication: Option<Label>) -> Message {
        self.may_read(data);
        Message { data: self.memory.read(data), publication, entered: self.entered[0].clone() }
    }

    fn end_wait(&mut self) {
        self.reading.clear();
        self.writing.clear();
        self.entered[0] = self.entered[1].clone();
    }

    fn open(&mut self, message: Message, publication: Option<SlotTransfer>) -> Vec<Run> {
        assert_eq!(message.publication, publication.map(|it| self.label(it)), "the two ends disagree");
        self.entered[1].iter_mut().zip(message.entered).for_each(|(ours, theirs)| *ours |= theirs);
        message.data
    }

    /// The other processes of a transfer in slots.
    fn others(&self, me: usize, transfer: &SlotTransfer) -> Vec<usize> {
        let parts = self.plan.parts_of(transfer).iter().filter(|part| part.rank != self.call.shape.rank);
        parts.map(|part| self.resolve(me, Party::Local(part.rank))).collect()
    }

    /// Takes a message from each writer, and stores each or else their reduction.
    fn collect(&mut self, me: usize, from: SlotTransfer, reduction: Option<(Fold, Span)>) {
        let mut operands = Vec::new();
        for Part { rank, block } in self.plan.parts_of(&from).to_vec() {
            let span = from.piece.of(block);
            if rank != self.call.shape.rank {
                let writer = self.resolve(me, Party::Local(rank));
                let message = take_first(&mut self.messages, writer).unwrap();
                operands.push(self.open(message, Some(from)));
                if reduction.is_none() {
                    self.may_write(span);
                    self.memory.write(span, &operands.pop().unwrap());
                }
            } else if let Some((_, into)) = reduction {
                self.may_reduce(span, into);
                operands.push(self.memory.read(span));
            }
        }
        if let Some((fold, into)) = reduction.filter(|(_, into)| into.len > 0) {
            let reduction =
                self.call.reduction.filter(|it| it.fusable).expect("only a kernel reduces in slots");
            self.may_write(into);
            self.memory.write(into, &fold_all(&operands, fold, operation(reduction)));
        }
    }

    fn deliver(&mut self, receive: Step, message: Message) {
        let theirs = &self.open(message, None);
        match receive {
            Step::Receive { data, .. } => self.memory.write(data, theirs),
            Step::ReceiveReduce { mine, into, theirs_first, .. } => {
                let mine = self.memory.read(mine);
                if theirs_first { self.reduce(theirs, &mine, into) } else { self.reduce(&mine, theirs, into) }
            }
            _ => unreachable!("only receives are matched"),
        }
    }

    /// Which process `party` is, if this one is `me`.
    fn resolve(&self, me: usize, party: Party) -> usize {
        let Shape { rank, size, remote_size, .. } = self.call.shape;
        let base = me - rank as usize;
        match party {
            Party::Local(other) if other < size && other != rank => base + other as usize,
            Party::Remote(other) if other < remote_size.unwrap_or(0) => {
                (if base == 0 { size + other } else { other }) as usize
            }
            _ => panic!("rank {rank} has no peer {party:?}"),
        }
    }
}

fn fold_all(operands: &[Vec<Run>], fold: Fold, op: fn(Name, Name) -> Name) -> Vec<Run> {
    let middle = match operands.len() {
        1 => return operands[0].clone(),
        count if fold == Fold::Tree || count.is_power_of_two() => count.next_power_of_two() / 2,
        count => count - (1 << count.trailing_zeros()),
    };
    memory::reduce(&fold_all(&operands[..middle], fold, op), &fold_all(&operands[middle..], fold, op), op)
}

fn take_first<T>(queue: &mut VecDeque<(usize, T)>, sender: usize) -> Option<T> {
    let index = queue.iter().position(|(from, _)| *from == sender)?;
    queue.remove(index).map(|(_, item)| item)
}

/// Names the failing case, which the assertions deep inside do not know.
struct Blame<'a>(&'a Call);

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in {:?} of {:?}", self.0.shape, self.0.collective);
        }
    }
}

pub fn verify(calls: &[Call]) {
    let mut processes: Vec<_> =
        calls.iter().enumerate().map(|(me, call)| Process::new(me, calls.len(), call)).collect();
    let mut ready: VecDeque<usize> = (0..calls.len()).collect();
    while let Some(me) = ready.pop_front() {
        let _blame = Blame(&calls[me]);
        advance(&mut processes, me, &mut ready);
    }
    for process in &mut processes {
        let _blame = Blame(process.call);
        assert_eq!(process.plan.steps[process.next..], [], "deadlock");
        let entered: u32 = process.entered[0].iter().map(|word| word.count_ones()).sum();
        assert!(
            process.entered[0].is_empty() || entered as usize == calls.len(),
            "it leaves the barrier early"
        );
        for &(span, name, origin) in process.call.results.iter().filter(|(span, ..)| span.len > 0) {
            assert_eq!(
                process.memory.read(span),
                [Run { name, origin, len: span.len }],
                "wrong result in {span:?}"
            );
        }
    }
}

/// Runs process `me` until it has to wait.
fn advance(processes: &mut [Process], me: usize, ready: &mut VecDeque<usize>) {
    while let Some(&step) = processes[me].plan.steps.get(processes[me].next) {
        let process = &mut processes[me];
        let collected = match step {
            Step::Collect(from) => Some((from, None)),
            Step::CollectReduce { from, fold, into } => Some((from, Some((fold, into)))),
            _ => None,
        };
        let mut finished = collected.map_or(Vec::new(), |(from, _)| process.others(me, &from));
        let has_sent = |writer: &usize| process.messages.iter().any(|(sender, _)| sender == writer);
        if process.messages.len() < finished.len() || !finished.iter().all(has_sent) {
            return;
        }
        if matches!(step, Step::Wait | Step::Publish(_)) {
            if process.unfinished > 0 {
                return;
            }
            process.end_wait();
        }
        process.next += 1;
        let messages = process.start(step);
        if let Some((from, reduction)) = collected {
            process.collect(me, from, reduction);
        } else if let Step::Receive { from, .. } | Step::ReceiveReduce { from, .. } = step {
            let sender = process.resolve(me, from);
            if let Some(message) = take_first(&mut process.messages, sender) {
                process.deliver(step, message);
                finished.push(sender);
            } else {
                process.receives.push_back((sender, step));
                process.unfinished += 1;
            }
        }
        for (to, message) in messages {
            let receiver = processes[me].resolve(me, to);
            if let Some(receive) = take_first(&mut processes[receiver].receives, me) {
                processes[receiver].deliver(receive, message);
                finished.push(receiver);
            } else {
                ready.extend(message.publication.map(|_| receiver));
                processes[receiver].messages.push_back((me, message));
                processes[me].unfinished += 1;
            }
        }
        for other in finished {
            processes[other].unfinished -= 1;
            ready.extend((processes[other].unfinished == 0).then_some(other));
        }
    }
}
