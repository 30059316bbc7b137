//! The world model: starting and finishing MPI.

use std::ffi::c_char;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use tutti_error::{Result, bail, error};
use tutti_objects::{Comm, Object, Session, ThreadLevel, lock};

use crate::args::{Out, decoder};
use crate::entry::{Call, Hooks};
use crate::fast_path::{IS_FINALIZED, IS_INITIALIZED};
use crate::handle::Handle;
use crate::state::Mpi;

/// The world model, while it runs.
#[derive(Clone)]
pub struct World {
    pub session: Rc<Session>,
    pub main_thread: usize,
}

/// In the order of [`ThreadLevel`].
const LEVELS: [(i32, ThreadLevel); 4] = [
    (abi::MPI_THREAD_SINGLE, ThreadLevel::Single),
    (abi::MPI_THREAD_FUNNELED, ThreadLevel::Funneled),
    (abi::MPI_THREAD_SERIALIZED, ThreadLevel::Serialized),
    (abi::MPI_THREAD_MULTIPLE, ThreadLevel::Multiple),
];

decoder!([] i32 => ThreadLevel, |_, raw, it| {
    let level = LEVELS.iter().find(|(code, _)| *code == raw);
    level.map(|&(_, level)| level).ok_or_else(|| it.wrong(raw, "one of the four MPI_THREAD_ levels"))
});

pub(super) fn level_code(level: ThreadLevel) -> i32 {
    LEVELS[level as usize].0
}

impl Call {
    pub fn running_world(&self) -> Result<World> {
        self.world.borrow().clone().ok_or_else(|| match IS_FINALIZED.load(Relaxed) {
            true => error!(Other, "MPI_Finalize has been called"),
            false => error!(Other, "MPI_Init has not been called"),
        })
    }
}

type Argc = Option<Out<i32>>;
type Argv = Option<Out<*mut *mut c_char>>;

pub fn init(cx: &Call, _: Argc, _: Argv, hooks: &'static dyn Hooks) -> Result {
    start_world(cx, ThreadLevel::Single, hooks)
}

pub fn init_thread(
    cx: &Call,
    _: Argc,
    _: Argv,
    required: ThreadLevel,
    provided: Out<i32>,
    hooks: &'static dyn Hooks,
) -> Result {
    start_world(cx, required, hooks)?;
    query_thread(cx, provided)
}

fn start_world(cx: &Call, level: ThreadLevel, hooks: &'static dyn Hooks) -> Result {
    if IS_INITIALIZED.load(Relaxed) {
        tutti_bootstrap::refuse_second_abi();
        bail!(
            Other,
            "MPI_Init has already been called, and may be called only once; MPI sessions can be repeated"
        );
    }
    let session = Session::for_world(cx.mpi.join(hooks)?, level)?;
    let [world, own] = Comm::predefined(&session, &cx.initial_errhandler());
    let parent = world.connect_to_parents().inspect_err(|error| {
        // The parents' spawn fails too, and they go on without this job.
        tutti_bootstrap::deaths().inspect(|deaths| deaths.abort(&[], 1, &format!("MPI_Init: {error}")));
    });
    if let Some(parent) = parent? {
        cx.parent.replace(Rc::downgrade(&parent));
        cx.register(parent)?;
    }
    cx.define(abi::MPI_COMM_WORLD, world.for_program(false));
    cx.define(abi::MPI_COMM_SELF, own.for_program(false));
    cx.world.replace(Some(World { session, main_thread: lock::thread_id() }));
    IS_INITIALIZED.store(true, Release);
    hooks.initialized(cx);
    Ok(())
}

pub fn finalize(cx: &Call) -> Result {
    let session = cx.running_world()?.session;
    let predefined = |handle| cx.get::<Comm>(Handle::new(handle), "comm");
    let (own, world) = (predefined(abi::MPI_COMM_SELF)?, predefined(abi::MPI_COMM_WORLD)?);
    own.metadata().delete_attributes()?;
    world.metadata().delete_attributes()?;
    session.finalize_with(&world, &cx.comms_of(&session))?;
    for handle in [abi::MPI_COMM_WORLD, abi::MPI_COMM_SELF] {
        cx.undefine::<Comm>(handle);
    }
    cx.world.replace(None);
    IS_FINALIZED.store(true, Release);
    Ok(())
}

pub fn initialized(_: &Call, flag: Out<i32>) -> Result {
    flag.set(IS_INITIALIZED.load(Relaxed))
}

pub fn finalized(_: &Call, flag: Out<i32>) -> Result {
    flag.set(IS_FINALIZED.load(Relaxed))
}

pub fn query_thread(cx: &Call, provided: Out<i32>) -> Result {
    provided.set(level_code(cx.running_world()?.session.thread_level))
}

pub fn is_thread_main(cx: &Call, flag: Out<i32>) -> Result {
    flag.set(cx.running_world()?.main_thread == lock::thread_id())
}

/// Ends the job or, if that is fault tolerant and `comm` is not the world, only the group of `comm`.
///
/// Watchdog threads and signal handlers call this, so it takes the lock only to find such a group.
pub fn abort(comm: Handle<Comm>, code: i32) -> i32 {
    let message = "MPI_Abort was called";
    let is = |predefined| comm.bits() == predefined;
    let others = || match is(abi::MPI_COMM_SELF) {
        true => Some(Vec::new()),
        false => Mpi::with(|mpi| mpi.find(comm).map(|comm| comm.other_rank_ids())),
    };
    match tutti_bootstrap::deaths().filter(|_| !is(abi::MPI_COMM_WORLD)).and_then(|it| Some((it, others()?)))
    {
        Some((deaths, others)) => deaths.abort(&others, code, message),
        None => tutti_bootstrap::abort(code, message),
    }
}
