//! From timings to the model.
//!
//! The network gives a message the time that it takes alone. Part of that is spent on the link, one message after the
//! other, and the rest is a wait, side by side. The cores' costs give the times of exchanges and streams.

use tutti_sim_protocol::{Costs, MemoryCost, Overhead, PathCosts, Segment};

use super::measure::{EAGER, Memory, Messages, Timing};

/// The bytes that the model adds to each message.
const ENVELOPE: f64 = 16.0;

/// A new step of a factor begins where it has changed by this ratio.
const STEP: f64 = 1.04;

/// The factors reach up to this size, since SimGrid reads a bound as an `int`. Beyond the longest measured message, times grow in proportion.
const LARGEST: f64 = 2e9;

/// Crossing messages that take longer by this ratio than one alone are held up by their cores.
const CPU_BOUND: f64 = 1.1;

/// The least and the most of a message's time that is spent on the link.
const ON_LINK: (f64, f64) = (0.001, 0.99);

/// Above this length, no receive takes the fast path that a wildcard or a request would miss.
const FAST_PATH: f64 = 8192.0;

/// A simulated rank that has been woken finds its caches cold, and so takes up to this many seconds from one call to the
/// next. A real one takes next to none.
const CPU_THRESHOLD: f64 = 4e-7;

/// What is known of the way between two ranks.
pub struct Measured {
    pub messages: Messages,
    pub first: Vec<First>,
}

/// The seconds by which a pair's first messages are slower, in each [`Pattern`](super::measure::Pattern).
pub struct First {
    pub bytes: usize,
    pub alone: f64,
    pub crossing: f64,
    pub streamed: f64,
}

/// The seconds of an exchange of each size, while so many ranks of a host exchange in pairs.
pub struct Crowd {
    pub ranks: usize,
    pub exchanges: Vec<f64>,
}

/// Bounds on the size, each with the factor above it.
pub type Factors = Vec<(u64, f64)>;

pub struct Link {
    pub latency: f64,
    pub bandwidth: f64,
    pub latency_factors: Factors,
    pub bandwidth_factors: Factors,
}

pub struct Fit {
    /// A host's memory.
    pub within: Link,
    /// From host to host.
    pub between: Option<Link>,
    pub costs: Costs,
}

/// Straight lines through the points. The last goes on in proportion to the size if it `grows`, and else level.
fn lines(points: impl Iterator<Item = (usize, f64)>, grows: bool) -> Overhead {
    let mut points: Vec<_> = points.map(|(bytes, seconds)| (bytes as f64, seconds)).collect();
    let ((_, first), (bytes, last)) = (points[0], points[points.len() - 1]);
    points.insert(0, (0.0, first));
    points.push((2.0 * bytes, if grows { 2.0 * last } else { last }));
    let segment = |&[(above, from), (end, to)]: &[(f64, f64); 2]| {
        // Between sizes that differ by a byte, the protocol changes.
        let slope = if end - above > 1.0 { (to - from) / (end - above) } else { 0.0 };
        Segment { above, seconds: to - slope * end, seconds_per_byte: slope }
    };
    let mut segments: Vec<_> = points.windows(2).map(|pair| segment(&[pair[0], pair[1]])).collect();
    segments.dedup_by_key(|it| (it.seconds, it.seconds_per_byte));
    Overhead(segments)
}

/// Steps that follow a function of a transfer's size.
fn steps(factor: impl Fn(f64) -> f64) -> Factors {
    let (mut steps, mut bound, mut size) = (Vec::new(), 0, ENVELOPE);
    let (mut least, mut most) = (factor(size), factor(size));
    let last_eager = EAGER as f64 + ENVELOPE;
    while size < LARGEST {
        let next = (size * 1.01).ceil().min(if size < last_eager { last_eager } else { LARGEST });
        let value = factor(next);
        if most.max(value) / least.min(value) > STEP {
            steps.push((bound, least.midpoint(most)));
            (bound, least, most) = (size as u64, value, value);
        }
        (size, least, most) = (next, least.min(value), most.max(value));
    }
    steps.push((bound, least.midpoint(most)));
    steps
}

