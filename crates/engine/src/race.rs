//! Which way is faster for the long messages from one peer: through the transport, or by the kernel.
//!
//! That depends on the processor, the kernel, the size, and what the program does with the bytes. So a receiver with
//! little else in flight times its messages, and now and then lets the slower way try again.

use std::time::Duration;

use tutti_transport::{Peer, Transport};

use crate::wire::Packet;
use crate::{Engine, OpId};

/// The messages that each way gets in a trial. Only its best counts, since the first ones warm the caches.
const HEAT: u32 = 6;
/// The fewest messages between two trials. The first few trials each double that.
const STINT: u32 = 192;
const DOUBLINGS: u32 = 3;
/// Trials start only as a new epoch of this many nanoseconds begins. Two processes that answer each other then try a
/// way together, which matters because shuttles work only if both stream.
const EPOCH: u64 = 8 << 20;

/// With more transfers in flight, the time of one says little, and the race is a [relay](crate::relay).
const FEW: usize = 3;

/// How many classes of size there are, each twice as large as the last.
const CLASSES: usize = 10;
const FIRST_CLASS: usize = 32 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Way {
    /// The sender copies into the transport while the receiver copies out.
    #[default]
    Streamed,
    /// The kernel copies from buffer to buffer.
    Direct,
}

/// A way's best in a trial.
#[derive(Clone, Copy)]
struct Score {
    /// The nanoseconds that a message took, for each MiB.
    pace: u64,
    /// The nanoseconds until the next message, which include the cost of using the bytes where they were left.
    period: u64,
}

impl Default for Score {
    fn default() -> Self {
        Self { pace: u64::MAX, period: u64::MAX }
    }
}

/// The contest in one class of size. A trial is a streamed heat, and then a direct one.
#[derive(Clone, Copy, Default)]
pub struct Race {
    leader: Way,
    /// The messages since the last trial began.
    count: u32,
    doublings: u32,
    scores: [Score; 2],
    /// The last message's way, and when it began.
    last: Option<(Way, u64)>,
}

impl Race {
    pub fn wanted(&self) -> Way {
        match self.count / HEAT {
            0 => Way::Streamed,
            1 => Way::Direct,
            _ => self.leader,
        }
    }

    /// Counts a message, which may have gone another way than was wanted.
    pub fn record(&mut self, way: Way, since: u64, pace: u64) {
        let (last_way, last_since) = self.last.replace((way, since)).unwrap_or((way, 0));
        self.count = self.count.saturating_add(1);
        if self.count <= 2 * HEAT {
            let [best_pace, best_period] =
                [self.scores[way as usize].pace, self.scores[last_way as usize].period];
            self.scores[way as usize].pace = best_pace.min(pace);
            self.scores[last_way as usize].period = best_period.min(since.saturating_sub(last_since));
        }
        if self.count == 2 * HEAT {
            let [streamed, direct] = std::mem::take(&mut self.scores);
            // Where bytes go both ways, a far better pace shows in the period only once the peer has changed too.
            let slack = if direct.pace < streamed.pace / 3 * 2 { streamed.period / 16 } else { 0 };
            let wins = direct.pace < streamed.pace - streamed.pace / 16
                && direct.period < streamed.period.saturating_add(slack);
            self.leader = if wins { Way::Direct } else { Way::Streamed };
        } else if self.count >= STINT << self.doublings && since / EPOCH != last_since / EPOCH {
            (self.count, self.doublings) = (0, DOUBLINGS.min(self.doublings + 1));
        }
    }
}

/// Those of the messages from one peer, by class.
#[derive(Default)]
pub struct Races {
    laps: [Race; CLASSES],
    pub relays: [Race; CLASSES],
}

/// The message that is being timed.
pub struct Lap {
    receive: OpId,
    from: Peer,
    class: u32,
    /// Its bytes, less those that were sent before the clock started.
    timed: usize,
    way: Way,
    since: Duration,
}

