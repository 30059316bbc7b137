//! `MPI_Dims_create`: the most nearly equal factors of a number.

use tutti_error::{Result, ensure};

/// No `int` has this many factors above 1.
const MAX_FACTORS: usize = 31;

/// Fills the zeros of `dims`, in falling order, so that the product is `nodes`. The largest and the smallest
/// of the new entries are as close as they can be; among equals, later entries are as large as they can be.
pub fn complete_dims(nodes: i32, dims: &mut [i32]) -> Result {
    ensure!(nodes > 0, Arg, "nnodes is {nodes}, but must be 1 or more");
    let mut rest = nodes;
    for (index, &len) in dims.iter().enumerate().filter(|(_, len)| **len != 0) {
        ensure!(len > 0, Dims, "dims[{index}] is {len}, but must be 0 or more");
        ensure!(
            rest % len == 0,
            Dims,
            "nnodes is {nodes}, but must be a multiple of the product of the given dims"
        );
        rest /= len;
    }
    let free = dims.iter().filter(|&&len| len == 0).count();
    ensure!(
        free > 0 || rest == 1,
        Dims,
        "nnodes is {nodes}, but dims has no 0 and a product of {}",
        nodes / rest
    );
    let mut factors = Search::run(rest as u32, free.min(MAX_FACTORS) as u32).into_iter().rev();
    for len in dims.iter_mut().filter(|len| **len == 0) {
        *len = factors.next().unwrap_or(1) as i32;
    }
    Ok(())
}

/// Tries rising sequences of factors, the greatest first, and skips those that cannot beat the best.
struct Search<'a> {
    /// Rising.
    divisors: &'a [u32],
    largest_prime: u32,
    chosen: Vec<u32>,
    best: Vec<u32>,
    best_spread: u32,
}

impl Search<'_> {
    fn run(number: u32, count: u32) -> Vec<u32> {
        let (ref divisors, largest_prime) = divisors_and_largest_prime(number);
        let mut search =
            Search { divisors, largest_prime, chosen: Vec::new(), best: Vec::new(), best_spread: number };
        search.extend(number, count);
        search.best
    }

    /// Adds `count` factors whose product is `rest`.
    fn extend(&mut self, rest: u32, count: u32) {
        let (smallest, latest) = (self.chosen.first().copied(), self.chosen.last().copied().unwrap_or(1));
        if count <= 1 {
            self.best_spread = rest - smallest.unwrap_or(rest);
            self.best = [&self.chosen[..], &[rest]].concat();
            return;
        }
        let end = self.divisors.partition_point(|factor| factor.saturating_pow(count) <= rest);
        let candidates = self.divisors[..end].iter().rev().take_while(|&&factor| factor >= latest);
        for &factor in candidates.filter(|&&factor| rest.is_multiple_of(factor)) {
            let ceiling = smallest.unwrap_or(factor) + self.best_spread - 1;
            if ceiling < self.largest_prime || ceiling.saturating_pow(count - 1) < rest / factor {
                break;
            }
            self.chosen.push(factor);
            self.extend(rest / factor, count - 1);
            self.chosen.pop();
        }
    }
}

fn divisors_and_largest_prime(mut number: u32) -> (Vec<u32>, u32) {
    let (mut divisors, mut prime) = (vec![1], 1);
    while number > 1 {
        prime = (prime + 1..=number.isqrt()).find(|&factor| number.is_multiple_of(factor)).unwrap_or(number);
        let known = divisors.len();
        while number.is_multiple_of(prime) {
            number /= prime;
            let start = divisors.len();
            divisors.extend_from_within(start - known..);
            divisors[start..].iter_mut().for_each(|divisor| *divisor *= prime);
        }
    }
    divisors.sort_unstable();
    (divisors, prime)
}
