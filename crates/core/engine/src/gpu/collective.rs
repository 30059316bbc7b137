//! The executor of a [`GpuPlan`]. A call goes through [stages](Stage), each of which ends with a short plan or with a stream's work.
//!
//! Nothing is written to a user's buffer until all workers have mapped all that they need. Until then, any rank can send all
//! back to the ordinary plan. From then on, a rank whose communicator is revoked leaves only once all workers have stopped.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use tutti_coll::{Area, Fold, GpuPlan, Method, Place, Plan, Span, Task};
use tutti_datatype::{Buffer, Operation, Predefined, TypeMap};
use tutti_error::{Class, Error, Result};
use tutti_gpu::{Block, Export, Gpu, Mapping, Stream, Uuid, Way};
use tutti_transport::{Stamp, Transport};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::{GpuWork, export};
use crate::op::Work;
use crate::{Areas, Combiner, Context, Engine, Flow, OpId, Patience, Reducer, Schedule, Scratch, Started};

/// The bytes in which a rank describes its buffers, for [`GpuPlan::new`].
pub const CARD_LEN: usize = size_of::<Card>();

/// From the stamps of one of a call's plans to those of the next. No plan has so many rounds, and the first slot moves on.
const STAMPS_BETWEEN_PLANS: u64 = (1 << 40) + 1;

/// What a call waits for.
#[derive(Clone, Copy)]
enum Stage {
    /// A broadcast's root says whether its buffer lies on a GPU.
    RootVote,
    /// The vote on whether all buffers lie on GPUs.
    Vote,
    /// The copy of an input that cannot be mapped as it is.
    CopyIn,
    /// All ranks' cards.
    Exchange,
    /// The vote on whether the workers could map the buffers.
    Mapped,
    /// This worker's tasks.
    Work,
    /// The vote on whether all tasks have succeeded.
    Worked,
    /// The copy of an output that could not be mapped as it is.
    CopyOut,
    /// The ordinary plan, or the one by messages.
    LastPlan,
    /// The other ranks' word that they have heard of a revocation.
    Leaving,
}

/// What a rank tells the others.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Card {
    gpu: Uuid,
    /// The plan's agreed length, or 0 if the rank cannot take part.
    len: usize,
    /// The bytes of its input and of its output.
    lens: [usize; 2],
    exports: [Export; 2],
}

/// A rank's input or output, as one run of device memory.
#[derive(Default)]
struct Side {
    /// Its parts in the user's buffers.
    parts: Vec<Buffer>,
    address: *mut u8,
    /// Present if the address is not the user's.
    bounce: Option<Block>,
}

/// A collective that has, or may yet prove to have, all its buffers on GPUs.
pub(super) struct Call {
    stage: Stage,
    may_map: bool,
    /// The run of the present stage's plan, until it has ended.
    run: Option<OpId>,
    /// It comes before the memory that it uses, so that it is waited for before that is dropped.
    stream: Option<Stream>,
    schedule: Schedule,
    plan: Rc<GpuPlan>,
    next_stamp: Stamp,
    /// An objection, and a hash of the rank's GPU with its complement. A vote leaves the maximum of each.
    votes: Box<[i64; GpuPlan::VOTE_WORDS]>,
    cards: Vec<Card>,
    sides: [Side; 2],
    /// This worker's tasks, and where it sees the two sides of each rank.
    tasks: Vec<Task>,
    addresses: Vec<[*mut u8; 2]>,
    mappings: Vec<Mapping>,
    /// The scratch of a reduction by messages.
    scratch: Option<Block>,
    /// The driver's first failure on this rank.
    error: Option<Error>,
}

/// Why a call cannot go on now.
enum Halt {
    /// It waits for its plan or its stream.
    Waiting,
    /// Its ordinary plan must start.
    Declined,
    /// This plan by messages must start.
    Accepted(Rc<Plan>),
    Ended(Result),
}

impl Call {
    fn parts(&self, spans: &[Span]) -> impl Iterator<Item = Option<Buffer>> {
        spans.iter().map(|span| {
            let area = match span.area {
                Area::Send(index) => &self.schedule.send[index as usize],
                Area::Receive(index) => &self.schedule.receive[index as usize],
                Area::Scratch => unreachable!("a mapped plan has none"),
            };
            (area.gpu().is_some() && span.offset + span.len <= area.len())
                .then(|| area.slice(span.offset, span.len))
        })
    }

