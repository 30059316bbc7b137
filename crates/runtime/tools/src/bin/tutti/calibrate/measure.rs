//! What each rank of a measuring job does. It is an ordinary MPI program, which loads the installed library.

use std::hint::black_box;
use std::thread::available_parallelism;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tutti_abi::MPI_ANY_SOURCE;
use tutti_error::{Result, error};
use tutti_sim_protocol::{BEFORE_STREAM, first_messages};
use tutti_tools::Location;

use super::mpi::Mpi;

/// The longest message that is sent without waiting for its receive.
pub const EAGER: usize = 64 << 10;

/// The longest that is measured, unless a shorter one already takes so many seconds.
const LONGEST: usize = 8 << 20;
const SLOW: f64 = 2e-3;

/// The shortest, with which the kinds of call are compared too.
const WORD: usize = 8;

/// A figure is the median of so many samples. Each is of another pass through all sizes, so that a disturbance spoils no
/// size for good, and takes at least so many seconds.
const PASSES: usize = 9;
const SAMPLE: f64 = 5e-4;

/// No further pass begins after so many seconds.
pub const PATIENCE: f64 = 5.0;

/// The lengths of a burst that ends with the first message of a stream, and of a longer one.
const BURSTS: [u32; 2] = [BEFORE_STREAM + 1, 12];

/// What a job measures, and rank 0 prints.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// A [`Host`] for each rank.
    Hosts,
    /// The [`Messages`] between two ranks.
    Messages,
    /// For each of these lengths, the seconds of an exchange while all ranks do so in pairs.
    Exchanges(Vec<usize>),
    /// The [`Memory`] of each size, while all ranks work.
    Memory,
    /// By how many seconds the first messages of a length between two ranks are slower than later ones, all together.
    First(Pattern, usize),
}

/// How messages follow each other.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Pattern {
    /// Each answers the last.
    Alone,
    /// Each has another going the other way.
    Crossing,
    /// All go one way.
    Streamed,
}

#[derive(Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub cores: usize,
    /// In flop/s.
    pub speed: f64,
}

/// All in seconds.
#[derive(Serialize, Deserialize)]
pub struct Messages {
    pub timings: Vec<Timing>,
    /// What a wildcard adds to a receive, what a request does, and what a collective adds to its message.
    pub extras: [f64; 3],
}

/// The seconds that each message of one size takes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    pub bytes: usize,
    /// Half of a round trip.
    pub alone: f64,
    /// With another going the other way.
    pub crossing: f64,
    /// What it adds to the start of a burst.
    pub early: f64,
    /// What it adds to a stream.
    pub streamed: f64,
    /// In the sender's call, when it is alone.
    pub sending: f64,
}

/// The seconds of a copy and of a sum of doubles.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    pub bytes: usize,
    pub seconds: [f64; 2],
}

/// Powers of two, the sizes halfway between the larger ones, and the first that is not eager.
fn sizes() -> Vec<usize> {
    let powers = (WORD.ilog2()..=LONGEST.ilog2()).map(|power| 1 << power);
    let halves = powers.clone().filter(|size| (512..LONGEST).contains(size)).map(|size| size + size / 2);
    let mut sizes: Vec<usize> = powers.chain(halves).chain([EAGER + 1]).collect();
    sizes.sort_unstable();
    sizes
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    // Of two in the middle it is the lower, since a disturbance only adds.
    values[(values.len() - 1) / 2]
}

/// A rank with its partner, and the buffers of their messages.
struct Pair<'a> {
    mpi: &'a Mpi,
    peer: i32,
    message: Vec<u8>,
    room: Vec<u8>,
}

impl Mpi {
    /// The seconds of so many steps on the slowest rank. All call this.
    fn time_steps(&self, steps: usize, mut step: impl FnMut()) -> f64 {
        self.max(0.0);
        let start = Instant::now();
        (0..steps).for_each(|_| step());
        self.max(start.elapsed().as_secs_f64())
    }

    /// One sample of the seconds that a step takes.
    fn time(&self, mut step: impl FnMut()) -> f64 {
        step();
        let mut steps = 2;
        loop {
            match self.time_steps(steps, &mut step) {
                seconds @ SAMPLE.. => return seconds / steps as f64,
                _ => steps *= 2,
            }
        }
    }

