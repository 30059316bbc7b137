//! Following operations from their starts to their ends, through requests if they have any.

use std::ffi::c_int;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_datatype::Buffer;
use tutti_journal::routine::{Form, Name, Row};
use tutti_journal::{At, Collective, Completion, OpId, Outcome, Record};
use tutti_objects::Request;

use super::checksum::Checksum;
use super::{Arguments, RecordedCall, Recorder, collective, p2p, volume, window};
use crate::handle::Handle;
use crate::staged;

/// A send, receive or collective that a call has been found to describe.
pub struct Operation {
    /// Without its number, except for a claim.
    pub record: Record,
    /// The data that must stay as it is, if the checker is to see to that.
    pub sent: Vec<Buffer>,
}

impl Operation {
    /// The communicator and the datatypes that each start of a persistent one names.
    fn handles(&self) -> Vec<u32> {
        match &self.record {
            Record::Send(it) | Record::Receive(it) => vec![it.comm, it.data.datatype],
            Record::Collective(it) => {
                it.send.data().chain(it.receive.data()).map(|data| data.datatype).chain([it.comm]).collect()
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Started {
    op: OpId,
    is_receive: bool,
}

/// A request between a start and its completion.
struct Active {
    at: At,
    started: Vec<Started>,
    checksums: Vec<Checksum>,
    is_cancelling: bool,
}

struct Persistent {
    at: At,
    operations: Vec<Operation>,
    /// 0 unless it is partitioned.
    partitions: usize,
}

/// By their handles.
#[derive(Default)]
pub struct Requests {
    last_op: OpId,
    active: FxHashMap<u32, Active>,
    persistent: FxHashMap<u32, Rc<Persistent>>,
    /// The bytes of one start of each persistent request.
    bytes: FxHashMap<u32, u64>,
}

impl Requests {
    /// The bytes of a call that has succeeded.
    #[inline(always)]
    pub fn bytes_started(&mut self, args: &Arguments) -> u64 {
        if matches!(args.row(), Row::Start | Row::Startall) {
            let (name, count) = match args.row() {
                Row::Start => (Name::Request, 1),
                _ => (Name::ArrayOfRequests, args.int(Name::Count) as usize),
            };
            let requests = (0..count).filter_map(|index| args.element::<Handle<Request>>(name, index));
            return requests.filter_map(|request| self.bytes.get(&request.bits())).sum();
        }
        let bytes = p2p::bytes(args).or_else(|| window::bytes(args)).or_else(|| volume::bytes(args));
        if args.form() == Form::Persistent {
            self.bytes.extend(args.pointee::<Request>(Name::Request).zip(bytes));
            return 0;
        }
        bytes.unwrap_or(0)
    }

    pub fn forget_bytes(&mut self, args: &Arguments) {
        args.pointee::<Request>(Name::Request).inspect(|request| _ = self.bytes.remove(request));
    }

    /// The calls that started the requests that are still active.
    pub fn take_active(&mut self) -> impl Iterator<Item = At> {
        self.active.drain().map(|(_, active)| active.at)
    }

    /// Numbers an operation that ends with an active request.
    pub fn add_op(&mut self, request: u32) -> Option<OpId> {
        let op = self.next_op();
        self.active.get_mut(&request)?.started.push(Started { op, is_receive: false });
        Some(op)
    }

    pub fn next_op(&mut self) -> OpId {
        self.last_op += 1;
        self.last_op
    }
}

fn is_active(args: &Arguments, request: u32) -> bool {
    args.mpi.requests.borrow().get(request).is_some_and(|request| request.activity.is_some())
}

fn is_staged(args: &Arguments, request: u32) -> bool {
    args.mpi.requests.borrow().get(request).is_some_and(staged::is_staged)
}

fn outcome(Started { is_receive, .. }: Started, status: &abi::Status) -> Outcome {
    match (is_receive, status.source.try_into(), status.tag.try_into()) {
        _ if status.internal.cancelled() => Outcome::Withdrawn,
        (false, ..) => Outcome::Done,
        (true, Ok(source), Ok(tag)) => {
            Outcome::Received { source, tag, bytes: status.internal.bytes() as u64 }
        }
        (true, ..) => Outcome::Withdrawn,
    }
}

impl Recorder {
    pub(super) fn operations(&mut self, call: &mut RecordedCall) -> Vec<Operation> {
        let mut operations = self.transfers(call).unwrap_or_default();
        operations.extend(self.collective(call));
        operations
    }

    /// Records the start of an operation in a call.
    pub(super) fn begin(&mut self, operation: &Operation, now: At) -> Started {
        let mut record = operation.record.clone();
        let is_receive = matches!(record, Record::Receive(_) | Record::Claim { .. });
        let (op, at) = match &mut record {
            Record::Send(it) | Record::Receive(it) => (&mut it.op, &mut it.at),
            Record::Collective(it) => (&mut it.op, &mut it.at),
            Record::Claim { op, at, .. } => (op, at),
            _ => unreachable!("nothing else is an operation"),
        };
        if *op == 0 {
            *op = self.requests.next_op();
        }
        (at.thread, at.time) = (now.thread, now.time);
        let op = *op;
        self.output.write(&record);
        Started { op, is_receive }
    }

    fn end(&mut self, call: &mut RecordedCall, started: Started, outcome: Outcome, was_awaited: bool) {
        let at = At { time: call.end, ..self.output.locate(&mut call.at) };
        let completion = Completion { at, began: call.at.time, outcome, was_awaited };
        self.output.write(&Record::Completed(started.op, completion));
    }

    pub(super) fn before_requests(&mut self, call: &mut RecordedCall) {
        let (args, Some(request)) = (call.args, call.handles.first()) else { return };
        // A copy of an array section is the library's own, which this call may fill or free.
        if self.output.recording.check {
            for request in call.handles.iter().filter(|&&request| is_staged(&args, request)) {
                self.requests.active.entry(*request).and_modify(|active| active.checksums.clear());
            }
        }
        let Some(active) = self.requests.active.get_mut(request) else { return };
        let partitions = match args.row() {
            Row::Cancel => return active.is_cancelling = true,
            Row::Pready => vec![args.int(Name::Partition)..=args.int(Name::Partition)],
            Row::PreadyRange => vec![args.int(Name::PartitionLow)..=args.int(Name::PartitionHigh)],
            Row::PreadyList => {
                let listed = |index| args.element::<i32>(Name::ArrayOfPartitions, index).map(i64::from);
                (0..args.int(Name::Length).max(0) as usize).map_while(listed).map(|it| it..=it).collect()
            }
            _ => return,
        };
        // Once the call has run, another thread may complete the request.
        if let Some(Persistent { operations, partitions: count, .. }) =
            self.requests.persistent.get(request).map(Rc::as_ref)
            && let Some(data) = operations.first().and_then(|send| send.sent.first())
            && !is_staged(&args, *request)
        {
            let valid =
                partitions.iter().filter(|it| (0..*count as i64).contains(it.end()) && !it.is_empty());
            for (low, high) in valid.filter_map(|it| Some((usize::try_from(*it.start()).ok()?, *it.end()))) {
                let len = data.len() / count;
                let ready = data.slice(low * len, (high as usize + 1 - low) * len);
                active.checksums.push(Checksum::new(ready, self.output.locate(&mut call.at)));
            }
        }
    }

    pub(super) fn after_requests(&mut self, call: &mut RecordedCall, code: c_int) {
        let args = call.args;
        for started in std::mem::take(&mut call.started) {
            let outcome = match code {
                abi::MPI_SUCCESS | abi::MPI_ERR_TRUNCATE if started.is_receive => {
                    outcome(started, &call.status(0))
                }
                abi::MPI_SUCCESS | abi::MPI_ERR_TRUNCATE => Outcome::Done,
                // Its own counts were valid, so it has met another rank's.
                abi::MPI_ERR_COUNT if collective::moves_data(args.row()) => Outcome::Done,
                _ => Outcome::Withdrawn,
            };
            self.end(call, started, outcome, true);
        }
        match args.row() {
            Row::Start | Row::Startall => self.restart(call),
            Row::Wait | Row::Waitall | Row::Waitany | Row::Waitsome => self.complete(call, code),
            Row::Test | Row::Testall | Row::Testany | Row::Testsome => self.complete(call, code),
            _ if code != abi::MPI_SUCCESS => {}
            Row::RequestGetStatus | Row::RequestGetStatusAll => self.complete(call, code),
            Row::RequestGetStatusAny | Row::RequestGetStatusSome => self.complete(call, code),
            Row::RequestFree => self.abandon(call),
            _ if args.form() != Form::Blocking => self.add_request(call),
            _ => {}
        }
    }

    fn add_request(&mut self, call: &mut RecordedCall) {
        let Some(request) = call.args.pointee::<Request>(Name::Request) else { return };
        let (mut operations, at) = (self.operations(call), self.output.locate(&mut call.at));
        if call.args.form() == Form::Immediate {
            return self.activate(request, &operations, at, true);
        }
        operations.iter().flat_map(Operation::handles).for_each(|handle| self.output.hold(handle));
        // To make a persistent collective is a collective itself.
        for operation in &mut operations {
            if let Record::Collective(collective) = &mut operation.record {
                let made = Collective { written: Vec::new(), ..collective.clone() };
                let started =
                    self.begin(&Operation { record: Record::Collective(made), sent: Vec::new() }, at);
                self.end(call, started, Outcome::Done, true);
                collective.starts = Some(started.op);
            }
        }
        let partitions = call.args.int(Name::Partitions) as usize;
        self.requests.persistent.insert(request, Rc::new(Persistent { at, operations, partitions }));
    }

    fn activate(&mut self, request: u32, operations: &[Operation], at: At, is_ready: bool) {
        let started = operations.iter().map(|operation| self.begin(operation, at)).collect();
        let sent = operations.iter().flat_map(|operation| &operation.sent).filter(|_| is_ready);
        let checksums = sent.map(|data| Checksum::new(data.clone(), at)).collect();
        self.requests.active.insert(request, Active { at, started, checksums, is_cancelling: false });
    }

    fn restart(&mut self, call: &RecordedCall) {
        for &request in call.handles.iter().filter(|&&request| is_active(&call.args, request)) {
            if !self.requests.active.contains_key(&request)
                && let Some(persistent) = self.requests.persistent.get(&request).cloned()
            {
                let at = At { thread: call.at.thread, time: call.at.time, ..persistent.at };
                self.activate(request, &persistent.operations, at, persistent.partitions == 0);
            }
        }
    }

    fn complete(&mut self, call: &mut RecordedCall, code: c_int) {
        let args = call.args;
        let has_ended =
            |&request: &u32| self.requests.active.contains_key(&request) && !is_active(&args, request);
        // A call that fails has written its results only if the fault is a request's.
        if code != abi::MPI_SUCCESS && !call.handles.iter().any(has_ended) || args.found_nothing() {
            return;
        }
        let int = |name, index| args.element::<i32>(name, index).and_then(|it| usize::try_from(it).ok());
        let indices: Vec<usize> = if args.has(Name::Indx) {
            int(Name::Indx, 0).into_iter().collect()
        } else if args.has(Name::Outcount) {
            (0..int(Name::Outcount, 0).unwrap_or(0))
                .map_while(|place| int(Name::ArrayOfIndices, place))
                .collect()
        } else {
            (0..call.handles.len()).collect()
        };
        let was_awaited = matches!(args.row(), Row::Wait | Row::Waitall);
        for (place, index) in indices.into_iter().enumerate() {
            let request = call.handles[index];
            let Some(mut active) = self.requests.active.remove(&request) else { continue };
            active.checksums.drain(..).for_each(|checksum| checksum.check(&mut self.output, &mut call.at));
            for started in active.started.drain(..) {
                let outcome = outcome(started, &call.status(place));
                self.end(call, started, outcome, was_awaited && !active.is_cancelling);
            }
            // It has only been looked at.
            if is_active(&args, request) {
                self.requests.active.insert(request, active);
            }
        }
    }

    fn abandon(&mut self, call: &mut RecordedCall) {
        let Some(&request) = call.handles.first() else { return };
        if let Some(Active { started, is_cancelling, .. }) = self.requests.active.remove(&request) {
            let outcome = if is_cancelling { Outcome::Unknown } else { Outcome::Abandoned };
            started.into_iter().for_each(|started| self.end(call, started, outcome, false));
        }
        let Some(persistent) = self.requests.persistent.remove(&request) else { return };
        for operation in &persistent.operations {
            operation.handles().into_iter().for_each(|handle| self.output.release(handle));
            if let Record::Collective(Collective { starts: Some(maker), .. }) = &operation.record {
                self.output.write(&Record::Retired(*maker));
            }
        }
    }
}
