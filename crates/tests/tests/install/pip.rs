//! The Python package. Hatchling and mpi4py come from `target/wheels`, which `.ci/run` fills.

use std::env;

use tutti_tests::{repository, run, skip};

use crate::user::User;

const PIP: &str = r#"export PIP_NO_INDEX=1 PIP_FIND_LINKS="$CHECKOUT/target/wheels""#;

/// A user whose `prefix` is a new virtual environment.
fn user() -> Option<User> {
    if !repository().join("target/wheels").exists() {
        skip("target/wheels is missing; see .ci/run");
        return None;
    }
    User::with(&["python3", "pkg-config"]).inspect(|user| _ = user.runs("python3 -m venv prefix"))
}

fn pip(arguments: &str) -> String {
    format!("{PIP}; pip --disable-pip-version-check {arguments}")
}

#[test]
fn the_package_serves_c_and_mpi4py_and_uninstalls_cleanly() {
    let Some(user) = user() else { return };
    let files = || user.runs("find prefix ! -type d ! -name '*.pyc' | sort");
    let before = files();

    // Cargo finds the release build that the other tests use. A given tree is packaged as it is.
    let setting =
        if env::var_os("TEST_PREFIX").is_some() { r#"--config-settings "tree=$INSTALLED""# } else { "" };
    user.runs(&pip(&format!(r#"install {setting} "$CHECKOUT" mpi4py"#)));
    user.runs(r#"cd "$INSTALLED"; find . ! -type d -print0 | (cd "$OLDPWD/prefix"; xargs -0 ls)"#);

    user.computes_pi("python pi.py");
    let version = user.runs("python -c 'from mpi4py import MPI; print(MPI.Get_library_version())'");
    assert!(version.starts_with("Tutti"), "{version}");
    user.runs("mpicc pi.c -o pi");
    user.has_built("./pi");
    user.runs("cc pi.c -o pi $(PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig pkg-config --cflags --libs mpi)");
    user.has_built("./pi");

    user.runs(&pip("uninstall --yes tutti-mpi mpi4py"));
    assert_eq!(files(), before);
}

#[test]
fn the_sdist_has_the_sources_and_refuses_wrong_settings() {
    let Some(user) = user() else { return };
    user.runs(&pip("install hatchling"));
    let sdist = r#"cd "$CHECKOUT"
        PYTHONPATH=python python -B -c 'import backend, sys; backend.build_sdist(sys.argv[1])' "$OLDPWD""#;
    user.runs(sdist);
    user.runs(&format!("tar xf tutti_mpi-{0}.tar.gz; mv tutti_mpi-{0} source", env!("CARGO_PKG_VERSION")));
    user.runs(r#"for part in .cargo Cargo.toml crates; do diff -r "$CHECKOUT/$part" source/$part; done"#);
    assert!(!user.path("source/target").exists());

    for (setting, complaint) in [
        ("profil=dev", "there is no setting 'profil', only: profile"),
        ("tree=/", "the setting tree is '/', but must be"),
    ] {
        let build = pip(&format!("wheel --no-build-isolation --config-settings {setting} ./source"));
        run(&mut user.command(&build)).exits_with(1).says(complaint);
    }
}
