//! A correct program gives a sanitizer nothing to report of the library.

use std::path::Path;
use std::process::Command;

use tutti_tests::{compile, compile_with, installed, mpiexec, repository, run, skip};

#[test]
fn nothing_is_leaked() {
    let runtime = run(Command::new("cc").arg("-print-file-name=liblsan.so")).succeeds().stdout;
    if !Path::new(runtime.trim()).exists() {
        return skip("the compiler has no LeakSanitizer");
    }
    let mut mpicc = Command::new(installed("bin/mpicc"));
    mpicc.arg("-fsanitize=leak");
    let program = compile_with(mpicc, repository().join("examples/pi.c"), "job/sanitized");
    // With many random bits in its addresses, an older runtime may not find its own range free.
    run(mpiexec(2).args(["setarch", "-R"]).arg(program)).succeeds();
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
