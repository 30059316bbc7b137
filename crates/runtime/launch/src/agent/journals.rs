//! Draining the journals of this host's ranks, and setting their clocks by the head's.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use tutti_journal::{Delivery, Drain, Recording, monotonic};

use crate::protocol::{HostId, Piece, RankId, Report, Stream};

/// How long to leave the rings alone when they were nearly empty,
const IDLE_PAUSE: Duration = Duration::from_millis(10);
/// and when one was not.
const BUSY_PAUSE: Duration = Duration::from_micros(500);

/// How often to ask for the head's time. The quickest answer counts.
const TIME_SAMPLES: u32 = 16;

pub(crate) struct Journals {
    recording: Recording,
    /// The time of the launch, by the head's clock and by this host's.
    launch: u64,
    zero: i64,
    answers: u32,
    quickest: u64,
    open: Vec<(RankId, Drain)>,
    /// The last pieces of those that have been closed.
    last: Vec<Piece>,
    due: Instant,
}

fn piece(from: RankId, drain: &mut Drain, is_last: bool) -> Option<Piece> {
    let (bytes, totals) = (drain.take(), is_last.then(|| drain.totals()));
    let delivery = Delivery { job: from.job, rank: from.rank, bytes, totals };
    let is_needed = is_last || !delivery.bytes.is_empty();
    is_needed.then(|| Piece { from, stream: Stream::Journal, bytes: delivery.frame() })
}

impl Journals {
    pub fn new((recording, launch): (Recording, u64)) -> Self {
        let (open, last) = Default::default();
        let due = Instant::now();
        Self { recording, launch, zero: launch as i64, answers: 0, quickest: u64::MAX, open, last, due }
    }

    /// The next request for the head's time, if there is one.
    pub fn ask_time(&self, host: HostId) -> Option<Report> {
        (self.answers < TIME_SAMPLES).then(|| Report::Time { host, asked: monotonic() })
    }

    /// The head's clock read `time` at some moment since ours read `asked`.
    pub fn learn_time(&mut self, asked: u64, time: u64) {
        let round_trip = monotonic() - asked;
        self.answers += 1;
        if round_trip < self.quickest {
            self.quickest = round_trip;
            self.zero = (asked + round_trip / 2) as i64 - (time - self.launch) as i64;
        }
    }

    /// A rank's wrapper may run several programs in turn, each with a journal of its own.
    pub fn open(&mut self, id: RankId, descriptor: OwnedFd) -> io::Result<()> {
        self.close(|open| open == id);
        self.open.push((id, Drain::new(descriptor, self.recording, self.zero)?));
        Ok(())
    }

    /// These ranks have ended.
    pub fn close(&mut self, which: impl Fn(RankId) -> bool) {
        let closed = self.open.extract_if(.., |(id, _)| which(*id));
        self.last.extend(closed.filter_map(|(id, mut drain)| piece(id, &mut drain, true)));
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.last.is_empty()
    }

    /// When to [`read`](Self::read).
    pub fn deadline(&self) -> Option<Instant> {
        if self.last.is_empty() { (!self.open.is_empty()).then_some(self.due) } else { Some(Instant::now()) }
    }

    /// What can go out now.
    pub fn read(&mut self) -> Vec<Piece> {
        let mut pieces = std::mem::take(&mut self.last);
        if self.deadline().is_some_and(|due| due <= Instant::now()) {
            pieces.extend(self.open.iter_mut().filter_map(|(id, drain)| piece(*id, drain, false)));
            let is_busy = pieces.iter().any(|piece| piece.bytes.len() > Drain::CAPACITY / 32);
            self.due = Instant::now() + if is_busy { BUSY_PAUSE } else { IDLE_PAUSE };
        }
        pieces
    }
}
