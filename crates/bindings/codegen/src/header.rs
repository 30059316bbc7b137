//! Prints `mpi.h`: the text of `mpi.h.in`, with the constants and prototypes filled in.

use tutti_abi::{Constant, Section};

use crate::{Function, Parameter};

const WIDTH: usize = 110;

/// The constants that C++ must see as members of an enumeration, by prefix.
const ENUMERATIONS: [(&str, &str); 2] =
    [("MPI_T_CB_REQUIRE_", "MPI_T_cb_safety"), ("MPI_T_SOURCE_", "MPI_T_source_order")];

/// The text of `mpi.h`, for C89 and later and for C++.
pub fn header() -> String {
    let functions = crate::all_functions();
    let both_names =
        |functions: &[Function]| ["", "P"].map(|prefix| prototypes(functions, prefix)).join("\n");
    let sections: Vec<_> = tutti_abi::sections().map(section).collect();
    include_str!("../mpi.h.in")
        .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
        .replace("@CONSTANTS@\n", &sections.join("\n"))
        .replace("@FUNCTIONS@\n", &prototypes(&functions, ""))
        .replace("@PROFILING@\n", &prototypes(&functions, "P"))
        .replace("@EXTENSIONS@\n", &both_names(&crate::extensions()))
        .replace("@FAULT_TOLERANCE@\n", &both_names(&crate::fault_tolerance()))
        .replace("@REMOVED@\n", &both_names(&crate::removed_functions()))
}

/// The types, constants and callbacks of `mpi.h`, for a program that finds the functions at run time.
pub fn definitions() -> String {
    let header = header();
    let banner = |title| header.find(&format!("/* ---- {title} ")).expect("mpi.h.in has this banner");
    format!("#include <stdint.h>\n\n{}\n", header[banner("Types")..banner("Functions")].trim_end())
}

fn c_expression(constant: &Constant) -> String {
    let Constant { c_type, value, .. } = *constant;
    match c_type {
        "int" if value < 0 => format!("({value})"),
        "int" => value.to_string(),
        _ if constant.is_handle() => format!("(({c_type}){value:#05x})"),
        _ => format!("(({c_type}){value})"),
    }
}

fn section(Section { title, constants }: &Section) -> String {
    let width = constants.iter().map(|constant| constant.name.len()).max().unwrap_or(0);
    let body = match ENUMERATIONS.iter().find(|(prefix, _)| constants[0].name.starts_with(prefix)) {
        Some((_, name)) => {
            let members: Vec<_> =
                constants.iter().map(|c| format!("    {:width$} = {}", c.name, c.value)).collect();
            format!("typedef enum {name} {{\n{}\n}} {name};\n", members.join(",\n"))
        }
        None => {
            constants.iter().map(|c| format!("#define {:width$} {}\n", c.name, c_expression(c))).collect()
        }
    };
    format!("/* {title} */\n{body}")
}

fn prototypes(functions: &[Function], prefix: &str) -> String {
    let chapters = functions.chunk_by(|a, b| (a.chapter, a.beyond_abi) == (b.chapter, b.beyond_abi));
    let chapters = chapters.map(|chapter| {
        let note = if chapter[0].beyond_abi {
            ": not in the standard ABI, so another library may lack them"
        } else {
            ""
        };
        let body: String = chapter.iter().map(|function| prototype(function, prefix)).collect();
        format!("/* {}{note} */\n{body}", chapter[0].chapter)
    });
    chapters.collect::<Vec<_>>().join("\n")
}

/// Lines after the first are aligned with the opening parenthesis.
fn prototype(function: &Function, prefix: &str) -> String {
    let mut text = format!("{} {prefix}{}(", function.return_type, function.name);
    let indent = text.len();
    let mut declarations = function.parameters.iter().map(Parameter::declaration);
    text += &declarations.next().unwrap_or_else(|| "void".to_owned());
    for declaration in declarations {
        let column = text.len() - text.rfind('\n').map_or(0, |newline| newline + 1);
        if column + ", ".len() + declaration.len() + ");".len() > WIDTH {
            text += &format!(",\n{:indent$}{declaration}", "");
        } else {
            text += &format!(", {declaration}");
        }
    }
    text + ");\n"
}
