//! The one table of MPI's functions, and what is generated from it at build time.
//!
//! `api.txt` has a row for each routine and `kinds.txt` one for each kind of parameter; each explains its own
//! notation. [`functions`] expands the rows into C functions, [`header`] prints `mpi.h`, and
//! [`exports`] prints the Rust functions behind it. [`fortran`] does the same for Fortran, and [`descriptions`]
//! prints the table in the form that tools use while a job runs.
//!
//! This crate never knows how a function is implemented, and is no part of the running library.

#![forbid(unsafe_code)]

mod descriptions;
mod exports;
pub mod fortran;
mod header;
mod stand_in;
mod table;

pub use descriptions::descriptions;
pub use exports::exports;
pub use header::{definitions, header};
pub use stand_in::stand_in;

/// One C function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    /// Its name in C, such as `MPI_Ibcast_c`.
    pub name: String,
    /// The name of the row that it comes from, such as `Bcast`.
    pub row: &'static str,
    /// The chapter of the standard that defines it.
    pub chapter: &'static str,
    /// Which of its row's forms it is.
    pub form: Form,
    /// Whether it is the large-count twin.
    pub large: bool,
    /// Whether its body takes its arguments as they are, and runs outside the library's lock.
    pub lockless: bool,
    /// Whether the standard ABI leaves it out.
    pub beyond_abi: bool,
    /// What it tries before its body.
    pub fast_path: Option<FastPath>,
    /// Whether threads try to make it in a shard, without the library's lock.
    pub is_parallel: bool,
    /// Whether it is a collective that moves or reduces data, or a barrier.
    pub is_collective: bool,
    /// The C type that it returns.
    pub return_type: &'static str,
    /// The kind of what it returns, unless that is an error code.
    pub return_kind: Option<&'static str>,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
}

/// How an operation is started and completed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// The row has no other form.
    #[default]
    Plain,
    /// Such as `MPI_Bcast`.
    Blocking,
    /// Such as `MPI_Ibcast`.
    Immediate,
    /// Such as `MPI_Bcast_init`.
    Persistent,
}

/// The kind of a function's fast path, which decides where that is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FastPath {
    /// In the export, without the lock.
    SignalSafe,
    /// In the export, since it neither waits nor fails.
    NonWaiting,
    /// In the shim, since it may wait and fail.
    Waiting,
}

/// One parameter of a [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name in C.
    pub name: &'static str,
    /// The name of its [`Kind`].
    pub kind: &'static str,
    /// Its type in this function, such as `int`, `const void *` or `const int []`.
    pub c_type: &'static str,
    /// Whether it belongs to the [`Form`]: a blocking status, a request, or a persistent collective's info.
    pub from_form: bool,
    /// Whether only the large-count twin has it.
    pub large_only: bool,
    /// Whether some calls ignore it, so that it may be checked only once it is known to matter.
    pub conditional: bool,
}

/// What a parameter means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Such as `count` or `comm_out`.
    pub name: &'static str,
    /// Its type in C.
    pub c_type: &'static str,
    /// Its type in a large-count twin.
    pub large_c_type: &'static str,
}

/// Which way an argument's value travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// It is only read.
    In,
    /// It is only written.
    Out,
    /// It is read and written.
    InOut,
}

/// The functions of the standard ABI, in the table's order.
pub fn functions() -> Vec<Function> {
    all_functions().into_iter().filter(|function| !function.beyond_abi).collect()
}

/// The functions of the standard ABI and those beyond it, in the table's order.
///
/// # Panics
///
/// If the table is malformed, with the file and line.
pub fn all_functions() -> Vec<Function> {
    read("api.txt", include_str!("../api.txt"))
}

/// The functions of MPI-1 that MPI 3.0 removed.
pub fn removed_functions() -> Vec<Function> {
    read("removed.txt", include_str!("../removed.txt"))
}

/// The functions that MPICH adds to the standard.
pub fn extensions() -> Vec<Function> {
    read_extensions("extensions.txt", include_str!("../extensions.txt"))
}

/// The functions of ULFM.
pub fn fault_tolerance() -> Vec<Function> {
    read_extensions("fault_tolerance.txt", include_str!("../fault_tolerance.txt"))
}

fn read_extensions(file: &str, text: &'static str) -> Vec<Function> {
    let renamed = |it: Function| Function { name: it.name.replacen("MPI_", "MPIX_", 1), ..it };
    read(file, text).into_iter().map(renamed).collect()
}

fn read(file: &str, text: &'static str) -> Vec<Function> {
    let kinds = kinds();
    let rows = table::parse(text, |entry| table::functions(entry, &kinds));
    rows.unwrap_or_else(|problem| panic!("{file}:{problem}")).concat()
}

/// The kinds of parameter.
///
/// # Panics
///
/// If the table is malformed, with the file and line.
pub fn kinds() -> Vec<Kind> {
    table::kinds(include_str!("../kinds.txt")).unwrap_or_else(|problem| panic!("kinds.txt:{problem}"))
}

impl Parameter {
    /// Which way its value travels.
    pub fn direction(&self) -> Direction {
        match self.kind.rsplit_once('_') {
            Some((_, "out")) => Direction::Out,
            Some((_, "inout")) => Direction::InOut,
            _ => Direction::In,
        }
    }

    /// As a prototype has it, such as `const int displs[]`.
    pub fn declaration(&self) -> String {
        let (base, brackets) = self.c_type.split_at(self.c_type.find('[').unwrap_or(self.c_type.len()));
        match base.trim_end() {
            "..." => base.to_owned(),
            base if base.ends_with('*') => format!("{base}{}{brackets}", self.name),
            base => format!("{base} {}{brackets}", self.name),
        }
    }
}
