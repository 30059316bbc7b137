//! Groups: ordered sets of processes.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_coll::{Domains, Levels};
use tutti_engine::RankMap;
use tutti_error::{Result, ensure};
use tutti_transport::{JobRef, Peer};

use crate::Session;

/// How alike two groups or communicators are, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum Comparison {
    Ident,
    Congruent,
    Similar,
    Unequal,
}

/// A group. It never changes.
pub struct Group {
    /// The session that it comes from. `MPI_GROUP_EMPTY` has none.
    pub session: Option<Rc<Session>>,
    /// Its members.
    pub rank_map: RankMap,
    /// Keeps its members' peer numbers from being used again, if any is of another job.
    _jobs: FxHashSet<JobRef>,
    /// The inverse of a listed rank map, made on first use.
    ranks: OnceCell<FxHashMap<Peer, u32>>,
    hosts: OnceCell<Option<Rc<Domains>>>,
    slots: OnceCell<Option<Levels>>,
    /// The number that the user knows it by. The C interface sets it.
    pub handle: Cell<u32>,
}

impl Group {
    /// The group with no members.
    pub fn empty() -> Rc<Self> {
        Self::of(None, [])
    }

    fn new(session: Option<&Rc<Session>>, rank_map: RankMap) -> Rc<Self> {
        let (ranks, hosts, slots, handle) = Default::default();
        let jobs = match session.map(|it| it.process) {
            Some(process) if !rank_map.is_below(process.size) => {
                rank_map.peers().map(|peer| process.job_ref(peer)).collect()
            }
            _ => FxHashSet::default(),
        };
        Rc::new(Self { session: session.cloned(), rank_map, _jobs: jobs, ranks, hosts, slots, handle })
    }

    pub(crate) fn range(session: &Rc<Session>, first: u32, len: u32) -> Rc<Self> {
        Self::new(Some(session), RankMap::Range { first, stride: 1, len })
    }

    /// The group of distinct peers.
    pub(crate) fn of(session: Option<&Rc<Session>>, peers: impl IntoIterator<Item = Peer>) -> Rc<Self> {
        let peers: Vec<Peer> = peers.into_iter().collect();
        let first = peers.first().map_or(0, |peer| peer.0);
        let stride = peers.get(1).map_or(1, |second| second.0.saturating_sub(first));
        let rank_map = if peers.windows(2).all(|pair| pair[1].0.checked_sub(pair[0].0) == Some(stride)) {
            RankMap::Range { first, stride, len: peers.len() as u32 }
        } else {
            RankMap::List(peers.into())
        };
        Self::new(session, rank_map)
    }

    fn derive(&self, other: &Self, peers: impl IntoIterator<Item = Peer>) -> Rc<Self> {
        Self::of(self.session.as_ref().or(other.session.as_ref()), peers)
    }

    /// How many members it has.
    #[inline]
    pub fn size(&self) -> u32 {
        self.rank_map.size()
    }

    /// The member with a rank below its size.
    #[inline(always)]
    pub fn peer(&self, rank: u32) -> Peer {
        self.rank_map.peer(rank)
    }

    /// Where its members are, unless they are all on one host.
    pub fn hosts(&self) -> Option<&Rc<Domains>> {
        self.hosts.get_or_init(|| self.find_hosts()).as_ref()
    }

    pub(crate) fn find_hosts(&self) -> Option<Rc<Domains>> {
        let mut engine = self.session.as_ref()?.process.engine();
        let network = Some(engine.transport()).filter(|network| !network.is_one_host())?;
        Domains::new(self.peers().map(|peer| network.host_of(peer)))
    }

    /// How its members on this host meet in slots, if they can. This process is one of them.
    pub(crate) fn slots(&self) -> Option<&Levels> {
        self.slots.get_or_init(|| self.find_slots()).as_ref()
    }

    pub(crate) fn find_slots(&self) -> Option<Levels> {
        let (process, me) = (self.session.as_ref()?.process, self.rank()?);
        // Only the ranks of one job have their slots in one place.
        let is_one_job = self.size() > 2 && self.rank_map.is_below(process.size);
        let has_slots = || {
            (process.with_simulated_network(|network| network.has_slots()))
                .unwrap_or_else(|| process.engine().transport().has_slots())
        };
        (is_one_job && has_slots()).then_some(())?;
        let shares_cores = process.is_oversubscribed();
        let members = self.hosts().map(|hosts| hosts.members(hosts.of(me)));
        let home = |local_rank: u32| {
            let rank = members.map_or(local_rank, |members| members[local_rank as usize]);
            process.home_of(self.peer(rank)).map_or([0; 3], |it| match shares_cores {
                true => [it.numa_node, it.l3_cache, it.cpu],
                false => [it.package, it.numa_node, it.l3_cache],
            })
        };
        let local_rank = self.hosts().map_or(me, |hosts| hosts.local_rank(me));
        Some(Levels::new(local_rank, members.map_or(self.size(), |it| it.len() as u32), home))
    }

    /// Its members, in the order of their ranks.
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        self.rank_map.peers()
    }

    /// A process's rank, if it is a member.
    pub fn rank_of(&self, peer: Peer) -> Option<u32> {
        match self.rank_map {
            RankMap::Range { first, stride, len } => {
                let distance = peer.0.checked_sub(first)?;
                Some(distance / stride).filter(|&rank| rank < len && distance % stride == 0)
            }
            RankMap::List(_) => {
                self.ranks.get_or_init(|| self.peers().zip(0..).collect()).get(&peer).copied()
            }
        }
    }

    /// This process's rank, if it is a member.
    pub fn rank(&self) -> Option<u32> {
        self.rank_of(self.session.as_ref()?.process.me())
    }

    /// Whether all its members are in another group.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        self.peers().all(|peer| other.rank_of(peer).is_some())
    }

    /// `MPI_Group_compare`
    pub fn compare(&self, other: &Self) -> Comparison {
        if self.size() != other.size() {
            Comparison::Unequal
        } else if std::ptr::eq(self, other) || self.peers().eq(other.peers()) {
            Comparison::Ident
        } else if self.is_within(other) {
            Comparison::Similar
        } else {
            Comparison::Unequal
        }
    }

    /// `MPI_Group_union`
    pub fn union(&self, other: &Self) -> Rc<Self> {
        self.derive(other, self.peers().chain(other.peers().filter(|&peer| self.rank_of(peer).is_none())))
    }

    /// `MPI_Group_intersection`
    pub fn intersection(&self, other: &Self) -> Rc<Self> {
        self.derive(other, self.peers().filter(|&peer| other.rank_of(peer).is_some()))
    }

    /// `MPI_Group_difference`
    pub fn difference(&self, other: &Self) -> Rc<Self> {
        self.derive(other, self.peers().filter(|&peer| other.rank_of(peer).is_none()))
    }

    /// `MPI_Group_incl`
    pub fn include(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Rc<Self>> {
        let (size, mut peers) = (self.size(), Vec::new());
        let mut seen = vec![false; size as usize];
        for rank in ranks {
            ensure!((0..size.into()).contains(&rank), Rank, "rank {rank} is not in a group of size {size}");
            ensure!(!std::mem::replace(&mut seen[rank as usize], true), Rank, "rank {rank} is named twice");
            peers.push(self.peer(rank as u32));
        }
        Ok(self.derive(self, peers))
    }

    /// `MPI_Group_excl`
    pub fn exclude(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Rc<Self>> {
        Ok(self.difference(&*self.include(ranks)?))
    }
}
