//! Fortran's named constants, in lines that suit both source forms.

use tutti_abi::Constant;

use super::Binding;

const OWN: [(&str, i32); 11] = [
    ("MPI_INTEGER_KIND", 4),
    ("MPI_ADDRESS_KIND", 8),
    ("MPI_COUNT_KIND", 8),
    ("MPI_OFFSET_KIND", 8),
    ("MPI_STATUS_SIZE", tutti_abi::MPI_F_STATUS_SIZE),
    ("MPI_SOURCE", tutti_abi::MPI_F_SOURCE + 1),
    ("MPI_TAG", tutti_abi::MPI_F_TAG + 1),
    ("MPI_ERROR", tutti_abi::MPI_F_ERROR + 1),
    // MPI 3.0 removed these, and no datatype has them. Their values are those of `mpi.h`.
    ("MPI_COMBINER_HVECTOR_INTEGER", -tutti_abi::MPI_COMBINER_HVECTOR),
    ("MPI_COMBINER_HINDEXED_INTEGER", -tutti_abi::MPI_COMBINER_HINDEXED),
    ("MPI_COMBINER_STRUCT_INTEGER", -tutti_abi::MPI_COMBINER_STRUCT),
];

pub fn values(binding: Binding) -> String {
    let mut text: String =
        OWN.iter().map(|(name, value)| format!("      integer, parameter :: {name} = {value}\n")).collect();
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
    let (of, value) = match c_type {
        _ if constant.is_handle() && binding == Binding::F08 => {
            (format!("type({c_type})"), format!("{c_type}({value})"))
        }
        "MPI_Offset" => ("integer(8)".into(), value.to_string()),
        // C's limits count the terminator.
        _ if name.starts_with("MPI_MAX_") => ("integer".into(), (value - 1).to_string()),
        _ => ("integer".into(), value.to_string()),
    };
    Some(format!("      {of}, parameter :: {name} = {value}\n"))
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