pub fn class_of(len: usize) -> u32 {
    len.div_ceil(FIRST_CLASS).next_power_of_two().ilog2().min(CLASSES as u32 - 1)
}

pub fn pace(time: Duration, len: usize) -> u64 {
    ((time.as_nanos() << 20) / len as u128) as u64
}

impl<T: Transport> Engine<T> {
    pub(crate) fn is_busy(&self) -> bool {
        self.unfinished > FEW
    }

    /// Whether a message is long enough for a choice, and few transfers are in flight.
    pub(crate) fn may_race(&self, len: usize) -> bool {
        len > 2 * self.transport.policy().short && !self.is_busy()
    }

    /// Starts to time a message that a receive has matched, if it could come either way. Gives the way that it is
    /// to take, which is a free choice only if none of it has been `sent` yet.
    #[inline(never)]
    pub(crate) fn start_lap(&mut self, from: Peer, receive: OpId, len: usize, sent: usize) -> Way {
        let is_plain = self.op(receive).receive().sink.address().is_some();
        if !(is_plain && self.lap.is_none() && self.may_race(len) && self.transport.can_share_copies(from)) {
            return Way::Streamed;
        }
        let class = class_of(len);
        let wanted = self.race(from, class).wanted();
        if wanted == Way::Direct && len <= self.transport.eager_limit(from) && self.unfinished == 1 {
            self.reply(from, Packet::Invite { class });
        }
        let way = if sent == 0 { wanted } else { Way::Streamed };
        self.lap = Some(Lap { receive, from, class, timed: len - sent, way, since: self.transport.now() });
        way
    }

    /// As [`Self::settle`], for a receive that may be timed.
    pub(crate) fn settle_lap(&mut self, receive: OpId, amount: usize) {
        if self.op(receive).pending == amount
            && let Some(Lap { from, class, timed, way, since, .. }) =
                self.lap.take_if(|lap| lap.receive == receive)
        {
            let pace = pace(self.transport.now() - since, timed);
            self.race(from, class).record(way, since.as_nanos() as u64, pace);
        }
        self.settle(receive, amount);
    }

    fn race(&mut self, from: Peer, class: u32) -> &mut Race {
        &mut self.link(from).races.get_or_insert_default().laps[class as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 5,000 messages go directly, if each way has this pace and period in microseconds.
    fn direct(race: &mut Race, costs: [(u64, u64); 2]) -> usize {
        let ways = (0..5000).map(|_| {
            let (way, (last_way, since)) = (race.wanted(), race.last.unwrap_or_default());
            race.record(way, since + 1000 * costs[last_way as usize].1, costs[way as usize].0);
            way
        });
        ways.filter(|&way| way == Way::Direct).count()
    }

    #[test]
    fn the_faster_way_takes_nearly_all_messages_also_after_a_change() {
        let mut race = Race::default();
        for (costs, share) in [((150, 250), 0..50), ((60, 160), 4950..5001), ((99, 199), 0..50)] {
            direct(&mut race, [(100, 200), costs]);
            assert!(share.contains(&direct(&mut race, [(100, 200), costs])));
        }
    }

    #[test]
    fn a_way_that_slows_the_program_loses() {
        assert!(direct(&mut Race::default(), [(100, 200), (60, 220)]) < 200);
    }

    #[test]
    fn a_way_that_no_message_takes_loses() {
        let mut race = Race { leader: Way::Direct, ..Race::default() };
        (0..2 * HEAT).for_each(|turn| race.record(Way::Streamed, turn.into(), 1000));
        assert_eq!(race.leader, Way::Streamed);
    }

    #[test]
    fn classes_end_at_powers_of_two() {
        let lens = [1, 32 << 10, (32 << 10) + 1, 64 << 10, 1 << 20, 1 << 40];
        assert_eq!(lens.map(class_of), [0, 0, 1, 1, 5, 9]);
    }
}
