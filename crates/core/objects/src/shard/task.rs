//! A shard's transfers and messages, as the holder of the library's lock sees them.

use std::cell::Cell;
use std::rc::Rc;

use tutti_engine::{Engine, OpId, Outcome, Sending};
use tutti_error::{Result, ensure};
use tutti_router::Router;

use super::state::Item;
use super::{Key, Shard};
use crate::{Activity, Awaited, Comm, Message, Status, Task};

/// A send, a receive or a collective in a shard's engine.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum Transfer {
    Send(Sending),
    /// A send that is complete for the program, but whose message may not have left.
    Buffered(Sending),
    Receive(OpId),
    /// `None` if it has succeeded at once.
    Run(Option<OpId>),
    /// With `MPI_PROC_NULL`.
    NullSend,
    NullReceive,
}

impl Transfer {
    /// What to wait for. `None` if it was complete at once.
    #[inline]
    pub fn op(self) -> Option<OpId> {
        match self {
            Self::Send(sending) => sending.op,
            Self::Receive(op) => Some(op),
            Self::Run(op) => op,
            Self::Buffered(_) | Self::NullSend | Self::NullReceive => None,
        }
    }

    #[inline(always)]
    fn status(self, outcome: Option<Outcome>) -> Status {
        match (self, outcome) {
            (Self::Receive(_), Some(outcome)) => Status::received(outcome),
            (_, Some(outcome)) => Status::ended(outcome),
            (Self::NullReceive, None) => Status::PROC_NULL,
            (_, None) => Status::EMPTY,
        }
    }

    #[inline(always)]
    pub(super) fn finish(self, engine: &mut Engine<Router>) -> Status {
        match self.op() {
            Some(op) => self.status(engine.finish(op)),
            None => self.status(None),
        }
    }
}

pub(crate) struct ShardTask {
    shard: &'static Shard,
    transfer: Cell<Transfer>,
    /// The key that it had in the shard, which must not be used again meanwhile.
    alias: Option<Key>,
}

impl ShardTask {
    pub fn activity(shard: &'static Shard, transfer: Transfer) -> Activity {
        Activity::Task(Rc::new(Self { shard, transfer: transfer.into(), alias: None }))
    }

    fn op(&self) -> Option<OpId> {
        self.transfer.get().op()
    }

    fn with_engine<R>(&self, work: impl FnOnce(&mut Engine<Router>) -> R) -> R {
        self.shard.with_locked(|state| work(&mut state.engine))
    }
}

impl Task for ShardTask {
    /// It makes progress too, since a wait looks at the shards only now and then.
    fn is_done(&self) -> bool {
        self.op().is_none_or(|op| {
            self.shard.with_locked(|it| it.engine.is_done(op) || (it.progress(), it.engine.is_done(op)).1)
        })
    }

    fn awaited(&self) -> Vec<Awaited> {
        let transfers = self.op().map(|op| self.with_engine(|engine| engine.transfers_of(op)));
        transfers.into_iter().flatten().map(Awaited::Transfer).collect()
    }

    fn is_interrupted(&self) -> bool {
        self.op().is_some_and(|op| self.with_engine(|engine| engine.is_interrupted(op)))
    }

    fn status(&self) -> Status {
        self.transfer.get().status(self.op().and_then(|op| self.with_engine(|it| it.outcome(op).cloned())))
    }

    fn finish(&self) -> Status {
        self.with_engine(|engine| self.transfer.get().finish(engine))
    }

    fn cancel(&self) -> Result {
        let mut transfer = self.transfer.get();
        ensure!(!matches!(transfer, Transfer::Run(Some(_))), Request, "a collective cannot be cancelled");
        self.with_engine(|engine| match &mut transfer {
            Transfer::Send(sending) => engine.cancel_send(sending),
            Transfer::Receive(op) => engine.cancel_receive(*op),
            Transfer::Buffered(_) => unreachable!("it is handed over as another task"),
            Transfer::Run(_) | Transfer::NullSend | Transfer::NullReceive => {}
        });
        self.transfer.set(transfer);
        Ok(())
    }

    fn abandon(&self) -> Result {
        self.op().inspect(|&op| self.with_engine(|engine| engine.abandon(op)));
        Ok(())
    }
}

