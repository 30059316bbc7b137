//! Placement that no other launcher can be asked to confirm, as `peers` does for the rest.

use crate::harness::run;

/// Runs a job on hosts of 2 sockets with 4 cores each, and gives each rank's host and CPUs.
#[track_caller]
fn assert_pins(line: &str, expected: &str) {
    // The quota makes it a host on which no other test claims places.
    let host = r#"export TUTTI_TOPOLOGY="package:2 core:4 pu:2 quota:$$""#;
    let rank =
        r#"sh -c 'case $TUTTI_TOPOLOGY in *pinned*) echo ${TUTTI_TOPOLOGY#*pinned};; *) echo -;; esac'"#;
    run(&format!(
        "{host}; {} | sort -n | cut -d ' ' -f 2 | xargs",
        line.replace("RANK", &format!("-prepend-pattern '%r ' {rank}"))
    ))
    .prints(&[expected]);
}

#[test]
fn ranks_whose_threads_are_bound_get_cores_of_their_own() {
    for variable in ["OMP_PROC_BIND=close", "OMP_PLACES=cores", "KMP_AFFINITY=granularity=fine,compact"] {
        assert_pins(&format!("{variable} mpiexec -n 2 RANK"), ":0,1,2,3,8,9,10,11 :4,5,6,7,12,13,14,15");
    }
    assert_pins(
        "OMP_PROC_BIND=true mpiexec -n 2 RANK : -env OMP_NUM_THREADS 6 RANK",
        ":0,8 :1,9 :2,3,4,5,6,7,10,11,12,13,14,15",
    );
    assert_pins("mpiexec RANK : -env OMP_PROC_BIND true RANK", ":0,1,2,3,8,9,10,11 :4,5,6,7,12,13,14,15");
    for start in [
        "OMP_PROC_BIND=FALSE OMP_PLACES=cores mpiexec",
        "OMP_PLACES={0},{1} mpiexec",
        "OMP_PROC_BIND=true mpiexec -bind-to none",
    ] {
        assert_pins(&format!("{start} -n 2 RANK"), "- -");
    }
}

#[test]
fn openmp_ranks_differ_on_the_real_host() {
    const CPUS: &str = "grep Cpus_allowed_list /proc/self/status";
    let places = run(&format!("OMP_PROC_BIND=true mpiexec -n 2 {CPUS} | sort -u")).stdout;
    assert_eq!(places.lines().count(), 1 + usize::from(run(CPUS).stdout.contains(['-', ','])), "{places}");
}

#[test]
fn a_host_is_asked_for_its_own_hardware() {
    let cpus = run("nproc").stdout.trim().parse().unwrap();
    // Host a may use only one CPU.
    let script = r#"printf '#!/bin/sh\ncpu=$(taskset -cp $$); exec taskset -c ${cpu##*[ ,-]} hop "$@"' >bin/narrow; chmod +x bin/narrow"#;
    run(&format!(
        "{script}; mpiexec -ssh narrow -hosts localhost,a --map-by ppr:1:hwthread -prepend-pattern %h echo"
    ))
    .prints(&[vec![&*tutti_sys::host(); cpus], vec!["a"]].concat());
}

#[test]
fn options_come_before_variables() {
    assert_pins("I_MPI_PIN_DOMAIN=socket HYDRA_BINDING=core:2 mpiexec -bind-to core -n 2 RANK", ":0,8 :1,9");
    assert_pins("OMPI_MCA_rmaps_base_mapping_policy=ppr:3:node mpiexec --map-by core RANK", ":0,8");
    assert_pins(
        "I_MPI_PIN_DOMAIN=socket mpiexec -binding 'domain=core;order=scatter' -n 2 RANK",
        ":0,8 :4,12",
    );
}

#[test]
fn a_number_of_ranks_for_each_host_goes_with_either_order() {
    let job = "-ssh hop -hosts a,b -prepend-pattern %r%h echo";
    run(&format!("mpiexec --map-by ppr:2:node --map-by node {job}")).prints(&["0a", "1b", "2a", "3b"]);
    run(&format!("HYDRA_MAPPING=ppr:2:node mpiexec --map-by node {job}")).prints(&["0a", "1b"]);
}

#[test]
fn a_later_programs_placement_gets_a_warning() {
    run("mpiexec -N 1 true : -N 2 true").fails(0, "-N 2 applies to all programs");
    run("mpiexec --bind-to none true : --bind-to none true 2>&1").prints(&[]);
}

#[test]
fn intel_lists_keep_their_order() {
    assert_pins("I_MPI_PIN_PROCESSOR_LIST=5,1-2 mpiexec -n 4 RANK", ":5 :1 :2 :5");
    assert_pins("I_MPI_PIN_PROCESSOR_LIST=allcores:map=spread mpiexec -n 2 RANK", ":0,8 :4,12");
}

#[test]
fn too_few_cores_are_shared_only_on_request() {
    let job = |flags| run(&format!("TUTTI_TOPOLOGY=\"core:4 quota:$$\" mpiexec {flags} true"));
    job("-n 3 --map-by slot:PE=2").fails(127, "room for 2 of the host's 3 ranks with 2 cores each");
    job("-n 3 --map-by slot:PE=2 --oversubscribe").prints(&[]);
    job("-bind-to user:7").fails(127, "the job has no CPU 7 among its CPUs 0,1,2,3");
    job("--rankfile <(echo rank 0=localhost slot=1:0)")
        .fails(127, "no core 0 of socket 1 among its CPUs 0,1,2,3, which lists count from 0");
    assert_eq!(job("-n 5 --map-by core --display-map").stderr.matches("is not pinned").count(), 5);
}

#[test]
fn ranks_divide_the_gpus() {
    let job = "mpiexec -n 2 -l -gpus-per-proc 2 sh -c 'echo $CUDA_VISIBLE_DEVICES'";
    run(&format!("unset CUDA_VISIBLE_DEVICES; {job}")).prints(&["[0] 0,1", "[1] 2,3"]);
    run(&format!("CUDA_VISIBLE_DEVICES=7,5,GPU-a {job}")).prints(&["[0] 7,5", "[1] GPU-a,7"]);
}
