//! The page's timeline. A short job is there in full. Of a long one, the beginning and the end are, and between
//! them the shares of time.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::Serialize;
use tutti_journal::Process;

use crate::category::Category;
use crate::head_and_tail::HeadAndTail;
use crate::shares::{self, Shares};
use crate::tracer::{Arrow, Call, View};

/// How many calls and arrows are kept.
const EVENTS: usize = 160_000;

/// How many intervals all lanes have together.
const INTERVALS: usize = 1 << 18;

/// A share is one character, from `ZERO` for nothing to `ZERO + FULL`.
const ZERO: u8 = b'#';
const FULL: f64 = 90.0;

#[derive(Serialize)]
struct Lane {
    job: u32,
    rank: u32,
    thread: u32,
    host: String,
    /// For each, the function's number, the time since the last call's end, the length, and the place of its details.
    calls: Vec<[u64; 4]>,
    /// The number of the first interval in `shares`, which has a character for each category in each.
    first_interval: u64,
    shares: String,
}

/// What the page draws a timeline from.
#[derive(Serialize)]
pub struct Timeline {
    span: [u64; 2],
    /// The time in which calls and arrows are missing.
    gap: Option<[u64; 2]>,
    interval: u64,
    categories: [&'static str; Category::NAMES.len()],
    /// By their numbers: the name and the category.
    functions: BTreeMap<u16, (&'static str, usize)>,
    details: Vec<serde_json::Value>,
    /// In no order.
    lanes: Vec<Lane>,
    /// For each, the sender's lane, the time since the last arrow's start, the receiver's lane, the length, the tag
    /// and the bytes.
    arrows: Vec<(u32, i64, u32, i64, u32, u64)>,
}

enum Event {
    Call(Call),
    Arrow(Arrow),
}

/// A [`Timeline`] while the job runs.
pub struct TimelineBuilder {
    lanes: Vec<Lane>,
    events: HeadAndTail<Event>,
    shares: Shares,
}

impl Default for TimelineBuilder {
    fn default() -> Self {
        Self { lanes: Vec::new(), events: HeadAndTail::new(EVENTS), shares: Shares::new(INTERVALS) }
    }
}

impl View for TimelineBuilder {
    fn lane(&mut self, process: &Process, thread: u32) {
        let (job, rank, host) = (process.job, process.id.rank, process.host.clone());
        let (calls, first_interval, shares) = Default::default();
        self.lanes.push(Lane { job, rank, thread, host, calls, first_interval, shares });
        self.shares.lanes.push(shares::Lane::default());
    }

    fn call(&mut self, call: &Call) {
        if !call.is_nested {
            let span = [call.start, call.end];
            self.shares.add(call.lane as usize, Category::of(call.routine), span, call.busy());
            self.events.add(span, || Event::Call(call.clone()));
        }
    }

    fn arrow(&mut self, arrow: &Arrow) {
        let (from, to) = (arrow.from.time, arrow.to.time);
        self.events.add([from.min(to), from.max(to)], || Event::Arrow(*arrow));
    }
}

impl TimelineBuilder {
    /// `None` if there was no call.
    pub fn finish(self) -> Option<Timeline> {
        let Self { mut lanes, events, shares } = self;
        let (span, interval, (events, gap)) = (shares.span?, shares.interval_length(), events.finish());
        let (mut functions, mut details, mut arrows) = (BTreeMap::new(), IndexSet::new(), Vec::new());
        let (mut ends, mut last_start) = (vec![0; lanes.len()], 0);
        for event in events {
            match event {
                Event::Call(Call { lane, routine, start, end, details: its, .. }) => {
                    functions.insert(routine.0, (routine.name(), Category::of(routine) as usize));
                    let pause = start - std::mem::replace(&mut ends[lane as usize], end);
                    let place = details.insert_full(its).0 as u64;
                    lanes[lane as usize].calls.push([routine.0.into(), pause, end - start, place]);
                }
                Event::Arrow(Arrow { from, to, tag, bytes }) => {
                    let pause = from.time.wrapping_sub(std::mem::replace(&mut last_start, from.time)) as i64;
                    let length = to.time.wrapping_sub(from.time) as i64;
                    arrows.push((from.lane, pause, to.lane, length, tag, bytes));
                }
            }
        }
        for (lane, times) in lanes.iter_mut().zip(shares.lanes).filter(|_| gap.is_some()) {
            let character = |time: &f64| char::from(ZERO + (time / interval as f64 * FULL).round() as u8);
            lane.first_interval = times.first;
            lane.shares = times.intervals.iter().flatten().map(character).collect();
        }
        let details = details.iter().map(|it| serde_json::to_value(it).expect("it is a struct")).collect();
        Some(Timeline { span, gap, interval, categories: Category::NAMES, functions, details, lanes, arrows })
    }
}
