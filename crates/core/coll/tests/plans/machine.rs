//! Runs all ranks' plans with no buffering, and panics if one breaks a rule of the execution model.

use std::collections::VecDeque;

use tutti_coll::{Area, Collective, Party, Reduction, Shape, Span, Step, plan};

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

struct Process<'a> {
    call: &'a Call,
    steps: std::vec::IntoIter<Step>,
    memory: Memory,
    /// What the transfers since the last wait read and write.
    reading: Vec<Span>,
    writing: Vec<Span>,
    unfinished: usize,
    /// Messages to this process and its receives, while unmatched, each with its sender.
    messages: VecDeque<(usize, Vec<Run>)>,
    receives: VecDeque<(usize, Step)>,
}

fn overlap(a: Span, b: Span) -> bool {
    a.offset.max(b.offset) < (a.offset + a.len).min(b.offset + b.len) && a.area == b.area
}

impl<'a> Process<'a> {
    fn new(me: usize, call: &'a Call) -> Self {
        let _blame = Blame(call);
        let mut plan = plan(&call.shape, &call.collective);
        plan.steps.push(Step::Wait);
        Self {
            call,
            steps: plan.steps.into_iter(),
            memory: Memory::new(me, &call.areas, plan.scratch),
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
        assert!(span.len > 0 || self.call.collective == Collective::Barrier, "a step moves no bytes");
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

    /// Checks a step, and does what it does to this process alone. Returns the message if it is a send.
    fn start(&mut self, step: Step) -> Vec<Run> {
        match step {
            Step::Send { data, .. } => {
                assert!(self.writing.is_empty(), "a send follows a receive in one round");
                self.may_read(data);
                self.reading.push(data);
                return self.memory.read(data);
            }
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
            Step::Wait => {
                self.reading.clear();
                self.writing.clear();
            }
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

    fn deliver(&mut self, receive: Step, theirs: &[Run]) {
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
    let mut processes: Vec<_> = calls.iter().enumerate().map(|(me, call)| Process::new(me, call)).collect();
    let mut ready: VecDeque<usize> = (0..calls.len()).collect();
    while let Some(me) = ready.pop_front() {
        let _blame = Blame(&calls[me]);
        advance(&mut processes, me, &mut ready);
    }
    for process in &mut processes {
        let _blame = Blame(process.call);
        assert_eq!(process.steps.as_slice(), [], "deadlock");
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
    while let Some(&step) = processes[me].steps.as_slice().first() {
        let process = &mut processes[me];
        if step == Step::Wait && process.unfinished > 0 {
            return;
        }
        process.steps.next();
        let message = process.start(step);
        let (sender, receiver) = match step {
            Step::Send { to, .. } => (me, process.resolve(me, to)),
            Step::Receive { from, .. } | Step::ReceiveReduce { from, .. } => (process.resolve(me, from), me),
            _ => continue,
        };
        let target = &mut processes[receiver];
        let matched = if sender == me {
            match take_first(&mut target.receives, sender) {
                Some(receive) => Some((receive, message)),
                None => {
                    target.messages.push_back((sender, message));
                    None
                }
            }
        } else {
            let message = take_first(&mut target.messages, sender);
            if message.is_none() {
                target.receives.push_back((sender, step));
            }
            message.map(|message| (step, message))
        };
        let Some((receive, message)) = matched else {
            processes[me].unfinished += 1;
            continue;
        };
        target.deliver(receive, &message);
        let other = if sender == me { receiver } else { sender };
        processes[other].unfinished -= 1;
        if processes[other].unfinished == 0 {
            ready.push_back(other);
        }
    }
}
