//! The calls that threads make in parallel, without the library's lock. One that sends or receives takes that of one [`Shard`].
//!
//! The flag `parallel` in `api.txt` declares each, and it is named as its function. It is tried once threads share the
//! library's lock. Like a [fast path](crate::fast_path), it gives `None`, having done nothing, for whatever is unusual or
//! wrong. Otherwise it gives the call's return code. One that has begun, and then fails or must sleep, ends in the general path.

#![expect(clippy::too_many_arguments, reason = "they are the standard's")]

mod collective;
mod handles;
mod local;
mod objects;
mod p2p;
mod persistent;
mod probe;
mod request;
mod window;
mod window_sync;

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

pub use collective::collective;
pub use local::*;
pub use objects::{forget_datatype, forget_group, publish_window};
pub use p2p::*;
pub use persistent::*;
pub use probe::*;
pub use request::*;
use tutti_objects::{Comm, Datatype, Shard, ShardRule, ShardState, lock};
pub use window::*;
pub use window_sync::*;

use crate::handle::Handle;
use crate::published::Published;
use crate::recorder;
use crate::state::Mpi;

const DONE: Option<c_int> = Some(abi::MPI_SUCCESS);

const NO_THREAD: usize = 0;
const MANY_THREADS: usize = 1;

/// The one thread that has sent or received since the library's lock has been shared. The progress thread shares it too.
static COMMUNICATING: AtomicUsize = AtomicUsize::new(NO_THREAD);

/// A bit for each shard that could not be opened.
static REFUSED: AtomicU32 = AtomicU32::new(0);

static RULES: Published = Published::new();

/// Records which communicator a handle now stands for, if any. The caller holds the library's lock.
pub fn publish(handle: u32, comm: Option<&Comm>) {
    RULES.set(handle, comm.map(|it| it.shard_rule.to_bits().into()));
}

/// Whether calls try this module. Those that are recorded stay under the library's lock.
#[inline(always)]
pub fn is_on() -> bool {
    lock::is_shared() && !recorder::is_on()
}

fn is_second_thread() -> bool {
    let (me, first) = (lock::thread_id(), COMMUNICATING.load(Relaxed));
    let is_first = first == me
        || first == NO_THREAD && COMMUNICATING.compare_exchange(NO_THREAD, me, Relaxed, Relaxed).is_ok();
    if !is_first && first != MANY_THREADS {
        COMMUNICATING.store(MANY_THREADS, Relaxed);
    }
    !is_first
}

/// The shard for a communicator and a tag. It opens when a second thread communicates.
#[inline(always)]
fn shard_for(comm: Handle<Comm>, tag: Option<u32>) -> Option<&'static Shard> {
    let number = ShardRule::from_bits(RULES.get(comm.bits())? as u32).shard(tag)?;
    Shard::get(number).or_else(|| open(number))
}

#[inline(never)]
fn open(number: u8) -> Option<&'static Shard> {
    (is_second_thread() && REFUSED.load(Relaxed) >> number & 1 == 0).then_some(())?;
    let shard = Mpi::with(|mpi| mpi.joined()?.open_shard(number));
    REFUSED.fetch_or(u32::from(shard.is_none()) << number, Relaxed);
    shard
}

/// Lends a shard's state to a call on a communicator, with some datatypes. If `work` gives `None` because the shard has
/// not met those yet, it is tried again.
#[inline(always)]
fn with_objects<R>(
    shard: &Shard,
    comm: Handle<Comm>,
    datatypes: &[u32],
    mut work: impl FnMut(&mut ShardState) -> Option<R>,
) -> Option<R> {
    let mut is_first_try = true;
    loop {
        let tried = shard.with(
            #[inline(always)]
            |state| match work(state) {
                Some(result) => Ok(result),
                None => Err(state.knows(comm.bits(), datatypes)),
            },
        );
        match tried {
            Err(false) if std::mem::take(&mut is_first_try) => introduce(shard, comm, datatypes)?,
            _ => return tried.ok(),
        }
    }
}

/// A handle that has been freed is left out, since the shard would never hear of its end.
#[cold]
fn introduce(shard: &Shard, comm: Handle<Comm>, datatypes: &[u32]) -> Option<()> {
    Mpi::with(|mpi| {
        let live = |&handle: &u32| mpi.live::<Datatype>(Handle::new(handle));
        let datatypes: Vec<_> = datatypes.iter().map(live).collect::<Option<_>>()?;
        mpi.live(comm).map(|comm| comm.introduce(shard, &datatypes))
    })
}
