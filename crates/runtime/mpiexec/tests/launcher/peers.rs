//! Command lines that are written for other launchers, each run by that launcher and by Tutti's.
//!
//! The lines are in `peers/*.txt`, and must print the same under both. They run in namespaces of their own, where the hosts
//! `a`, `b` and `c` are this one under other names. All hosts are presented with 32 CPUs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tutti_tests::{MPICH, OPEN_MPI, has_programs, may_unshare, peer, run, time_limited};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/launcher/peers");
const NAMESPACES: [&str; 6] = ["--map-root-user", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"];

/// One host, in Tutti's words and in hwloc's.
const HOST: &str = "package:2 numa:2 l3:2 core:2 pu:2";
const HWLOC_HOST: &str = "package:2 numa:2 l3:2 l2:2 l1:1 core:1 pu:2(indexes=2*16:1*2)";

/// What each launcher takes in place of `ssh`.
const REMOTE_SHELLS: [&str; 4] =
    ["PRTE_MCA_plm_ssh_agent", "OMPI_MCA_plm_rsh_agent", "HYDRA_LAUNCHER_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC"];

/// The sorted output of a line in which `mpiexec` is this command of the shell, or else what went wrong.
fn output(line: &str, mpiexec: &str) -> Result<Vec<String>, String> {
    let scratch = tempfile::tempdir().unwrap();
    let path = format!("{FOLDER}:{}:/usr/sbin", env::var("PATH").unwrap());
    let mut command = time_limited("unshare");
    command.args(NAMESPACES).args(["isolate", mpiexec, line]).current_dir(&scratch).stdin(Stdio::null());
    command.env_clear().env("PATH", path).env("HOME", scratch.path());
    let outcome = run(command.envs(REMOTE_SHELLS.map(|name| (name, format!("{FOLDER}/enter")))));
    if outcome.code == Some(0) && !outcome.stdout.is_empty() {
        Ok(outcome.sorted_lines())
    } else {
        Err(outcome.to_string())
    }
}

fn agrees_with(launcher: &Path, file: &str) {
    if !has_programs(&["cc", "ip"]) || !may_unshare(&NAMESPACES) {
        return;
    }
    let scratch = tempfile::tempdir().unwrap();
    let library = scratch.path().join("affinity.so");
    run(Command::new("cc").args(["-shared", "-fPIC", &format!("{FOLDER}/affinity.c"), "-o"]).arg(&library))
        .succeeds();
    let ours = format!("TUTTI_TOPOLOGY='{HOST}' exec '{}'", env!("CARGO_BIN_EXE_mpiexec"));
    let theirs = format!(
        "HWLOC_SYNTHETIC='{HWLOC_HOST}' HWLOC_THISSYSTEM=1 LD_PRELOAD='{}' OMPI_ALLOW_RUN_AS_ROOT=1 \
         OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 HYDRA_LAUNCHER=ssh PATH='{}':$PATH exec timeout -k 1 10 '{}'",
        library.display(),
        launcher.parent().unwrap().display(),
        launcher.display(),
    );
    let lines = fs::read_to_string(format!("{FOLDER}/{file}")).unwrap();
    let mut differences = String::new();
    for line in lines.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        // Open MPI 5 now and then hangs as its job ends.
        let retry = |_| output(line, &theirs);
        let (ours, theirs) = (output(line, &ours), output(line, &theirs).or_else(retry).or_else(retry));
        if ours.is_err() || ours != theirs {
            let [ours, theirs] =
                [ours, theirs].map(|output| output.map_or_else(|error| error, |lines| lines.join("\n")));
            differences += &format!("\n$ {line}\nTutti:\n{ours}\nThe peer:\n{theirs}\n");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

/// For the launchers that CI lacks.
fn if_installed(mut candidates: impl Iterator<Item = PathBuf>, file: &str) {
    match candidates.find(|launcher| launcher.exists()) {
        Some(launcher) => agrees_with(&launcher, file),
        None => eprintln!("skipped: the launcher for {file} is not installed"),
    }
}

#[test]
fn lines_for_hydra() {
    peer(MPICH).inspect(|prefix| agrees_with(&prefix.join("bin/mpiexec"), "hydra.txt"));
}

#[test]
fn lines_for_open_mpi_5() {
    peer(OPEN_MPI).inspect(|prefix| agrees_with(&prefix.join("bin/mpiexec"), "openmpi5.txt"));
}

#[test]
fn lines_for_open_mpi_4() {
    if_installed(
        env::split_paths(&env::var_os("PATH").unwrap()).map(|folder| folder.join("orterun")),
        "openmpi4.txt",
    );
}

#[test]
fn lines_for_intel_mpi() {
    let beside = peer(MPICH).map(|mpich| mpich.with_file_name("intel/bin/mpiexec.hydra"));
    if_installed(beside.into_iter(), "intel.txt");
}
