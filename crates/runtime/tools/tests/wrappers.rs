//! The compiler wrappers, in trees of their own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tutti_tests::{has_programs, run};

struct Tree {
    folder: TempDir,
    prefix: PathBuf,
}

impl Tree {
    fn new(name: &str) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let prefix = folder.path().canonicalize().unwrap().join(name);
        for part in ["bin", "include", "lib"] {
            fs::create_dir_all(prefix.join(part)).unwrap();
        }
        for wrapper in ["bin/mpicc", "bin/mpicxx"] {
            fs::hard_link(env!("CARGO_BIN_EXE_mpicc"), prefix.join(wrapper)).unwrap();
        }
        Self { folder, prefix }
    }

    fn command(&self, wrapper: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.prefix.join("bin").join(wrapper));
        command.args(arguments).current_dir(&self.folder).env_remove("TUTTI_CC").env_remove("TUTTI_CXX");
        command
    }

    /// The command's words as a shell reads them, with the prefix as `P`.
    fn shown(&self, command: &mut Command) -> Vec<String> {
        let script = format!(r"printf '%s\0' {}", run(command).succeeds().stdout);
        let words = run(Command::new("sh").args(["-c", &script])).succeeds().stdout;
        words.replace(self.prefix.to_str().unwrap(), "P").split_terminator('\0').map(String::from).collect()
    }
}

#[test]
fn queries_have_answers() {
    let tree = Tree::new("prefix");
    let link = "-LP/lib -Wl,-rpath,P/lib -lmpi_abi";
    for (arguments, answer) in [
        ("-show", format!("cc -IP/include {link}")),
        ("a.c -showme -o a", format!("cc -IP/include a.c -o a {link}")),
        ("-show -c a.c", "cc -IP/include -c a.c".into()),
        ("-show a.o -Xlinker -E", format!("cc -IP/include a.o -Xlinker -E {link}")),
        ("-show -MD a.c", format!("cc -IP/include -MD a.c {link}")),
        ("-compile_info", "cc -IP/include".into()),
        ("-link-info", format!("cc -IP/include {link}")),
        ("-showme:compile", "-IP/include".into()),
        ("--showme:link", link.into()),
        ("-showme:incdirs", "P/include".into()),
        ("-showme:libdirs", "P/lib".into()),
        ("--showme:version", format!("Tutti {}", env!("CARGO_PKG_VERSION"))),
    ] {
        let arguments: Vec<_> = arguments.split(' ').collect();
        assert_eq!(tree.shown(&mut tree.command("mpicc", &arguments)).join(" "), answer);
    }
    run(&mut tree.command("mpicc", &["-showme:all"])).exits_with(1).says("-showme:compile");
}

#[test]
fn the_compiler_can_be_chosen() {
    let tree = Tree::new("prefix");
    let compiler = |wrapper, option| {
        let mut command = tree.command(wrapper, &["-showme:command", option]);
        tree.shown(command.env("TUTTI_CC", "ccache gcc")).join(",")
    };
    assert_eq!(compiler("mpicc", "-O"), "ccache,gcc");
    assert_eq!(compiler("mpicc", "-cc=clang"), "clang");
    assert_eq!(compiler("mpicxx", "-O"), "c++");
    assert_eq!(compiler("mpicxx", "-cxx=clang++"), "clang++");
    run(&mut tree.command("mpicc", &["-cc=./absent"])).exits_with(1).says("\"./absent\"");
    run(&mut tree.command("mpicc", &["-cc='gcc"])).exits_with(1).says("\"'gcc\"");
    run(tree.command("mpicc", &["-v"]).env("TUTTI_CC", format!("{:?}", tree.prefix.join("bin/mpicc"))))
        .succeeds();
}

#[test]
fn arguments_are_passed_and_shown_exactly() {
    let tree = Tree::new("my $prefix");
    let awkward =
        ["-c", "", "a b.c", "-DX=\"it's\"", "$(false)`false`", "\\", "*", "~", "hi!", "a\nb", "-Ié;"];
    let shown = tree.shown(tree.command("mpicc", &["-show"]).args(awkward));
    assert_eq!((&*shown[1], &shown[2..]), ("-IP/include", &awkward.map(String::from)[..]));
    let passed = run(tree.command("mpicc", &[r"-cc=printf '%s\0'"]).args(awkward)).succeeds().stdout;
    assert!(passed.split_terminator('\0').skip(1).eq(awkward));
}

#[test]
fn programs_find_the_library_of_a_moved_tree() {
    if !has_programs(&["c++"]) {
        return;
    }
    let mut tree = Tree::new("first");
    let write = |name, text: &str| fs::write(tree.prefix.join(name), text).unwrap();
    write("include/mpi.h", &tutti_codegen::header());
    write("../library.c", "#include <mpi.h>\ndouble MPI_Wtick(void) { return 42; }\n");
    write(
        "../main.c",
        "#include <mpi.h>\n#include <stdio.h>\nint main(void) { printf(\"%g\", MPI_Wtick()); }\n",
    );
    run(&mut tree.command("mpicc", &["-c", "-fPIC", "library.c"])).succeeds();
    let link = ["-shared", "library.o", "-o", "first/lib/libmpi_abi.so"];
    run(Command::new("cc").args(link).current_dir(&tree.folder)).succeeds();

    for (name, wrapper) in [("with space", "mpicc"), ("with,comma", "mpicxx")] {
        let moved = tree.prefix.with_file_name(name);
        fs::rename(&tree.prefix, &moved).unwrap();
        tree.prefix = moved;
        run(&mut tree.command(wrapper, &["main.c"])).succeeds();
        run(Command::new(tree.folder.path().join("a.out")).env_clear()).succeeds().prints("42");
    }
}
