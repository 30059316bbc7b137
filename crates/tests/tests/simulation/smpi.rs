//! What a user of SMPI brings: `smpirun`'s command lines, host files, and programs for `smpicc`.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tutti_tests::{Outcome, compile_with, has_programs, installed, run, time_limited};

use crate::{data, program};

/// The names' order is not the file's, and some could be no real host's.
const HOSTS: [&str; 6] = ["n9", "n10", "Zoë", "Host 1", "a#b", "c[1-2]"];

/// A folder with `p.xml`, some host files, and the program as `app`.
fn folder(app: &Path) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let hosts = (1..).zip(HOSTS).map(|(speed, id)| {
        let routes = HOSTS[..speed]
            .iter()
            .map(|to| format!(r#"<route src="{id}" dst="{to}"><link_ctn id="l"/></route>"#));
        (format!(r#"<host id="{id}" speed="{speed}Gf" core="8"/>"#), String::from_iter(routes))
    });
    let (hosts, routes): (String, String) = hosts.unzip();
    let platform = format!(
        r#"<?xml version="1.0"?>
        <!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
        <platform version="4.1">
        <config><prop id="smpi/host-speed" value="7Gf"/><prop id="smpi/simulate-computation" value="no"/></config>
        <zone id="z" routing="Full">{hosts}<link id="l" bandwidth="1GBps" latency="10us"/>{routes}</zone>
        </platform>"#
    );
    let files = [
        ("p.xml", &*platform),
        ("lines", "c[1-2]\nHost 1\n\na#b\nZoë\nHost 1\n"),
        ("slots", "Host 1:2\nn9\na#b:3\n"),
        ("typed", "\u{feff}# ranks\r\n Host 1 slots=2 # two\r\nn9\r\n\r\na#b : 3\r\n"),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    fs::copy(app, folder.path().join("app")).unwrap();
    folder
}

fn launch(launcher: &Path, folder: &TempDir, line: &str) -> Outcome {
    run(time_limited("sh").current_dir(folder).arg("-c").arg(format!(r#"exec "$0" {line}"#)).arg(launcher))
}

fn mpiexec(line: &str) -> Outcome {
    launch(&installed("bin/mpiexec"), &folder(program("smpi_user")), line)
}

/// Each rank's host.
fn hosts(outcome: Outcome) -> Vec<String> {
    let host = |line: &String| line.split_once(" on ").unwrap().1.split_once(": ").unwrap().0.to_owned();
    outcome.succeeds().sorted_lines().iter().map(host).collect()
}

#[test]
fn command_lines_do_what_they_do_in_smpirun() {
    if !has_programs(&["smpicc", "smpirun"]) {
        return;
    }
    let built = tempfile::tempdir().unwrap();
    let app = built.path().join("app");
    run(Command::new("smpicc").arg(data("smpi_user.c")).arg("-o").arg(&app)).succeeds();
    let theirs = folder(&app);
    for line in [
        "-platform p.xml ./app",
        "-np 8 -wrapper '' -platform p.xml -map ./app a -np 3",
        "-platform p.xml -hostfile lines ./app",
        "-machinefile slots -platform p.xml -n 8 -map ./app",
        "-platform p.xml -hostfile slots -quiet -foreground -no-privatize -keep-temps -wrapper env ./app",
        "--cfg=smpi/host-speed:2Gf -np 3 -platform p.xml --log=smpi_config.thres:warning ./app",
        "-np 3 -platform p.xml ./app a --cfg=smpi/lat-factor:0:3 b --log=smpi_config.thres:warning c",
        "-platform p.xml '--cfg=smpi/np:2 smpi/hostfile:lines' --cfg=smpi/bw-factor:0:0.5,smpi/map:1 ./app",
        "-np 2 -platform p.xml --cfg=smpi/coll-selector:mpich --cfg=contexts/stack-size:256 ./app",
    ] {
        let (expected, actual) =
            (launch("smpirun".as_ref(), &theirs, line).succeeds(), mpiexec(line).succeeds());
        let map = |outcome: &Outcome| {
            Vec::from_iter(
                outcome.stderr.lines().filter_map(|line| Some(line.split_once("[rank ")?.1.to_owned())),
            )
        };
        assert_eq!(map(&actual), map(&expected), "{line}");
        let words = |outcome: &Outcome| {
            Vec::from_iter(outcome.sorted_lines().join(" ").split(' ').map(str::to_owned))
        };
        let agree = |(a, b): (&String, &String)| match (a.parse::<f64>(), b.parse::<f64>()) {
            (Ok(a), Ok(b)) => (a - b).abs() < 1e-7,
            _ => a == b,
        };
        let (ours, theirs) = (words(&actual), words(&expected));
        assert!(
            ours.len() == theirs.len() && ours.iter().zip(&theirs).all(agree),
            "{line}\n{actual}\n{expected}"
        );
    }
}

#[test]
fn each_option_for_a_platform_has_its_own_default_placement() {
    assert_eq!(hosts(mpiexec("-platform p.xml ./app")), ["Host 1", "Zoë", "a#b", "c[1-2]", "n10", "n9"]);
    assert_eq!(hosts(mpiexec("-platform p.xml -N 2 -n 3 ./app")), ["Host 1", "Host 1", "Zoë"]);
    assert_eq!(hosts(mpiexec("--simulate p.xml ./app")), ["n9"]);
    assert_eq!(hosts(mpiexec("--simulate p.xml -n 3 ./app")), ["n9"; 3]);
}

#[test]
fn any_host_of_a_platform_can_be_named() {
    for naming in ["-f slots", "-f typed", "-hosts 'Host 1:2,n9,a#b:3'"] {
        let expected = ["Host 1", "Host 1", "n9", "a#b", "a#b", "a#b"];
        assert_eq!(hosts(mpiexec(&format!("{naming} --simulate p.xml ./app"))), expected);
    }
    mpiexec("-f lines ./app").exits_with(2).says("-f: lines:5: \"Zoë\" is not the name or address of a host");
}

#[test]
fn only_smpiruns_command_line_takes_options_from_the_program() {
    let outcome = mpiexec("--simulate p.xml ./app --cfg=own --log=own").succeeds();
    assert!(outcome.stdout.ends_with(" --cfg=own --log=own\n"), "{outcome}");
}

#[test]
fn one_line_says_that_no_other_collectives_run() {
    let outcome =
        mpiexec("-platform p.xml -n 1,2 --cfg=smpi/coll-selector:ompi ./app --cfg=smpi/bcast:binomial_tree");
    let outcome = outcome
        .succeeds()
        .says("own collective algorithms run instead of those of smpi/bcast, smpi/coll-selector");
    assert_eq!(outcome.stderr.matches("collective").count(), 1, "{outcome}");
}

#[test]
fn a_setting_can_name_the_folder_of_profiles() {
    let folder = folder(program("smpi_user"));
    let platform = "<platform><host id='a' speed='1Gf' speed_file='half'/></platform>";
    fs::create_dir(folder.path().join("d")).unwrap();
    fs::write(folder.path().join("d/half"), "0 0.5\n").unwrap();
    fs::write(folder.path().join("p.xml"), platform).unwrap();
    let job = |rest| {
        launch(&installed("bin/mpiexec"), &folder, &format!("-platform p.xml --compute off ./app {rest}"))
    };
    job("").exits_with(2).says("the setting path");
    job("--cfg=path:d").succeeds().says("predicted time 42.000 ms");
}

#[test]
fn what_cannot_work_is_named() {
    for (line, message) in [
        (
            "-platform p.xml --cfg=smpi/papi-events:f ./app",
            "--cfg: the setting smpi/papi-events is not supported",
        ),
        ("-platform p.xml ./app --cfg=smpi/test:soon", "--cfg: smpi/test is \"soon\""),
        ("-platform p.xml --cfg=smpi/test ./app", "is not NAME:VALUE"),
        ("--cfg=smpi/test:1 ./app", "--cfg needs --simulate or -platform"),
        ("-map ./app", "-map needs --simulate or -platform"),
        ("-platform p.xml -lldb ./app", "-lldb: Tutti lacks this option"),
        ("-bandwidth 5 ./app", "-bandwidth: Tutti lacks this option"),
        ("-platform mesh ./app", "no file \"mesh\", and the installed platforms are dragonfly, ethernet"),
    ] {
        mpiexec(line).exits_with(2).says(message);
    }
    mpiexec("-platform p.xml -trace-grouped ./app").succeeds().says("-trace-grouped has no effect");
    mpiexec("-platform p.xml --cfg=smpi/cpu-threshold:0.1 ./app")
        .succeeds()
        .says("cpu-threshold has no effect");
}

#[test]
fn the_trace_option_of_each_launcher_is_told_apart() {
    for (line, file) in [
        ("-platform p.xml -trace ./app", "smpi_simgrid.trace"),
        ("-trace -trace-file t -platform p.xml ./app", "t"),
        ("-platform p.xml --trace t ./app", "t"),
        ("--simulate p.xml -trace t ./app", "t"),
    ] {
        let folder = folder(program("smpi_user"));
        launch(&installed("bin/mpiexec"), &folder, line).succeeds();
        assert!(fs::read_to_string(folder.path().join(file)).unwrap().contains("MPI_Comm_rank"), "{line}");
    }
}

#[test]
fn the_help_names_the_installed_platforms_and_each_runs() {
    let help = Vec::from_iter(mpiexec("--help").stdout.split_whitespace().map(str::to_owned)).join(" ");
    for file in fs::read_dir(installed("share/tutti/platforms")).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".xml") else { continue };
        assert!(help.split_once("an installed one:").unwrap().1.contains(name), "{name}");
        assert_eq!(hosts(mpiexec(&format!("--simulate {name} -n 2 ./app"))).len(), 2);
    }
    assert_eq!(hosts(mpiexec("-platform torus.xml -n 3 ./app")), ["node0", "node1", "node10"]);
}

#[test]
fn loops_are_sampled_and_memory_is_shared() {
    let folder = folder(program("smpi_macros"));
    for rest in [
        "--compute on ./app timed",
        "--cfg=smpi/simulate-computation:1,smpi/cpu-threshold:-1 ./app untimed",
        "--cfg=smpi/shared-malloc:no ./app private",
    ] {
        launch(&installed("bin/mpiexec"), &folder, &format!("--simulate p.xml -n 2 {rest}")).succeeds();
    }
}

#[test]
fn the_wrappers_option_gives_the_macros_to_mpi_h() {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"#include <mpi.h>
        #include <math.h>
        #include <simgrid/modelchecker.h>
        #include <simgrid/instr.h>
        XBT_LOG_NEW_DEFAULT_CATEGORY(test, "A test");
        int main(int argc, char **argv) {
            TRACE_smpi_set_category(argv[0]);
            SMPI_SAMPLE_GLOBAL(int i = 0, i < 1, i++, 1, 0.1) XBT_INFO("%g", cbrt(8 * argc));
            MC_assert(argc);
            xbt_assert(argc > 1, "there are %d", argc);
        }"#;
    for (wrapper, file, standard) in [("bin/mpicc", "a.c", "-std=c99"), ("bin/mpicxx", "a.cpp", "-std=c++11")]
    {
        fs::write(folder.path().join(file), source).unwrap();
        let mut wrapper = Command::new(installed(wrapper));
        wrapper.args(["--smpi", standard, "-Wall", "-Wextra", "-Wpedantic", "-Werror"]);
        let binary = compile_with(wrapper, folder.path().join(file), &format!("simulation/smpi-{file}"));
        let outcome = run(time_limited(binary).current_dir(&folder)).fails();
        outcome.says("2\n").says(":10: argc > 1 is false. there are 1\n");
    }
}
