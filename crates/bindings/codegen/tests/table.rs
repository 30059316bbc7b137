//! The table against the MPI Forum's signatures, and the header against real compilers.

#[path = "../../../tests/src/skip.rs"]
mod skip;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use tutti_codegen::{
    Direction, Parameter, all_functions, extensions, fault_tolerance, functions, header, kinds,
};

const SIGNATURES: &str = include_str!("functions.tsv");

#[test]
fn signatures_are_the_forums() {
    let mut ours: Vec<_> = functions()
        .into_iter()
        .map(|function| {
            let mut columns = vec![function.name, function.return_type.to_owned()];
            columns.extend(function.parameters.iter().map(Parameter::declaration));
            columns.join("\t")
        })
        .collect();
    let mut theirs: Vec<_> = SIGNATURES.lines().skip(1).collect();
    ours.sort();
    theirs.sort();
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert_eq!(ours, theirs);
    }
    assert_eq!((ours.len(), theirs.len()), (664, 664));
}

#[test]
fn every_kind_is_declared_once_and_used() {
    let mut used = BTreeSet::new();
    for function in [all_functions(), extensions(), fault_tolerance()].concat() {
        used.extend(function.parameters.iter().map(|parameter| parameter.kind).chain(function.return_kind));
    }
    let mut declared: Vec<_> = kinds().iter().map(|kind| kind.name).collect();
    declared.sort();
    assert_eq!(declared, Vec::from_iter(used));
}

#[test]
fn outputs_are_writable() {
    for Parameter { kind, c_type, .. } in
        all_functions().into_iter().flat_map(|f| f.parameters).filter(|p| p.direction() != Direction::In)
    {
        assert!(c_type.ends_with(['*', ']']) && !c_type.starts_with("const"), "{kind} is {c_type}");
    }
}

/// Compiles only if the header has each of the Forum's prototypes, and each constant with its type.
fn program() -> String {
    let mut text = "#include \"mpi.h\"\n#include \"mpi.h\"\n".to_owned();
    for line in SIGNATURES.lines().skip(1) {
        let columns: Vec<_> = line.split('\t').collect();
        let (name, returns) = (columns[0], columns[1]);
        let parameters = if columns.len() > 2 { columns[2..].join(", ") } else { "void".to_owned() };
        text += &format!("{returns} (*both_{name}[])({parameters}) = {{{name}, P{name}}};\n");
    }
    for tutti_abi::Constant { name, c_type, .. } in tutti_abi::constants() {
        text += &format!("{c_type} a_{name} = {name};\n");
    }
    text + "MPI_T_cb_safety safety = MPI_T_CB_REQUIRE_NONE;\nMPI_Fint (*c2f)(MPI_Comm) = MPI_Comm_c2f;\n"
}

#[test]
fn the_header_compiles_strictly() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("mpi.h"), header()).unwrap();
    fs::write(directory.path().join("program"), program()).unwrap();
    for (compiler, language, standards) in
        [("cc", "c", ["c89", "c11", "c2x"]), ("c++", "c++", ["c++98", "c++11", "c++20"])]
    {
        if Command::new(compiler).arg("--version").output().is_err() {
            skip::skip(&format!("{compiler} is not installed"));
            continue;
        }
        for standard in standards {
            let output = Command::new(compiler)
                .args([
                    "-Wall",
                    "-Wextra",
                    "-pedantic",
                    "-Werror",
                    "-fsyntax-only",
                    &format!("-std={standard}"),
                ])
                .args(["-x", language, "program"])
                .current_dir(&directory)
                .output()
                .unwrap();
            assert!(output.status.success(), "{standard}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
