//! The `tutti` command: what this installation is, and the values of its ABI.

mod code;
mod formats;
mod info;

use std::process::ExitCode;

use clap::Parser;
use tutti_commands::tutti::Command;

fn main() -> ExitCode {
    let output = match Command::parse() {
        Command::Abi { decode: Some(value), .. } => code::explain(&value),
        Command::Abi { format, .. } => Ok(formats::print(format)),
        Command::Info => info::report(),
    };
    tutti_tools::finish("tutti", output)
}
