//! From timings to the flow model.
//!
//! The model splits a message's time into a wait, which messages spend side by side, and a time on the link, which
//! they spend one after the other. So the second is what a message adds to a stream, and the first is the rest.

use super::measure::{Timing, median};

/// The bytes that the model adds to each message.
const ENVELOPE: f64 = 16.0;

/// A new step of a factor begins where it has changed by this ratio.
const STEP: f64 = 1.06;

/// Long messages that cross each other and take longer by this ratio than one alone share their link.
const SHARED: f64 = 1.5;

/// The part of a message's time that its send call counts for at most. Noise would swamp a smaller rest.
const MOST_SENDING: f64 = 0.8;

pub struct Link {
    pub latency: f64,
    pub bandwidth: f64,
    /// Whether both directions share the bandwidth.
    pub is_shared: bool,
}

/// Bounds on the size, each with the factor above it.
pub type Factors = Vec<(u64, f64)>;

pub struct Fit {
    pub within: Link,
    /// From host to host.
    pub between: Option<Link>,
    pub latency_factors: Factors,
    pub bandwidth_factors: Factors,
}

/// One size's wait and time on the link.
struct Point {
    size: f64,
    wait: f64,
    busy: f64,
}

fn split(timings: &[Timing]) -> (Vec<Point>, bool) {
    let is_shared = median(timings.iter().rev().take(5).map(|it| it.crossing / it.alone).collect()) > SHARED;
    let point = |it: &Timing| {
        // A long stream may be cheaper than a few messages, since the kernel joins what has queued up.
        let added = it.streamed.max(it.sending.min(MOST_SENDING * it.alone));
        // On a shared link a crossing message adds that time too, and neither figure is the better.
        let busy = if is_shared { added.midpoint((it.crossing - it.alone).max(0.0)) } else { added };
        let busy = busy.min(0.99 * it.alone);
        Point { size: it.bytes as f64 + ENVELOPE, wait: it.alone - busy, busy }
    };
    (timings.iter().map(point).collect(), is_shared)
}

/// Steps that follow a quantity, which is drawn straight between the points, through `factor`.
fn steps(points: &[Point], quantity: fn(&Point) -> f64, factor: impl Fn(f64, f64) -> f64) -> Factors {
    let at = |size: f64| {
        let right = points.partition_point(|point| point.size < size).clamp(1, points.len() - 1);
        let (a, b) = (&points[right - 1], &points[right]);
        let part = ((size - a.size) / (b.size - a.size)).clamp(0.0, 1.0);
        factor(size, quantity(a) + part * (quantity(b) - quantity(a)))
    };
    let (mut steps, mut bound, mut size) = (Vec::new(), 0, ENVELOPE);
    let (mut least, mut most) = (at(size), at(size));
    while size < points[points.len() - 1].size {
        let next = (size * 1.01).ceil().min(points[points.len() - 1].size);
        let value = at(next);
        if most.max(value) / least.min(value) > STEP {
            steps.push((bound, least.midpoint(most)));
            (bound, least, most) = (size as u64, value, value);
        }
        (size, least, most) = (next, least.min(value), most.max(value));
    }
    steps.push((bound, least.midpoint(most)));
    steps
}

/// The model has one set of factors. They follow the network if there is one, and then the link within a host is
/// the one that is right for the median size under them.
pub fn fit(within: &[Timing], between: Option<&[Timing]>) -> Fit {
    let ((main, main_is_shared), (near, near_is_shared)) = (split(between.unwrap_or(within)), split(within));
    let latency = main[0].wait;
    let bandwidth = main.iter().map(|point| point.size / point.busy).fold(0.0, f64::max);
    let ratio = |quantity: fn(&Point) -> f64| {
        median(near.iter().zip(&main).map(|(a, b)| quantity(a) / quantity(b)).collect())
    };
    Fit {
        within: Link {
            latency: latency * ratio(|point| point.wait),
            bandwidth: bandwidth / ratio(|point| point.busy),
            is_shared: near_is_shared,
        },
        between: between.map(|_| Link { latency, bandwidth, is_shared: main_is_shared }),
        latency_factors: steps(&main, |point| point.wait, |_, wait| wait / latency),
        bandwidth_factors: steps(&main, |point| point.busy, |size, busy| size / busy / bandwidth),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_gives_back_the_times_of_a_known_network() {
        let (wait, busy) = (|bytes: f64| 5e-6 + bytes * 1e-11, |bytes: f64| 1e-6 + bytes * 1e-9);
        let timing = |power: u32| {
            let (bytes, size) = (1 << power, f64::from(1 << power));
            let alone = wait(size) + busy(size);
            Timing { bytes, alone, crossing: alone, streamed: busy(size), sending: 0.0 }
        };
        let fit = fit(&(2..24).map(timing).collect::<Vec<_>>(), None);
        assert!(!fit.within.is_shared);
        for bytes in [4.0, 100.0, 3000.0, 70_000.0, 5e6] {
            let size = bytes + ENVELOPE;
            let factor = |steps: &Factors| steps.iter().rfind(|step| size > step.0 as f64).unwrap().1;
            let time = fit.within.latency * factor(&fit.latency_factors)
                + size / (fit.within.bandwidth * factor(&fit.bandwidth_factors));
            assert!((time / (wait(bytes) + busy(bytes)) - 1.0).abs() < 0.04, "{bytes}: {time}");
        }
    }
}
