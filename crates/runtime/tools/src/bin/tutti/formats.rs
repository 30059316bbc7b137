//! The constants as source text of other languages.

use serde_json::json;
use tutti_abi::code::Kind;
use tutti_abi::{Constant, constants, sections};
use tutti_commands::tutti::Format;

const ORIGIN: &str = "The constants of the MPI standard ABI, printed by `tutti abi`.";

pub fn print(format: Format) -> String {
    match format {
        Format::Table => crate::code::table(),
        Format::C => format!("/* {ORIGIN} */\n\n{}", tutti_codegen::definitions()),
        Format::Fortran => fortran(),
        Format::Latex => latex(),
        Format::Go => go(),
        Format::Julia => julia(),
        Format::Json => json(),
    }
}

/// What a constant is to a language that lacks C's types.
enum Shape {
    Handle,
    Int,
    Offset,
    /// A special address, or a handle of the tool information interface.
    Address,
}

fn shape(constant: &Constant) -> Shape {
    match constant.c_type {
        _ if constant.is_handle() => Shape::Handle,
        "int" => Shape::Int,
        "MPI_Offset" => Shape::Offset,
        _ => Shape::Address,
    }
}

/// Handles read best in hexadecimal.
fn literal(constant: &Constant) -> String {
    if constant.is_handle() { format!("{:#05x}", constant.value) } else { constant.value.to_string() }
}

/// A line for each constant, under a comment for each section.
fn body(comment: &str, line: impl Fn(&Constant) -> String) -> String {
    let lines = |constants: &[Constant]| constants.iter().map(|c| line(c) + "\n").collect::<String>();
    sections().map(|section| format!("\n{comment} {}\n{}", section.title, lines(section.constants))).collect()
}

fn handle_types(declaration: impl Fn(&str) -> String) -> String {
    Kind::ALL.map(|kind| declaration(kind.c_type())).concat()
}

fn fortran() -> String {
    let types = handle_types(|name| {
        format!("  type, bind(C) :: {name}\n    integer(c_int) :: MPI_VAL\n  end type\n")
    });
    let body = body("  !", |constant @ Constant { name, c_type, value, .. }| match shape(constant) {
        Shape::Handle => format!("  type({c_type}), parameter :: {name} = {c_type}({value})"),
        Shape::Int => format!("  integer(c_int), parameter :: {name} = {value}"),
        Shape::Offset => format!("  integer(c_int64_t), parameter :: {name} = {value}"),
        Shape::Address => format!("  integer(c_intptr_t), parameter :: {name} = {value}"),
    });
    format!(
        "! {ORIGIN}
! Those of kind c_intptr_t are the addresses that C passes, not Fortran's own sentinels.
module mpi_abi_constants
  use, intrinsic :: iso_c_binding, only: c_int, c_int64_t, c_intptr_t
  implicit none
  private :: c_int, c_int64_t, c_intptr_t

{types}{body}end module mpi_abi_constants
"
    )
}

fn latex() -> String {
    let code = |text: &str| {
        format!(r"\texttt{{{}}}", text.replace('_', r"\_").replace('{', r"\{").replace('}', r"\}"))
    };
    let body = body("%", |c| {
        format!(
            r"{} & {} & {} \\",
            code(c.name),
            c.stands_for.map(code).unwrap_or_default(),
            code(&literal(c))
        )
    });
    format!("% {ORIGIN}\n% These are the rows of a table with three columns.\n{body}")
}

fn go() -> String {
    let types = handle_types(|name| format!("type {name} uintptr\n"));
    let body = body("//", |constant @ Constant { name, c_type, .. }| {
        let value = literal(constant);
        match shape(constant) {
            Shape::Handle | Shape::Offset => format!("const {name} {c_type} = {value}"),
            Shape::Int => format!("const {name} = {value}"),
            Shape::Address => format!("const {name} uintptr = {value}"),
        }
    });
    format!(
        "// {ORIGIN}
// Handles are uintptr because Go's runtime rejects a pointer below 4096.
package mpiabi

type MPI_Aint int
type MPI_Offset int64
type MPI_Count int64

type MPI_Status struct {{
\tMPI_SOURCE int32
\tMPI_TAG    int32
\tMPI_ERROR  int32
\t_          [5]int32
}}

{types}{body}"
    )
}

fn julia() -> String {
    let types = handle_types(|name| format!("const {name} = UInt\n"));
    let body = body("#", |constant| {
        let julia_type = match shape(constant) {
            Shape::Handle | Shape::Offset => constant.c_type,
            Shape::Int => "Cint",
            Shape::Address => "UInt",
        };
        format!("const {} = {julia_type}({})", constant.name, literal(constant))
    });
    format!(
        "# {ORIGIN}
# Handles and addresses are UInt because precompilation resets a Ptr to null.
module MPIABI

const MPI_Aint = Int
const MPI_Offset = Int64
const MPI_Count = Int64

struct MPI_Status
    MPI_SOURCE::Cint
    MPI_TAG::Cint
    MPI_ERROR::Cint
    MPI_internal::NTuple{{5,Cint}}
end

{types}{body}
end
"
    )
}

fn json() -> String {
    let object = |c: &Constant| json!({"name": c.name, "type": c.c_type, "value": c.value, "stands_for": c.stands_for});
    format!("{:#}\n", constants().map(object).collect::<serde_json::Value>())
}
