//! What the Rust API costs: its time over that of the same calls to the C interface, in one run on 2 ranks.
//!
//!     cargo build --release -p tutti-mpi --example overhead
//!     mpiexec -n 2 target/release/examples/overhead
//!
//! Short batches of the two alternate, so that both meet the same cores and caches. A ratio is the median
//! over pairs of batches. The column `C/C` compares two copies of the C loop, and so shows what code
//! placement and noise give.

use std::hint::black_box;
use std::time::Instant;

use tutti_mpi::op::{Max, Sum};
use tutti_mpi::sys::*;
use tutti_mpi::{Comm, Result};

const ROUNDS: usize = 301;
const BATCH_SECONDS: f64 = 0.5e-3;

/// Makes some calls on two buffers.
type Batch = fn(&Comm, &[f64], &mut [f64], usize) -> Result;

fn main() -> Result {
    tutti_mpi::run(|mpi| {
        let world = mpi.world();
        assert_eq!(world.size(), 2, "run this on 2 ranks");
        if world.rank() == 0 {
            println!(
                "{:10} {:>8} {:>10} {:>10} {:>7} {:>7}",
                "case", "bytes", "C, us", "Rust, us", "Rust/C", "C/C"
            );
        }
        for len in [1, 128, 8192, 131_072] {
            compare(&world, "ping-pong", len, 1.0, [ping_pong_c::<0>, ping_pong, ping_pong_c::<1>])?;
            compare(&world, "allreduce", len, 2.0, [allreduce_c::<0>, allreduce, allreduce_c::<1>])?;
        }
        Ok(())
    })
}

/// Each batch must leave `factor` times what is sent.
fn compare(world: &Comm, name: &str, len: usize, factor: f64, batches: [Batch; 3]) -> Result {
    let (mut from, mut into, mut stamp) = (vec![0.0; len], vec![0.0; len], 0.0);
    let mut time = |batch: Batch, calls| -> Result<f64> {
        stamp += 1.0;
        from.fill(stamp);
        world.barrier()?;
        let start = Instant::now();
        black_box(batch)(world, &from, &mut into, calls)?;
        let seconds = start.elapsed().as_secs_f64() / calls as f64;
        assert!(into.iter().all(|&value| value == factor * stamp), "{name} moved wrong data");
        world.allreduce(seconds, Max)
    };
    let warm = (0..20).try_fold(f64::MAX, |best, _| time(batches[0], 20).map(|seconds| seconds.min(best)))?;
    let calls = (BATCH_SECONDS / warm).ceil() as usize;
    let mut rounds = vec![[0.0; 3]; ROUNDS];
    for (round, seconds) in rounds.iter_mut().enumerate() {
        for index in (round..round + 3).map(|turn| turn % 3) {
            seconds[index] = time(batches[index], calls)?;
        }
    }
    let median = |of: fn(&[f64; 3]) -> f64| {
        *rounds.iter().map(of).collect::<Vec<_>>().select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1
    };
    if world.rank() == 0 {
        let (c, rust) = (median(|it| it[0] * 1e6), median(|it| it[1] * 1e6));
        let (ratio, noise) = (median(|it| it[1] / it[0]), median(|it| it[2] / it[0]));
        println!("{name:10} {:8} {c:10.3} {rust:10.3} {ratio:7.3} {noise:7.3}", 8 * len);
    }
    Ok(())
}

fn ping_pong(world: &Comm, from: &[f64], into: &mut [f64], calls: usize) -> Result {
    for _ in 0..calls {
        if world.rank() == 0 {
            world.send(from, (1, 0))?;
            world.recv(&mut *into, (1, 0))?;
        } else {
            world.recv(&mut *into, (0, 0))?;
            world.send(from, (0, 0))?;
        }
    }
    Ok(())
}

fn allreduce(world: &Comm, from: &[f64], into: &mut [f64], calls: usize) -> Result {
    (0..calls).try_for_each(|_| world.allreduce((from, &mut *into), Sum).map(drop))
}

/// As a C program has it: `int` counts, no status, and no look at the error code. `COPY` keeps two copies
/// apart.
fn ping_pong_c<const COPY: u8>(world: &Comm, from: &[f64], into: &mut [f64], calls: usize) -> Result {
    let (rank, count, from, into) =
        (world.rank(), from.len() as i32, from.as_ptr().cast(), into.as_mut_ptr().cast());
    black_box(COPY);
    for _ in 0..calls {
        // SAFETY: MPI runs, and both buffers have `count` doubles.
        unsafe {
            if rank == 0 {
                MPI_Send(from, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
                MPI_Recv(into, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            } else {
                MPI_Recv(into, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                MPI_Send(from, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
            }
        }
    }
    Ok(())
}

fn allreduce_c<const COPY: u8>(_: &Comm, from: &[f64], into: &mut [f64], calls: usize) -> Result {
    let (count, from, into) = (from.len() as i32, from.as_ptr().cast(), into.as_mut_ptr().cast());
    black_box(COPY);
    for _ in 0..calls {
        // SAFETY: MPI runs, and both buffers have `count` doubles.
        unsafe { MPI_Allreduce(from, into, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD) };
    }
    Ok(())
}
