//! The `tutti` command. What it prints for a language is compiled, run, and compared value by value.

use std::fs;
use std::process::Command;

use tutti_abi::{Constant, constants};
use tutti_tests::{has_programs, run};

fn tutti(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tutti"));
    command.args(arguments).env_clear();
    command
}

fn printed(format: &str) -> String {
    run(&mut tutti(&["abi", "--format", format])).succeeds().stdout
}

fn for_each_constant(line: impl Fn(&Constant) -> String) -> String {
    constants().map(|constant| line(constant) + "\n").collect()
}

/// Writes the files, and checks that `script` then prints every constant's value.
fn check_values(files: &[(&str, &str)], script: &str) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let values = for_each_constant(|constant| constant.value.to_string());
    run(Command::new("sh").args(["-ec", script]).current_dir(&folder)).succeeds().prints(&values);
}

#[test]
fn c_has_every_value() {
    let prints = for_each_constant(|Constant { name, c_type, .. }| {
        format!(r#"{{ {c_type} value = {name}; printf("%ld\n", (long)value); }}"#)
    });
    let main = format!("#include <stdio.h>\n#include \"abi.h\"\nint main(void) {{\n{prints}}}\n");
    check_values(&[("abi.h", &printed("c")), ("main.c", &main)], "cc -Wall -Wextra -Werror main.c; ./a.out");
}

#[test]
fn fortran_has_every_value() {
    if !has_programs(&["gfortran"]) {
        return;
    }
    let prints = for_each_constant(|c| {
        format!("print '(i0)', {}{}", c.name, if c.is_handle() { "%MPI_VAL" } else { "" })
    });
    let main =
        format!("use mpi_abi_constants\nimplicit none\ntype(MPI_Op) :: op\nop = MPI_SUM\n{prints}end\n");
    let script = "gfortran -std=f2008 -Wall -Werror abi.f90 main.f90; ./a.out";
    check_values(&[("abi.f90", &printed("fortran")), ("main.f90", &main)], script);
}

#[test]
fn go_has_every_value() {
    if !has_programs(&["go"]) {
        return;
    }
    let prints = for_each_constant(|constant| format!("fmt.Println(mpiabi.{})", constant.name));
    let main = format!("package main\nimport (\"fmt\"; \"check/mpiabi\")\nfunc main() {{\n{prints}}}\n");
    let files = [("go.mod", "module check\n"), ("mpiabi/abi.go", &printed("go")), ("main.go", &main)];
    check_values(&files, "gofmt -d mpiabi; go run main.go");
}

#[test]
fn json_has_every_value() {
    let objects: Vec<serde_json::Value> = serde_json::from_str(&printed("json")).unwrap();
    let read = objects.iter().map(|o| (o["name"].as_str(), o["type"].as_str(), o["value"].as_i64()));
    assert!(read.eq(constants().map(|c| (Some(c.name), Some(c.c_type), Some(c.value)))));
}

#[test]
fn latex_and_julia_have_a_line_for_each_constant() {
    let (latex, julia) = (printed("latex"), printed("julia"));
    assert_eq!(latex.lines().filter(|line| line.ends_with(r"\\")).count(), constants().count());
    assert!(latex.contains(r"\texttt{MPI\_INT8\_T} & \texttt{int8\_t} & \texttt{0x240} \\"));
    assert!(latex.contains(r"\texttt{MPI\_2INT} & \texttt{struct \{ int; int; \}} & \texttt{0x22b} \\"));
    assert!(constants().all(|constant| julia.contains(&format!("\nconst {} = ", constant.name))));
    assert!(julia.contains("const MPI_ERRORS_RETURN = MPI_Errhandler(0x143)\n"));
}

#[test]
fn the_table_has_every_code() {
    let table = printed("table");
    let lines: Vec<_> = table.lines().collect();
    assert_eq!(lines.len(), 1024);
    assert_eq!(lines[0], "   0  0000000000  invalid: zero is never a handle");
    assert_eq!(lines[37], "  37  0000100101  reserved: an unassigned arithmetic operation");
    assert_eq!(lines[523], " 523  1000001011  MPI_LONG_LONG, MPI_LONG_LONG_INT");
    assert_eq!(lines[1023], "1023  1111111111  reserved: the prefix 11 is not in use");
}

#[test]
fn decode_explains_each_field() {
    let decode = |value| run(&mut tutti(&["abi", "--decode", value])).succeeds().stdout;
    let explanation = decode("0x209");
    assert!(explanation.starts_with("0x209 = 521 = 0b1000001001: MPI_INT\n"), "{explanation}");
    assert!(
        include_str!("../../../../docs/abi.md").contains(&explanation),
        "docs/abi.md lacks:\n{explanation}"
    );
    for spelling in ["521", "0X209", "0b10_00001_001", " mpi_int "] {
        assert_eq!(decode(spelling), explanation);
    }
    assert!(decode("MPI_REAL8").contains("  ....011...  log2 of its size in bytes, 8\n"));
    assert!(decode("0x143").contains("MPI_ERRORS_RETURN"));
    assert!(decode("0xffffffff").contains("not predefined"));
}

#[test]
fn bad_arguments_are_named() {
    for value in ["", "-1", "0x", "0x100000000", "MPI_ANY_TAG", "€"] {
        run(&mut tutti(&["abi", "--decode", value])).exits_with(1).says(&format!("--decode is {value:?}"));
    }
    run(&mut tutti(&["abi", "--format", "cobol"])).exits_with(2).says("fortran");
}

#[test]
fn info_shows_the_settings() {
    let info = run(tutti(&["info"]).env("TUTTI_BUFFER_LIMIT", "1G")).succeeds().stdout;
    assert!(info.starts_with("Tutti ") && info.contains("MPI 5.0, ABI 1.0"), "{info}");
    assert!(info.contains("TUTTI_BUFFER_LIMIT = 1G (the default is 256MiB)"), "{info}");
    assert!(info.contains("TUTTI_SINGLE_COPY = on (the default)"), "{info}");
    run(tutti(&["info"]).env("TUTTI_SINGLE_COPY", "maybe")).exits_with(1).says("must be on or off");
}
