//! The values against MPICH's own header, and against what the handle tables need of them.

use std::collections::HashMap;
use std::mem::offset_of;
use std::process::Command;

use tutti_mpich_abi::*;
use tutti_tests::{Mpich, run};

/// Whether MPICH's header has no number for it.
fn is_tuttis_choice(name: &str) -> bool {
    name.ends_with("DUP_FN")
        || name.starts_with("MPI_ABI_")
        || matches!(name, "MPIX_FT" | "MPI_UNWEIGHTED" | "MPI_WEIGHTS_EMPTY" | "MPI_T_PVAR_ALL_HANDLES")
}

#[test]
fn they_are_those_of_mpichs_header() {
    let Some(mpich) = Mpich::find() else { return };
    let mut claims = vec![
        format!("sizeof(MPI_Comm) == {}", size_of::<RawHandle>()),
        format!("sizeof(MPI_File) == {}", size_of::<RawFile>()),
        format!("sizeof(MPI_Status) == {}", size_of::<Status>()),
        format!("offsetof(MPI_Status, MPI_SOURCE) == {}", offset_of!(Status, source)),
        format!("offsetof(MPI_Status, MPI_TAG) == {}", offset_of!(Status, tag)),
        format!("offsetof(MPI_Status, MPI_ERROR) == {}", offset_of!(Status, error)),
    ];
    let numbered = constants().filter(|constant| !is_tuttis_choice(constant.name));
    claims
        .extend(numbered.map(|Constant { name, c_type, value, .. }| format!("{name} == ({c_type}){value}")));
    let assertions: String = claims.iter().map(|claim| format!("_Static_assert({claim}, \"\");\n")).collect();
    let source = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    std::fs::write(&source, format!("#include <mpi.h>\n#include <stddef.h>\n{assertions}")).unwrap();
    run(Command::new("cc").args(["-fsyntax-only", "-I"]).arg(mpich.include()).arg(source.path())).succeeds();
}

#[test]
fn predefined_handles_collide_with_no_other() {
    let mut slots = HashMap::new();
    for handle in constants().filter(|it| it.is_handle() && !it.name.ends_with("_NULL")) {
        let bits = handle.value as u32;
        assert_ne!(bits & USER_HANDLE_BITS, USER_HANDLE_BITS, "{}", handle.name);
        assert_eq!(
            *slots.entry((handle.c_type, predefined_slot(bits))).or_insert(bits),
            bits,
            "{}",
            handle.name
        );
    }
}

#[test]
fn a_status_holds_any_length() {
    for len in [0, 1, u32::MAX as usize, 1 << 32, isize::MAX as usize] {
        for cancelled in [false, true] {
            let internal = Internal::new(len, cancelled);
            assert_eq!((internal.bytes(), internal.cancelled()), (len, cancelled));
        }
    }
}
