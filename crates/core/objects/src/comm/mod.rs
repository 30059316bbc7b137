//! Communicators.

pub(crate) mod buffered;
#[expect(unsafe_code)]
mod collective;
mod connect;
mod construct;
pub(crate) mod disconnect;
mod faults;
mod hints;
#[expect(unsafe_code)]
mod intercomm;
mod p2p;
mod partitioned;
mod persistent;
mod plans;
mod schedule;
mod sharded;
mod spawn;
mod split_type;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub(crate) use collective::with_allreduce;
pub use faults::Agreement;
pub use p2p::{Message, Source};
use partitioned::Pairings;
pub use partitioned::{PartitionedReceive, PartitionedSend, Readiness};
pub(crate) use persistent::Repeated;
pub use persistent::{Direction, PersistentCollective, PersistentTransfer};
use plans::Plans;
pub use schedule::{Collectives, Series};
pub use spawn::{Command, Spawned};
pub use split_type::SplitType;
use tutti_coll::Shape;
pub(crate) use tutti_engine::FINAL_TAG;
use tutti_engine::{Context, Envelope, Membership, RankMap, Subcontext, Team};
use tutti_error::{Result, error};
use tutti_transport::SHARDS;

use crate::virtual_topology::VirtualTopology;
use crate::{
    BufferSlot, Comparison, Errhandler, Group, Info, Metadata, Object, ObjectKind, Process, Session,
    ShardRule,
};

/// An intracommunicator or an intercommunicator.
pub struct Comm {
    /// The process that it is in.
    pub process: &'static Process,
    context: Context,
    /// That of its point-to-point messages, unless it depends on their tags. It differs only in its shard.
    messages: Context,
    /// The shard that it takes, if it takes any.
    first_shard: u8,
    /// Which shards take its messages.
    pub shard_rule: ShardRule,
    /// The bit of its one shard. If it has several, that of the main engine, which is always open.
    shard_bit: u32,
    /// That of the communicator which first brought its members together, such as one from `MPI_Comm_connect`.
    origin: Context,
    /// This process's rank in its group.
    pub rank: u32,
    /// The processes that ranks in point-to-point calls refer to.
    peers: RankMap,
    /// Its own group.
    pub group: Rc<Group>,
    /// An intercommunicator's other group.
    pub remote: Option<Rc<Group>>,
    /// The session that it comes from.
    pub session: Rc<Session>,
    /// What its collectives need.
    pub collectives: Collectives,
    /// Present if the process could survive the death of a member.
    membership: Option<Rc<Membership>>,
    /// Present if it is a constructor's own, and is revoked with the communicator that this was called on.
    _tie: Option<Rc<Context>>,
    is_disconnected: Cell<bool>,
    /// How many communicators have been made from it.
    children: Cell<u64>,
    /// The hints that differ from their defaults.
    hints: RefCell<Info>,
    pairings: Pairings,
    pub(crate) topology: Option<Rc<VirtualTopology>>,
    /// Its buffer for buffered sends.
    pub buffer: BufferSlot,
    metadata: Metadata,
}

