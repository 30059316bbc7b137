//! A correct program gives a sanitizer nothing to report of the library.

use std::path::Path;
use std::process::Command;

use tutti_tests::{Program, compile, compile_with, has_programs, installed, mpiexec, repository, run, skip};

/// Runs a command with threads, with threads over TCP, and in a simulation.
fn is_clean(wrapper: &[&str], program: &Path) {
    let platform = repository().join("crates/tests/programs/simulation/flat.xml");
    let (mut tcp, mut simulated) = (mpiexec(2), mpiexec(2));
    tcp.envs([("TUTTI_TRANSPORT", "tcp"), ("TUTTI_INTERFACE", "lo")]);
    simulated.arg("--simulate").arg(platform);
    for (mut job, threads) in [(mpiexec(2), "3"), (tcp, "3"), (simulated, "1")] {
        run(job.args(wrapper).arg(program).arg(threads)).succeeds();
    }
}

fn is_clean_under(sanitizer: &str, runtime: &str) {
    let file = run(Command::new("cc").arg(format!("-print-file-name={runtime}"))).succeeds().stdout;
    if !Path::new(file.trim()).exists() {
        return skip(&format!("the compiler has no {runtime}"));
    }
    let mut mpicc = Command::new(installed("bin/mpicc"));
    mpicc.arg(format!("-fsanitize={sanitizer}"));
    // With many random bits in its addresses, an older runtime may not find its own range free.
    is_clean(
        &["setarch", "-R"],
        &compile_with(mpicc, "diagnosis/clean.c", &format!("diagnosis/{sanitizer}")),
    );
}

#[test]
fn nothing_is_leaked() {
    is_clean_under("leak", "liblsan.so");
}

#[test]
fn no_address_is_bad() {
    is_clean_under("address", "libasan.so");
}

#[test]
fn no_threads_race() {
    is_clean_under("thread", "libtsan.so");
}

#[test]
fn valgrind_finds_no_leak() {
    if has_programs(&["valgrind"]) {
        let valgrind = ["valgrind", "--quiet", "--error-exitcode=1", "--leak-check=full"];
        is_clean(&valgrind, Program::named("diagnosis/clean").binary());
    }
}

#[test]
fn valgrind_sees_what_is_put() {
    if Command::new("valgrind").arg("--version").output().is_err() {
        return skip("the package valgrind is not installed");
    }
    let program =
        compile(&repository().join("crates/tests/programs/rma/uninitialized.c"), "job/under_valgrind");
    run(mpiexec(2).args(["valgrind", "--quiet", "--error-exitcode=1"]).arg(program)).succeeds();
}
