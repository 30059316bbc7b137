//! What each rank of a measuring job does. It is an ordinary MPI program, which loads the installed library.

use std::hint::black_box;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tutti_error::{Result, error};
use tutti_tools::Location;

use super::mpi::Mpi;

/// The longest message is 2 to this power.
const LONGEST: u32 = 23;

/// All sizes are gone through so many times, so that a disturbance spoils no size for good.
const PASSES: usize = 3;

/// In each, a figure is the median of so many samples, each of about this length.
const SAMPLES: usize = 3;
const SAMPLE: Duration = Duration::from_millis(3);

/// What rank 0 prints.
#[derive(Serialize, Deserialize)]
pub struct Measurements {
    pub hosts: Vec<Host>,
    pub timings: Vec<Timing>,
}

#[derive(Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    pub cores: usize,
    /// In flop/s.
    pub speed: f64,
}

/// The seconds that each message of one size takes between ranks 0 and 1.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    pub bytes: usize,
    /// Half of a round trip.
    pub alone: f64,
    /// With another going the other way.
    pub crossing: f64,
    /// In an unbroken stream.
    pub streamed: f64,
    /// In the sender's call, when it is alone.
    pub sending: f64,
}

impl Mpi {
    /// The seconds that a step takes, as rank 0 sees it. Ranks 0 and 1 both call this.
    fn time(&self, mut step: impl FnMut()) -> f64 {
        let mut sample = |steps: u32| {
            let start = Instant::now();
            (0..steps).for_each(|_| step());
            // Both have finished now, and both go by rank 0's clock.
            let mut seconds = [0; 8];
            if self.rank == 0 {
                self.receive(&mut [], 1);
                seconds = start.elapsed().as_secs_f64().to_le_bytes();
                self.send(&seconds, 1);
            } else {
                self.send(&[], 0);
                self.receive(&mut seconds, 0);
            }
            f64::from_le_bytes(seconds)
        };
        let mut steps = 4;
        while sample(steps) < SAMPLE.as_secs_f64() / 2.0 {
            steps *= 2;
        }
        median((0..SAMPLES).map(|_| sample(steps) / f64::from(steps)).collect())
    }

    fn time_all_sizes(&self) -> Vec<Timing> {
        let pass = |_| (2..=LONGEST).map(|power| self.time_messages(1 << power)).collect();
        let passes: Vec<Vec<Timing>> = (0..PASSES).map(pass).collect();
        let typical = |(index, first): (usize, &Timing)| {
            let of =
                |figure: fn(&Timing) -> f64| median(passes.iter().map(|it| figure(&it[index])).collect());
            Timing {
                bytes: first.bytes,
                alone: of(|it| it.alone),
                crossing: of(|it| it.crossing),
                streamed: of(|it| it.streamed),
                sending: of(|it| it.sending),
            }
        };
        passes[0].iter().enumerate().map(typical).collect()
    }

    fn time_messages(&self, bytes: usize) -> Timing {
        let (message, mut room, peer) = (vec![1; bytes], vec![1; bytes], 1 - self.rank);
        let pass = |room: &mut [u8], from| {
            if self.rank == from { self.send(&message, peer) } else { self.receive(room, peer) }
        };
        let send_alone = |_| {
            let start = Instant::now();
            pass(&mut room, 0);
            let seconds = start.elapsed().as_secs_f64();
            pass(&mut room, 1);
            seconds
        };
        Timing {
            bytes,
            sending: median((0..5 * SAMPLES).map(send_alone).collect()),
            alone: self.time(|| (0..2).for_each(|from| pass(&mut room, from))) / 2.0,
            crossing: self.time(|| self.exchange(&message, &mut room, peer)),
            streamed: self.time(|| pass(&mut room, 0)),
        }
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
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
    median((0..PASSES * SAMPLES).map(sample).collect())
}

/// Describes every rank's host or, with `messages`, times those between the two ranks. Rank 0 has the output.
pub fn measure(messages: bool) -> Result<String> {
    let failed = |cause| error!(Other, "cannot use the MPI library: {cause}");
    let mpi = Mpi::start(&Location::find()?.prefix.join("lib/libmpi_abi.so.1")).map_err(failed)?;
    let mut measurements = Measurements { hosts: Vec::new(), timings: Vec::new() };
    if messages {
        measurements.timings = mpi.time_all_sizes();
    } else {
        let host = Host {
            name: mpi.host.clone(),
            cores: available_parallelism().map_or(1, usize::from),
            speed: speed(),
        };
        mpi.send(&serde_json::to_vec(&host).expect("it is plain data"), 0);
        for from in (0..mpi.size).filter(|_| mpi.rank == 0) {
            let mut text = [b' '; 4096];
            mpi.receive(&mut text, from);
            measurements.hosts.push(serde_json::from_slice(&text).expect("the same program wrote it"));
        }
    }
    let output = if mpi.rank == 0 {
        serde_json::to_string(&measurements).expect("it is plain data")
    } else {
        String::new()
    };
    mpi.finish();
    Ok(output)
}