impl Timing {
    /// Whether its sender sets the pace of a stream, and not the link.
    fn is_sender_bound(&self) -> bool {
        self.sending > self.streamed / 2.0 || self.streamed > self.alone
    }

    /// What it costs the sender, the receiver, and the sender in a stream.
    fn cpu_costs(&self) -> [f64; 3] {
        if self.bytes > EAGER {
            // Both cores work until its end, so their parts cannot be told apart.
            let half = self.crossing / 2.0;
            return [half, half, half.min(self.streamed)];
        }
        let (send, stream) =
            if self.is_sender_bound() { (self.early, self.streamed) } else { (self.sending, self.sending) };
        let send = send.min(self.crossing);
        let most = if self.crossing > CPU_BOUND * self.alone { self.alone } else { send };
        [send, (self.crossing - send).min(most), stream]
    }
}

/// The rate of the fastest stream of long messages. Short ones may pass a shaper in a burst.
fn bandwidth(timings: &[Timing]) -> f64 {
    let long = timings.iter().filter(|it| it.bytes >= EAGER / 2);
    long.map(|it| (it.bytes as f64 + ENVELOPE) / it.streamed).fold(0.0, f64::max)
}

/// The link on which each size spends the time that `on_link` gives, and the costs that go with it.
fn fit_path(measured: &Measured, on_link: impl Fn(usize, &Timing) -> f64) -> (Link, PathCosts) {
    let Measured { messages: Messages { timings, extras: [wildcard, request, _] }, first } = measured;
    let curve = |of: &dyn Fn(usize, &Timing) -> f64| {
        lines(timings.iter().enumerate().map(|(index, it)| (it.bytes, of(index, it))), true)
    };
    let on_link = |index, it: &Timing| {
        on_link(index, it).min(it.streamed).clamp(ON_LINK.0 * it.alone, ON_LINK.1 * it.alone)
    };
    let (busy, wait) = (curve(&on_link), curve(&|index, it| it.alone - on_link(index, it)));
    let (latency, bandwidth, payload) =
        (wait.at(0), bandwidth(timings), |size: f64| (size - ENVELOPE) as usize);
    let link = Link {
        latency,
        bandwidth,
        latency_factors: steps(|size| wait.at(payload(size)) / latency),
        bandwidth_factors: steps(|size| size / busy.at(payload(size)) / bandwidth),
    };
    let of_first = |of: fn(&First) -> f64| lines(first.iter().map(|it| (it.bytes, of(it))), false);
    let if_fast = |seconds| {
        let segment = |above, seconds| Segment { above, seconds, seconds_per_byte: 0.0 };
        Overhead(vec![segment(0.0, seconds), segment(FAST_PATH, 0.0)])
    };
    let costs = PathCosts {
        send: curve(&|_, it| it.cpu_costs()[0]),
        receive: curve(&|_, it| it.cpu_costs()[1]),
        // What the link does not explain of a stream's pace is the cores' doing.
        stream: curve(&|index, it| {
            let is_paced = it.bytes > EAGER || on_link(index, it) >= it.streamed;
            if is_paced { it.cpu_costs()[2] } else { it.streamed }
        }),
        // The send of a long message ends with its transfer, which so sets the pace of a stream.
        stream_saving: curve(&|_, it| if it.bytes > EAGER { (it.alone - it.streamed).max(0.0) } else { 0.0 }),
        wildcard: if_fast(*wildcard),
        request: if_fast(*request),
        first_delay: of_first(|it| it.alone),
        first_send: of_first(First::send),
        first_receive: of_first(|it| it.crossing - it.send()),
        first_stream: of_first(|it| it.streamed),
    };
    (link, costs)
}

impl First {
    /// The sender's part of what crossing messages cost.
    fn send(&self) -> f64 {
        if self.bytes > EAGER { self.crossing / 2.0 } else { self.alone.min(self.crossing) }
    }
}

