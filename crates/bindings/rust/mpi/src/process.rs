//! Starting other jobs, and connecting to them. Each way gives an intercommunicator.
//!
//! ```
//! use tutti_mpi::Info;
//! use tutti_mpi::process::Port;
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! # let service = format!("ocean-{}", std::process::id());
//! let mut port = Port::open(&mpi, &Info::NONE)?;
//! port.publish(&service)?;
//! // A server now calls `world.accept(port.name(), ..)`, and a client `world.connect(..)` with this name:
//! assert_eq!(Port::lookup(&mpi, &service)?, port.name());
//! # Ok(()) }) }
//! ```

use std::ffi::{CString, OsStr, OsString, c_char, c_int};
use std::ptr;

use tutti_error::{Result, ensure};

use crate::collective::Root;
use crate::ffi::{c_string, check, int, ints, text_output};
use crate::runtime::Runtime;
use crate::sys::*;
use crate::{Comm, Funneled, Info};

/// A program to [spawn](Comm::spawn). It finds its parents with [`take_parent`](crate::Mpi::take_parent).
#[derive(Clone, Debug)]
pub struct Program {
    /// The command, and then its arguments.
    words: Vec<OsString>,
    ranks: usize,
    hints: Info,
}

impl Program {
    /// A command, and how many ranks run it.
    pub fn new(command: impl Into<OsString>, ranks: usize) -> Self {
        Self { words: vec![command.into()], ranks, hints: Info::NONE }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Adds hints, such as `wdir` or `host`.
    pub fn hints(mut self, hints: Info) -> Self {
        self.hints.extend(hints);
        self
    }

    fn c_words(&self) -> Result<Vec<CString>> {
        self.words.iter().map(|word| c_string("a word of the command", word.as_encoded_bytes())).collect()
    }
}

type Establish = unsafe extern "C" fn(*const c_char, MPI_Info, c_int, MPI_Comm, *mut MPI_Comm) -> c_int;

impl<L> Comm<'_, L> {
    /// Starts a job of one or more programs. Only the root's count. Collective.
    pub fn spawn(&self, programs: &[Program], root: usize) -> Result<Self> {
        ensure!(root != self.rank() || !programs.is_empty(), Arg, "there is no program to spawn");
        let (count, (root, _)) =
            (int("the number of programs", programs.len())?, Root::Rank(root).raw(self)?);
        let ranks = ints("the number of ranks", programs.iter().map(|it| it.ranks))?;
        let words = programs.iter().map(Program::c_words).collect::<Result<Vec<_>>>()?;
        let terminated = |words: &Vec<CString>| -> Vec<_> {
            words.iter().map(|word| word.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
        };
        let mut lists: Vec<_> = words.iter().map(terminated).collect();
        let (mut commands, mut args): (Vec<_>, Vec<_>) =
            lists.iter_mut().map(|list| (list[0], list[1..].as_mut_ptr())).unzip();
        // SAFETY: the handles are live, each array has `count` entries, and each list of arguments ends in a
        // null.
        unsafe {
            let hints = programs.iter().map(|it| it.hints.to_raw()).collect::<Result<Vec<_>>>()?;
            let infos: Vec<_> = hints.iter().map(|info| info.0).collect();
            let (commands, args, ranks, infos) =
                (commands.as_mut_ptr(), args.as_mut_ptr(), ranks.as_ptr(), infos.as_ptr());
            Self::new(self.runtime(), |new| {
                MPI_Comm_spawn_multiple(
                    count,
                    commands,
                    args,
                    ranks,
                    infos,
                    root,
                    self.as_raw(),
                    new,
                    ptr::null_mut(),
                )
            })
        }
    }

    /// Waits for a client on a port of the root's. Only the root's name and hints count. Collective.
    pub fn accept(&self, port: &str, root: usize, hints: &Info) -> Result<Self> {
        self.establish(MPI_Comm_accept, port, root, hints)
    }

    /// Connects to a server's port. Only the root's name and hints count. Collective.
    pub fn connect(&self, port: &str, root: usize, hints: &Info) -> Result<Self> {
        self.establish(MPI_Comm_connect, port, root, hints)
    }

    fn establish(&self, establish: Establish, port: &str, root: usize, hints: &Info) -> Result<Self> {
        let (port, (root, _)) = (c_string("the port", port)?, Root::Rank(root).raw(self)?);
        // SAFETY: the handles are live.
        unsafe {
            let hints = hints.to_raw()?;
            Self::new(self.runtime(), |new| establish(port.as_ptr(), hints.0, root, self.as_raw(), new))
        }
    }

    /// Waits until its messages are delivered and frees it, so that the two jobs can end apart. Collective.
    pub fn disconnect(mut self) -> Result {
        ensure!(self.handle.is_owned, Comm, "a predefined or borrowed communicator cannot be disconnected");
        self.runtime().deferred().complete(self.as_raw().0)?;
        self.handle.is_owned = false;
        crate::error_handler::forget(self.as_raw());
        // SAFETY: the handle is live, and is not used again.
        check(unsafe { MPI_Comm_disconnect(&mut self.handle.raw) })
    }
}

/// An address at which a server can [accept](Comm::accept) clients. Dropping it closes and unpublishes it.
pub struct Port<'m, L = Funneled> {
    name: CString,
    services: Vec<CString>,
    runtime: &'m Runtime<L>,
}

impl<'m, L> Port<'m, L> {
    /// Opens a port.
    pub fn open(runtime: &'m Runtime<L>, hints: &Info) -> Result<Self> {
        // SAFETY: MPI runs, and the text has the room that the standard asks for.
        let name = unsafe {
            let hints = hints.to_raw()?;
            text_output(MPI_MAX_PORT_NAME, |name| MPI_Open_port(hints.0, name))?
        };
        Ok(Self { name: c_string("the port", name)?, services: Vec::new(), runtime })
    }

    /// What a client needs to [connect](Comm::connect).
    pub fn name(&self) -> &str {
        self.name.to_str().unwrap_or_default()
    }

    /// Lets clients [look it up](Self::lookup) by the name of a service.
    pub fn publish(&mut self, service: &str) -> Result {
        let service = c_string("the service", service)?;
        // SAFETY: MPI runs.
        check(unsafe { MPI_Publish_name(service.as_ptr(), MPI_INFO_NULL, self.name.as_ptr()) })?;
        self.services.push(service);
        Ok(())
    }

    /// The name of the port that was published for a service.
    pub fn lookup(_: &Runtime<L>, service: &str) -> Result<String> {
        let service = c_string("the service", service)?;
        // SAFETY: MPI runs, and the text has the room that the standard asks for.
        text_output(MPI_MAX_PORT_NAME, |name| unsafe {
            MPI_Lookup_name(service.as_ptr(), MPI_INFO_NULL, name)
        })
    }
}

impl<L> Drop for Port<'_, L> {
    fn drop(&mut self) {
        let record = |code| self.runtime.deferred().record(check(code));
        // SAFETY: MPI runs.
        unsafe {
            for service in &self.services {
                record(MPI_Unpublish_name(service.as_ptr(), MPI_INFO_NULL, self.name.as_ptr()));
            }
            record(MPI_Close_port(self.name.as_ptr()));
        }
    }
}