    /// The median of each figure of each item.
    fn typical<T: Copy, const N: usize>(
        &self,
        items: &[T],
        mut sample: impl FnMut(T) -> [f64; N],
    ) -> Vec<[f64; N]> {
        let (start, mut passes) = (Instant::now(), Vec::<Vec<_>>::new());
        while passes.is_empty() || passes.len() < PASSES && self.max(start.elapsed().as_secs_f64()) < PATIENCE
        {
            passes.push(items.iter().map(|&item| sample(item)).collect());
        }
        let of =
            |item: usize| std::array::from_fn(|at| median(passes.iter().map(|it| it[item][at]).collect()));
        (0..items.len()).map(of).collect()
    }

    fn pair(&self, longest: usize) -> Pair<'_> {
        // The last of an odd number of ranks exchanges with itself.
        let peer = (self.rank ^ 1).min(self.size - 1);
        Pair { mpi: self, peer, message: vec![1; longest], room: vec![1; longest] }
    }

    fn time_memory(&self) -> Vec<Memory> {
        let sizes: Vec<usize> = (3..=LONGEST.ilog2()).step_by(2).map(|power| 1 << power).collect();
        let (from, mut to) = (vec![1.0; LONGEST / 8], vec![1.0; LONGEST / 8]);
        let seconds = self.typical(&sizes, |bytes| {
            let (from, to) = (&from[..bytes / 8], &mut to[..bytes / 8]);
            [self.time(|| black_box(&mut *to).copy_from_slice(from)), self.time(|| self.add(from, to))]
        });
        sizes.into_iter().zip(seconds).map(|(bytes, seconds)| Memory { bytes, seconds }).collect()
    }

    fn hosts(&self) -> Vec<Host> {
        let cores = available_parallelism().map_or(1, usize::from);
        let host = Host { name: self.host.clone(), cores, speed: speed() };
        self.send(json(host).as_bytes(), 0);
        let receive = |from| {
            let mut text = [b' '; 4096];
            self.receive(&mut text, from);
            serde_json::from_slice(&text).expect("the same program wrote it")
        };
        (0..self.size).filter(|_| self.rank == 0).map(receive).collect()
    }
}

