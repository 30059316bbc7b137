//! Too low a `ulimit` is named, by `mpiexec` and by the library.

use tutti_tests::{Outcome, Program, installed, run, skip, time_limited};

/// Runs a script in which `$0` is `mpiexec` and `$1` an MPI program.
fn shell(script: &str) -> Outcome {
    let program = Program::named("collective/barrier").binary();
    run(time_limited("bash").args(["-c", script]).arg(installed("bin/mpiexec")).arg(program))
}

#[track_caller]
fn names(script: &str, limit: &str) {
    shell(script).fails().says(limit);
}

#[test]
fn descriptors() {
    for limit in [5, 8, 12] {
        names(&format!(r#"ulimit -n {limit}; exec "$0" -n 2 "$1""#), &format!("ulimit -n is {limit}"));
    }
    names(r#"ulimit -n 30; exec "$0" -n 20 "$1""#, "(ulimit -Hn) is 30");
    shell(r#"ulimit -n 39; exec "$0" -n 2 "$1""#).succeeds();
    names(r#"TUTTI_TRANSPORT=tcp "$0" -n 2 bash -c 'ulimit -n 5; exec "$0"' "$1""#, "ulimit -n is 5");
}

#[test]
fn processes() {
    // The limit does not hold for root, and the owner of the files may be the only one who can reach them.
    let user = "setpriv --reuid 54321 --inh-caps +dac_override --ambient-caps +dac_override";
    if shell(&format!("{user} true")).code != Some(0) {
        return skip("only root can become a user who has no other processes");
    }
    for limit in [1, 2, 4] {
        let job = format!(r#"exec {user} prlimit --nproc={limit} "$0" -n 8 sleep 60"#);
        names(&job, &format!("ulimit -u is {limit}"));
    }
}

#[test]
fn memory() {
    names(r#"ulimit -d 1200; exec "$0" sleep 60"#, "ulimit -d is 1200 KiB");
    names(r#"ulimit -v 500000; exec "$0" sh -c 'kill -ABRT $$'"#, "(Aborted); ulimit -v is 500000 KiB");
}

#[test]
fn file_size() {
    names(r#"ulimit -f 0; exec "$1""#, "ulimit -f");
    names(r#"ulimit -f 0; exec "$0" -n 4 "$1""#, "ulimit -f");
    let job = r#"cd $(mktemp -d); trap 'rm -r $PWD' EXIT; ulimit -f 1; "$0" dd if=/dev/zero of=file count=9"#;
    names(job, "ulimit -f is 1 KiB");
}

#[test]
fn stack() {
    names(r#"ulimit -s 64; exec "$0" -n 2 "$1""#, "needs a stack of 128 KiB; ulimit -s is 64 KiB");
    names(
        r#"ulimit -s 512; exec "$0" bash -c 'f() { f; }; f'"#,
        "(Segmentation fault); ulimit -s is 512 KiB",
    );
}
