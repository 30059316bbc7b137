//! What disconnecting and finalizing wait for: freed requests, and the connected processes of other jobs.
//!
//! A process that ends a session sends a farewell to each process of another job with which that has a communicator,
//! or had one that it only freed. The farewell follows all its other messages there. Two processes may be connected
//! through several sessions, which end at different times, so each connection has its own farewell.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use tutti_datatype::Buffer;
use tutti_engine::{Context, Mode, Pattern, Transfer};
use tutti_error::Result;
use tutti_transport::{JobRef, Peer, Transport};

use crate::{Awaited, Comm, NeedKind, Process, Session, Source};

fn nothing() -> Buffer {
    // SAFETY: it has no bytes.
    unsafe { Buffer::bytes(std::ptr::null_mut(), 0) }
}

/// A process of another job, and one connection to it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Partner {
    peer: Peer,
    _job: JobRef,
    origin: Context,
}

/// The communicator on which two processes say farewell.
struct Pair {
    comm: Comm,
    peer: Peer,
}

impl Pair {
    fn new(session: &Rc<Session>, &Partner { peer, origin, .. }: &Partner) -> Self {
        Self { comm: Comm::pair(session, peer, ("farewell", origin)), peer }
    }

    fn other(&self) -> u32 {
        1 - self.comm.rank
    }

    fn has_left(&self) -> bool {
        self.comm.process.engine().transport().has_left(self.peer)
    }

    fn has_died(&self) -> bool {
        self.comm.process.engine().has_died(self.peer)
    }

    fn say_farewell(&self) {
        if !self.has_left() {
            // It fails only if the other process has ended.
            _ = self.comm.send(&nothing(), Some(self.other()), 0, Mode::Standard);
        }
    }

    /// Takes the other's farewell if it has come. Returns `false` if it may yet come.
    fn hear_farewell(&self) -> bool {
        let other = Source::Rank(self.other());
        match self.comm.probe(other, Some(0)) {
            Ok(Some(_)) => _ = self.comm.receive(nothing(), other, Some(0)),
            Ok(None) => return self.has_left(),
            Err(_) => {}
        }
        true
    }
}

/// The freed requests of some communicators.
pub(crate) struct Freed {
    process: &'static Process,
    /// Absent for all.
    contexts: Option<Vec<Context>>,
}

impl Freed {
    /// A receive that has been matched no longer knows its context, and counts everywhere.
    fn has(&self, is_wanted: fn(&Transfer) -> bool) -> bool {
        let is_ours = |it: Pattern| self.contexts.as_ref().is_none_or(|ours| ours.contains(&it.context()));
        self.process.engine().abandoned().any(|it| is_wanted(&it) && it.pattern.is_none_or(is_ours))
    }

    pub fn has_receives(&self) -> bool {
        self.has(|it| it.sent.is_none())
    }
}

impl Comm {
    /// Its members, of either group, that are of other jobs.
    fn partners(&self) -> impl Iterator<Item = Partner> {
        let ranks = self.process.size;
        let groups = self.remote.iter().chain([&self.group]).filter(move |it| !it.rank_map.is_below(ranks));
        let foreigners = groups.flat_map(|group| group.peers()).filter(move |peer| peer.0 >= ranks);
        foreigners.map(|peer| Partner { peer, _job: self.process.job_ref(peer), origin: self.origin })
    }

    /// Waits until no member needs another for anything on this communicator.
    pub fn disconnect(&self) -> Result {
        self.is_disconnected.set(true);
        self.process.wait_until(|| !self.process.engine().is_sending(self.context));
        self.barrier()?;
        // A message for a freed receive may come by a slower way than the barrier.
        let freed = Freed { process: self.process, contexts: Some(vec![self.context]) };
        self.process.wait_until(|| !freed.has_receives());
        Ok(())
    }

    /// `MPI_Comm_free`, after which its members are still connected.
    pub fn note_freed(&self) {
        let partners: Vec<Partner> = self.partners().filter(|_| !self.is_disconnected.get()).collect();
        let mut freed = self.session.freed_partners.borrow_mut();
        // Now and then, forget those that have gone. Taking a farewell that has come does not wait.
        if freed.len() + partners.len() > freed.capacity() {
            let is_over = |pair: Pair| (pair.has_left() || pair.has_died()) && pair.hear_farewell();
            freed.retain(|partner| !is_over(Pair::new(&self.session, partner)));
        }
        freed.extend(partners);
    }
}

impl Session {
    /// Its freed requests, given its communicators. Those of freed ones count once no other session is open.
    pub(crate) fn freed_requests(&self, comms: &[Rc<Comm>]) -> Freed {
        let contexts =
            (self.process.open_sessions() > 1).then(|| comms.iter().map(|it| it.context).collect());
        Freed { process: self.process, contexts }
    }

    /// Completes its freed sends, and says farewell. Gives the partners that are in `comms`, and then the others.
    pub(crate) fn say_farewells(self: &Rc<Self>, comms: &[Rc<Comm>]) -> [FxHashSet<Partner>; 2] {
        let requests = self.freed_requests(comms);
        self.process.wait_until(|| !requests.has(|it| it.sent.is_some()));
        let live: FxHashSet<Partner> = comms.iter().flat_map(|comm| comm.partners()).collect();
        let freed = &self.freed_partners.take() - &live;
        live.iter().chain(&freed).for_each(|partner| Pair::new(self, partner).say_farewell());
        [live, freed]
    }

    /// `MPI_Finalize`'s part with other jobs. As in MPICH and Open MPI, a freed communicator alone holds nobody up.
    pub(crate) fn part_from_other_jobs(self: &Rc<Self>, comms: &[Rc<Comm>]) {
        let ([live, freed], requests) = (self.say_farewells(comms), self.freed_requests(comms));
        for partner in live.iter().chain(&freed) {
            let (pair, peer, is_live) = (Pair::new(self, partner), partner.peer, live.contains(partner));
            let awaited = || {
                vec![Awaited::Other { kind: NeedKind::Finalize, peers: vec![peer], context: None, tag: None }]
            };
            let has_parted = || pair.hear_farewell() || !(is_live || requests.has_receives());
            self.process.wait_for(awaited, || has_parted().then_some(()));
        }
    }
}
