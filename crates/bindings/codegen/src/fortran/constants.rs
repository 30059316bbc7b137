//! Fortran's named constants, in lines that suit both source forms.

use std::fmt::Display;

use tutti_abi::*;

use super::Binding;

const FORTRAN_ONLY: [(&str, i32); 11] = [
    ("MPI_INTEGER_KIND", 4),
    ("MPI_ADDRESS_KIND", 8),
    ("MPI_COUNT_KIND", 8),
    ("MPI_OFFSET_KIND", 8),
    ("MPI_STATUS_SIZE", MPI_F_STATUS_SIZE),
    ("MPI_SOURCE", MPI_F_SOURCE + 1),
    ("MPI_TAG", MPI_F_TAG + 1),
    ("MPI_ERROR", MPI_F_ERROR + 1),
    // MPI 3.0 removed these, and no datatype has them. Their values are those of `mpi.h`.
    ("MPI_COMBINER_HVECTOR_INTEGER", -MPI_COMBINER_HVECTOR),
    ("MPI_COMBINER_HINDEXED_INTEGER", -MPI_COMBINER_HINDEXED),
    ("MPI_COMBINER_STRUCT_INTEGER", -MPI_COMBINER_STRUCT),
];

/// A real type that a flag such as `-fdefault-real-8` may widen.
struct Real {
    /// The parameter that says which of the kinds 4, 8, 10 and 16 it has, from 1.
    place: &'static str,
    literal: &'static str,
    /// Its datatypes: by itself, as a complex number, and as a pair.
    datatypes: &'static [&'static str],
    /// The place of the kind for which those keep the ABI's values.
    usual: usize,
}

const REALS: [Real; 3] = [
    Real { place: "TUTTI_R", literal: "0.0", datatypes: &["MPI_REAL", "MPI_COMPLEX", "MPI_2REAL"], usual: 1 },
    Real {
        place: "TUTTI_D",
        literal: "0d0",
        datatypes: &["MPI_DOUBLE_PRECISION", "MPI_DOUBLE_COMPLEX", "MPI_2DOUBLE_PRECISION"],
        usual: 2,
    },
    Real { place: "TUTTI_F", literal: "0.0_4", datatypes: &["MPI_REAL4", "MPI_COMPLEX8"], usual: 1 },
];

/// What describes a real, a complex number and a pair, of each of the four kinds.
const BY_KIND: [[u32; 4]; 3] = [
    [MPI_REAL4, MPI_REAL8, MPI_LONG_DOUBLE, MPI_REAL16],
    [MPI_COMPLEX8, MPI_COMPLEX16, MPI_C_LONG_DOUBLE_COMPLEX, MPI_COMPLEX32],
    [MPI_2REAL, MPI_2DOUBLE_PRECISION, WIDE_PAIRS[0].value as u32, WIDE_PAIRS[1].value as u32],
];

fn parameter(name: &str, value: impl Display) -> String {
    format!("      integer, parameter :: {name} = {value}\n")
}

/// If a datatype follows the compiler's kinds: the table of its handles, and the expression that picks one.
fn by_kind(constant: &Constant) -> Option<(String, String)> {
    REALS.iter().find_map(|Real { place, datatypes, usual, .. }| {
        let row = datatypes.iter().position(|&name| name == constant.name)?;
        let mut handles = BY_KIND[row].map(|handle| handle.to_string());
        handles[usual - 1] = constant.value.to_string();
        let table = parameter(&format!("{place}{row}(4)"), format!("(/{}/)", handles.join(", ")));
        Some((table, format!("{place}{row}({place})")))
    })
}

/// For a module, whose users need not see how the handles were picked.
pub fn hide_helpers() -> String {
    let hide = |Real { place, datatypes, .. }: &Real| {
        let tables: String = (0..datatypes.len()).map(|row| format!(", {place}{row}")).collect();
        format!("      private :: {place}{tables}\n")
    };
    REALS.iter().map(hide).collect()
}

pub fn values(binding: Binding) -> String {
    let mut text: String = FORTRAN_ONLY.iter().map(|(name, value)| parameter(name, value)).collect();
    text += "\n! The real kinds in use: 1 to 4 for the kinds 4, 8, 10 and 16\n";
    text.extend(REALS.map(|real| parameter(real.place, format!("ishft(kind({}) + 2, -2)", real.literal))));
    for section in tutti_abi::sections() {
        let lines: String =
            section.constants.iter().filter_map(|constant| value(constant, binding)).collect();
        if !lines.is_empty() {
            text += &format!("\n! {}\n{lines}", section.title);
        }
    }
    text
}

fn value(constant: &Constant, binding: Binding) -> Option<String> {
    let Constant { name, c_type, value, .. } = *constant;
    if constant.is_pointer() || name.starts_with("MPI_T_") || name.starts_with("MPI_F_") {
        return None;
    }
    let (table, expression) = by_kind(constant).unwrap_or((String::new(), value.to_string()));
    let (of, value) = match c_type {
        _ if constant.is_handle() && binding == Binding::F08 => {
            (format!("type({c_type})"), format!("{c_type}({expression})"))
        }
        "MPI_Offset" => ("integer(8)".into(), expression),
        // C's limits count the terminator.
        _ if name.starts_with("MPI_MAX_") => ("integer".into(), (value - 1).to_string()),
        _ => ("integer".into(), expression),
    };
    Some(format!("{table}      {of}, parameter :: {name} = {value}\n"))
}

/// The predefined callbacks.
pub fn callbacks(binding: Binding) -> String {
    let declaration = |constant: &Constant| {
        let (name, interface) = (constant.name, constant.c_type.trim_end_matches('*'));
        let is_deprecated = matches!(interface, "MPI_Copy_function" | "MPI_Delete_function");
        match binding {
            _ if !interface.contains("_function") => None,
            Binding::F08 if !is_deprecated => Some(format!("      procedure({interface}) :: {name}\n")),
            _ => (!interface.ends_with("_c")).then(|| format!("      external {name}\n")),
        }
    };
    tutti_abi::constants().filter_map(declaration).collect()
}
