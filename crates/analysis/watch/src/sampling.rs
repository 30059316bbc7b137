//! When to watch, and which bytes. It costs far more than a call, and the processor has few watchpoints.

/// So many visits to a place are all watched.
const FIRST: u64 = 16;

/// Later, one in so many is. It is prime, so that it does not keep meeting the same step of a program's loop.
const PERIOD: u64 = 251;

/// Counts the visits to one place.
#[derive(Default)]
pub struct Visits(u64);

impl Visits {
    /// Counts one. If that is to be watched, gives how many have been before.
    pub fn next_round(&mut self) -> Option<usize> {
        let visit = self.0;
        self.0 += 1;
        match visit.checked_sub(FIRST) {
            None => Some(visit as usize),
            Some(later) => later.is_multiple_of(PERIOD).then_some((FIRST + later / PERIOD) as usize),
        }
    }
}

/// Deals a round's `slots` out to `count` objects, going on where the last round stopped. Each slot gets an object's
/// index, and the number of slots that this object has had.
pub fn deal(round: usize, slots: usize, count: usize) -> impl Iterator<Item = (usize, usize)> {
    (round * slots..(round + 1) * slots)
        .filter_map(move |slot| Some((slot.checked_rem(count)?, slot / count)))
}

/// The nth choice among `len` bytes: the first, the last, and then others that are spread evenly.
pub fn offset(nth: usize, len: u64) -> u64 {
    /// The fractional part of the golden ratio, in units of 2^-64.
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    match nth {
        0 => 0,
        1 => len - 1,
        _ => ((u128::from(GOLDEN.wrapping_mul(nth as u64)) * u128::from(len)) >> 64) as u64,
    }
}