impl Pair<'_> {
    /// One message from a rank, which the other receives from `source`.
    #[inline(always)]
    fn pass(&mut self, from: i32, bytes: usize, source: i32) {
        if self.mpi.rank == from {
            self.mpi.send(&self.message[..bytes], self.peer)
        } else {
            self.mpi.receive(&mut self.room[..bytes], source)
        }
    }

    fn round_trip(&mut self, bytes: usize, source: i32) {
        self.pass(0, bytes, source);
        self.pass(1, bytes, source);
    }

    fn exchange(&mut self, bytes: usize) {
        self.mpi.exchange(&self.message[..bytes], &mut self.room[..bytes], self.peer);
    }

    /// Messages in a row, and an empty answer.
    fn burst(&mut self, bytes: usize, count: usize) {
        for _ in 0..count {
            self.pass(0, bytes, self.peer);
        }
        self.pass(1, 0, self.peer);
    }

    fn alone(&mut self, bytes: usize, source: i32) -> f64 {
        let mpi = self.mpi;
        mpi.time(|| self.round_trip(bytes, source)) / 2.0
    }

    fn crossing(&mut self, bytes: usize) -> f64 {
        let mpi = self.mpi;
        mpi.time(|| self.exchange(bytes))
    }

    fn sending(&mut self, bytes: usize) -> f64 {
        let send = |_| {
            let start = Instant::now();
            self.pass(0, bytes, self.peer);
            let seconds = start.elapsed().as_secs_f64();
            self.pass(1, 0, self.peer);
            seconds
        };
        median((0..3).map(send).collect())
    }

    fn time_messages(&mut self) -> Messages {
        let (mpi, peer, mut sizes) = (self.mpi, self.peer, sizes());
        // On a slow link, or with one core for both, the longest would take minutes and show nothing new.
        let is_slow = |&bytes: &usize| bytes > EAGER + 1 && (0..3).all(|_| self.alone(bytes, peer) > SLOW);
        sizes.truncate(sizes.iter().position(is_slow).map_or(sizes.len(), |at| at + 1));
        let figures = mpi.typical(&sizes, |bytes| {
            let (alone, crossing) = (self.alone(bytes, peer), self.crossing(bytes));
            let [short, long] = BURSTS.map(|count| mpi.time(|| self.burst(bytes, count as usize)));
            // They are sampled once in each pass.
            let [wildcard, request, collective] = if bytes == WORD { self.extras() } else { [0.0; 3] };
            [alone, crossing, short, long, self.sending(bytes), wildcard, request, collective]
        });
        let [answer, .., wildcard, request, collective] = figures[0];
        let timing = |(bytes, [alone, crossing, short, long, sending, ..]): (usize, [f64; 8])| {
            // Noise may leave nothing of a difference.
            let gap = |seconds: f64, messages: u32| (seconds / f64::from(messages)).max(alone / 200.0);
            let early = gap(short - alone - answer, BURSTS[0] - 1);
            Timing {
                bytes,
                alone,
                crossing,
                early,
                streamed: gap(long - short, BURSTS[1] - BURSTS[0]),
                sending,
            }
        };
        let timings = sizes.into_iter().zip(figures).map(timing).collect();
        Messages { timings, extras: [wildcard, request, collective].map(|it| it.max(0.0)) }
    }

    fn extras(&mut self) -> [f64; 3] {
        let (mpi, peer) = (self.mpi, self.peer);
        let wildcard = self.alone(WORD, MPI_ANY_SOURCE) - self.alone(WORD, peer);
        let request =
            mpi.time(|| mpi.exchange_by_request(&self.message[..WORD], &mut self.room[..WORD], peer));
        let crossing = self.crossing(WORD);
        // Between two ranks, each of these is one exchange.
        let collective = mpi.time(|| mpi.allgather(mpi.max(0.0), &mut [0.0; 2])) / 2.0;
        [wildcard, request - crossing, collective - crossing]
    }

    fn time_first(&mut self, pattern: Pattern, bytes: usize) -> f64 {
        let (mpi, count) = (self.mpi, first_messages(bytes));
        let mut window = || match pattern {
            Pattern::Alone => mpi.time_steps(count, || self.round_trip(bytes, self.peer)) / 2.0,
            Pattern::Crossing => mpi.time_steps(count, || self.exchange(bytes)),
            Pattern::Streamed => mpi.time_steps(1, || self.burst(bytes, count)),
        };
        window() - median((0..3).map(|_| window()).collect())
    }
}

/// The flop/s of one core, on multiplications and additions within its cache.
fn speed() -> f64 {
    let (mut values, rounds) = ([1.0f64; 1024], 20_000);
    let sample = |_| {
        let start = Instant::now();
        (0..rounds)
            .for_each(|_| black_box(&mut values).iter_mut().for_each(|value| *value = *value * 0.5 + 1.0));
        (2 * values.len() * rounds) as f64 / start.elapsed().as_secs_f64()
    };
    median((0..PASSES).map(sample).collect())
}

pub fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("it is plain data")
}

/// Does a [`Task`], which is given as JSON. Rank 0 has the output.
pub fn measure(task: &str) -> Result<String> {
    let task = serde_json::from_str(task).map_err(|cause| error!(Arg, "--measure: {cause}"))?;
    let failed = |cause| error!(Other, "cannot use the MPI library: {cause}");
    let mpi = Mpi::start(&Location::find()?.prefix.join("lib/libmpi_abi.so.1")).map_err(failed)?;
    let output = match task {
        Task::Hosts => json(mpi.hosts()),
        Task::Messages => json(mpi.pair(LONGEST).time_messages()),
        Task::Exchanges(sizes) => {
            let mut pair = mpi.pair(LONGEST);
            json(mpi.typical(&sizes, |bytes| [pair.crossing(bytes)]).concat())
        }
        Task::Memory => json(mpi.time_memory()),
        Task::First(pattern, bytes) => json(mpi.pair(bytes).time_first(pattern, bytes)),
    };
    let output = if mpi.rank == 0 { output } else { String::new() };
    mpi.finish();
    Ok(output)
}
