//! The `tutti` command: what this installation is, and the values of its ABI.

mod code;
mod formats;
mod info;

use std::process::ExitCode;

use clap::Parser;

use formats::Format;

/// Facts about Tutti, an MPI library on the standard ABI.
#[derive(Parser)]
#[command(name = "tutti", version)]
enum Command {
    /// Print the constants of the standard ABI, or explain one handle
    Abi {
        /// What to print
        #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
        format: Format,
        /// Explain a handle, given as 521, 0x209, 0b10_00001_001 or MPI_INT
        #[arg(long, value_name = "VALUE", conflicts_with = "format", allow_negative_numbers = true)]
        decode: Option<String>,
    },
    /// Print the version, transports and settings
    Info,
}

fn main() -> ExitCode {
    let output = match Command::parse() {
        Command::Abi { decode: Some(value), .. } => code::explain(&value),
        Command::Abi { format, .. } => Ok(format.print()),
        Command::Info => info::report(),
    };
    tutti_tools::finish("tutti", output)
}