impl Drop for ShardTask {
    fn drop(&mut self) {
        self.alias.inspect(|&key| self.shard.forget_alias(key));
    }
}

/// The request of a buffered send that has been recalled from a shard, and is still under way.
struct Recalled {
    send: Rc<dyn Task>,
    shard: &'static Shard,
    alias: Key,
}

impl Task for Recalled {
    fn is_done(&self) -> bool {
        self.send.is_done()
    }

    fn status(&self) -> Status {
        self.send.status()
    }

    fn cancel(&self) -> Result {
        self.send.cancel()
    }
}

impl Drop for Recalled {
    fn drop(&mut self) {
        self.shard.forget_alias(self.alias);
    }
}

/// What has left a shard's own table.
pub enum Handed {
    /// A request's activity, and its communicator.
    Request(Activity, Rc<Comm>),
    /// A matched message.
    Message(Message),
}

impl Shard {
    /// The handle that a request or message has in the general tables, if the key is one's. The first call moves it there:
    /// `find` gives its communicator, and `insert` the handle. The caller holds the library's lock.
    pub fn hand_over(
        &'static self,
        key: Key,
        find: impl FnOnce(u32) -> Rc<Comm>,
        insert: impl FnOnce(Handed) -> u32,
    ) -> Option<u32> {
        if self.with_locked(|it| matches!(it.items.get(key), Some(Item::Transfer(Transfer::Buffered(_), _))))
        {
            self.process.get().recall_buffers();
        }
        self.with_locked(|state| {
            let item = state.items.get_mut(key).filter(|it| !matches!(it, Item::Persistent(..)))?;
            let activity = |transfer: Transfer| {
                Activity::Task(Rc::new(ShardTask {
                    shard: self,
                    transfer: transfer.into(),
                    alias: Some(key),
                }))
            };
            let handle = match std::mem::replace(item, Item::Alias(0)) {
                Item::Alias(handle) => handle,
                Item::Persistent(..) => unreachable!("its key is no handle"),
                Item::Transfer(Transfer::Buffered(mut sending), comm) => {
                    let comm = find(comm);
                    let activity = match comm.session.buffered.find(self, &sending) {
                        Some(send) => Activity::Task(Rc::new(Recalled { send, shard: self, alias: key })),
                        None => (sending.op = None, activity(Transfer::Send(sending))).1,
                    };
                    insert(Handed::Request(activity, comm))
                }
                Item::Transfer(transfer, comm) => insert(Handed::Request(activity(transfer), find(comm))),
                Item::Both(transfers, comm) => {
                    let (comm, [receive, send]) = (find(comm), *transfers);
                    insert(Handed::Request(
                        comm.both(ShardTask::activity(self, send), activity(receive)),
                        comm,
                    ))
                }
                Item::Message(arrival, comm) => {
                    insert(Handed::Message(Message::new(find(comm), *arrival, Some(self))))
                }
            };
            *item = Item::Alias(handle);
            Some(handle)
        })
    }

    /// Takes a persistent request out, and gives its activity if it has one. `meanwhile` runs under the shard's lock. The
    /// caller holds the library's.
    pub fn take_back(&'static self, key: Key, meanwhile: impl FnOnce()) -> Option<Activity> {
        let transfer = self.with_locked(|state| {
            meanwhile();
            let Item::Persistent(_, transfer) = state.items.remove(key)? else { return None };
            transfer
        });
        Some(ShardTask::activity(self, transfer?))
    }

    /// Frees the key of something that has been handed over, and has ended. A request does that by itself.
    pub fn forget_alias(&self, key: Key) {
        self.with_locked(|state| drop(state.items.remove(key)));
    }

    /// Forgets a communicator, a datatype or an operation. Gives the communicator's requests and messages, which must be handed over.
    pub(crate) fn forget(&self, handle: u32) -> Vec<Key> {
        self.with_locked(|state| {
            state.datatypes.remove(handle);
            state.user_ops.remove(handle);
            let is_its = |item: &Item| matches!(*item, Item::Transfer(_, comm) | Item::Both(_, comm) | Item::Message(_, comm) if comm == handle);
            let is_comm = state.routes.remove(handle) | state.comms.remove(handle);
            let items = is_comm.then(|| state.items.iter()).into_iter().flatten();
            items.filter(|(_, item)| is_its(item)).map(|&(key, _)| key).collect()
        })
    }
}
