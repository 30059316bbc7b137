//! The engine matches messages with receives, moves their bytes, runs collective plans, and waits.
//!
//! It is a plain value over a [`Transport`], so a test can run many in one process. It never knows globals or
//! the operating system, and never calls a user's code: a user's reduction is handed back as a [`UserOpCall`].
//!
//! A message takes one of three ways, by the rules in `protocol`:
//!
//! | Way | Frames | Module |
//! |---|---|---|
//! | Eager | The data | `eager` |
//! | Streamed rendezvous | RTS, CTS, the data | `rendezvous`, `streamed` |
//! | Rendezvous by remote memory | RTS, then the receiver's get, FIN | `rendezvous`, `remote_memory` |
//!
//! A `simulated` network carries whole messages instead, and `gpu` adds the ways of buffers on GPUs.
//! A process with threads has further engines, its `shards`. `ends` and `faults` deal with deaths and revocations.
//! Nothing happens except inside [`Engine::progress`] and the calls that start work.

#![deny(unsafe_code)]

#[expect(unsafe_code)]
mod backlog;
mod cancel;
#[expect(unsafe_code)]
mod detached;
#[expect(unsafe_code)]
mod eager;
mod ends;
mod envelope;
mod faults;
#[expect(unsafe_code)]
mod fold;
#[expect(unsafe_code)]
mod gpu;
#[expect(unsafe_code)]
mod host_copies;
mod observe;
mod op;
mod ops;
mod pending;
mod posted;
#[expect(unsafe_code)]
mod progress;
mod protocol;
#[expect(unsafe_code)]
mod receive;
#[expect(unsafe_code)]
mod remote_memory;
#[expect(unsafe_code)]
mod rendezvous;
#[expect(unsafe_code)]
mod run;
#[expect(unsafe_code)]
mod schedule;
#[expect(unsafe_code)]
mod send;
mod shards;
mod simulated;
#[expect(unsafe_code)]
mod sink;
#[expect(unsafe_code)]
mod slots;
mod spares;
mod streamed;
mod unexpected;
mod wait;
#[expect(unsafe_code)]
mod wire;

use std::collections::VecDeque;

use backlog::PeerState;
use detached::DetachedCopies;
pub use detached::{COPIED_UNDER_LOCK, DetachedCopy};
use ends::Ends;
pub use envelope::{Context, Envelope, FINAL_TAG, Pattern, Subcontext};
use faults::Faults;
pub use faults::{AgreementId, Ballot, Membership};
use fold::Operands;
pub use gpu::CARD_LEN;
use gpu::GpuWork;
use observe::Observed;
pub use observe::{Counts, Event, Journal, Load, Sample};
pub use op::{OpId, Outcome};
use ops::Ops;
pub use pending::Transfer;
use posted::Posted;
pub use protocol::Flow;
pub use receive::Patience;
pub use run::{Started, UserOpCall};
use rustc_hash::FxHashMap;
pub use schedule::{Areas, Combiner, RankMap, Reducer, Schedule, Scratch, Team, UserFunction};
pub use send::{Mode, Sending};
pub use shards::Notice;
use shards::{MainState, ShardState};
pub use sink::Sink;
use spares::Spares;
use streamed::Streamer;
use tutti_transport::{Peer, PeerMap, Transport};
pub use unexpected::Arrival;
use unexpected::Unexpected;
pub use wait::{EngineOwner, YieldHistory, progress, test, wait};
use wire::Serial;

/// The messaging state of a process, or of one of its shards.
pub struct Engine<T> {
    transport: T,
    peers: PeerMap<PeerState>,
    ops: Ops,
    /// How many sends and receives are not complete, and how many plans are `polled`.
    unfinished: usize,
    posted: Posted,
    unexpected: Unexpected,
    spares: Spares,
    /// The bytes that `unexpected` may hold before senders are paused.
    buffer_limit: usize,
    /// The senders that have been told to pause.
    paused: Vec<Peer>,
    /// The peers with frames waiting for room.
    backlogged: Vec<Peer>,
    /// The sends that expect a CTS, a FIN or a reply to a cancel from their receiver.
    awaiting: FxHashMap<Serial, OpId>,
    /// The receives that the transport is filling, by their numbers, each with the serial for its FIN if it needs one.
    gets: FxHashMap<u32, Option<Serial>>,
    detached: DetachedCopies,
    streamers: Vec<Streamer>,
    last_serial: Serial,
    /// Whether anyone has probed since the last sleep in virtual time.
    has_probed: bool,
    /// How many transfers must end before the caller has cause to wake from such a sleep, if it has said so.
    wake_threshold: Option<usize>,
    /// The context and tag of the last collective that was simulated.
    simulated_collective: Option<(u64, u32)>,
    yields: YieldHistory,
    ends: Ends,
    faults: Faults,
    /// The plans whose transfers have completed.
    resumable: Vec<OpId>,
    /// The plans that wait for a slot, or for publications in slots. Nothing tells when those come.
    polled: VecDeque<OpId>,
    operands: Operands,
    gpu: GpuWork,
    user_op_calls: Vec<UserOpCall>,
    counts: Counts,
    observed: Observed,
    main: MainState,
    shard: ShardState,
}

impl<T: Transport> Engine<T> {
    /// An idle engine, whose senders wait once it holds `buffer_limit` bytes that no receive has asked for.
    pub fn new(transport: T, buffer_limit: usize) -> Self {
        Self {
            transport,
            peers: PeerMap::default(),
            ops: Ops::default(),
            unfinished: 0,
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            spares: Spares::default(),
            buffer_limit,
            paused: Vec::new(),
            backlogged: Vec::new(),
            awaiting: FxHashMap::default(),
            gets: FxHashMap::default(),
            detached: DetachedCopies::default(),
            streamers: Vec::new(),
            last_serial: Serial(0),
            has_probed: false,
            wake_threshold: None,
            simulated_collective: None,
            yields: YieldHistory::default(),
            ends: Ends::default(),
            faults: Faults::default(),
            resumable: Vec::new(),
            polled: VecDeque::new(),
            operands: Operands::default(),
            gpu: GpuWork::default(),
            user_op_calls: Vec::new(),
            counts: Counts::default(),
            observed: Observed::default(),
            main: MainState::default(),
            shard: ShardState::default(),
        }
    }

    /// The transport, for what only it can do. Frames must go through the engine.
    pub fn transport(&mut self) -> &mut T {
        &mut self.transport
    }

    /// Changes the limit that [`Self::new`] was given.
    pub fn set_buffer_limit(&mut self, bytes: usize) {
        self.buffer_limit = bytes;
        self.resume_senders();
    }

    /// Whether it holds no operation, message or frame, and has left no sender paused.
    pub fn is_empty(&self) -> bool {
        let transfers = self.ops.len() + self.unfinished + self.awaiting.len() + self.posted.len();
        let messages = self.unexpected.len() + self.unexpected.bytes() + self.paused.len();
        transfers
            + messages
            + self.gets.len()
            + self.backlogged.len()
            + self.resumable.len()
            + self.polled.len()
            + self.user_op_calls.len()
            == 0
    }

    #[inline]
    fn peer(&mut self, peer: Peer) -> &mut PeerState {
        self.peers.get_or_insert_with(peer, PeerState::default)
    }
}
