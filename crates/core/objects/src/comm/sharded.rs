//! Communicators whose messages a shard may take: its copies of them, and the general path of their point-to-point calls.

use std::rc::Rc;

use tutti_coll::{Neighbors, Shape};
use tutti_engine::{Context, Engine, Envelope, Pattern, Sending};
use tutti_error::{Result, error};
use tutti_router::Router;
use tutti_transport::Peer;

use crate::shard::Route;
use crate::{Comm, CommCopy, Datatype, Object, Shard, ShardRule};

/// A send that has been started, and the shard that has it, unless that is the main engine.
pub(crate) type Sent = (Sending, Option<&'static Shard>);

impl Comm {
    /// Makes it one of the program's, whose messages a shard may take. All members must say the same of `by_tag`.
    pub fn for_program(mut self, by_tag: bool) -> Rc<Self> {
        let Some(first) = self.assign_shard() else { return Rc::new(self) };
        let (rule, bit) = if by_tag { (ShardRule::ByTag(first), 0) } else { (ShardRule::One(first), first) };
        Rc::new(Self {
            shard_rule: rule,
            shard_bit: 1 << bit,
            messages: self.context.in_shard(first),
            ..self
        })
    }

    /// Lets a shard take its collectives, if one can, and gives that one's number. All members call this between the same two.
    pub fn assign_shard(&mut self) -> Option<u8> {
        let size = self.process.size;
        (!self.process.is_simulated && self.peers.is_below(size) && self.group.rank_map.is_below(size))
            .then_some(())?;
        self.collectives.assign_to(self.first_shard);
        Some(self.first_shard)
    }

    /// Whether its calls must come to this file. Otherwise all its messages are in the main engine, and in one context.
    #[inline(always)]
    pub(super) fn is_sharded(&self) -> bool {
        self.shard_bit & self.process.shards.open.get() != 0
    }

    /// Gives a shard what it needs for calls on this communicator with these datatypes, which have handles.
    pub fn introduce(&self, shard: &Shard, datatypes: &[Rc<Datatype>]) {
        let handle_in_shard = |object: &dyn Object| {
            let handle = object.metadata().handle.get();
            self.process.note_known(handle, shard);
            handle
        };
        shard.with_locked(|state| {
            state.routes.insert(handle_in_shard(self), self.route(shard));
            let committed = datatypes.iter().filter(|it| it.is_committed());
            committed.for_each(|it| {
                state.datatypes.insert(handle_in_shard(&**it), self.process.copy_for_shard(it))
            });
        });
    }

    /// Gives a shard what it needs for collectives on this communicator, which it is to know by a handle.
    pub fn introduce_collectives(&self, shard: &Shard, handle: u32) {
        let shape = &self.collectives.plans.shape;
        let slots = shape.slots.as_ref().and_then(|_| self.group.find_slots());
        let collectives =
            self.collectives.for_shard(Shape { hosts: self.group.find_hosts(), slots, ..*shape });
        let neighbors = self.topology.as_ref().map(|it| Rc::new(Neighbors::clone(&it.neighbors)));
        self.process.note_known(handle, shard);
        shard.with_locked(|state| state.comms.insert(handle, Rc::new(CommCopy { collectives, neighbors })));
    }

    pub(super) fn route(&self, shard: &Shard) -> Route {
        Route { context: self.context.in_shard(shard.number), rank: self.rank, peers: self.peers.clone() }
    }

    fn context_for(&self, tag: Option<u32>) -> Result<Context> {
        let shard = self.shard_rule.shard(tag).ok_or_else(|| {
            error!(
                Tag,
                "tag is MPI_ANY_TAG, but the communicator was made with the hint mpi_assert_no_any_tag"
            )
        })?;
        Ok(self.context.in_shard(shard))
    }

    /// Has `send` start a send in the engine that leads to a peer just now.
    #[inline(never)]
    pub(super) fn send_sharded(
        &self,
        to: Peer,
        tag: u32,
        send: &dyn Fn(&mut Engine<Router>, Envelope) -> Result<Sending>,
    ) -> Result<Sent> {
        let (process, context) = (self.process, self.context_for(Some(tag))?);
        let envelope = Envelope { context, source: self.rank, tag };
        let has_switched = |shard: &&Shard| {
            shard.with_locked(|state| state.engine.has_switched(to)) || {
                // A thread that only sends would never hear that it has been invited.
                process.engine().progress();
                process.pass_notices();
                shard.with_locked(|state| process.engine().switch(&mut state.engine, to))
            }
        };
        let Some(shard) = Shard::get(context.shard()).filter(has_switched) else {
            return Ok((send(&mut process.engine(), envelope)?, None));
        };
        let sending = shard
            .with_locked(|state| send(&mut state.engine, envelope).inspect(|it| state.note_send(to, it)))?;
        Ok((sending, Some(shard)))
    }

    /// Lends the engine in which a receive or a probe finds its message, or else is to wait for it. Gives its shard too.
    #[inline(never)]
    pub(super) fn match_sharded<R>(
        &self,
        pattern: Pattern,
        work: impl FnOnce(&mut Engine<Router>, Pattern) -> R,
    ) -> Result<(R, Option<&'static Shard>)> {
        let (process, pattern) = (self.process, pattern.with_context(self.context_for(pattern.tag())?));
        process.pass_notices();
        let Some(shard) = Shard::get(pattern.context().shard()) else {
            return Ok((work(&mut process.engine(), pattern), None));
        };
        Ok(shard.with_locked(|state| {
            let mut main = process.engine();
            if main.has_leftover(&mut state.engine, pattern) {
                return (work(&mut main, pattern), None);
            }
            // A wait looks at the shards only now and then.
            state.progress();
            (work(&mut state.engine, pattern), Some(shard))
        }))
    }
}
