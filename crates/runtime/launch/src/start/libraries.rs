//! Which MPI library a program was built for, and putting Tutti's in its place.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::AnyEndian;
use serde::{Deserialize, Serialize};
use tutti_error::{Result, bail, ensure};
use tutti_pmi::open_mpi;

const STANDARD_ABI: &str = "libmpi_abi.so.1";
const MPICH_ABI: &str = "libmpi.so.12";
const MPICH_FORTRAN: [&str; 2] = ["libmpifort.so.12", "libmpichfort.so.12"];

/// The loader splits its lists at these, or expands them, and has no way to quote.
const UNQUOTABLE: &[u8] = b" :;$";

/// The libraries that a program names. A script has none, nor has a file that cannot be read.
pub(crate) struct Needed(Vec<String>);

impl Needed {
    pub fn of(program: &Path) -> Self {
        Self(Self::read(program).unwrap_or_default())
    }

    fn read(program: &Path) -> Option<Vec<String>> {
        let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(program).ok()?).ok()?;
        let entries = file.dynamic().ok()??.iter().filter(|entry| entry.d_tag == elf::abi::DT_NEEDED);
        let offsets: Vec<_> = entries.map(|entry| entry.d_val() as usize).collect();
        let section = *file.section_header_by_name(".dynstr").ok()??;
        let names = file.section_data_as_strtab(&section).ok()?;
        offsets.into_iter().map(|offset| Some(names.get(offset).ok()?.to_owned())).collect()
    }

    /// Open MPI would not see the launcher, and each rank would run as a job of its own.
    pub fn refuse_open_mpi(&self, command: &OsStr) -> Result {
        match self.0.iter().find(|library| open_mpi::is_library(library)) {
            Some(library) => {
                bail!(Spawn, "{command:?} was built for Open MPI (it needs {library}). {}", open_mpi::ADVICE)
            }
            None => Ok(()),
        }
    }
}

/// Tutti's libraries, to be loaded in place of those that a program was built with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DropIn {
    lib: OsString,
}

impl DropIn {
    /// Those in the `lib` folder of an installation, whose path is absolute.
    pub fn new(lib: &Path) -> Result<Self> {
        let drop_in = Self { lib: lib.into() };
        let main = drop_in.mpich_folder().join(MPICH_ABI);
        ensure!(main.exists(), NoSuchFile, "{main:?} is missing; run the mpiexec of an installed Tutti");
        ensure!(
            !lib.as_os_str().as_bytes().iter().any(|byte| UNQUOTABLE.contains(byte)),
            Arg,
            "the loader cannot preload from {lib:?}; move Tutti to a path with no space, colon, semicolon or $"
        );
        Ok(drop_in)
    }

    fn standard(&self) -> PathBuf {
        Path::new(&self.lib).join(STANDARD_ABI)
    }

    fn mpich_folder(&self) -> PathBuf {
        Path::new(&self.lib).join("tutti")
    }

    /// Sets a program's variables. Preloading outranks a run path, which conda's programs have. The library
    /// path serves names that are not the sonames, which Debian's programs ask for.
    pub(crate) fn apply(&self, needed: &Needed, env: &mut BTreeMap<OsString, OsString>) {
        let is_standard =
            needed.0.iter().any(|library| library == STANDARD_ABI || library == "libmpifort_abi.so.1");
        // The whole of Fortran's library has names such as `mpi_init`, which a C program may use for its own.
        let has_fortran = needed.0.iter().any(|library| MPICH_FORTRAN.contains(&library.as_str()));
        let fortran = if has_fortran { MPICH_FORTRAN[0] } else { "libmpifort_preload.so" };
        let mpich = [MPICH_ABI, "libmpicxx.so.12", fortran].map(|name| self.mpich_folder().join(name));
        let preloads = if is_standard { vec![self.standard()] } else { mpich.into() };
        // The user's come first, since a profiler must see each call before Tutti does.
        self.edit(env, "LD_PRELOAD", |list| list.extend(preloads));
        self.edit(env, "LD_LIBRARY_PATH", |list| list.insert(0, self.mpich_folder()));
    }

    /// Changes a list, after taking out the entries of ours that a spawned program inherits.
    fn edit(
        &self,
        env: &mut BTreeMap<OsString, OsString>,
        name: &str,
        change: impl FnOnce(&mut Vec<PathBuf>),
    ) {
        let value = env.entry(name.into()).or_default();
        let is_ours = |entry: &PathBuf| entry.starts_with(self.mpich_folder()) || *entry == self.standard();
        // An empty entry would stand for the working directory.
        let inherited = std::env::split_paths(value).filter(|entry| !value.is_empty() && !is_ours(entry));
        let mut list = inherited.collect();
        change(&mut list);
        let entries: Vec<_> = list.iter().map(|entry| entry.as_os_str().as_bytes()).collect();
        *value = OsString::from_vec(entries.join(&b':'));
    }
}
