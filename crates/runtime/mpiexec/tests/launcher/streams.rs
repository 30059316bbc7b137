//! Standard input, output and error.

use crate::harness::{Script, assert_gone, run};

#[test]
fn binary_data_goes_to_rank_0_and_back_intact() {
    run("head -c 5000000 /dev/urandom >in; head -c 3000000 /dev/zero >>in; cat in | mpiexec -n 3 cat | cmp - in")
        .prints(&[]);
}

#[test]
fn each_chosen_rank_gets_all_input_however_late_it_reads() {
    // Rank 3 reads only when the others have finished, and rank 4 never does.
    run(r#"head -c 2000000 /dev/urandom >in; mkfifo gate
           cat in | mpiexec -ssh hop -hosts localhost:2,a:3 -s 0,2-4 sh -c '
               case $PMI_RANK in 3) cat gate ;; 4) exit ;; esac
               if cmp -s - in; then echo $PMI_RANK; fi
               case $PMI_RANK in 2) : >gate ;; esac'"#)
    .prints(&["0", "2", "3"]);
    run("mpiexec -s true").fails(0, "--preload-binary has no effect");
}

#[test]
fn ranks_write_files_of_their_own() {
    // There are more files than are kept open, and a silent rank's file from an earlier run is emptied.
    run(r"echo old >err.0
          mpiexec -n 70 -outfile-pattern d/out.%r -errfile-pattern err.%r sh -c 'echo $PMI_RANK; sleep 0.1; echo end'
          cat err.0 d/out.69; cat d/* | wc -l")
    .prints(&["69", "end", "140"]);
    run("mpiexec -n 2 --output dir=d:nojobid:copy,merge sh -c 'echo a; echo b >&2'; cat d/rank.1/stdout | xargs")
        .prints(&["a", "a", "b", "b", "a b"]);
    run("mpiexec -prepend-timestamp -l echo a | tr 0-9 n").prints(&["nnnn-nn-nn nn:nn:nn : [n] a"]);
}

#[test]
fn a_file_with_several_names_keeps_all_lines() {
    const RANK: &str = "sh -c 'echo output; echo error >&2; echo more'";
    let lines = ["output", "error", "more"];
    run(&format!("echo old >log; mpiexec -outfile log -errfile ./log {RANK}; cat log")).prints(&lines);
    run(&format!("mpiexec -errfile log {RANK} >log; cat log")).prints(&lines);
    run(&format!("echo old >log; mpiexec -errfile /dev/stdout {RANK} >>log; cat log"))
        .prints(&["old", "output", "error", "more"]);
    run("echo old >log; mpiexec --do-not-launch -outfile log true; cat log").prints(&["old"]);
}

#[test]
fn what_a_full_disk_refuses_is_passed_on() {
    let job = "mpiexec -outfile /dev/full -errfile errors sh -c 'echo error >&2; echo output'";
    run(job).fails(1, "/dev/full: No space left");
    run(&format!("{job} 2>/dev/null || cat errors")).prints(&["output", "error"]);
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
