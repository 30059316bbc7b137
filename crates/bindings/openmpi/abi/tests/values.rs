//! The values against Open MPI's own header and library.

use std::fs;
use std::mem::offset_of;
use std::process::Command;

use tutti_openmpi_abi::*;
use tutti_tests::{OPEN_MPI, peer, run};

/// Whether Open MPI's header has no number for it.
fn is_tuttis_choice(name: &str) -> bool {
    let names = "MPI_BUFFER_AUTOMATIC MPI_COMBINER_VALUE_INDEX MPI_ERR_ABI
        MPI_COMM_TYPE_RESOURCE_GUIDED MPI_ERR_ERRHANDLER MPI_T_BIND_MPI_SESSION MPI_T_ERR_NOT_ACCESSIBLE
        MPI_T_ERR_NOT_SUPPORTED MPI_LOGICAL16";
    names.split_whitespace().any(|it| it == name)
        || name.contains("_FN")
        || ["MPI_ABI_", "MPI_T_CB_", "MPI_T_SOURCE_"].iter().any(|start| name.starts_with(start))
}

/// What holds in C if Open MPI has this value.
fn claim(constant: &Constant) -> String {
    let &Constant { name, c_type, value, .. } = constant;
    match c_type {
        _ if constant.is_handle() => {
            let kind = c_type.replace("Datatype", "Type");
            format!("{kind}_c2f({name}) == {}", fortran_integer(value as u32))
        }
        "MPI_T_pvar_handle" => format!("{name} == ({c_type}){}L", value as i32),
        _ => format!("{name} == ({c_type}){value}L"),
    }
}

/// The header hides these, by default or for the wheel's Fortran compiler.
const START: &str = "#define OMPI_OMIT_MPI1_COMPAT_DECLS 0
#include <mpi.h>
#include <mpi-ext.h>
#include <stdio.h>
#define MPI_INTEGER16 (MPI_Datatype)&ompi_mpi_integer16
#define MPI_REAL2 (MPI_Datatype)&ompi_mpi_real2
#define MPI_COMPLEX4 (MPI_Datatype)&ompi_mpi_complex4
int main(void) {
    MPI_Init(NULL, NULL);
";

#[test]
fn they_are_those_of_open_mpi() {
    let Some(open_mpi) = peer(OPEN_MPI) else { return };
    let mut claims = vec![
        format!("sizeof(MPI_Comm) == {}", size_of::<RawHandle>()),
        format!("sizeof(MPI_File) == {}", size_of::<RawFile>()),
        format!("sizeof(MPI_Status) == {}", size_of::<Status>()),
        format!("offsetof(MPI_Status, MPI_SOURCE) == {}", offset_of!(Status, source)),
        format!("offsetof(MPI_Status, MPI_TAG) == {}", offset_of!(Status, tag)),
        format!("offsetof(MPI_Status, MPI_ERROR) == {}", offset_of!(Status, error)),
    ];
    claims.extend(constants().filter(|constant| !is_tuttis_choice(constant.name)).map(claim));
    let checks: String = claims.iter().map(|claim| format!("if (!({claim})) puts({claim:?});\n")).collect();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("values.c"), format!("{START}{checks}return MPI_Finalize();\n}}")).unwrap();
    run(Command::new(open_mpi.join("bin/mpicc")).current_dir(&folder).arg("values.c")).succeeds();
    run(&mut Command::new(folder.path().join("a.out"))).succeeds().prints("");
}

#[test]
fn predefined_handles_survive_fortran() {
    let handles = || constants().filter(|constant| constant.is_handle());
    for handle in handles() {
        let null = handles().find(|it| it.c_type == handle.c_type && it.name.ends_with("_NULL")).unwrap();
        let bits = handle.value as u32;
        assert!(bits < PREDEFINED_END, "{}", handle.name);
        assert_eq!(from_fortran_integer(fortran_integer(bits), null.value as u32), bits, "{}", handle.name);
    }
}
