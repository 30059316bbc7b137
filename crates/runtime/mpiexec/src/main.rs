//! `mpiexec`: turns a command line into a job for the launcher.
//!
//! This crate never knows how processes are started or watched.

#![deny(unsafe_code)]

mod cluster;
mod command_line;
mod gdb;
mod job;
#[expect(unsafe_code)]
mod mpir;
mod replay;
mod report;
mod simulation;
mod study;
mod tools;

use std::fmt::Display;
use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use command_line::Request;
use tutti_error::{Result, error};
use tutti_launch::{AGENT_FLAG, LOCATE_FLAG};
use tutti_sys::limits;

/// The exit status for a wrong command line.
const USAGE: u8 = 2;
/// The exit status for a job that could not start, as the shell's for a missing command.
const NOT_STARTED: u8 = 127;

/// With less stack than this, the launcher would crash.
const STACK_KIB: u64 = 128;

/// Prints on standard error in one write, since ranks may be printing too.
fn print_message(text: impl Display) {
    _ = stderr().write_all(format!("mpiexec: {}\n", text.to_string().trim_end()).as_bytes());
}

/// A path, such as `lib`, in the installed tree that this `mpiexec` is in.
fn installed(path: &str) -> Result<PathBuf> {
    let own =
        std::env::current_exe().map_err(|cause| error!(Io, "cannot find mpiexec's own file: {cause}"))?;
    Ok(own.ancestors().nth(2).unwrap_or(&own).join(path))
}

fn main() -> ExitCode {
    let fail = |cause, status| {
        print_message(limits::explain(cause));
        status
    };
    let print = |text: &str| stdout().write_all(text.as_bytes()).is_err().into();
    let stack = limits::soft(limits::Resource::Stack) >> 10;
    if stack < STACK_KIB {
        print_message(format!("the launcher needs a stack of {STACK_KIB} KiB; ulimit -s is {stack} KiB"));
        return NOT_STARTED.into();
    }
    tutti_launch::set_locator(tutti_site::lines::READER);
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    ExitCode::from(match &words[..] {
        [flag, rest @ ..] if flag == AGENT_FLAG => {
            tutti_launch::run_agent(rest).unwrap_or_else(|cause| fail(cause, 1))
        }
        [flag, stack] if flag == LOCATE_FLAG => {
            match stack.to_str().and_then(tutti_launch::locate_for_library) {
                Some(place) => print(&place),
                None => fail(error!(Arg, "{LOCATE_FLAG} is only for Tutti's library"), USAGE),
            }
        }
        [flag, program @ ..] if flag == gdb::RANK_FLAG => {
            gdb::rank::run(program).unwrap_or_else(|cause| fail(cause, NOT_STARTED))
        }
        _ => match command_line::parse(words.clone()) {
            Ok(Request::Debug) => gdb::console::run(&words).unwrap_or_else(|cause| fail(cause, NOT_STARTED)),
            Ok(Request::Help) => print(&tutti_commands::mpiexec::command().render_help().to_string()),
            Ok(Request::Version) => print(concat!("mpiexec (Tutti) ", env!("CARGO_PKG_VERSION"), "\n")),
            Ok(Request::Run(job)) => job.run().unwrap_or_else(|cause| fail(cause, NOT_STARTED)),
            Ok(Request::Study(study)) => study.run().unwrap_or_else(|cause| fail(cause, NOT_STARTED)),
            Ok(Request::Replay(replay)) => replay.run().unwrap_or_else(|cause| fail(cause, 1)),
            Err(cause) => fail(cause, USAGE),
        },
    })
}
