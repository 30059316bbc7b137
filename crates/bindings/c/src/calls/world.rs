//! The world model: starting and finishing MPI.

use std::ffi::c_char;
use std::rc::Rc;

use tutti_error::{Result, bail, error};
use tutti_objects::{Comm, Object, Session, ThreadLevel, lock};

use crate::args::{Out, decoder};
use crate::call::{Call, Hooks};
use crate::fast_path::publish_world;
use crate::handle::Handle;

/// How far the world model has come.
#[derive(Default)]
pub enum World {
    #[default]
    Unstarted,
    Running {
        session: Rc<Session>,
        main_thread: usize,
    },
    Finalized,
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
    /// The world model's session and main thread.
    pub fn running_world(&self) -> Result<(Rc<Session>, usize)> {
        match &*self.world.borrow() {
            World::Running { session, main_thread } => Ok((session.clone(), *main_thread)),
            World::Unstarted => Err(error!(Other, "MPI_Init has not been called")),
            World::Finalized => Err(error!(Other, "MPI_Finalize has been called")),
        }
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
    if !matches!(*cx.world.borrow(), World::Unstarted) {
        tutti_bootstrap::refuse_second_abi();
        bail!(
            Other,
            "MPI_Init has already been called, and may be called only once; MPI sessions can be repeated"
        );
    }
    let session = Session::for_world(cx.mpi.join(hooks)?, level)?;
    let [world, own] = Comm::predefined(&session, &cx.initial_errhandler());
    if let Some(parent) = world.meet_parents()? {
        cx.parent.replace(Rc::downgrade(&parent));
        cx.register(parent)?;
    }
    cx.define(abi::MPI_COMM_WORLD, Rc::new(world));
    cx.define(abi::MPI_COMM_SELF, Rc::new(own));
    cx.world.replace(World::Running { session, main_thread: lock::thread_id() });
    publish_world(false);
    hooks.initialized(cx);
    Ok(())
}

pub fn finalize(cx: &Call) -> Result {
    let (session, _) = cx.running_world()?;
    let predefined = |handle| cx.get::<Comm>(Handle::new(handle), "comm");
    let (own, world) = (predefined(abi::MPI_COMM_SELF)?, predefined(abi::MPI_COMM_WORLD)?);
    own.identity().delete_attributes()?;
    world.identity().delete_attributes()?;
    session.finalize_with(&world, &cx.comms_of(&session))?;
    for handle in [abi::MPI_COMM_WORLD, abi::MPI_COMM_SELF] {
        cx.undefine::<Comm>(handle);
    }
    cx.world.replace(World::Finalized);
    publish_world(true);
    Ok(())
}

pub fn initialized(cx: &Call, flag: Out<i32>) -> Result {
    flag.set(!matches!(*cx.world.borrow(), World::Unstarted))
}

pub fn finalized(cx: &Call, flag: Out<i32>) -> Result {
    flag.set(matches!(*cx.world.borrow(), World::Finalized))
}

pub fn query_thread(cx: &Call, provided: Out<i32>) -> Result {
    provided.set(level_code(cx.running_world()?.0.thread_level))
}

pub fn is_thread_main(cx: &Call, flag: Out<i32>) -> Result {
    flag.set(cx.running_world()?.1 == lock::thread_id())
}

/// Takes no lock, since watchdog threads and signal handlers call it.
pub fn abort(_: Handle<Comm>, errorcode: i32) -> i32 {
    tutti_bootstrap::abort(errorcode, "MPI_Abort was called")
}
