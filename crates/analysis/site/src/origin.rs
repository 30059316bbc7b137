//! Whose code a place is in: MPI's, an interpreter's, a library's or the user's.

use crate::Place;
use crate::place::file_name;

/// Whether a file is named as one of MPI's libraries, for C, C++ or Fortran.
pub fn is_mpi_library(path: &str) -> bool {
    let stem = file_name(path).split('.').next().unwrap_or_default();
    let language = stem.strip_prefix("libmpi").map(|it| it.trim_start_matches("ch").trim_end_matches("_abi"));
    language
        .is_some_and(|it| matches!(it, "" | "cxx" | "_cxx" | "fort" | "_mpifh") || it.starts_with("_usempi"))
}

/// Whether a file is named as the C library or its loader.
pub fn is_c_library(path: &str) -> bool {
    ["libc.so", "ld-"].iter().any(|start| file_name(path).starts_with(start))
}

/// The function of MPI's C interface that it is in: Tutti's, one of its paths, or a profiling tool's wrapper.
pub fn mpi_call(place: &Place) -> Option<&str> {
    let name = place.function.as_deref()?.rsplit("::").next()?;
    let paths = ["P", "shim_", "fast_", "parallel_"];
    let name = paths.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    (name.starts_with("MPI_") || name.starts_with("MPIX_")).then_some(name)
}

/// Whether it is in Tutti, or in Rust's standard library.
pub fn is_mpi(place: &Place) -> bool {
    const CRATES: [&str; 4] = ["tutti_", "core::", "std::", "alloc::"];
    const FOLDERS: [&str; 3] = ["/rustc/", "crates/bindings/rust/mpi/src/", "/tutti-mpi-"];
    let function = place.function.as_deref().unwrap_or_default().trim_start_matches('<');
    mpi_call(place).is_some()
        || is_mpi_library(&place.module)
        || CRATES.iter().any(|name| function.starts_with(name))
        || place.file.as_ref().is_some_and(|file| FOLDERS.iter().any(|folder| file.contains(folder)))
}

/// Whether it is in Python's interpreter, or in what only passes a script's calls on.
pub fn is_interpreter(place: &Place) -> bool {
    let name = file_name(&place.module);
    let version = name.trim_start_matches("lib").strip_prefix("python");
    version.is_some_and(|it| it.chars().next().is_none_or(|first| first.is_ascii_digit()))
        || place.module.contains("/mpi4py/")
        || ["_ctypes.", "_cffi_backend.", "libffi.", "libffi-"].iter().any(|it| name.starts_with(it))
}

pub fn is_shared_library(place: &Place) -> bool {
    let name = file_name(&place.module);
    name.ends_with(".so") || name.contains(".so.")
}

/// Whether it has a source line that is not in a library or header which came as a package.
fn has_own_line(place: &Place) -> bool {
    const FOLDERS: [&str; 4] = ["/usr/lib", "/usr/include/", "/usr/local/lib", "/usr/local/include/"];
    let is_installed =
        |path: &str| FOLDERS.iter().any(|it| path.starts_with(it)) || path.contains("-packages/");
    place.line.is_some() && !is_installed(&place.module) && !place.file.as_deref().is_some_and(is_installed)
}

/// The installed package or standard module that a line of Python is in.
pub fn python_package(place: &Place) -> Option<&str> {
    let file = place.file.as_deref()?;
    let installed =
        ["/site-packages/", "/dist-packages/"].iter().find_map(|it| Some(file.rsplit_once(it)?.1));
    let standard = || Some(file.split_once("/lib/python3")?.1.split_once('/')?.1);
    installed.or_else(standard).or_else(|| file.strip_prefix("<frozen "))?.split(['/', '.', '>']).next()
}

/// The place at `index`, with what lies between it and MPI.
fn with_library(places: &[Place], index: usize, library: impl Fn(&Place) -> Option<&str>) -> Place {
    let between = &places[..index];
    Place {
        through: between.iter().rev().find_map(|place| place.function.clone()),
        library: between.iter().rev().find_map(library).map(String::from),
        library_line: between.iter().find_map(Place::source_line),
        ..places[index].clone()
    }
}

/// The innermost line of a script that is in no installed package, or else the innermost of all.
pub fn users_line_in_script(places: &[Place]) -> Option<Place> {
    let index = places.iter().position(|place| python_package(place).is_none()).unwrap_or(0);
    (!places.is_empty()).then(|| with_library(places, index, python_package))
}

impl Place {
    /// The place that a user wants to see, among those of a stack: the innermost source line of the program itself, else of
    /// a library of the user's, else of any, or failing that a name.
    pub fn of_user(mut places: Vec<Self>) -> Self {
        places.retain(|place| !is_mpi(place));
        if let Some(first) = places.iter().position(is_interpreter) {
            places.truncate(first.max(1));
        }
        let tests: [fn(&Self) -> bool; 3] =
            [|it| has_own_line(it) && !is_shared_library(it), has_own_line, |it| it.line.is_some()];
        let Some(index) = tests.iter().find_map(|test| places.iter().position(test)) else {
            let module = places.first().map(|place| place.module.clone()).unwrap_or_default();
            let named = places.iter().position(|place| place.function.is_some() && place.module == module);
            return places.into_iter().nth(named.unwrap_or(0)).unwrap_or_default();
        };
        with_library(&places, index, |place| is_shared_library(place).then(|| file_name(&place.module)))
    }

    /// The script's line in place of this compiled one, unless the user's own compiled code has called MPI.
    pub fn or_script(self, script: Self) -> Self {
        if script.file.is_none() || has_own_line(&self) && !is_interpreter(&self) {
            return self;
        }
        if script.library.is_some() || is_interpreter(&self) || !is_shared_library(&self) {
            return script;
        }
        Self { library: Some(file_name(&self.module).into()), library_line: self.source_line(), ..script }
    }
}
