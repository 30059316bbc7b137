//! Spreading a revocation. Whoever revokes tells every member, so that none depends on a third being in MPI. A member that
//! has been told does the same only if its informant dies, which may have left others untold.

use std::rc::{Rc, Weak};

use tutti_transport::{Doorbell, Peer, Transport};

use super::control::Control;
use super::{Cause, Closure, Fault, Membership};
use crate::{Context, Engine, RankMap, Subcontext};

/// So many revocations are remembered for that.
const RELAYS: usize = 256;

/// A revocation that this process has been told of. It outlives the communicator.
pub(super) struct Relay {
    comm: Context,
    informant: Peer,
    /// Empty until the communicator has been made here.
    groups: Vec<RankMap>,
}

impl Relay {
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        self.groups.iter().flat_map(RankMap::peers)
    }
}

impl<T: Transport> Engine<T> {
    /// Ends all communication on a communicator, here and on its other `members`, unless that has been done.
    pub fn revoke(&mut self, comm: Context, members: impl IntoIterator<Item = Peer>) {
        if !self.is_revoked(comm) {
            members.into_iter().for_each(|member| self.tell(member, &Control::Revoke(comm)));
            self.close_revoked(comm, comm);
        }
    }

    /// Whether this engine knows that a communicator has been revoked.
    pub fn is_revoked(&self, comm: Context) -> bool {
        self.closure_of(comm).is_some_and(|closure| closure.cause == Cause::Revocation)
    }

    /// For as long as the result is kept, `child` is revoked here together with `parent`.
    pub fn tie(&mut self, child: Context, parent: Context) -> Rc<Context> {
        let (ties, tie) = (&mut self.faults.ties, Rc::new(child));
        if ties.len() == ties.capacity() {
            ties.retain(|(_, child)| child.strong_count() > 0);
            ties.reserve(ties.len());
        }
        ties.push((parent, Rc::downgrade(&tie)));
        if let Some(Closure { cause: Cause::Revocation, comm }) = self.closure_of(parent) {
            self.close_revoked(child, comm);
        }
        tie
    }

    pub(super) fn on_revoke(&mut self, informant: Peer, comm: Context) {
        if self.is_revoked(comm) {
            return;
        }
        self.close_revoked(comm, comm);
        if self.faults.relays.len() == RELAYS {
            self.faults.relays.pop_front();
        }
        self.faults.relays.push_back(Relay { comm, informant, groups: Vec::new() });
        if let Some(membership) = self.faults.memberships.get(&comm).and_then(Weak::upgrade) {
            self.prepare_relay(&membership);
        }
    }

    /// Closes the contexts of a communicator and of those tied to it, since `revoked` has been.
    fn close_revoked(&mut self, comm: Context, revoked: Context) {
        let closure = Closure { cause: Cause::Revocation, comm: revoked };
        for context in Subcontext::WITH_MESSAGES.map(|it| comm.sub(it)).into_iter().chain([comm]) {
            self.spread(Fault::Closed(context, closure));
        }
        let tied = self.faults.ties.iter().filter(|(parent, _)| *parent == comm);
        for child in Vec::from_iter(tied.filter_map(|(_, child)| child.upgrade())) {
            self.close_revoked(*child, revoked);
        }
        // Another thread may sleep for what has just failed.
        self.transport.doorbell().ring();
    }

    /// Notes whom to tell, if the communicator's revocation may have to be passed on.
    pub(super) fn prepare_relay(&mut self, membership: &Membership) {
        if let Some(relay) = self.faults.relays.iter_mut().find(|relay| relay.comm == membership.comm) {
            relay.groups.clone_from(&membership.groups);
            self.relay_revocations();
        }
    }

    /// Passes on the revocations whose informants have died.
    pub(super) fn relay_revocations(&mut self) {
        for relay in std::mem::take(&mut self.faults.relays) {
            if self.has_died(relay.informant) && !relay.groups.is_empty() {
                relay.peers().for_each(|member| self.tell(member, &Control::Revoke(relay.comm)));
            } else {
                self.faults.relays.push_back(relay);
            }
        }
    }
}
