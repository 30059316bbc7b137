//! Runs each C program on each of its rank counts, once over TCP, and once on a presented host. The modules hold the
//! tests that need more than an exit code.

mod deaths;
mod drop_in;
mod exports;
mod file_systems;
mod fortran;
mod gpu;
mod jobs;
mod ofi;
mod peers;
mod presented;
mod startup;
mod tools;
mod torture;

use libtest_mimic::{Arguments, Trial};
use tutti_tests::{Program, run};

/// A test's name and body.
type Test = (&'static str, fn());

fn trial(name: impl Into<String>, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

fn main() {
    let programs = Program::all().iter().flat_map(|program| {
        program.launches.iter().map(move |&launch| {
            trial(format!("{}/{launch}", program.name), move || {
                run(&mut program.command(launch)).succeeds();
            })
        })
    });
    let over_tcp =
        Program::all().iter().filter(|program| !program.needs_shared_memory).filter_map(|program| {
            let launch = program.parallel_launch()?;
            Some(trial(format!("tcp/{}/{launch}", program.name), move || {
                run(program.command(launch).env("TUTTI_TRANSPORT", "tcp")).succeeds();
            }))
        });
    let over_ofi = ofi::SAMPLE.iter().map(|&(name, provider)| {
        trial(format!("ofi/{provider}/{name}"), move || ofi::passes(name, provider))
    });
    let sample =
        drop_in::SAMPLE.iter().map(|&name| trial(format!("drop_in/{name}"), move || drop_in::passes(name)));
    let others = [
        jobs::TESTS,
        deaths::TESTS,
        gpu::TESTS,
        drop_in::TESTS,
        exports::TESTS,
        peers::TESTS,
        presented::TESTS,
        startup::TESTS,
        tools::TESTS,
        torture::TESTS,
        fortran::TESTS,
    ];
    let others = others.into_iter().flatten().map(|&(name, body)| trial(name, body));
    let all = programs
        .chain(presented::programs())
        .chain(over_tcp)
        .chain(over_ofi)
        .chain(sample)
        .chain(file_systems::programs());
    libtest_mimic::run(&Arguments::from_args(), all.chain(others).collect()).exit();
}