    /// Finds this rank's buffers, and gives their GPU if it can take part.
    fn survey(&mut self) -> Option<Gpu> {
        let [input, output] =
            [&self.plan.input, &self.plan.output].map(|spans| self.parts(spans).collect::<Option<_>>());
        self.sides = [input?, output?].map(|parts| Side { parts, ..Side::default() });
        let (gpu, mut parts) = (self.gpu(), self.sides.iter().flat_map(|side| &side.parts));
        let can_reduce = self.schedule.reducer.as_ref().is_none_or(|Reducer { combiner, map, .. }| {
            matches!(combiner, Combiner::Kernel(kernel) if kernel.runs_on_device())
                && map.extent() == map.size() as isize
        });
        let has_method = self.may_map || matches!(self.plan.method, Method::Messages(_));
        (has_method && can_reduce && self.plan.is_consistent() && parts.all(|part| part.gpu() == Some(gpu)))
            .then_some(gpu)
    }

    fn gpu(&self) -> Gpu {
        self.sides
            .iter()
            .find_map(|side| side.parts.first()?.gpu())
            .expect("each rank gives or gets some bytes")
    }

    /// Makes both sides fit for mapping, and gives the card that says where they are.
    fn offer(&mut self) -> Option<Card> {
        let (gpu, [_, highest, complement]) = (self.gpu(), *self.votes);
        // Nobody maps the buffers of the only worker.
        let is_alone = self.schedule.team.rank == 0 && highest == !complement;
        let mut card = Card { gpu: gpu.uuid(), len: self.plan.agreed_len, ..Card::new_zeroed() };
        for (index, side) in self.sides.iter_mut().enumerate().filter(|(_, side)| !side.parts.is_empty()) {
            card.lens[index] = side.parts.iter().map(Buffer::len).sum();
            let direct = match &side.parts[..] {
                _ if index == 0 && self.plan.needs_copy => None,
                [only] if is_alone => only.device_address().zip(Some(Export::new_zeroed())),
                [only] => only.device_address().zip(export(only)),
                _ => None,
            };
            (side.address, card.exports[index]) = direct.or_else(|| {
                let block = side.bounce.insert(gpu.memory(card.lens[index]).ok()?);
                Some((block.address(), block.export()?))
            })?;
        }
        let started = gpu.stream().map(|stream| self.stream = Some(stream)).and_then(|()| self.bounce(false));
        self.note(started);
        Some(card)
    }

    /// Starts the copy between a side's parts and its bounce buffer, if it has one.
    fn bounce(&self, is_output: bool) -> Result {
        let (side, stream) =
            (&self.sides[usize::from(is_output)], self.stream.as_ref().expect("it has made an offer"));
        let mut address = side.address;
        for part in side.parts.iter().filter(|_| side.bounce.is_some()) {
            // SAFETY: the block holds all parts, and both it and they are kept for longer than the stream.
            unsafe {
                match is_output {
                    false => part.enqueue_pack(stream, 0, part.len(), address),
                    true => part.enqueue_unpack(stream, 0, part.len(), address),
                }
            }?;
            Way::OnDevice.count(part.len());
            address = address.wrapping_add(part.len());
        }
        Ok(())
    }

    /// Finds this rank's tasks, and maps the buffers that they use. Gives nothing if it cannot.
    fn map(&mut self) -> Option<()> {
        let (me, gpu, cards) = (self.schedule.team.rank, self.gpu(), &self.cards);
        cards.iter().all(|card| card.len == self.plan.agreed_len).then_some(())?;
        let worker = |card: &Card| cards.iter().take_while(|other| other.gpu != card.gpu).count() as u32;
        if worker(&cards[me as usize]) != me {
            return Some(());
        }
        self.tasks = self.plan.tasks(&Vec::from_iter(cards.iter().map(worker)), me);
        self.addresses = vec![[std::ptr::null_mut(); 2]; cards.len()];
        self.addresses[me as usize] = self.sides.each_ref().map(|side| side.address);
        for task in &self.tasks {
            for place in task.operands.iter().chain(&task.results) {
                let (card, index) = (&cards[place.rank as usize], usize::from(place.is_output));
                // The ranks of a wrong program may differ in their roots or their blocks.
                (place.offset + task.len <= card.lens[index]).then_some(())?;
                let address = &mut self.addresses[place.rank as usize][index];
                if address.is_null() {
                    let mapping = gpu.import(&card.exports[index]).ok()?;
                    *address = mapping.address();
                    self.mappings.push(mapping);
                }
            }
        }
        Some(())
    }