impl Comm {
    /// A communicator over a group that this process is in. The context's shard is kept for [`Self::for_program`].
    fn new(
        context: Context,
        group: Rc<Group>,
        remote: Option<Rc<Group>>,
        errhandler: Option<Rc<Errhandler>>,
    ) -> Self {
        let session = group.session.clone().expect("a group with members has a session");
        let (process, rank) = (session.process, group.rank().expect("this process is a member"));
        let (context, first_shard) = (context.in_shard(0), ShardRule::after(context.shard(), 0));
        let team = Team {
            rank,
            local: (group.rank_map.clone(), context.sub(Subcontext::LocalCollective)),
            remote: remote
                .as_ref()
                .map(|remote| (remote.rank_map.clone(), context.sub(Subcontext::RemoteCollective))),
        };
        // Only the ranks of one job are sure to agree on whether it is oversubscribed.
        let is_one_job = group.rank_map.is_below(process.size);
        let oversubscribed =
            (group.size() > 1 || remote.is_some()) && process.is_oversubscribed() && is_one_job;
        let is_local = is_one_job && group.hosts().is_none();
        let shape = Shape {
            rank,
            size: group.size(),
            remote_size: remote.as_ref().map(|it| it.size()),
            oversubscribed,
            hosts: group.hosts().cloned(),
            slots: group.slots().cloned(),
        };
        let peers = remote.as_ref().unwrap_or(&group).rank_map.clone();
        let membership =
            Self::watch(process, context, &[&peers, &group.rank_map][..1 + usize::from(remote.is_some())]);
        Self {
            process,
            context,
            messages: context,
            first_shard,
            shard_rule: ShardRule::None,
            shard_bit: 0,
            origin: context,
            rank,
            peers,
            membership,
            _tie: None,
            is_disconnected: Cell::new(false),
            group,
            remote,
            session,
            collectives: Collectives::new(team, Plans::new(shape, process, is_local)),
            children: Cell::new(0),
            hints: RefCell::default(),
            pairings: Pairings::default(),
            topology: None,
            buffer: BufferSlot::default(),
            metadata: Metadata::new(ObjectKind::Comm, errhandler),
        }
    }

    /// `MPI_COMM_WORLD` and `MPI_COMM_SELF`.
    pub fn predefined(session: &Rc<Session>, errhandler: &Rc<Errhandler>) -> [Self; 2] {
        [(session.world(), "MPI_COMM_WORLD", 1), (session.own(), "MPI_COMM_SELF", SHARDS)].map(
            |(group, name, shard)| {
                let context = session.process.context.derive(shard.into()).in_shard(shard);
                let comm = Self::new(context, group, None, Some(errhandler.clone()));
                comm.metadata.name.replace(name.into());
                comm
            },
        )
    }

    /// The context of its point-to-point messages, but for their shard.
    pub fn context(&self) -> Context {
        self.context
    }

    /// Whether a message is one of its point-to-point messages.
    pub fn carries(&self, envelope: &Envelope) -> bool {
        envelope.context.in_shard(0) == self.context
    }

    /// Its context, if `part` is one of its own. Or that of its latest child, which may be a window's or a file's
    /// that has no handle yet.
    pub(crate) fn owner_of(&self, part: Context) -> Option<Context> {
        let child = self
            .children
            .get()
            .checked_sub(1)
            .map(|number| self.subcontext(Subcontext::Children).derive(number));
        let owns = |&whole: &Context| {
            whole == part.in_shard(0)
                || Subcontext::WITH_MESSAGES
                    .iter()
                    .any(|&subcontext| whole.sub(subcontext) == part.in_shard(0))
        };
        [self.context].into_iter().chain(child).find(owns)
    }

    pub(crate) fn subcontext(&self, subcontext: Subcontext) -> Context {
        self.context.sub(subcontext)
    }

    /// The size of its own group.
    #[inline]
    pub fn size(&self) -> u32 {
        self.group.size()
    }

    /// The number of ranks that it can send to.
    #[inline]
    pub fn peer_count(&self) -> u32 {
        self.peers.size()
    }

    /// Fails if it is an intercommunicator.
    pub fn require_intra(&self) -> Result {
        self.collectives.require_intra()
    }

    /// Its other group, or an error if it is an intracommunicator.
    pub fn require_remote(&self) -> Result<&Rc<Group>> {
        self.remote.as_ref().ok_or_else(|| {
            error!(Comm, "comm is an intracommunicator, but this call needs an intercommunicator")
        })
    }

    /// `MPI_Comm_compare`
    pub fn compare(&self, other: &Self) -> Comparison {
        let remote = match (&self.remote, &other.remote) {
            _ if std::ptr::eq(self, other) => return Comparison::Ident,
            (None, None) => Comparison::Ident,
            (Some(ours), Some(theirs)) => ours.compare(theirs),
            _ => Comparison::Unequal,
        };
        self.group.compare(&other.group).max(remote).max(Comparison::Congruent)
    }
}

impl Object for Comm {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}
