//! Solves Poisson's equation on a square by conjugate gradients, and checks the solution.
//!
//!     cargo build --release --example conjugate_gradient
//!     mpiexec -n 4 target/release/examples/conjugate_gradient

use tutti_mpi::op::{Max, Sum};
use tutti_mpi::topology::Cartesian;
use tutti_mpi::{Mpi, Result};

/// The unknowns along each side.
const SIDE: usize = 64;
const TOLERANCE: f64 = 1e-10;

/// Each rank has a band of whole rows.
type Bands<'m> = Cartesian<'m, 1>;

fn main() -> Result {
    tutti_mpi::run(solve)
}

/// Makes the right-hand side of a known solution, and finds that solution again.
pub fn solve(mpi: Mpi) -> Result {
    let world = mpi.world();
    let Some(bands) = world.cartesian([world.size().min(SIDE)], [false])? else { return Ok(()) };
    let start = |rank| SIDE * rank / bands.size() * SIDE;
    let exact: Vec<_> = (start(bands.rank())..start(bands.rank() + 1)).map(|at| (at as f64).sin()).collect();

    let mut x = vec![0.0; exact.len()];
    let mut residual = laplacian(&bands, &exact)?;
    let mut direction = residual.clone();
    let (mut squared, mut steps) = (dot(&bands, &residual, &residual)?, 0);
    while squared.sqrt() > TOLERANCE && steps < SIDE * SIDE {
        let image = laplacian(&bands, &direction)?;
        let length = squared / dot(&bands, &direction, &image)?;
        x.iter_mut().zip(&direction).for_each(|(x, d)| *x += length * d);
        residual.iter_mut().zip(&image).for_each(|(r, i)| *r -= length * i);
        let next = dot(&bands, &residual, &residual)?;
        direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + next / squared * *d);
        (squared, steps) = (next, steps + 1);
    }

    let error = x.iter().zip(&exact).map(|(x, exact)| (x - exact).abs()).sum::<f64>();
    let error = bands.allreduce(error, Max)?;
    assert!(error < 1e-6, "the solution is off by {error}");
    if bands.rank() == 0 {
        println!("{} ranks converged in {steps} steps, with an error of {error:.1e}", bands.size());
    }
    Ok(())
}

fn dot(bands: &Bands, a: &[f64], b: &[f64]) -> Result<f64> {
    bands.allreduce(a.iter().zip(b).map(|(a, b)| a * b).sum(), Sum)
}

/// The five-point stencil, with zeros around the square. The band's edges travel while its inside is
/// computed.
fn laplacian(bands: &Bands, u: &[f64]) -> Result<Vec<f64>> {
    let ((up, down), last) = (bands.shift(0, 1)?, u.len() - SIDE);
    let (mut above, mut below) = ([0.0; SIDE], [0.0; SIDE]);
    let mut image = tutti_mpi::scope(|scope| -> Result<Vec<f64>> {
        let bands = bands.immediate_in(scope);
        _ = bands.recv(&mut above, up)?;
        _ = bands.recv(&mut below, down)?;
        _ = bands.send(&u[..SIDE], up)?;
        _ = bands.send(&u[last..], down)?;
        let point = |at: usize| {
            let column = at % SIDE;
            let sides = [(column > 0).then(|| at - 1), (column < SIDE - 1).then_some(at + 1)];
            let around = sides.into_iter().chain([at.checked_sub(SIDE), Some(at + SIDE)]);
            4.0 * u[at] - around.filter_map(|at| u.get(at?)).sum::<f64>()
        };
        Ok((0..u.len()).map(point).collect())
    })?;
    for column in 0..SIDE {
        image[column] -= above[column];
        image[last + column] -= below[column];
    }
    Ok(image)
}
