//! `cargo xtask`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Builds and installs Tutti.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Arguments {
    #[command(subcommand)]
    task: Task,
    /// The Cargo profile to build with, such as dev
    #[arg(long, global = true, default_value = "release")]
    profile: String,
}

#[derive(Subcommand)]
enum Task {
    /// Build, and lay out bin, include, lib and share in a tree that can be moved
    Install {
        /// The root of the tree
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
    },
    /// Install into target/prefix, and run examples/heat.c on 4 ranks
    Example,
}

fn main() -> ExitCode {
    let Arguments { task, profile } = Arguments::parse();
    let done = match task {
        Task::Install { prefix } => xtask::install(&prefix, &profile),
        Task::Example => xtask::example(&profile),
    };
    if let Err(error) = done {
        eprintln!("xtask: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
