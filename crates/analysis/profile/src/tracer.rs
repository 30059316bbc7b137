//! From records to what a timeline shows: calls on lanes, and arrows between them.

use std::io;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tutti_journal::routine::{Name, Row};
use tutti_journal::{
    At, Completion, End, Handle, Message, OpId, Outcome, Process, Processes, Record, Root, Routine, Tool,
    Totals, Unpaired,
};

use crate::timeline::TimelineBuilder;
use crate::{Timeline, Trace};

/// The least length of a call. A viewer nests calls and the ends of arrows by their times, and a simulated rank may make
/// many at one instant. So each gets a moment that lies in no other, and the next that takes time makes up for that.
const LEAST: u64 = 2;

/// Failed polls with at most this between them are shown as one.
const POLL_GAP: u64 = 10_000;

/// What is known of a call beside its function and time.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text")]
    on: Option<Rc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dest: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    root: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    received_bytes: u64,
    /// If it stands for several polls: how many, and the time in them.
    #[serde(skip_serializing_if = "is_default")]
    polls: u64,
    #[serde(skip_serializing_if = "is_default")]
    polling_ns: u64,
    /// Its rank has ended in it.
    #[serde(skip_serializing_if = "is_default")]
    unfinished: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn as_text<S: serde::Serializer>(text: &Option<Rc<str>>, serializer: S) -> Result<S::Ok, S::Error> {
    text.as_deref().serialize(serializer)
}

#[derive(Clone)]
pub struct Call {
    pub lane: u32,
    pub routine: Routine,
    pub start: u64,
    pub end: u64,
    /// Whether a callback has made it, within another.
    pub is_nested: bool,
    pub details: Details,
}

impl Call {
    /// How much of its length was spent in MPI.
    pub fn busy(&self) -> u64 {
        if self.details.polls > 0 { self.details.polling_ns } else { self.end - self.start }
    }

    fn absorb(&mut self, poll: &Self) {
        self.details.polling_ns = self.busy() + poll.busy();
        self.details.polls = self.details.polls.max(1) + 1;
        self.end = poll.end;
    }
}

/// A moment within a call.
#[derive(Clone, Copy)]
pub struct Point {
    pub lane: u32,
    pub time: u64,
}

/// From the call that started a send to the call that completed its receive.
#[derive(Clone, Copy)]
pub struct Arrow {
    pub from: Point,
    pub to: Point,
    pub tag: u32,
    pub bytes: u64,
}

/// What takes calls and arrows. A lane's outermost calls come in order.
pub trait View {
    /// The next lane, which is one thread's. They count from 0.
    fn lane(&mut self, process: &Process, thread: u32);
    fn call(&mut self, call: &Call);
    fn arrow(&mut self, arrow: &Arrow);
    /// Nothing more may come for a while.
    fn flush(&mut self) {}
}

struct Views {
    trace: Option<Trace>,
    timeline: Option<TimelineBuilder>,
}

impl Views {
    fn each(&mut self, mut visit: impl FnMut(&mut dyn View)) {
        self.trace.iter_mut().for_each(|view| visit(view));
        self.timeline.iter_mut().for_each(|view| visit(view));
    }

    fn show(&mut self, calls: impl IntoIterator<Item = Call>) {
        calls.into_iter().for_each(|call| self.each(|view| view.call(&call)));
    }
}

struct Lane {
    process: usize,
    /// The calls that have begun, outermost first, each with whether it has done anything.
    open: Vec<(Call, bool)>,
    /// The polls that more may join.
    polls: Option<Call>,
    /// Nothing on this lane begins or ends before this.
    cursor: u64,
    /// The time of the last end of an arrow.
    marked: u64,
}

impl Lane {
    fn enter(&mut self, lane: u32, at: &At) {
        let (start, is_nested) = (at.time.max(self.cursor), self.active_call().is_some());
        self.cursor = start + LEAST;
        let call =
            Call { lane, routine: at.routine, start, end: start, is_nested, details: Details::default() };
        self.open.push((call, false));
    }

    /// The innermost call, which is noted as having done something.
    fn active_call(&mut self) -> Option<&mut Call> {
        let (call, has_acted) = self.open.last_mut()?;
        *has_acted = true;
        Some(call)
    }

    /// A moment for the end of an arrow, from `time` on. Perfetto would nest all those that share one.
    fn mark(&mut self, lane: u32, time: u64) -> Point {
        self.marked = time.max(self.marked + 1);
        self.cursor = self.cursor.max(self.marked + 1);
        Point { lane, time: self.marked }
    }

    fn leave(&mut self, time: u64, bytes: u64, views: &mut Views) {
        let Some((mut call, has_acted)) = self.open.pop() else { return };
        (call.end, call.details.bytes) = (time.max(self.cursor), bytes);
        self.cursor = call.end + if call.is_nested { LEAST } else { 0 };
        if has_acted || call.is_nested || !call.routine.is_poll() {
            return views.show(self.polls.take().into_iter().chain([call]));
        }
        match &mut self.polls {
            Some(run) if run.routine == call.routine && call.start - run.end <= POLL_GAP => run.absorb(&call),
            _ => views.show(self.polls.replace(call)),
        }
    }
}

/// The tool that feeds a [`Trace`], makes a [`Timeline`], or both.
pub struct Tracer {
    views: Views,
    lanes: Vec<Lane>,
    /// By process and thread.
    lane_numbers: FxHashMap<(usize, u32), u32>,
    /// When each process began, and its end as far as that is known.
    lifetimes: Vec<[u64; 2]>,
    is_simulated: bool,
    names: FxHashMap<(usize, Handle), Rc<str>>,
    /// For each send and receive that is not paired yet, its end of the arrow if it has one.
    points: FxHashMap<(usize, OpId), Option<Point>>,
}

