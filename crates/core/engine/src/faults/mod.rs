//! Fault tolerance (ULFM): what follows for a communicator when a member dies, or when one revokes it.
//!
//! A communicator is known here by the context of its point-to-point messages.
//!
//! | Module | Holds |
//! |---|---|
//! | `membership` | Who is in each communicator, which deaths have been acknowledged, and when its collectives stop |
//! | `closure` | Ending all that is under way in a context, and refusing what comes later |
//! | `revoke` | Telling all members of a revocation, even if the teller dies |
//! | `agreement` | The agreements of this process; `consensus` is their protocol |
//! | `control` | The messages of the last two |
//!
//! The transport must tell every survivor of every death, sooner or later, and never of a process that lives.

mod agreement;
mod closure;
mod consensus;
mod control;
mod membership;
mod revoke;

use std::collections::VecDeque;
use std::rc::Weak;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_transport::{Peer, Transport};

pub use self::agreement::AgreementId;
use self::agreement::Agreements;
pub(crate) use self::closure::{Cause, Closure};
pub use self::consensus::Ballot;
use self::control::Control;
pub use self::membership::Membership;
use self::revoke::Relay;
use crate::{Context, Engine};

/// What all engines of a process must know. The main engine passes it on to the shards.
#[derive(Clone, Copy)]
pub(crate) enum Fault {
    /// A member of a communicator has died, so its collectives are to stop.
    Doomed(Context),
    /// A context has been closed.
    Closed(Context, Closure),
    /// Whether a sender of a communicator has died without that being acknowledged.
    Unacknowledged(Context, bool),
}

#[derive(Default)]
pub(crate) struct Faults {
    /// Whether any peer has died, or any context has been closed. Until then no call needs the rest.
    pub any: bool,
    /// Whether [`Engine::poll_faults`] has work.
    pub is_polled: bool,
    filter: Filter,
    /// Each with the time of its closing.
    closed: FxHashMap<Context, (Closure, Duration)>,
    /// The communicators whose running collectives may still finish, each until a time.
    doomed: Vec<(Context, Duration)>,
    unacknowledged: FxHashSet<Context>,
    memberships: FxHashMap<Context, Weak<Membership>>,
    /// Communicators, each with another that is revoked together with it.
    ties: Vec<(Context, Weak<Context>)>,
    relays: VecDeque<Relay>,
    agreements: Agreements,
    /// What has come and is yet to be acted on. That sends messages, which cannot be done while a frame is lent.
    inbox: VecDeque<(Peer, Control)>,
}

impl Faults {
    /// Whether a context may have been closed. It is cheap enough for the fast paths.
    #[inline(always)]
    pub fn may_be_closed(&self, context: Context) -> bool {
        let (word, bit) = Filter::place_of(context);
        self.filter.0[word] & bit != 0
    }

    /// What a new shard must be told.
    pub fn all(&self) -> impl Iterator<Item = Fault> {
        let closed = self.closed.iter().map(|(&context, &(closure, _))| Fault::Closed(context, closure));
        let doomed = self.doomed.iter().map(|&(comm, _)| Fault::Doomed(comm));
        closed.chain(doomed).chain(self.unacknowledged.iter().map(|&comm| Fault::Unacknowledged(comm, true)))
    }

    /// The peers that may still be sent a control message.
    pub fn peers_in_use(&self) -> impl Iterator<Item = Peer> {
        self.relays.iter().flat_map(Relay::peers).chain(self.agreements.peers())
    }
}

/// A bit for each closed context. An open one shares a set bit rarely, until there have been hundreds of revocations, and
/// then only misses the fast paths.
struct Filter([u64; 64]);

impl Default for Filter {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Filter {
    #[inline(always)]
    fn place_of(context: Context) -> (usize, u64) {
        (context.0 as usize / 64 % 64, 1 << (context.0 % 64))
    }

    fn add(&mut self, context: Context) {
        let (word, bit) = Self::place_of(context);
        self.0[word] |= bit;
    }
}

impl<T: Transport> Engine<T> {
    /// Acts on the control messages that have come, and stops the collectives that cannot finish. Returns whether it has
    /// done either.
    #[cold]
    pub(crate) fn poll_faults(&mut self) -> bool {
        let moved = self.take_controls() | self.stop_doomed();
        self.faults.is_polled = !(self.faults.doomed.is_empty() && self.faults.inbox.is_empty());
        moved
    }

    /// Draws the consequences of the deaths that are known by now.
    pub(crate) fn follow_deaths(&mut self) {
        self.take_controls();
        let memberships: Vec<_> = self.faults.memberships.values().filter_map(Weak::upgrade).collect();
        memberships.iter().for_each(|membership| self.review(membership));
        self.relay_revocations();
        self.exclude_from_agreements(Self::has_died);
    }

    /// Applies a fault here and in the shards.
    fn spread(&mut self, fault: Fault) {
        self.apply(fault);
        self.tell_shards(fault);
    }

    pub(crate) fn apply(&mut self, fault: Fault) {
        self.faults.any = true;
        match fault {
            Fault::Doomed(comm) => self.doom(comm),
            Fault::Closed(context, closure) => self.close(context, closure),
            Fault::Unacknowledged(comm, true) => _ = self.faults.unacknowledged.insert(comm),
            Fault::Unacknowledged(comm, false) => _ = self.faults.unacknowledged.remove(&comm),
        }
    }
}