/// `memory` is of one rank, and of a rank on each core.
pub fn fit(within: &Measured, crowd: &Crowd, between: Option<&Measured>, memory: &[Vec<Memory>; 2]) -> Fit {
    // Each further message in a host's memory holds up the others by its time on the link.
    let (memory_link, within_costs) =
        fit_path(within, |index, it| (crowd.exchanges[index] - it.alone) / (crowd.ranks - 1) as f64);
    let network = between.map(|between| {
        let rate = bandwidth(&between.messages.timings);
        fit_path(between, |_, it| {
            if it.is_sender_bound() { (it.bytes as f64 + ENVELOPE) / rate } else { it.streamed }
        })
    });
    let (network, between_costs) = network.unzip();
    let memory_cost = |kind: usize| {
        let [alone, shared] =
            memory.each_ref().map(|all| lines(all.iter().map(|it| (it.bytes, it.seconds[kind])), true));
        MemoryCost { alone, shared }
    };
    let collective = Segment { above: 0.0, seconds: within.messages.extras[2], seconds_per_byte: 0.0 };
    let costs = Costs {
        within: within_costs,
        between: between_costs.unwrap_or_default(),
        collective: Overhead(vec![collective]),
        copy: memory_cost(0),
        reduce: memory_cost(1),
        cpu_threshold: CPU_THRESHOLD,
        has_slots: false,
    };
    Fit { within: memory_link, between: network, costs }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measured(timing: impl Fn(usize) -> Timing) -> Measured {
        let sizes =
            (3..24).map(|power| 1 << power).flat_map(|it| [Some(it), (it == EAGER).then_some(it + 1)]);
        let first = vec![First { bytes: 16, alone: 0.0, crossing: 0.0, streamed: 0.0 }];
        Measured {
            messages: Messages { timings: sizes.flatten().map(timing).collect(), extras: [0.0; 3] },
            first,
        }
    }

    /// A message's wait, and its time on the link.
    fn times(link: &Link, bytes: usize) -> (f64, f64) {
        let size = bytes as f64 + ENVELOPE;
        let factor = |steps: &Factors| steps.iter().rfind(|step| size > step.0 as f64).unwrap().1;
        (
            link.latency * factor(&link.latency_factors),
            size / (link.bandwidth * factor(&link.bandwidth_factors)),
        )
    }

    #[track_caller]
    fn assert_near(found: f64, wanted: f64) {
        assert!((found / wanted - 1.0).abs() < 0.03, "{found} is not {wanted}");
    }

    #[test]
    fn the_fit_gives_back_a_known_host_and_network() {
        let (copy, wire) = (|bytes| 1e-7 + bytes as f64 * 1e-10, |bytes| 1e-6 + bytes as f64 * 1e-9);
        // Sender and receiver each copy, and overlap by half.
        let within = measured(|bytes| {
            let it = copy(bytes);
            Timing { bytes, alone: 1.5 * it, crossing: 2.0 * it, early: it, streamed: it, sending: it }
        });
        let between = measured(|bytes| {
            let (it, alone) = (wire(bytes), 5e-6 + wire(bytes));
            let sending = if bytes > EAGER { alone } else { copy(bytes) };
            Timing { bytes, alone, crossing: alone, early: it, streamed: it, sending }
        });
        let exchanges = within.messages.timings.iter().map(|it| 3.0 * copy(it.bytes)).collect();
        let memory = [1e-9, 3e-9].map(|it| vec![Memory { bytes: 8, seconds: [it, 2.0 * it] }]);
        let Fit { within, between, costs } =
            fit(&within, &Crowd { ranks: 16, exchanges }, Some(&between), &memory);
        assert_near(between.as_ref().unwrap().bandwidth, 1e9);
        assert_near(costs.reduce.shared.at(800), 6e-7);
        for bytes in [8, 100, 3000, EAGER, 70_000, 5_000_000, 900_000_000] {
            let (wait, busy) = times(&within, bytes);
            assert_near(wait + busy, 1.5 * copy(bytes));
            assert_near(wait + 16.0 * busy, 3.0 * copy(bytes));
            assert_near(costs.within.send.at(bytes), copy(bytes));
            assert_near(costs.within.receive.at(bytes), copy(bytes));
            let (wait, busy) = times(between.as_ref().unwrap(), bytes);
            assert_near(wait + busy, 5e-6 + wire(bytes));
            assert_near(busy, wire(bytes));
        }
        assert_near(costs.between.send.at(3000), copy(3000));
    }
}
