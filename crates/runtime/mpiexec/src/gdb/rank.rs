//! The process around one rank: it runs gdb, and passes commands in and answers out.

use std::ffi::OsString;
use std::io::{Write, stdin};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::{env, mem};

use tutti_error::{Result, error};
use tutti_pmi::variable;
use tutti_sys::process::Pid;
use tutti_sys::{fd, signal};

use super::machine_interface::{Record, request};
use super::{Answer, MARK, Order, forward_lines};

/// No question may wait for an answer, and what differs between all ranks would keep answers from being folded.
const SETTINGS: [&str; 6] = [
    "confirm off",
    "pagination off",
    "width 0",
    "breakpoint pending on",
    "print thread-events off",
    "debuginfod enabled off",
];

enum Event {
    Order(Option<Vec<u8>>),
    Gdb(Option<Vec<u8>>),
}

/// Debugs a program with its arguments until the input ends, and gives that program's exit status.
pub fn run(program: &[OsString]) -> Result<u8> {
    let number = |name| env::var(name).ok()?.parse().ok();
    let (rank, size) =
        number(variable::RANK).zip(number(variable::SIZE)).ok_or_else(|| error!(Arg, "this is no rank"))?;
    let (command, arguments) = program.split_first().ok_or_else(|| error!(Arg, "there is no program"))?;
    let file = tutti_launch::find_program(command, env::var_os("PATH").as_deref())?;
    let mut gdb = Command::new("gdb");
    gdb.args(["--interpreter=mi", "--quiet"])
        .args(SETTINGS.map(|it| format!("--init-eval-command=set {it}")));
    // gdb's own streams are for its machine interface. It starts the program by a shell, which takes these words as they are.
    let output = fd::path_for_others(fd::stdout());
    gdb.arg(format!("--init-eval-command=set exec-wrapper env </dev/null >>{output}"));
    gdb.arg("--args").arg(file).args(arguments).env(variable::DEBUGGER, "1").env("SHELL", "/bin/sh");
    let cannot = |cause| error!(Other, "cannot run gdb on {}: {cause}", tutti_sys::host());
    let mut gdb = gdb.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(cannot)?;
    let (sender, events) = mpsc::channel();
    forward_lines(stdin(), &sender, Event::Order);
    forward_lines(gdb.stdout.take().expect("it is piped"), &sender, Event::Gdb);

    // When gdb has gone, so has its output, which ends the loop.
    let mut commands = gdb.stdin.take().expect("it is piped");
    let mut send = |command: &str| _ = commands.write_all(request(command).as_bytes());
    send("echo");
    let (mut text, mut process, mut status) = (String::new(), None, None);
    let (mut is_busy, mut wants_interrupt) = (true, false);
    for event in events {
        match event {
            Event::Order(None) | Event::Gdb(None) => break,
            Event::Order(Some(line)) => match serde_json::from_slice(&line) {
                Ok(Order { ranks, command }) if ranks.iter().any(|it| it.contains(&rank)) => match command {
                    Some(command) => (is_busy, _) = (true, send(&command)),
                    None => wants_interrupt = is_busy,
                },
                _ => {}
            },
            Event::Gdb(Some(line)) => match Record::parse(&line) {
                Record::Text(more) => text += &more,
                // Most errors have come as text too.
                Record::Error(message) if !text.contains(&message) => text += &(message + "\n"),
                Record::Started(pid) => (process, status) = (Pid::from_raw(pid), None),
                Record::Exited(code) => (process, status) = (None, Some(code.unwrap_or(1))),
                Record::End => {
                    (is_busy, wants_interrupt) = (false, false);
                    let answer =
                        Answer { rank, size, text: mem::take(&mut text), has_exited: status.is_some() };
                    let line = format!("{MARK}{}\n", serde_json::to_string(&answer).expect("it has no map"));
                    _ = fd::write_all(fd::stdout(), line.as_bytes());
                }
                Record::Error(_) | Record::Other => {}
            },
        }
        if let Some(process) = process.filter(|_| mem::take(&mut wants_interrupt)) {
            signal::send(process, signal::SIGINT);
        }
    }
    _ = gdb.kill();
    _ = gdb.wait();
    Ok(status.unwrap_or(1))
}
