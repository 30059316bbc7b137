//! Making an intercommunicator from two groups whose leaders can talk, however they do that.

use std::rc::Rc;

use tutti_engine::{Context, Mode};
use tutti_error::{Error, Result, ensure, error};
use tutti_sys::random;
use tutti_transport::{JobId, Peer, ProcessId};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Subcontext;
use crate::{Comm, Errhandler, Group, Source, buffer_of};

/// On a leader, gives the other leader some words and takes its words.
type Exchange<'a> = dyn FnMut(&[u64]) -> Result<Vec<u64>> + 'a;

/// The talk between the two leaders, which a death in either group may cut short.
struct Leaders<'a> {
    exchange: &'a mut Exchange<'a>,
    /// Whether the other leader expects no more.
    is_over: bool,
}

impl Leaders<'_> {
    /// No step of the talk has these words.
    const BROKEN_OFF: [u64; 1] = [u64::MAX];

    fn exchange(&mut self, ours: &[u64]) -> Result<Vec<u64>> {
        let theirs = (self.exchange)(ours).and_then(|theirs| {
            ensure!(
                theirs != Self::BROKEN_OFF,
                ProcFailed,
                "the other group has lost a member, or has been revoked"
            );
            Ok(theirs)
        });
        // A group that has no values to give ends the talk too.
        self.is_over = ours.is_empty() || !theirs.as_ref().is_ok_and(|theirs| !theirs.is_empty());
        theirs
    }

    /// Keeps the other group from waiting for this one, which has failed.
    fn break_off(&mut self) {
        if !self.is_over {
            _ = self.exchange(&Self::BROKEN_OFF);
        }
    }
}

/// A group that has met a death or a revocation takes no further step together. It tells the other of any other error.
fn unless_fault<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.class().is_fault() => Err(error),
        result => Ok(result),
    }
}

fn unreachable_group() -> Error {
    error!(Other, "the other group cannot reach this one")
}

impl Comm {
    /// Collective over this intracommunicator and another. On the two leaders, `exchange` is called equally
    /// often, and gives each what the other passed. An error on one rank is an error on its whole side.
    pub(super) fn make_intercomm(
        &self,
        leader: u32,
        mut exchange: impl FnMut(&[u64]) -> Result<Vec<u64>>,
    ) -> Result<Self> {
        self.require_intra()?;
        self.peer("the local leader", leader)?;
        let mut leaders = Leaders { exchange: &mut exchange, is_over: false };
        let made = self.connect_groups(leader, &mut leaders);
        if self.rank == leader && made.as_ref().is_err_and(|error| error.class().is_fault()) {
            leaders.break_off();
        }
        made
    }

    fn connect_groups(&self, leader: u32, leaders: &mut Leaders) -> Result<Self> {
        // The leaders then act for groups whose members have all arrived.
        self.barrier()?;
        let ours: Vec<ProcessId> = self.group.peers().map(|peer| self.identify(peer)).collect();
        // Each member's job and rank, and then a half of the context. Within one job, nothing more is needed.
        let received = self.share(leader, || {
            let nonce = random();
            let words: Vec<u64> =
                ours.iter().flat_map(|it| [it.job.0, it.rank.into()]).chain([nonce]).collect();
            let mut theirs = leaders.exchange(&words)?;
            ensure!(
                theirs.len() >= 3 && theirs.len() % 2 == 1,
                Other,
                "the other leader's message makes no sense"
            );
            leaders.is_over =
                [&words, &theirs].iter().all(|it| it.as_chunks::<2>().0.iter().all(|it| it[0] == words[0]));
            *theirs.last_mut().expect("it is not empty") ^= nonce;
            Ok(theirs)
        })?;
        let (members, &[context]) = received.as_chunks() else {
            unreachable!("the leader has checked the length")
        };
        let theirs = members.iter().map(|&[job, rank]| ProcessId { job: JobId(job), rank: rank as u32 });

        let remote = if theirs.clone().chain(ours.iter().copied()).all(|it| it.job == ours[0].job) {
            Group::of(Some(&self.session), theirs.map(|it| Peer(it.rank)))
        } else {
            self.connect_jobs(leader, &ours, leaders)?
        };
        self.process.reach(self.group.peers().chain(remote.peers()))?;
        ensure!(self.group.intersection(&remote).size() == 0, Comm, "the two groups have members in common");
        Ok(self.child(Context(context), self.group.clone(), Some(remote)).into_origin())
    }

    fn identify(&self, peer: Peer) -> ProcessId {
        self.process.engine().transport().identify(peer)
    }

