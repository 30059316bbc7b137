//! MPI sessions: a way into MPI for a library, which any number of threads can take any number of times.
//!
//! ```
//! use tutti_mpi::{Info, Result, Session, op::Sum};
//!
//! Session::run(&Info::NONE, |session| -> Result {
//!     let all = session.group("mpi://WORLD")?.comm("org.example.solver")?;
//!     assert_eq!(all.allreduce(1, Sum)?, all.size());
//!     Ok(())
//! })?;
//! # tutti_mpi::Result::<()>::Ok(())
//! ```

use std::ops::Deref;

use tutti_error::{Error, ensure};

use crate::ffi::{c_string, check, output, text_output};
use crate::runtime::Runtime;
use crate::sys::*;
use crate::{Group, Info, Multiple, Result};

const MULTIPLE: &str = "MPI_THREAD_MULTIPLE";

/// An MPI session. Its level is always [`Multiple`], since it cannot know who else in the process uses MPI.
pub struct Session {
    runtime: Runtime<Multiple>,
}

impl Session {
    /// Opens a session, runs `program`, and finalizes the session, as [`Mpi::run`](crate::Mpi::run) does.
    ///
    /// With the feature `system`, it fails while the world model runs at a level below [`Multiple`].
    pub fn run<T, E: From<Error>>(hints: &Info, program: impl FnOnce(Self) -> Result<T, E>) -> Result<T, E> {
        let mut hints = hints.clone();
        hints.insert("thread_level", MULTIPLE)?;
        // SAFETY: these may be called at any time, and the level lets any thread do so.
        let start = || unsafe {
            ensure_any_thread_may_enter()?;
            let hints = hints.to_raw()?;
            output(|session| MPI_Session_init(hints.0, MPI_ERRORS_RETURN, session))
        };
        let program = |mut runtime: Runtime<Multiple>, raw| {
            runtime.session = raw;
            program(Self { runtime }.thread_safe()?)
        };
        // SAFETY: the session is open, and nothing borrows it any more.
        Runtime::run(start, program, |mut raw| check(unsafe { MPI_Session_finalize(&mut raw) }))
    }

    fn thread_safe(self) -> Result<Self> {
        let hints = self.hints()?;
        let level = hints.get("thread_level").unwrap_or("an unknown level");
        ensure!(level == MULTIPLE, Session, "the library gave {level}, but a session needs {MULTIPLE}");
        Ok(self)
    }

    /// The hints in effect.
    pub fn hints(&self) -> Result<Info> {
        // SAFETY: the session is open.
        unsafe { Info::from_call(|info| MPI_Session_get_info(self.as_raw(), info)) }
    }

    /// Its handle, for a C library or for [`sys`](crate::sys).
    pub fn as_raw(&self) -> MPI_Session {
        self.runtime.session
    }

    /// The names of the process sets. `mpi://WORLD` and `mpi://SELF` are always among them.
    pub fn process_sets(&self) -> Result<Vec<String>> {
        // SAFETY: the session is open.
        let count =
            output(|count| unsafe { MPI_Session_get_num_psets(self.as_raw(), MPI_INFO_NULL, count) })?;
        let name = |index| {
            let mut room = MPI_MAX_PSET_NAME_LEN;
            // SAFETY: the session is open, and the text has that much room.
            text_output(room, |text| unsafe {
                MPI_Session_get_nth_pset(self.as_raw(), MPI_INFO_NULL, index, &mut room, text)
            })
        };
        (0..count).map(name).collect()
    }

    /// The members of a process set.
    pub fn group(&self, process_set: &str) -> Result<Group<'_, Multiple>> {
        let name = c_string("the process set", process_set)?;
        // SAFETY: the session is open.
        unsafe { Group::new(self, |group| MPI_Group_from_session_pset(self.as_raw(), name.as_ptr(), group)) }
    }
}

/// The built-in library is thread-safe at any level. Another may have only the world model's.
fn ensure_any_thread_may_enter() -> Result {
    // SAFETY: the standard makes these three queries thread-safe at every level.
    let get = |query: unsafe extern "C" fn(_) -> _| output(|answer| unsafe { query(answer) });
    if cfg!(feature = "system") && get(MPI_Initialized)? != 0 && get(MPI_Finalized)? == 0 {
        let safe = get(MPI_Query_thread)? == MPI_THREAD_MULTIPLE;
        ensure!(
            safe,
            Session,
            "MPI runs below {MULTIPLE}, which a session needs; use `Mpi::<Multiple>::run`"
        );
    }
    Ok(())
}

impl Deref for Session {
    type Target = Runtime<Multiple>;

    fn deref(&self) -> &Runtime<Multiple> {
        &self.runtime
    }
}
