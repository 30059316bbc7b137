//! A plan bound to processes and buffers: everything that a run needs.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;
use tutti_coll::{Party, Plan};
use tutti_datatype::{Buffer, Kernel, TypeMap};
use tutti_error::{Result, error};
use tutti_gpu::{Block, Gpu};
use tutti_transport::{Peer, Stamp};

use crate::{Context, Flow};

/// The processes of a group, in the order of their ranks.
#[derive(Clone, Debug)]
pub enum RankMap {
    /// Evenly spaced peers, which take no memory however many they are.
    #[expect(missing_docs)]
    Range { first: u32, stride: u32, len: u32 },
    /// Any others.
    List(Arc<[Peer]>),
}

impl RankMap {
    /// How many there are.
    #[inline]
    pub fn size(&self) -> u32 {
        match self {
            Self::Range { len, .. } => *len,
            Self::List(peers) => peers.len() as u32,
        }
    }

    /// All of them, in order.
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        (0..self.size()).map(|rank| self.peer(rank))
    }

    /// Whether all their numbers are below a bound.
    pub fn is_below(&self, bound: u32) -> bool {
        match self {
            Self::Range { len, .. } => *len == 0 || self.peer(len - 1).0 < bound,
            Self::List(peers) => peers.iter().all(|peer| peer.0 < bound),
        }
    }

    /// The process with a rank below [`Self::size`].
    #[inline(always)]
    pub fn peer(&self, rank: u32) -> Peer {
        match self {
            Self::Range { first, stride, .. } => Peer(first + stride * rank),
            Self::List(peers) => peers[rank as usize],
        }
    }
}

/// The processes that run a plan together.
#[derive(Clone)]
pub struct Team {
    /// This process's rank in `local`.
    pub rank: u32,
    /// Its own group, and the context for messages within it.
    pub local: (RankMap, Context),
    /// An intercommunicator's other group, and the context for messages between the two.
    pub remote: Option<(RankMap, Context)>,
}

impl Team {
    #[inline]
    pub(crate) fn locate(&self, party: Party) -> (Peer, Context, u32) {
        let ((rank_map, context), rank) = match party {
            Party::Local(rank) => (&self.local, rank),
            Party::Remote(rank) => {
                (self.remote.as_ref().expect("only an intercommunicator has a remote side"), rank)
            }
        };
        (rank_map.peer(rank), *context, rank)
    }
}

/// The buffers on one side of a collective: one, or one for each peer.
pub type Areas = SmallVec<[Buffer; 1]>;

/// A user's operation: combines `count` elements at the first address into those at the second.
/// The engine only holds it; whoever takes a [`UserOpCall`](crate::UserOpCall) calls it.
pub type UserFunction = Rc<dyn Fn(*const u8, *mut u8, usize) + Sync>;

/// How two operands become one.
#[derive(Clone)]
pub enum Combiner {
    /// A predefined operation.
    Kernel(Kernel),
    /// A user's operation.
    User(UserFunction),
}

/// What a reduction needs beyond buffers, since operations work on elements as they lie in memory.
#[derive(Clone)]
pub struct Reducer {
    /// The operation.
    pub combiner: Combiner,
    /// The type of the elements.
    pub map: TypeMap,
    /// The address of the send area's first element.
    pub send: *mut u8,
    /// The address of the receive area's first element.
    pub receive: *mut u8,
}

/// One collective call, ready to start, as often as need be.
#[derive(Clone)]
pub struct Schedule {
    /// What to do.
    pub plan: Rc<Plan>,
    /// With whom.
    pub team: Rc<Team>,
    /// The tag of all its messages.
    pub tag: u32,
    /// What names the publications of its next start.
    pub stamp: Cell<Stamp>,
    /// Whether a message that is too short is an error. Programs get away with that in a gather or a scatter.
    pub exact: bool,
    /// How its long messages run.
    pub flow: Flow,
    /// The plan's send areas.
    pub send: Areas,
    /// The plan's receive areas.
    pub receive: Areas,
    /// Present in reductions.
    pub reducer: Option<Reducer>,
}

impl Schedule {
    /// The stamp of the `call`-th collective of a series. A plan adds its rounds to the number.
    #[inline(always)]
    pub fn stamp(series: u64, call: u64) -> Stamp {
        Stamp { series, number: series.wrapping_add(call.wrapping_mul(Self::STAMPS_APART)) }
    }

    /// The stamp of the start that begins now.
    #[inline(always)]
    pub(crate) fn take_stamp(&self) -> Stamp {
        let stamp = self.stamp.get();
        self.stamp.replace(Stamp { number: stamp.number.wrapping_add(Self::STAMPS_APART), ..stamp })
    }

    /// Its multiples keep far apart, as it is near 2^64 over the golden ratio. It moves each call on by five slots.
    const STAMPS_APART: u64 = 0x9e37_79b9_7f4a_7c05;
}

/// Temporary memory, not initialized.
pub struct Scratch {
    /// The address of its first element.
    pub base: *mut u8,
    /// All of it. Must not outlive this value.
    pub buffer: Buffer,
    _memory: Vec<u128>,
}

impl Scratch {
    pub(crate) const NONE: Self =
        Self { base: std::ptr::null_mut(), buffer: Buffer::EMPTY, _memory: Vec::new() };

    /// Room for a plan's own area.
    #[inline(always)]
    pub(crate) fn of(schedule: &Schedule) -> Result<Self> {
        match (schedule.plan.scratch, &schedule.reducer) {
            (0, _) => Ok(Self::NONE),
            (len, Some(reducer)) => Self::elements(len / reducer.map.size(), &reducer.map),
            (len, None) => Self::bytes(len),
        }
    }

    /// Plain bytes on a GPU.
    ///
    /// # Safety
    /// The block has so many, and is kept for longer than this value.
    pub(crate) unsafe fn on_gpu(gpu: Gpu, block: &Block, len: usize) -> Self {
        // SAFETY: passed on from the caller.
        let buffer = unsafe { Buffer::on_gpu(gpu, block.address(), len) };
        Self { base: block.address(), buffer, _memory: Vec::new() }
    }

    /// Room for plain bytes.
    pub fn bytes(len: usize) -> Result<Self> {
        let mut memory = allocate(len)?;
        let base = memory.as_mut_ptr().cast();
        // SAFETY: the memory is kept beside the buffer.
        Ok(Self { base, buffer: unsafe { Buffer::bytes(base, len) }, _memory: memory })
    }

    /// Room for elements, laid out as a user's operation expects them.
    pub fn elements(count: usize, map: &TypeMap) -> Result<Self> {
        // A C operation may assign whole structs, so their padding needs room too.
        let slack = map.extent().unsigned_abs().min(4096).next_multiple_of(align_of::<u128>());
        let (offset, len) = map.span(count)?;
        let misalignment = offset.rem_euclid(align_of::<u128>() as isize);
        let mut memory = allocate(len.saturating_add(2 * slack + align_of::<u128>()))?;
        let base =
            memory.as_mut_ptr().cast::<u8>().wrapping_add(slack).wrapping_offset(misalignment - offset);
        // SAFETY: the memory covers the span of the elements, and is kept beside the buffer.
        Ok(Self { base, buffer: unsafe { Buffer::new(base, count, map) }, _memory: memory })
    }
}

fn allocate(len: usize) -> Result<Vec<u128>> {
    let mut memory = Vec::new();
    match memory.try_reserve_exact(len.div_ceil(size_of::<u128>())) {
        Ok(()) => Ok(memory),
        Err(_) => Err(error!(NoMem, "cannot allocate {len} bytes of temporary memory")),
    }
}
