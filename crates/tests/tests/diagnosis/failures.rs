//! Crashes, fatal errors, and collectives that do not match.

use std::process::Command;

use tutti_tests::{Outcome, compile_with, has_programs, installed, mpiexec, repository, run, time_limited};

use crate::{line, on_other_hosts, program};

const SEGMENTATION_FAULT: i32 = 139;

fn goes_wrong(way: &str) -> Outcome {
    run(mpiexec(2).arg(program()).arg(way))
}

fn null_store() -> String {
    let [store, caller, main] = ["store", "null", "main"].map(line);
    format!(
        "\n  address 0xc is not mapped: a null pointer\n  at {store} (store)\n  at {caller} (go_wrong)\n  at {main} (main)\n"
    )
}

#[test]
fn a_crash_has_its_address_and_stack() {
    let expected = format!("was killed by signal 11 (Segmentation fault){}", null_store());
    goes_wrong("null").exits_with(SEGMENTATION_FAULT).says("mpiexec: rank 1 on ").says(&expected);
    run(on_other_hosts(&mut mpiexec(2)).arg(program()).arg("null")).says("rank 1 on b ").says(&expected);
    let platform = repository().join("crates/tests/programs/simulation/flat.xml");
    run(mpiexec(2).arg("--simulate").arg(platform).arg(program()).arg("null")).says(&expected);
}

#[test]
fn also_behind_a_wrapper_and_with_no_launcher() {
    run(mpiexec(2).args(["sh", "-c", r#""$0" null; exit"#]).arg(program())).fails().says(&null_store());
    run(time_limited(program()).arg("null")).fails().says(&format!(" has crashed{}", null_store()));
}

#[test]
fn each_kind_of_crash_is_placed() {
    let crash = |way| goes_wrong(way).exits_with(SEGMENTATION_FAULT);
    crash("thread").says(&format!("pointer\n  at {} (store)\n", line("store")));
    crash("overflow").says("a stack overflow").says(&format!("  at {} (recurse), 12", line("recurse")));
    crash("buffer")
        .says("does not permit this access")
        .says(&format!("  in MPI_Send\n  at {}", line("buffer")));
    if cfg!(target_arch = "x86_64") {
        crash("wild").says(&format!("address 0x0 is not mapped: a null pointer\n  at {}", line("wild")));
        goes_wrong("smashed").exits_with(134).says(&format!("  at {} (smash)", line("smash")));
    }
}

#[test]
fn debug_information_may_be_compressed_or_in_another_file() {
    let copy = program().with_file_name("stripped");
    let objcopy = |options: &[&str], output| {
        let mut objcopy = Command::new("objcopy");
        run(objcopy.current_dir(copy.parent().unwrap()).args(options).arg(program()).arg(output)).succeeds();
    };
    let crash = || run(mpiexec(2).arg(&copy).arg("null")).exits_with(SEGMENTATION_FAULT);
    objcopy(&["--compress-debug-sections=zlib"], "stripped");
    crash().says(&null_store());
    objcopy(&["--only-keep-debug", "--compress-debug-sections=zlib"], "stripped.debug");
    objcopy(&["--strip-all", "--add-gnu-debuglink=stripped.debug"], "stripped");
    crash().says(&null_store());
    // It may be that of another build.
    objcopy(&["--only-keep-debug", "--remove-section=.note.gnu.build-id"], "stripped.debug");
    crash().says("pointer\n  at stripped+0x");
}

#[test]
fn a_programs_own_handler_is_left_alone() {
    let outcome = goes_wrong("handled").exits_with(42);
    assert!(!outcome.stderr.contains("mishaps.c"), "{outcome}");
}

#[test]
fn a_debugger_sees_the_fault_itself_before_and_after_the_report() {
    if !has_programs(&["gdb"]) {
        return;
    }
    let mut gdb = time_limited("gdb");
    gdb.args([
        "-nx",
        "-batch",
        "-ex",
        "run",
        "-ex",
        "continue",
        "-ex",
        "print $_siginfo._sifields._sigfault",
        "--args",
    ]);
    let outcome = run(gdb.arg(program()).arg("null")).says(&null_store());
    assert_eq!(outcome.stdout.matches(&line("store")).count(), 2, "{outcome}");
    assert!(outcome.stdout.contains("si_addr = 0xc"), "{outcome}");
}

#[test]
fn a_fatal_error_has_its_line() {
    for (way, end) in [("rank", "(MPI_ERR_RANK)"), ("abort", "MPI_Abort was called")] {
        let expected = format!("{end}\n  at {} (go_wrong)\n  at {} (main)\n", line(way), line("main"));
        goes_wrong(way).fails().says(&expected);
        run(time_limited(program()).arg(way)).fails().says(&expected);
    }
    goes_wrong("early").fails().says(&format!(")\n  at {} (main)\n", line("early")));
}

#[test]
fn a_library_in_between_is_named() {
    let mut mpicc = Command::new(installed("bin/mpicc"));
    mpicc.args(["-shared", "-fPIC", "-Dmain=solve"]);
    let library = compile_with(mpicc, "diagnosis/mishaps.c", "diagnosis/libsolver.so");
    let mut mpicc = Command::new(installed("bin/mpicc"));
    mpicc.arg("-Wl,--no-as-needed").arg(library);
    let caller = compile_with(mpicc, "diagnosis/caller.c", "diagnosis/caller");
    run(mpiexec(2).arg(&caller).arg("rank"))
        .says(&format!("  at {} (go_wrong) in libsolver.so\n", line("rank")));
    let expected =
        format!("MPI_Recv at caller.c:6 (main) through solve in libsolver.so ({}) ", line("waits"));
    run(mpiexec(2).arg(&caller).arg("waits")).says(&expected);
}

#[test]
fn ranks_in_different_collectives_are_told_so() {
    let in_barrier = format!(" in MPI_Barrier at {} (go_wrong)", line("barrier"));
    let two = goes_wrong("barrier").fails().says("the ranks' calls do not match: ");
    // Both fail, and either may be the first.
    let causes = ["rank 0 sent 8 bytes, but this call expects 0", "rank 1 sent 0 bytes, but 8 were expected"];
    assert!(causes.iter().any(|cause| two.stderr.contains(cause)), "{two}");
    two.says(&line("barrier"));
    let four = run(mpiexec(4).arg(program()).arg("barrier")).fails().says("the ranks' calls do not match: ");
    // A rank that gets no core for a second cannot tell where it is.
    if !four.stderr.contains("not waiting long") {
        let four = four.says("\nthe ranks are in different collectives:\n").says(&in_barrier);
        four.says(&format!(" in MPI_Allreduce at {} (main)", line("allreduce")));
    }
}
