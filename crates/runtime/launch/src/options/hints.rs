//! The values that `mpiexec` takes as options, and `MPI_Comm_spawn` as hints.

use tutti_error::{Result, bail, ensure, error};

/// A number of processes.
pub fn count(text: &str) -> Result<u32> {
    let count = text.trim().parse::<i32>().ok().filter(|&count| count > 0);
    count
        .map(|count| count as u32)
        .ok_or_else(|| error!(Arg, "{text:?} is not a whole number from 1 to {}", i32::MAX))
}

/// The name of a predefined error handler, in lower case.
pub fn errhandler(text: &str) -> Result<String> {
    let names = ["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"];
    let name = text.to_lowercase();
    ensure!(names.contains(&&*name), Arg, "{text:?} is not one of {}", names.join(", "));
    Ok(name)
}

/// The largest number from 1 to `most` in a list of the triplets `A`, `A:B` or `A:B:STEP`.
pub fn soft(list: &str, most: u32) -> Result<u32> {
    let mut best = 0;
    for triplet in list.split(',') {
        let numbers: Option<Vec<i64>> =
            triplet.split(':').map(|number| number.trim().parse::<i32>().ok().map(i64::from)).collect();
        let (low, high, step) = match numbers.as_deref() {
            Some(&[only]) => (only, only, 1),
            Some(&[first, last]) if first <= last => (first, last, 1),
            Some(&[first, last, step]) if step > 0 && first <= last => (first, last, step),
            Some(&[first, last, step]) if step < 0 && first >= last => {
                (first - (first - last) / step * step, first, -step)
            }
            _ => bail!(Arg, "{triplet:?} is not A, A:B or A:B:STEP, with a step that leads from A to B"),
        };
        let high = high.min(most.into());
        if low <= high {
            best = best.max(high - (high - low) % step);
        }
    }
    ensure!(best > 0, Arg, "{list:?} allows no number of ranks from 1 to {most}");
    Ok(best as u32)
}
