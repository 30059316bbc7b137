//! Options, the config file, finding programs, and pinning.

use crate::harness::{Script, run};

#[test]
fn counts_have_every_spelling() {
    for flags in ["-n 2", "-np 2", "--np=2", "-c 2", "-host localhost:2", "-ppn 2", "-n 3 -soft 8:0:-2,1"] {
        run(&format!("mpiexec --oversubscribe --allow-run-as-root {flags} client who finish"))
            .prints(&["0 of 2", "1 of 2"]);
    }
}

#[test]
fn programs_have_their_own_options() {
    run(r#"mkdir d; C=inherited mpiexec -genv A 1 -x B=2=2 -env A own -wdir d sh -c 'echo $PMI_RANK $A $B ${PWD##*/}' \
           : -n 2 -env D=4 sh -c 'echo $PMI_RANK $A $B $C $D'"#)
    .prints(&["0 own 2=2 d", "1 1 2=2 inherited 4", "2 1 2=2 inherited 4"]);
    run("A=1 B=2 C=3 mpiexec -genvlist A -x C /bin/sh -c 'echo $A-$B-$C'").prints(&["1--3"]);
    run("mpiexec -usize 9 client about finish : client about finish")
        .prints(&["Some(0) Some(9) false", "Some(1) Some(9) false"]);
}

#[test]
fn the_environment_tells_how_a_rank_was_started() {
    let outcome = run("mpiexec client finish : -n 2 -wdir / -initial-errhandler MPI_ERRORS_RETURN \
                       -thread-level multiple client 1@environment finish");
    let host = format!("host={}", tutti_sys::host());
    let arch = format!("arch={}", std::env::consts::ARCH);
    outcome.prints(&[
        "command=client",
        "argv=1@environment finish",
        "maxprocs=2",
        &host,
        &arch,
        "wdir=/",
        "mpi_initial_errhandler=mpi_errors_return",
        "mpi_memory_alloc_kinds=mpi,system",
        "thread_level=MPI_THREAD_MULTIPLE",
    ]);
}

#[test]
fn arguments_arrive_exactly() {
    run(r"mpiexec client rest '' -n 'a b' $'\xff\n' end finish").prints(&[
        r#""""#,
        r#""-n""#,
        r#""a b""#,
        r#""\xFF\n""#,
    ]);
}

#[test]
fn programs_are_found_on_the_paths_and_then_here() {
    run(r"mkdir d; for file in here hostname d/hostname; do printf '#!/bin/sh\necho %s' $file >$file; chmod +x $file; done
          mpiexec here : hostname : -path d hostname : -wdir d ./here")
    .prints(&["here", &tutti_sys::host(), "d/hostname", "here"]);
}

#[test]
fn mistakes_are_named() {
    for (words, status, message) in [
        ("", 2, "no program given"),
        ("--frobnicate true", 2, "--frobnicate: unknown option"),
        ("- true", 2, "unknown option"),
        ("-n", 2, "-n: a value is missing"),
        ("-n 0 true", 2, r#"-n: "0" is not a whole number"#),
        ("-n 99999999999 true", 2, "is not a whole number"),
        ("-l=1 true", 2, "takes no value"),
        ("-timeout nan true", 2, "not a number of seconds"),
        ("-bind-to gpu1 true", 2, "is not one of none, rr"),
        ("-host a,-oOption true", 2, "is not the name or address of a host"),
        ("-hostfile /dev/null true", 2, "/dev/null names no host"),
        ("-host b -hostfile <(echo a) true", 2, "-hostfile, which lacks b"),
        ("-ssh \"'\" true", 2, "is not a command"),
        ("-ssh false -host a true", 127, "cannot start rank 0 on a: false exited with code 1"),
        ("-ssh absent -host a true", 127, r#"on a: HOST cannot reach it: cannot find the program "absent""#),
        ("--map-by ppr:2 true", 2, "ppr needs a number and an object"),
        ("--map-by socket:PE true", 2, "PE needs a value"),
        ("--map-by dist true", 2, r#"--map-by: "dist" is not one of slot, node"#),
        ("--map-by slot:PE=2 --bind-to socket true", 2, "--bind-to names something else"),
        ("--npersocket x true", 2, r#"--npersocket: --map-by: "x" is not a whole number"#),
        ("--cpu-set 3-1 true", 2, "is not a list of numbers and ranges"),
        ("--rankfile <(echo rank 1=a slot=0) true", 2, "has no line for rank 0"),
        ("--rankfile <(echo rank 0=a core=0) true", 2, ":1: a line is such as"),
        ("--rankfile <(echo rank 0=+n1 slot=0) true", 2, "there is no host number 1"),
        ("-n 2 --rankfile <(echo rank 0=a slot=0) true", 2, "2 ranks, but only 1 are listed"),
        ("-genv I_MPI_PIN_DOMAIN tile true", 2, r#"I_MPI_PIN_DOMAIN: "tile" is not one of core"#),
        ("--nolocal true", 2, "--nolocal leaves no host"),
        ("--nooversubscribe -n 3 -H localhost:2 true", 2, "3 ranks, but only 2 slots"),
        ("--stdin 2 -n 2 true", 2, "has no rank 2"),
        ("-idb true", 2, "-idb: Tutti lacks this option. Run the debugger"),
        (
            "-ssh false -host a --map-by ppr:1:socket true",
            127,
            "cannot ask a about its hardware: false exited",
        ),
        ("-outfile-pattern /dev/null/%r true", 1, "cannot write the job's output: /dev/null/0"),
        ("-soft 4:8 true", 2, "allows no number"),
        ("true : -n 2", 2, "not followed by a program"),
        (": true", 2, "a program is missing"),
        ("-configfile /dev/zero", 2, "is larger than"),
        ("-n 2000000000 true", 127, "a job has 1 to"),
        ("echo ran : absent", 127, r#"cannot find the program "absent""#),
        ("./bin", 127, "is not an executable file"),
        ("-wdir absent true", 127, r#"working directory "absent""#),
    ] {
        let outcome = run(&format!("mpiexec {words}"));
        outcome.fails(status, message);
        assert_eq!(outcome.stdout, "");
    }
    run(r"printf 'a\0' >s; chmod +x s; mpiexec sleep 60 : ./s").fails(127, "nor a script");
    run("ulimit -n 100; mpiexec -n 50 true").fails(127, "ulimit -Hn");
}

#[test]
fn help_and_version_go_to_standard_output() {
    run("mpiexec --version").prints(&[concat!("mpiexec (Tutti) ", env!("CARGO_PKG_VERSION"))]);
    run("mpiexec -h | grep -c Usage:").prints(&["1"]);
}

#[test]
fn a_config_file_reads_as_people_save_it() {
    run(r#"printf '\xef\xbb\xbf# it'"'"'s a job\r\n\r\n-n 2 \\\r\n  echo "a  b" # why\r\n\techo c' >job
           mpiexec -l -configfile job"#)
    .prints(&["[0] a  b", "[1] a  b", "[2] c"]);
    run(r"printf 'true\n\n-n x true' >job; mpiexec -configfile job").fails(2, "job:3: -n:");
    run(r"printf -- '-n 2\ntrue' >job; mpiexec -configfile job").fails(2, "job:1: ");
    run("echo -configfile job >job; mpiexec -configfile job").fails(2, "cannot name another");
}

#[test]
fn large_inputs_run_or_are_refused_in_little_memory() {
    let limited =
        |setup: &str, words: &str| run(&format!("{setup}; ulimit -v 400000; mpiexec -ssh false {words}"));
    let lines = |text: &str, count: u32, file: &str| format!("yes -- '{text}' | head -{count} >{file}");
    limited(&lines("localhost", 1 << 20, "hosts"), "-f hosts -n 2 echo ran").prints(&["ran"; 2]);
    limited(&lines("a", 8_000_000, "hosts"), "-f hosts true").fails(2, "hosts:1048577: a job lists at most");
    limited(&lines("true", 3_000_000, "job"), "-configfile job").fails(2, "job:131073: a job has at most");
    limited("yes a | head -8000000 | tr '\\n' ' ' >job", "-configfile job")
        .fails(2, "job:1: a line has at most");

    // Each line repeats what the command line says.
    let job = format!("{}; {}", lines("-n 1 absent", 20_000, "job"), lines("localhost", 20_000, "hosts"));
    for (words, status, message) in [
        ("-f hosts", 127, "absent"),
        ("-f hosts -ppn 2", 127, "absent"),
        ("-env BIG $(printf %0100000d 0)", 2, "of all programs exceed"),
        ("-envnone -genv BIG $(printf %0100000d 0)", 2, "of all programs exceed"),
    ] {
        let outcome = limited(&job, &format!("{words} -configfile job"));
        // A host may have too few descriptors for so many ranks.
        outcome.fails(status, if outcome.stderr.contains("ulimit -Hn") { "20000 ranks" } else { message });
    }
}

#[test]
fn pinned_jobs_keep_off_each_others_cpus() {
    const CPUS: &str = "grep Cpus_allowed_list /proc/self/status";
    let all = run(CPUS).stdout;
    let all = all.trim_end();
    run(&format!("mpiexec {CPUS}")).prints(&[all]);
    let start = || Script::start(&format!("mpiexec -bind-to hwthread sh -c '{CPUS}; cat'"));
    let (mut first, mut second) = (start(), start());
    let places = [first.read_until(b'\n'), second.read_until(b'\n')];
    if all.contains(['-', ',']) {
        assert_ne!(places[0], places[1]);
        assert!(!places.concat().contains(['-', ',']), "{places:?}");
    }
    first.finish().prints(&[]);
    second.finish().prints(&[]);
}

#[test]
fn only_the_variables_of_an_identity_are_dropped() {
    run("PMI_SPAWNED=1 mpiexec -genv PMI_DEBUG 1 sh -c 'echo $PMI_DEBUG-$PMI_SPAWNED'").prints(&["1-"]);
}

#[test]
fn options_of_other_launchers_take_effect() {
    run("mpiexec --map-by ppr:2:node --output tag echo a").prints(&["[1,0]<stdout>: a", "[1,1]<stdout>: a"]);
    run("mpiexec --map-by socket -prepend-pattern '%g.%r%%r ' -n 2 echo a").prints(&["0.0%r a", "0.1%r a"]);
    run("A=1 B=1 mpiexec -genv B 2 -envnone /bin/sh -c 'echo $A-$B' : sh -c 'echo $A+$B'")
        .prints(&["-2", "1+2"]);
    run("mpiexec --report-bindings --bind-to socket true").fails(0, "rank 0 on HOST is pinned to CPUs [");
    run("mpiexec --continuous true").fails(0, "--continuous has no effect");
    run("mpiexec --runtime-options autorestart true").fails(0, "autorestart has no effect");
    run("mpiexec --mca btl_tcp_if_include lo,eth7,eth8 sh -c 'echo $TUTTI_INTERFACE'").prints(&["eth7"]);
    run("TUTTI_INTERFACE=own HYDRA_IFACE=ib0 mpiexec sh -c 'echo $TUTTI_INTERFACE'").prints(&["own"]);
    run("I_MPI_PIN_PROCESSOR_LIST=all:grain=2 mpiexec true")
        .fails(0, "grain=2 in I_MPI_PIN_PROCESSOR_LIST has no");
    run("HYDRA_IFACE=ib0 mpiexec -iface ib1 sh -c 'echo $TUTTI_INTERFACE'").prints(&["ib1"]);
    run("A=a B=b C1=c mpiexec --prepend-env A[:] 1 --append-env B[,] 2 --unset-env 'C*' sh -c 'echo $A $B $C1'")
        .prints(&["1:a b,2"]);
    run("A1=1 A2=2 B=3 mpiexec -genvnone -x 'A*' /bin/sh -c 'echo $A1$A2$B'").prints(&["12"]);
    run("mpiexec --report-pid pid true & wait $!; [ $(cat pid) = $! ]").prints(&[]);
    run("I_MPI_JOB_TIMEOUT=0:0.05 MPIEXEC_TIMEOUT= mpiexec sleep 30").fails(124, "timed out after 0.05 s");
    run("mpiexec -n 2 --output-from 1 sh -c 'echo $PMI_RANK'").prints(&["1"]);
    run("mpiexec --do-not-launch --display allocation -H localhost:2 echo ran").fails(0, "localhost slots=2");
}

#[test]
fn the_arguments_for_a_remote_shell_reach_it() {
    let script = r#"printf '#!/bin/sh\necho $* >words; shift; exec hop "$@"' >bin/rsh; chmod +x bin/rsh"#;
    run(&format!(
        "{script}; HYDRA_LAUNCHER_EXTRA_ARGS=-q mpiexec -launcher rsh -host a true; cut -c -4 words"
    ))
    .prints(&["-q a"]);
}

#[test]
fn a_sites_remote_shell_does_not_replace_the_scheduler() {
    let job = |variables: &str| {
        run(&format!(
            "echo a >nodes; ln -s hop bin/pbs_tmrsh; OMPI_MCA_plm_rsh_agent=false {variables} mpiexec -host a echo ran"
        ))
    };
    job("").fails(127, "false exited with code 1");
    job("PBS_NODEFILE=nodes HYDRA_LAUNCHER=ssh").fails(127, "false exited with code 1");
    job("PBS_NODEFILE=nodes").fails(127, "PBS_JOBCOOKIE is not set");
}

#[test]
fn the_docs_have_every_option() {
    let page = |name| std::fs::read_to_string(tutti_tests::repository().join("docs").join(name)).unwrap();
    let docs = ["mpiexec.md", "placement.md", "other-launchers.md", "smpi.md"].map(page).concat();
    let words = Vec::from_iter(docs.split(['`', ' ']).filter_map(|word| word.strip_prefix('-')));
    let is_missing = |name: &&str| !words.iter().any(|word| word.trim_start_matches('-') == *name);
    assert_eq!(Vec::from_iter(tutti_commands::mpiexec::names().filter(is_missing)), [""; 0]);
}
