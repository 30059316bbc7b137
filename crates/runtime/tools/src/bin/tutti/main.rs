//! The `tutti` command: what this installation is, the values of its ABI, and how fast its hosts are.

#![deny(unsafe_code)]

mod calibrate;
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
        Command::Calibrate { measure: Some(task), .. } => calibrate::measure(&task),
        Command::Calibrate { options, .. } => calibrate::calibrate(&options),
        Command::Info => info::report(),
    };
    tutti_tools::finish("tutti", output)
}