    fn start_tasks(&self) -> Result {
        let stream = self.stream.as_ref().expect("it has made an offer");
        let address =
            |it: &Place| self.addresses[it.rank as usize][usize::from(it.is_output)].wrapping_add(it.offset);
        for Task { operands, fold, results, len } in &self.tasks {
            let operands = Vec::from_iter(operands.iter().map(|place| address(place).cast_const()));
            let results = Vec::from_iter(results.iter().map(address));
            // SAFETY: each place has been seen to lie within its side, whose rank keeps it until the next vote. The plan keeps
            // results equal to operands or apart.
            unsafe {
                match (&operands[..], &results[..], &self.schedule.reducer) {
                    (&[from], &[to], _) if from == to => {}
                    (&[from], &[to], _) => stream.copy(to, from, *len)?,
                    (_, _, Some(Reducer { combiner: Combiner::Kernel(kernel), map, .. })) => kernel
                        .apply_on(stream, &operands, *fold == Fold::Prefix, &results, len / map.size())?,
                    _ => unreachable!("only a predefined operation has been voted for"),
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, result: Result) {
        self.error = self.error.take().or(result.err());
    }

    /// A message that does not fit a vote is the data of a rank that has cast none.
    fn explain(&self, error: Error) -> Error {
        match (self.stage, error.class()) {
            (Stage::RootVote | Stage::Vote, class @ (Class::Truncate | Class::Count))
                if self.plan.vote.parts.is_empty() =>
            {
                Error::new(
                    class,
                    format_args!("this rank has {} bytes, but another has fewer", self.plan.agreed_len),
                )
            }
            _ => error,
        }
    }

    /// The call's result, given that of its last plan.
    fn result(&mut self, result: Result) -> Result {
        self.error.take().map_or(result, Err)
    }

    /// Binds the next of its plans, with no buffers yet.
    fn bind(&mut self, plan: &Rc<Plan>) -> Schedule {
        let (Schedule { team, tag, .. }, stamp) = (&self.schedule, self.next_stamp);
        self.next_stamp.number = stamp.number.wrapping_add(STAMPS_BETWEEN_PLANS);
        Schedule {
            plan: plan.clone(),
            team: team.clone(),
            tag: *tag,
            stamp: Cell::new(stamp),
            exact: true,
            flow: Flow::Even,
            send: Areas::new(),
            receive: Areas::new(),
            reducer: None,
        }
    }

    /// Casts this rank's vote on where the buffers lie, in one of the two plans for that.
    fn first_vote(&mut self, plan: Rc<Plan>) -> Schedule {
        let hash = self.survey().map(|gpu| FxBuildHasher.hash_one(gpu.uuid()) as i64);
        *self.votes = hash.map_or([1, 0, 0], |hash| [0, hash, !hash]);
        self.bind_to_votes(&plan)
    }

    fn vote(&mut self, objection: i64) -> Schedule {
        self.votes[0] = objection;
        self.bind_to_votes(&self.plan.vote.clone())
    }

    fn bind_to_votes(&mut self, plan: &Rc<Plan>) -> Schedule {
        let receive = area(&mut self.votes[..]);
        let address = receive[0].contiguous().expect("it is the host's");
        let kernel = Operation::Max.kernel_of(Predefined::Int64T).expect("integers have a maximum");
        let (combiner, map) = (Combiner::Kernel(kernel), TypeMap::predefined(Predefined::Int64T));
        let reducer = Some(Reducer { combiner, map, send: address, receive: address });
        Schedule { receive, reducer, ..self.bind(plan) }
    }

    /// Ends a stage, and begins the next. Gives the plan of that, if it has one.
    fn next_stage(&mut self) -> ControlFlow<Halt, Option<Schedule>> {
        let (objection, me) = (self.votes[0], self.schedule.team.rank as usize);
        let (stage, schedule) = match self.stage {
            Stage::RootVote | Stage::Vote | Stage::Mapped if objection != 0 => return Break(Halt::Declined),
            Stage::RootVote => (Stage::Vote, Some(self.first_vote(self.plan.vote.clone()))),
            Stage::Vote if let Method::Messages(plan) = &self.plan.method => {
                return Break(Halt::Accepted(plan.clone()));
            }
            Stage::Vote => {
                self.cards = vec![Card::new_zeroed(); self.schedule.team.local.0.size() as usize];
                self.cards[me] = self.offer().unwrap_or_else(Card::new_zeroed);
                (Stage::CopyIn, None)
            }
            Stage::CopyIn => {
                self.cards[me].len *= usize::from(self.error.is_none());
                let Method::Mapped(exchange) = self.plan.method.clone() else {
                    unreachable!("it has made an offer")
                };
                let receive = area(&mut self.cards[..]);
                (Stage::Exchange, Some(Schedule { receive, ..self.bind(&exchange) }))
            }
            Stage::Exchange => {
                let objection = self.map().is_none().into();
                (Stage::Mapped, Some(self.vote(objection)))
            }
            Stage::Mapped => {
                self.note(self.start_tasks());
                (Stage::Work, None)
            }
            Stage::Work => {
                let objection = self.error.as_ref().map_or(0, |error| error.class() as i64 + 1);
                (Stage::Worked, Some(self.vote(objection)))
            }
            Stage::Worked if objection != 0 => {
                let message = format_args!("the collective has failed on the GPU of another rank");
                return Break(Halt::Ended(
                    self.result(Err(Error::new(Class::ALL[objection as usize - 1], message))),
                ));
            }
            Stage::Worked => {
                if self.schedule.reducer.is_some() { Way::ReducedOnDevice } else { Way::Mapped }
                    .count(self.cards[me].lens[1]);
                self.note(self.bounce(true));
                (Stage::CopyOut, None)
            }
            Stage::CopyOut | Stage::LastPlan | Stage::Leaving => {
                return Break(Halt::Ended(self.result(Ok(()))));
            }
        };
        self.stage = stage;
        Continue(schedule)
    }
}

/// Values as a plan's one area. Their call keeps them, and leaves them alone, until the plan has ended.
fn area<T: IntoBytes + FromBytes>(values: &mut [T]) -> Areas {
    let bytes = values.as_mut_bytes();
    // SAFETY: as said.
    [unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }].into()
}

impl GpuWork {
    /// Waits until the GPU has done the work of the collectives in a context.
    pub fn finish_work_in(&self, context: Context) {
        let calls = self.calls.iter().filter(|(_, call)| call.schedule.team.local.1.in_shard(0) == context);
        // They fail anyway.
        calls.flat_map(|(_, call)| &call.stream).for_each(|stream| _ = stream.wait());
    }

    /// The run that an operation waits for, if it is such a collective.
    pub fn run_of(&self, op: OpId) -> Option<OpId> {
        self.calls.iter().find(|(id, _)| *id == op)?.1.run
    }
}

impl<T: Transport> Engine<T> {
    /// Starts a collective with a vote on whether all its buffers lie on GPUs.
    #[inline(never)]
    pub(crate) fn start_with_vote(
        &mut self,
        schedule: &Schedule,
        plan: &Rc<GpuPlan>,
        patience: Patience,
    ) -> Started {
        let mut call = Call {
            // A rank may leave a collective at any step if another dies, and then nobody may still have its buffers mapped.
            may_map: !self.transport.is_fault_tolerant(),
            stage: if plan.root_vote.is_some() { Stage::RootVote } else { Stage::Vote },
            run: None,
            stream: None,
            schedule: schedule.clone(),
            plan: plan.clone(),
            next_stamp: schedule.take_stamp(),
            votes: Box::default(),
            cards: Vec::new(),
            sides: Default::default(),
            tasks: Vec::new(),
            addresses: Vec::new(),
            mappings: Vec::new(),
            scratch: None,
            error: None,
        };
        let vote = call.first_vote(plan.root_vote.as_ref().unwrap_or(&plan.vote).clone());
        match self.advance_call(&mut call, Some(vote), patience) {
            Halt::Ended(result) => Started::Done(result),
            Halt::Declined if call.error.is_none() => self.start_ordinary(&mut call, patience),
            halt => {
                let op = self.begin(Work::Run(None), 1);
                self.keep_call(op, call, halt);
                Started::Pending(op)
            }
        }
    }

    fn start_ordinary(&mut self, call: &mut Call, patience: Patience) -> Started {
        (call.stage, call.stream, call.sides, call.mappings) =
            (Stage::LastPlan, None, Default::default(), Vec::new());
        call.schedule.stamp.set(call.next_stamp);
        self.start_plan(&call.schedule, patience)
    }

    fn start_by_messages(&mut self, call: &mut Call, plan: Rc<Plan>) -> Started {
        let (gpu, len) = (call.gpu(), plan.scratch);
        call.schedule.plan = plan;
        call.scratch = call.schedule.reducer.as_ref().and_then(|_| gpu.memory(len).ok());
        // Without room on the GPU, this rank runs the same plan on host copies.
        let Some(block) = &call.scratch else { return self.start_ordinary(call, Patience::Once) };
        call.stage = Stage::LastPlan;
        // SAFETY: the call keeps the block until the run has ended.
        let scratch = unsafe { Scratch::on_gpu(gpu, block, len) };
        self.start_run(&call.schedule, call.next_stamp, Ok(scratch), None, Patience::Once)
    }

    /// Starts the plan of the present stage, if one is given, and goes through the stages until one must wait.
    fn advance_call(&mut self, call: &mut Call, mut schedule: Option<Schedule>, patience: Patience) -> Halt {
        loop {
            let started = schedule.map(|schedule| self.start_plan(&schedule, patience));
            let result = match started.or(call.run.take().map(Started::Pending)) {
                None => Ok(()),
                Some(Started::Done(result)) => result,
                Some(Started::Pending(run)) => match self.finish(run) {
                    Some(outcome) => outcome.error.map_or(Ok(()), Err),
                    None => {
                        call.run = Some(run);
                        return Halt::Waiting;
                    }
                },
            };
            let closure = self.closure_for(call.schedule.team.local.1, Some(call.schedule.tag));
            if let (Stage::Mapped | Stage::Worked, Some(closure)) = (call.stage, closure) {
                // A worker may have counted this rank's vote, and be using its buffers.
                call.note(Err(closure.error()));
                (call.stage, call.run) = (Stage::Leaving, Some(self.await_closure(&call.schedule.team)));
                return Halt::Waiting;
            }
            if let Err(error) = result {
                return Halt::Ended(call.result(Err(call.explain(error))));
            }
            match call.stream.as_ref().map_or(Ok(true), Stream::is_done) {
                Ok(false) => return Halt::Waiting,
                is_done => call.note(is_done.map(drop)),
            }
            match call.next_stage() {
                Continue(next) => schedule = next,
                Break(halt) => return halt,
            }
        }
    }

    /// Deals with a call that has come to a halt, and has an operation.
    fn keep_call(&mut self, op: OpId, mut call: Call, halt: Halt) {
        let started = match halt {
            Halt::Ended(result) => Some(Started::Done(result)),
            Halt::Declined => Some(self.start_ordinary(&mut call, Patience::Once)),
            Halt::Accepted(plan) => Some(self.start_by_messages(&mut call, plan)),
            Halt::Waiting => None,
        };
        match started {
            Some(Started::Done(result)) => return self.leave_tail(op, call.result(result).err()),
            Some(Started::Pending(run)) => call.run = Some(run),
            None => {}
        }
        self.gpu.calls.push((op, call));
        self.gpu.is_polled = true;
    }

    /// Returns whether a GPU is at work, or any call has gone on.
    pub(super) fn poll_calls(&mut self) -> bool {
        let mut moved = false;
        for place in (0..self.gpu.calls.len()).rev() {
            if self.gpu.calls[place].1.run.is_none_or(|run| self.is_done(run)) {
                let (op, mut call) = self.gpu.calls.swap_remove(place);
                let halt = self.advance_call(&mut call, None, Patience::Once);
                self.keep_call(op, call, halt);
                moved = true;
            }
        }
        moved
    }
}