    /// Makes the other group's processes reachable, some of which are of other jobs. `members` are this group's.
    fn connect_jobs(&self, leader: u32, members: &[ProcessId], leaders: &mut Leaders) -> Result<Rc<Group>> {
        let engine = || self.process.engine();
        self.process.recycle_peers();
        let (me, before) = (members[self.rank as usize], &members[..self.rank as usize]);
        let identity = engine().transport().identity(before.iter().all(|other| other.job != me.job));
        let [ours, theirs] = self.exchange_all(leader, identity, leaders)?;
        let peers: Result<Vec<Peer>> =
            theirs.iter().map(|identity| engine().transport().add_peer(identity)).collect();
        // Made before the next wait, in which another thread could recycle these numbers.
        let mut group = peers.map(|peers| Group::of(Some(&self.session), peers));
        if ours.iter().chain(&theirs).any(|identity| identity.needs_fabric_to(&ours[0])) {
            let address = group.clone().and_then(|_| engine().transport().fabric_address());
            let [_, theirs] = self.exchange_all(leader, address, leaders)?;
            let add = |(peer, address)| engine().transport().add_fabric_address(peer, address);
            let known = group?;
            group = known.peers().zip(&theirs).try_for_each(add).map(|()| known.clone());
        }
        // No rank sends or returns before all can reach all.
        let group = unless_fault(self.agree(group))?;
        let succeeded = self.share(leader, || {
            leaders.exchange(&[group.is_ok().into()]).inspect(|_| leaders.is_over = true)
        })?;
        group.and_then(|group| if succeeded == [1] { Ok(group) } else { Err(unreachable_group()) })
    }

    /// Gives each rank the values, of whole words, of this group and of the other. If any rank of either has
    /// none, all fail.
    fn exchange_all<T: FromBytes + IntoBytes + Immutable>(
        &self,
        leader: u32,
        mine: Result<T>,
        leaders: &mut Leaders,
    ) -> Result<[Vec<T>; 2]> {
        let ours = unless_fault(self.agree(mine).and_then(|mine| self.allgather(mine)))?;
        let words =
            <[u64]>::ref_from_bytes(ours.as_ref().map_or([0u64; 0].as_bytes(), |ours| ours.as_bytes()));
        let theirs = self.share(leader, || leaders.exchange(words.expect("they are whole words")))?;
        let theirs = theirs.as_bytes().chunks_exact(size_of::<T>()).flat_map(T::read_from_bytes);
        let both = [ours?, theirs.collect()];
        if both[1].is_empty() { Err(unreachable_group()) } else { Ok(both) }
    }

    /// Exchanges words with one rank.
    fn exchange_words(&self, rank: u32, tag: u32, ours: &[u64]) -> Result<Vec<u64>> {
        let mut ours = ours.to_vec();
        // SAFETY: the send is complete before this returns.
        let send = self.start_send(&unsafe { buffer_of(&mut ours[..]) }, Some(rank), tag, Mode::Standard)?;
        let source = Source::Rank(rank);
        let probed = self.await_probe(source, Some(tag), || self.probe(source, Some(tag)))?;
        let mut theirs = vec![0u64; probed.len / size_of::<u64>()];
        // SAFETY: the receive is complete before this returns.
        let received = self.receive(unsafe { buffer_of(&mut theirs[..]) }, source, Some(tag));
        let sent = send.wait(self.process);
        received?.error.or(sent.error).map_or(Ok(theirs), Err)
    }

    /// `MPI_Intercomm_create`. On the leader, `other` gives a communicator, the other leader in it, and a tag.
    pub fn create_inter(
        &self,
        leader: u32,
        other: impl Fn() -> Result<(Rc<Self>, u32, u32)>,
    ) -> Result<Self> {
        self.make_intercomm(leader, |ours| {
            let (comm, remote_leader, tag) = other()?;
            let peer = comm.peer("remote_leader", remote_leader)?;
            ensure!(
                self.group.rank_of(peer).is_none(),
                Rank,
                "remote_leader is {remote_leader}, which is in the local group"
            );
            let private = comm.child(
                comm.subcontext(Subcontext::Construction),
                comm.group.clone(),
                comm.remote.clone(),
            );
            private.exchange_words(remote_leader, tag, ours)
        })
    }

    /// `MPI_Intercomm_create_from_groups`. On the leader, `remote` gives the other group and its leader.
    pub fn inter_from_groups(
        (local, local_leader): (&Rc<Group>, u32),
        remote: impl Fn() -> Result<(Rc<Group>, u32)>,
        stringtag: &[u8],
        errhandler: Rc<Errhandler>,
    ) -> Result<Self> {
        let side = Self::from_group(local, stringtag, errhandler)?;
        side.make_intercomm(local_leader, |ours| {
            let (remote, leader) = remote()?;
            let size = remote.size();
            ensure!(leader < size, Rank, "remote_leader is {leader}, but remote_group has {size} members");
            let leaders = [side.process.me(), remote.peer(leader)];
            ensure!(leaders[0] != leaders[1], Rank, "the two leaders are the same process");
            side.process.reach(leaders)?;
            let pair = Self::pair(&side.session, leaders[1], (stringtag, "leaders"));
            pair.exchange_words(1 - pair.rank, 0, ours)
        })
    }
}
