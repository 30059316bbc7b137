//! Who a process is: a name that is the same everywhere, and a dense index that is local.

use std::fmt;
use std::rc::Rc;

/// A random number shared by the processes that were started together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct JobId(pub u64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// A process, as every other process names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C)]
pub struct ProcessId {
    /// The job that it was started in.
    pub job: JobId,
    /// Its rank in that job.
    pub rank: u32,
}

/// A counted reference to a job. While one exists, the job's processes keep their [`Peer`] numbers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct JobRef(pub(crate) Rc<JobId>);

/// A process, as this process numbers it. Its own job comes first, so there the index is the rank.
///
/// The numbers of a job that has ended are used again. Whatever keeps one outside the engine keeps a [`JobRef`] too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer(pub u32);

/// State for each peer, which costs one word until the peer is first used.
pub struct PeerMap<T>(Vec<Option<Box<T>>>);

impl<T> Default for PeerMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> PeerMap<T> {
    /// The peer's state, if it has any.
    #[inline]
    pub fn get(&mut self, peer: Peer) -> Option<&mut T> {
        self.0.get_mut(peer.0 as usize)?.as_deref_mut()
    }

    /// The peer's state, made now if it has none.
    #[inline]
    pub fn get_or_insert_with(&mut self, peer: Peer, make: impl FnOnce() -> T) -> &mut T {
        let index = peer.0 as usize;
        if index >= self.0.len() {
            self.0.resize_with(index + 1, || None);
        }
        self.0[index].get_or_insert_with(|| Box::new(make()))
    }

    /// Forgets the peer's state.
    pub fn remove(&mut self, peer: Peer) -> Option<Box<T>> {
        self.0.get_mut(peer.0 as usize)?.take()
    }
}
