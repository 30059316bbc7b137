//! How this process was started.

use std::env;

use tutti_pmi::variable;
use tutti_sys::host;

use crate::identity::{Identity, Launcher};
use crate::unjoinable;

/// The default of `mpi_memory_alloc_kinds`.
pub const MEMORY_KINDS: &str = "mpi,system";

/// The entries of `MPI_INFO_ENV`. What the launcher was told outranks what the process can see.
pub fn environment() -> Vec<(String, String)> {
    let launcher = Launcher::peek();
    let size = match launcher {
        Launcher::Absent => Some(1),
        Launcher::Pmi(identity) => Some(identity.size),
        Launcher::Pmix => unjoinable::claimed_size(),
    };
    let mut args = env::args_os().map(|arg| arg.to_string_lossy().into_owned());
    let seen = [
        ("command", args.next()),
        ("argv", args.reduce(|all, arg| all + " " + &arg)),
        ("maxprocs", size.map(|size| size.to_string())),
        ("host", Some(host())),
        ("arch", Some(env::consts::ARCH.to_owned())),
        ("wdir", env::current_dir().ok().map(|path| path.to_string_lossy().into_owned())),
        ("mpi_memory_alloc_kinds", Some(MEMORY_KINDS.to_owned())),
    ];
    let mut entries: Vec<_> =
        seen.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    if let Launcher::Pmi(Identity { native: true, .. }) = launcher {
        for (name, value) in env::vars_os() {
            let Some(key) = name.to_str().and_then(|it| it.strip_prefix(variable::INFO_PREFIX)) else {
                continue;
            };
            let value = value.to_string_lossy().into_owned();
            match entries.iter_mut().find(|entry| entry.0 == key) {
                Some(entry) => entry.1 = value,
                None => entries.push((key.to_owned(), value)),
            }
        }
    }
    entries
}
