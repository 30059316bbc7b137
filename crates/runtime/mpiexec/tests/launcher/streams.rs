//! Standard input, output and error.

use crate::harness::{Script, assert_gone, run};

#[test]
fn binary_data_goes_to_rank_0_and_back_intact() {
    run("head -c 5000000 /dev/urandom >in; head -c 3000000 /dev/zero >>in; cat in | mpiexec -n 3 cat | cmp - in")
        .prints(&[]);
}

#[test]
fn lines_stay_whole() {
    // The 4096-byte blocks of awk's output cut its lines, and both streams share one pipe.
    run(r#"mpiexec -n 4 awk 'BEGIN { r = ENVIRON["PMI_RANK"]; while (length(line) < 999) line = line r
                                     for (i = 0; i < 2000; i++) print line > (r % 2 ? "/dev/stdout" : "/dev/stderr") }' 2>&1 |
           sort | uniq -c | awk '{ print $1, length($2) }'"#)
    .prints(&["2000 999"; 4]);
}

#[test]
fn a_prompt_appears_and_its_line_is_tagged_once() {
    let mut job = Script::start("mpiexec -l sh -c 'printf name?; cat; echo done' : true");
    assert_eq!(job.read_until(b'?'), "[0] name");
    job.finish().prints(&["done"]);
}

#[test]
fn tagged_lines_are_never_shared() {
    run("mpiexec -n 2 --tag-output printf 'a\nb'").prints(&[
        "[1,0]<stdout>: a",
        "[1,0]<stdout>: b",
        "[1,1]<stdout>: a",
        "[1,1]<stdout>: b",
    ]);
}

#[test]
fn a_stuck_reader_holds_ranks_back_but_not_the_end_of_the_job() {
    let mut job = Script::start(
        "mpiexec sh -c 'echo $$ >pid; head -c 50000000 /dev/zero; touch wrote' : sh -c 'sleep 0.5; exit 3' </dev/null 2>&1 |
         { until [ -s pid ]; do sleep 0.01; done; cat pid; while [ -e /proc/$(cat pid) ]; do sleep 0.01; done
           tail -c 19; ls wrote 2>/dev/null || true; }",
    );
    assert_gone(&job.pids(1));
    job.finish().prints(&["exited with code 3"]);
}

#[test]
fn a_stuck_reader_does_not_hold_a_timeout_back() {
    run("mkfifo full; exec 3<>full; mpiexec -timeout 0.1 yes >full; echo $?").prints(&["124"]);
}

#[test]
fn output_that_cannot_be_written_ends_the_job() {
    run("mpiexec -n 2 yes | head -1; echo ${PIPESTATUS[0]}").prints(&["y", "141"]);
    run("mpiexec -n 2 yes >/dev/full").fails(1, "cannot write the job's output: No space left");
}

#[test]
fn ranks_can_use_the_terminal() {
    if !tutti_tests::has_programs(&["script"]) {
        return;
    }
    for job in [
        r"sh -c 'read line; [ -t 0 -a -t 1 ] && echo got \$line'",
        r"-ssh hop -host a sh -c 'read line; [ -t 1 ] && echo got \$line'",
    ] {
        let outcome = run(&format!(r#"echo typed | script -qec "mpiexec {job}" /dev/null"#));
        assert!(outcome.stdout.ends_with("got typed\r\n"), "{:?}", outcome.stdout);
    }
}
