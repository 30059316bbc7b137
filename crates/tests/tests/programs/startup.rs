//! How ranks first reach each other: late or never, in namespaces of their own, with no standard streams, or while stopped.

use tutti_tests::{Launch, Program, installed, may_unshare, mpiexec, run, time_limited};

use crate::Test;

pub const TESTS: &[Test] = &[
    ("process/local_sessions/memory", || sessions_are_local(None)),
    ("process/local_sessions/tcp", || sessions_are_local(Some("tcp"))),
    ("process/containers", ranks_have_namespaces_of_their_own),
    ("process/closed_stdio/late", streams_are_closed_after_init),
    ("process/closed_stdio/launcher", the_launcher_has_no_streams),
    ("process/first_contact", the_first_message_needs_neither_rank_in_mpi),
];

fn sessions_are_local(transport: Option<&str>) {
    let (mut job, folder) =
        (Program::named("process/local_sessions").command(Launch::Ranks(4)), tempfile::tempdir().unwrap());
    run(job.arg(folder.path()).envs(transport.map(|it| ("TUTTI_TRANSPORT", it)))).succeeds();
}

fn ranks_have_namespaces_of_their_own() {
    let all = ["--net", "--pid", "--fork", "--mount-proc", "--ipc", "--uts"];
    if !may_unshare(&[&["--map-root-user"], &all[..]].concat()) {
        return;
    }
    let program = Program::named("process/containers").binary();
    for flags in [&all[..1], &all[1..3], &all] {
        run(mpiexec(3).args(["unshare", "--map-root-user"]).args(flags).arg(program)).succeeds();
    }
    // Within one user namespace the kernel would copy, and with no randomization all addresses are alike.
    let mut job = time_limited("unshare");
    job.arg("--map-root-user").arg(installed("bin/mpiexec"));
    run(job.args(["-n", "3", "unshare", "--pid", "--fork", "setarch", "-R"]).arg(program)).succeeds();
}

fn streams_are_closed_after_init() {
    let job = || Program::named("process/closed_stdio").command(Launch::Ranks(3));
    run(job().arg("late")).succeeds();
    run(job().arg("late").env("TUTTI_TRANSPORT", "tcp")).succeeds();
}

fn the_launcher_has_no_streams() {
    let mut job = time_limited("sh");
    job.args(["-c", r#""$0" -n 2 sh -c 'echo out; echo error >&2; exec "$0" 7' "$1" <&- >&- 2>&-"#]);
    run(job.arg(installed("bin/mpiexec")).arg(Program::named("job/joined").binary())).exits_with(7);
}

fn the_first_message_needs_neither_rank_in_mpi() {
    let mut job = Program::named("process/first_contact").command(Launch::Ranks(4));
    run(job.env("TUTTI_TRANSPORT", "tcp").env("TUTTI_LINK_TIMEOUT", "1")).succeeds();
}
