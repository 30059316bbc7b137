//! Who is a rank, and how ranks meet.

use crate::harness::run;

#[test]
fn any_text_goes_through_the_store() {
    run("mpiexec -n 3 client exchange exchange=again finish resume exchange finish").prints(&[]);
    run("client exchange who about finish").prints(&["0 of 1", "None None false"]);
}

#[test]
fn a_large_job_fits_a_small_descriptor_limit_and_ranks_keep_that_limit() {
    run("ulimit -Sn 100; mpiexec -n 256 client exchange 255@who '0@sh=ulimit -Sn' finish")
        .prints(&["255 of 256", "100"]);
}

#[test]
fn a_large_job_inherits_the_callers_descriptors() {
    run("echo given | mpiexec -n 64 client '63@sh=cat <&9' finish 9<&0 < /dev/null").prints(&["given"]);
}

#[test]
fn a_wrapper_passes_the_identity_to_one_program_after_another() {
    run("mpiexec -n 2 sh -c 'client exchange=a who finish; client exchange=b who finish'")
        .prints(&["0 of 2", "0 of 2", "1 of 2", "1 of 2"]);
}

#[test]
fn a_wrapper_may_close_the_descriptor() {
    let script = r#"'closed() { eval "client exchange=$1 who finish $PMI_FD>&-"; }
                     closed a; client exchange=b finish; closed c'"#;
    run(&format!("mpiexec -ssh hop -hosts localhost,a bash -c {script}"))
        .prints(&["0 of 2", "0 of 2", "1 of 2", "1 of 2"]);
    run(r#"mpiexec -n 2 bash -c 'eval "client fence 1@raise=9 hang $PMI_FD>&-" 2>&-; sleep 60' 2>&1 | grep -o 'rank 1.*'"#)
        .prints(&[&format!("rank 1 on {} ended without finalizing MPI, though its wrapper still runs", tutti_sys::host())]);
}

#[test]
fn an_orphan_with_a_ranks_variables_does_not_take_its_place() {
    let orphan = r"(while grep -q PPid:.$$ /proc/$BASHPID/status; do sleep 0.01; done; . ./copy; client who 2>said; touch end) &";
    let steps = format!("'sh={orphan}' 'sh=until [ -e end ]; do sleep 0.01; done' who finish");
    run(&format!(
        r#"mpiexec bash -c 'export -p >copy; exec client "$@"' - {steps}; grep -c 'another program is' said"#
    ))
    .prints(&["0 of 1", "1"]);
}

#[test]
fn a_script_needs_no_first_line() {
    run("echo 'echo $PMI_RANK $# $2' >s; chmod +x s; mpiexec -n 2 ./s a 'b c'")
        .prints(&["0 2 b c", "1 2 b c"]);
}

#[test]
fn ranks_find_their_places_under_the_names_of_other_launchers() {
    let mpiexec = "MPI_LOCALRANKID=9 OMPI_COMM_WORLD_SIZE=9 mpiexec -ssh hop -hosts a:2,b,a";
    for names in [
        "$PMI_RANK $PMI_SIZE $MPI_LOCALRANKID $MPI_LOCALNRANKS",
        "$PMI_RANK $PMI_SIZE $PMI_LOCAL_RANK $PMI_LOCAL_SIZE",
        "$OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_LOCAL_RANK $OMPI_COMM_WORLD_LOCAL_SIZE",
        "$MV2_COMM_WORLD_RANK $MV2_COMM_WORLD_SIZE $MV2_COMM_WORLD_LOCAL_RANK $MV2_COMM_WORLD_LOCAL_SIZE",
    ] {
        run(&format!("{mpiexec} client 'sh=echo {names}' finish"))
            .prints(&["0 4 0 3", "1 4 1 3", "2 4 0 1", "3 4 2 3"]);
    }
    run("mpiexec -n 2 bash -c 'unset ${!PMI_*}; client who'").prints(&["0 of 1", "0 of 1"]);
}

#[test]
fn a_child_of_a_rank_is_a_singleton() {
    run("mpiexec -n 2 client 'sh=client who finish' finish").prints(&["0 of 1", "0 of 1"]);
    run("mpiexec client 'sh=! env | grep -E ^PMI_FD' finish").prints(&[]);
    run("SLURM_STEP_NUM_TASKS=2 mpiexec client 'sh=client who' finish").prints(&["0 of 1"]);
    // One that starts after the rank has gone, and one that gets an early copy of the variables.
    run("mpiexec -n 2 client '1@sh=(while [ -e /proc/$PPID ]; do sleep 0.01; done; client who) &' finish")
        .prints(&["0 of 1"]);
    run(r#"mpiexec true : sh -c 'export -p >copy; client "sh=. ./copy; client who" finish'"#)
        .prints(&["0 of 1"]);
    run("mpiexec -n 2 client '1@sh=mpiexec -n 3 client 2@who finish' finish").prints(&["2 of 3"]);
}

#[test]
fn a_rank_that_cannot_join_does_not_run_alone() {
    for (script, message) in [
        (r#"mpiexec bash -c 'eval "PMI_TUTTI_AGENT= client who $PMI_FD>&-"'"#, "a wrapper must pass it on"),
        ("SLURM_STEP_NUM_TASKS=2 client who", "srun --mpi=pmi2"),
        ("OMPI_COMM_WORLD_SIZE=2 client who", "Open MPI"),
        ("PMI_FD=1 PMI_RANK=0 PMI_SIZE=2 client who", "no longer the launcher's socket"),
        ("PMI_FD=x client who", "PMI_FD must be a whole number"),
    ] {
        let outcome = run(script);
        assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""));
        assert!(outcome.stderr.contains(message), "{}", outcome.stderr);
    }
    run("SLURM_STEP_NUM_TASKS=1 client who").prints(&["0 of 1"]);
}

#[test]
fn plain_pmi_1_is_enough() {
    // Without this variable the client takes the launcher for another maker's.
    const FOREIGN: &str = "mpiexec -n 2 env -u PMI_TUTTI_SOCKET client";
    run(&format!("{FOREIGN} exchange finish resume exchange who '1@sh=client who' finish"))
        .prints(&["0 of 2", "1 of 2", "0 of 1"]);
    assert_eq!(run(&format!("{FOREIGN} 1@abort=6 hang")).status, Some(6));
}

#[test]
fn jobs_of_another_launcher_that_look_alike_do_not_disturb_each_other() {
    // The inner job has the same session, descriptor, rank and size as the outer, as in two PID namespaces.
    const FOREIGN: &str = "mpiexec -n 2 env -u PMI_TUTTI_SOCKET client";
    run(&format!("{FOREIGN} fence '0@sh={FOREIGN} who finish' fence finish")).prints(&["0 of 2", "1 of 2"]);
}