impl Tracer {
    /// An empty one.
    pub fn new(trace: Option<Trace>, makes_timeline: bool) -> Self {
        let (lanes, lane_numbers, lifetimes, names, points) = Default::default();
        let views = Views { trace, timeline: makes_timeline.then(TimelineBuilder::default) };
        Self { views, lanes, lane_numbers, lifetimes, is_simulated: false, names, points }
    }

    /// Adds the calls that never returned. Gives whether all of the trace is written, and the timeline.
    pub fn finish(mut self) -> (io::Result<()>, Option<Timeline>) {
        // A simulated rank's clock stands while it waits, but the job's has gone on.
        let last = self.lifetimes.iter().map(|[_, end]| *end).max().filter(|_| self.is_simulated);
        for lane in &mut self.lanes {
            while let Some(call) = lane.active_call() {
                call.details.unfinished = true;
                lane.leave(last.unwrap_or(self.lifetimes[lane.process][1]), 0, &mut self.views);
            }
            self.views.show(lane.polls.take());
        }
        (
            self.views.trace.map_or(Ok(()), Trace::finish),
            self.views.timeline.and_then(TimelineBuilder::finish),
        )
    }

    fn lane(&mut self, all: &Processes, process: usize, thread: u32) -> usize {
        *self.lane_numbers.entry((process, thread)).or_insert_with(|| {
            self.views.each(|view| view.lane(&all[process], thread));
            self.lanes.push(Lane { process, open: Vec::new(), polls: None, cursor: 0, marked: 0 });
            self.lanes.len() as u32 - 1
        }) as usize
    }

    /// Describes the call that starts an operation, and gives a moment at its start.
    fn start(
        &mut self,
        all: &Processes,
        (process, at, on): (usize, &At, Handle),
        describe: impl FnOnce(&mut Details),
    ) -> Option<Point> {
        let lane = self.lane(all, process, at.thread);
        let call = self.lanes[lane].active_call()?;
        if call.routine.row() != Row::Startall {
            call.details.on = self.names.get(&(process, on)).cloned();
            describe(&mut call.details);
        }
        Some(Point { lane: call.lane, time: call.start + 1 })
    }

    fn complete(&mut self, all: &Processes, process: usize, op: OpId, completion: &Completion) -> Option<()> {
        let lane = self.lane(all, process, completion.at.thread);
        let time = completion.at.time.max(self.lanes[lane].cursor) - 1;
        let call = self.lanes[lane].active_call()?;
        let Outcome::Received { source, tag, bytes } = completion.outcome else { return None };
        call.details.received_bytes += bytes;
        if call.routine.has(Name::Source) {
            call.details.source = Some(source);
            call.details.tag.get_or_insert(tag);
        }
        *self.points.get_mut(&(process, op))? = Some(self.lanes[lane].mark(lane as u32, time));
        Some(())
    }

    fn take_point(&mut self, end: &End) -> Option<Point> {
        self.points.remove(&(end.process, end.transfer.op)).flatten()
    }
}

impl Tool for Tracer {
    fn record(&mut self, all: &Processes, process: usize, record: &Record) {
        match record {
            Record::Hello { is_simulated, time, .. } => {
                self.is_simulated = *is_simulated;
                self.lifetimes.push([*time; 2]);
                self.lane(all, process, 0);
            }
            Record::Comm(handle, comm) => {
                let name = if comm.name.is_empty() { comm.to_string() } else { comm.name.clone() };
                self.names.insert((process, *handle), name.into());
            }
            Record::Freed(handle) => _ = self.names.remove(&(process, *handle)),
            Record::Enter(at) => {
                let lane = self.lane(all, process, at.thread);
                self.lanes[lane].enter(lane as u32, at);
            }
            Record::Leave { thread, time, bytes } => {
                let lane = self.lane(all, process, *thread);
                self.lanes[lane].leave(*time, *bytes, &mut self.views);
            }
            Record::Send(send) => {
                let describe = |it: &mut Details| (it.dest, it.tag) = (send.peer, send.tag);
                let point = self.start(all, (process, &send.at, send.comm), describe);
                let point = point.map(|Point { lane, time }| self.lanes[lane as usize].mark(lane, time));
                self.points.insert((process, send.op), point);
            }
            Record::Receive(receive) => {
                let describe =
                    |it: &mut Details| (it.source, it.tag) = (receive.peer, it.tag.or(receive.tag));
                self.start(all, (process, &receive.at, receive.comm), describe);
                self.points.insert((process, receive.op), None);
            }
            Record::Collective(collective) => {
                let root = if let Some(Root::Rank(root)) = collective.root { Some(root) } else { None };
                self.start(all, (process, &collective.at, collective.comm), |it| it.root = root);
            }
            Record::Access(access) => {
                self.start(all, (process, &access.at, access.window), |it| it.target = Some(access.rank));
            }
            Record::Completed(op, completion) => _ = self.complete(all, process, *op, completion),
            _ => {}
        }
    }

    fn message(&mut self, _: &Processes, Message { send, receive }: &Message) {
        if let (Some(from), Some(to)) = (self.take_point(send), self.take_point(receive)) {
            let (tag, bytes) = (send.transfer.tag.unwrap_or(0), send.transfer.data.bytes);
            self.views.each(|view| view.arrow(&Arrow { from, to, tag, bytes }));
        }
    }

    fn unpaired(&mut self, _: &Processes, end: &End, _: Unpaired) {
        self.take_point(end);
    }

    fn ended(&mut self, _: &Processes, process: usize, totals: &Totals) {
        let [start, end] = &mut self.lifetimes[process];
        *end = *start + totals.nanoseconds;
    }

    fn caught_up(&mut self) {
        self.views.each(|view| view.flush());
    }
}
