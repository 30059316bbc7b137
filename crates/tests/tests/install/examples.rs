//! The examples, built as their comments say. Python's is run where pip has installed the library.

use crate::user::User;

#[test]
fn c_and_cxx() {
    let Some(user) = User::with_moved_tree(&["c++"]) else { return };
    for compile in ["mpicc pi.c", "mpicxx pi.cpp"] {
        user.runs(&format!("{compile} -Wall -Wextra -Werror -o pi"));
        user.has_built("./pi");
    }
}

#[test]
fn go() {
    let Some(user) = User::with_moved_tree(&["go", "pkg-config"]) else { return };
    // Go's cache would keep the flags of another tree.
    let build = "export GOCACHE=$PWD/cache PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
                 cd go; go generate; go build -buildvcs=false; gofmt -d .";
    assert_eq!(user.runs(build), "");
    user.has_built("go/pi");
}
