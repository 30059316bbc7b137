//! Which MPI library a program was built for, and putting Tutti's in its place.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use elf::ElfStream;
use elf::endian::AnyEndian;
use serde::{Deserialize, Serialize};
use tutti_error::{Result, bail, ensure};
use tutti_pmi::open_mpi;

/// What gives each process Tutti's libraries. Its source is `bindings/drop-in/audit.c`.
const AUDITOR: &str = "libtutti_drop_in.so";

/// The loader splits its lists at these, or expands them, and has no way to quote.
const UNQUOTABLE: &[u8] = b" :;$";

type Environment = BTreeMap<OsString, OsString>;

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

    /// Open MPI itself would not see the launcher, and each rank would run as a job of its own.
    pub fn refuse_open_mpi(&self, command: &OsStr, drop_in: Option<&DropIn>) -> Result {
        for library in self.0.iter().filter(|library| open_mpi::is_library(library)) {
            let advice = match drop_in {
                _ if library.ends_with(".so.20") => "Tutti has the ABI of versions 4.1 and 5.0; rebuild it",
                None => "Run it with --drop-in",
                Some(_) => continue,
            };
            bail!(Spawn, "{command:?} was built for Open MPI (it needs {library}). {advice}");
        }
        Ok(())
    }

    /// With an auditor, glibc sizes the static thread-local storage before it has seen the libraries. The usual room
    /// holds that of allocators such as jemalloc, and is small because each thread's stack gives it up.
    fn static_tls(&self) -> usize {
        let is_sanitizer =
            |library: &String| ["liblsan.", "libtsan."].iter().any(|it| library.starts_with(it));
        if self.0.iter().any(is_sanitizer) { 1 << 20 } else { 8 << 10 }
    }
}

/// For the Open MPI behind a script or an interpreter, which the launcher cannot see. Its `MPI_Init` fails for want of
/// this component, and prints the name.
pub(crate) fn stop_open_mpi(env: &mut Environment) {
    env.insert("OMPI_MCA_pml".into(), "(built for Open MPI; run Tutti's mpiexec with --drop-in)".into());
    // Else version 4 starts a daemon for the lone rank, which may lose the message.
    env.insert("OMPI_MCA_ess_singleton_isolated".into(), "1".into());
}

/// Tutti's libraries, to be loaded in place of those that a program was built with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DropIn {
    folder: OsString,
}

impl DropIn {
    /// Those in the `lib` folder of an installation, whose path is absolute.
    pub fn new(lib: &Path) -> Result<Self> {
        let folder = lib.join("tutti");
        let auditor = folder.join(AUDITOR);
        ensure!(
            auditor.exists(),
            NoSuchFile,
            "{auditor:?} is missing; run the mpiexec of an installed Tutti"
        );
        ensure!(
            !lib.as_os_str().as_bytes().iter().any(|byte| UNQUOTABLE.contains(byte)),
            Arg,
            "the loader cannot be pointed at {lib:?}; move Tutti to a path with no space, colon, semicolon or $"
        );
        Ok(Self { folder: folder.into() })
    }

    /// Sets a program's variables. The library path serves a `libmpi.so` that no other MPI has installed.
    pub(crate) fn apply(&self, needed: &Needed, env: &mut Environment) {
        prepend(env, "LD_AUDIT", b':', Path::new(&self.folder).join(AUDITOR).as_os_str());
        prepend(env, "LD_LIBRARY_PATH", b':', &self.folder);
        // Of two values the later counts, so the user's does.
        let room = format!("glibc.rtld.optional_static_tls={}", needed.static_tls());
        prepend(env, "GLIBC_TUNABLES", b':', room.as_ref());
        // Asked to free its memory at the end, glibc also frees what the loader took for the auditor without malloc.
        prepend(env, "VALGRIND_OPTS", b' ', "--run-libc-freeres=no".as_ref());
    }
}

/// Puts an entry first in a list, where a spawned program may have inherited it already.
fn prepend(env: &mut Environment, name: &str, separator: u8, entry: &OsStr) {
    let list = env.entry(name.into()).or_default();
    // An empty entry would stand for the working directory.
    let others = list
        .as_bytes()
        .split(|&byte| byte == separator)
        .filter(|it| !list.is_empty() && *it != entry.as_bytes());
    *list =
        OsString::from_vec([entry.as_bytes()].into_iter().chain(others).collect::<Vec<_>>().join(&separator));
}
