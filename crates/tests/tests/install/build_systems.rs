//! Build systems find a tree that has been moved.

use crate::user::User;

const PROGRAMS: [&str; 3] = ["build/pi-c", "build/pi-cpp", "build/pi-f90"];

#[test]
fn cmake_finds_every_language_and_the_launcher() {
    let Some(user) = User::with_moved_tree(&["cmake", "make", "c++", "gfortran"]) else { return };
    user.runs("cmake -B build && cmake --build build");
    PROGRAMS.iter().for_each(|program| user.has_built(program));
    let launcher = user.runs("sed -n 's/^MPIEXEC_EXECUTABLE:FILEPATH=//p' build/CMakeCache.txt");
    assert_eq!(launcher, format!("{}\n", user.path("prefix/bin/mpiexec").display()));
}

#[test]
fn meson_finds_every_language() {
    let Some(user) = User::with_moved_tree(&["meson", "ninja", "c++", "gfortran"]) else { return };
    // Meson would prefer an Open MPI that pkg-config knows.
    user.runs("PKG_CONFIG_LIBDIR= meson setup build && ninja -C build");
    PROGRAMS.iter().for_each(|program| user.has_built(program));
}

#[test]
fn pkg_config_has_a_module_for_each_language() {
    let Some(user) = User::with_moved_tree(&["pkg-config", "c++", "gfortran"]) else { return };
    for (compile, module) in [
        ("cc pi.c", "tutti"),
        ("cc pi.c", "mpi-c"),
        ("c++ pi.cpp", "mpi-cxx"),
        ("gfortran pi.f90", "mpi-fort"),
    ] {
        let flags =
            format!("$(PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig pkg-config --cflags --libs {module})");
        user.runs(&format!("{compile} -o pi {flags}"));
        user.has_built("./pi");
    }
}
