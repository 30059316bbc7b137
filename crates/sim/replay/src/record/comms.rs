//! Numbers for the communicators and their tags, which all ranks' files agree on.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_coll::{Domains, Shape};
use tutti_journal::{CommId, Members};

use crate::trace::comm::Comm;

/// The tags of other communicators than the world count down from here, below those that SimGrid uses itself.
const FIRST_TAG: i32 = -10_000;

/// A communicator, as the members of one of its groups see it.
pub struct Known {
    pub comm: Comm,
    /// Whether it has the world's ranks in their order, so that the world's collectives can stand for its own.
    pub is_like_world: bool,
    pub is_world: bool,
    /// A host for each rank, since SimGrid may place them anywhere.
    hosts: Option<Rc<Domains>>,
}

/// What keeps messages of one communicator apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tag {
    /// With the number of a pair of partitioned requests, or 0.
    Program(u32, u32),
    Collective,
}

#[derive(Default)]
pub struct Comms {
    job: u64,
    size: u32,
    /// By its id and the first rank of the group.
    known: FxHashMap<(CommId, u32), Rc<Known>>,
    numbers: FxHashMap<CommId, u32>,
    world: Option<CommId>,
    tags: FxHashMap<(u32, Tag), i32>,
}

impl Known {
    pub fn shape(&self, rank: u32) -> Shape {
        self.comm.shape(rank, self.hosts.clone())
    }
}

impl Comms {
    pub fn set_world(&mut self, job: u64, size: u32) {
        (self.job, self.size) = (job, size);
    }

    /// There is none if it has a member of another job.
    pub fn find(&mut self, comm: &tutti_journal::Comm) -> Option<Rc<Known>> {
        let key @ (id, _) = (comm.id(), comm.local.get(0).rank);
        if let Some(known) = self.known.get(&key) {
            return Some(known.clone());
        }
        comm.all_members().all(|member| member.job == self.job).then_some(())?;
        let ranks = |group: &Members| Vec::from_iter(group.iter().map(|member| member.rank));
        let (local, remote, next) =
            (ranks(&comm.local), comm.remote.as_ref().map(ranks), self.numbers.len() as u32 + 1);
        let is_like_world = remote.is_none() && local.iter().copied().eq(0..self.size);
        let is_world = is_like_world && comm.name == "MPI_COMM_WORLD" && *self.world.get_or_insert(id) == id;
        let hosts = Domains::new(&local);
        let comm = Comm::new(*self.numbers.entry(id).or_insert(next), local, remote);
        Some(self.known.entry(key).or_insert(Rc::new(Known { comm, is_like_world, is_world, hosts })).clone())
    }

    /// The tag that the trace has for it.
    pub fn tag(&mut self, known: &Known, tag: Tag) -> i32 {
        let next = FIRST_TAG - self.tags.len() as i32;
        match tag {
            Tag::Program(tag, 0) if known.is_world => tag as i32,
            _ => *self.tags.entry((known.comm.number, tag)).or_insert(next),
        }
    }
}
