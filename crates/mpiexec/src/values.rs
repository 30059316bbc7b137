//! The values of options. Names may be in any letter case.

use std::time::Duration;

use tutti_error::{Result, bail, ensure, error};
use tutti_launch::{Binding, host};

pub fn count(text: &str) -> Result<u32> {
    let count = text.trim().parse::<i32>().ok().filter(|&count| count > 0);
    count
        .map(|count| count as u32)
        .ok_or_else(|| error!(Arg, "{text:?} is not a whole number from 1 to {}", i32::MAX))
}

/// Zero means no limit, and so does -1, as for MPICH.
pub fn timeout(text: &str) -> Result<Option<Duration>> {
    let seconds = text.trim().parse().ok().map(|seconds: f64| if seconds == -1.0 { 0.0 } else { seconds });
    match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(timeout) => Ok(Some(timeout).filter(|timeout| !timeout.is_zero())),
        None => bail!(Arg, "{text:?} is not a number of seconds"),
    }
}

pub fn binding(text: &str) -> Result<Option<Binding>> {
    let lower = text.to_lowercase();
    let place =
        [":overload-allowed", ":if-supported"].iter().fold(&*lower, |place, end| place.trim_end_matches(end));
    Ok(Some(match place {
        "none" => return Ok(None),
        "hwthread" => Binding::HardwareThread,
        "core" => Binding::Core,
        "l3cache" => Binding::L3Cache,
        "numa" => Binding::Numa,
        "socket" | "package" => Binding::Socket,
        _ => bail!(Arg, "{text:?} is not none, hwthread, core, l3cache, numa or socket"),
    }))
}

/// Accepts the policies that ask for nothing but ranks in order.
pub fn mapping(text: &str) -> Result {
    let harmless = ["", "slot", "node", "core", "hwthread", "oversubscribe"];
    let known = text.to_lowercase().split(':').all(|part| harmless.contains(&part));
    ensure!(known, Arg, "{text:?} is not slot, node, core or hwthread; use -bind-to to spread ranks");
    Ok(())
}

pub fn errhandler(text: &str) -> Result<String> {
    let names = ["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"];
    let name = text.to_lowercase();
    ensure!(names.contains(&&*name), Arg, "{text:?} is not one of {}", names.join(", "));
    Ok(name)
}

pub fn thread_level(text: &str) -> Result<String> {
    let upper = text.to_uppercase();
    let level = upper.trim_start_matches("MPI_THREAD_");
    let known = ["SINGLE", "FUNNELED", "SERIALIZED", "MULTIPLE"].contains(&level);
    ensure!(known, Arg, "{text:?} is not single, funneled, serialized or multiple");
    Ok(format!("MPI_THREAD_{level}"))
}

/// Checks that `HOST[:SLOTS],...` names only this host, and adds up the slots.
pub fn local_slots(list: &str) -> Result<u32> {
    let own = host();
    let names = ["localhost", "127.0.0.1", &own, own.split('.').next().unwrap_or_default()];
    let mut total = 0u32;
    for entry in list.split(',').map(str::trim) {
        let (name, slots) = entry.split_once(':').unwrap_or((entry, "1"));
        let local = names.iter().any(|local| local.eq_ignore_ascii_case(name));
        ensure!(local, Arg, "{name:?} is not this host ({own} or localhost), and jobs run on one host only");
        total = total.saturating_add(count(slots)?);
    }
    Ok(total)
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
