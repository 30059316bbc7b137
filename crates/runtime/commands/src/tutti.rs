//! The command line of `tutti`.

use std::ffi::OsString;

use clap::{Parser, ValueEnum};

const EXAMPLES: &str = "\
Examples:
  tutti info
  tutti abi --decode 0x209
  tutti abi --format go > mpiabi/abi.go
  tutti calibrate --hosts ash,elm > platform.xml";

/// Show facts about Tutti, an MPI library on the standard ABI
#[derive(Parser)]
#[command(name = "tutti", version, after_help = EXAMPLES, max_term_width = crate::HELP_WIDTH)]
pub enum Command {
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
    /// Measure real hosts, and print a platform for mpiexec --simulate
    Calibrate {
        /// Options for mpiexec that name the hosts, such as --hosts or --hostfile (default: this host)
        #[arg(value_name = "MPIEXEC_OPTION", allow_hyphen_values = true)]
        options: Vec<OsString>,
        /// Be one rank of a measuring job, with this task
        #[arg(long, hide = true, value_name = "JSON")]
        measure: Option<String>,
    },
}

/// How `tutti abi` prints the constants.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// Every handle code from 0 to 1023, with its name or why it is reserved
    Table,
    /// The types and constants of mpi.h, without its functions
    C,
    /// A module of typed parameters
    Fortran,
    /// Rows of name, the type that a datatype stands for, and value
    Latex,
    /// A package that needs no C
    Go,
    /// A module that needs no C
    Julia,
    /// An array with an object for each constant
    Json,
}
