//! Partitioned communication.
//!
//! The two sides may be partitioned differently, so both cut the data into chunks of one fixed size instead,
//! and need no handshake. A chunk is one message, tagged with its index, in a context that only this pair of
//! requests has. Its receive is posted at the start, and it leaves once all partitions that touch it are ready.

mod chunks;
mod readiness;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
// The `loom` model has its own.
use std::sync::atomic as sync;

use chunks::{CHUNK, Chunks};
pub use readiness::Readiness;
use rustc_hash::FxHashMap;
use tutti_datatype::Buffer;
use tutti_engine::{Context, Envelope, Mode, OpId, Outcome, Pattern};
use tutti_error::{Class, Result, bail, ensure, error, require_memory};
use tutti_transport::Peer;

use super::Subcontext;
use crate::{Activity, Awaited, Comm, Field, NeedKind, Persistent, Process, Status, Task};

/// How many requests a communicator has made for each role, rank and tag.
pub(super) type Pairings = RefCell<FxHashMap<(&'static str, u32, u32), u64>>;

/// What the two sides have in common.
struct Channel {
    process: &'static Process,
    data: Buffer,
    partitions: usize,
    /// `None` is `MPI_PROC_NULL`.
    route: Option<(Peer, Context)>,
    /// Has that context revoked with the communicator.
    _tie: Option<Rc<Context>>,
    /// The engine's operations for the current start.
    ops: RefCell<Vec<OpId>>,
    /// How many of the first are known to be complete.
    done: Cell<usize>,
}

impl Channel {
    fn awaited(&self, kind: NeedKind, tag: Option<u32>) -> Vec<Awaited> {
        let peers = self.route.iter().map(|route| route.0).collect();
        vec![Awaited::Other { kind, peers, context: None, tag }]
    }

    fn chunks(&self) -> Chunks {
        Chunks { len: self.data.len(), partitions: self.partitions }
    }

    fn chunk(&self, index: usize) -> Buffer {
        self.data.slice(index * CHUNK, CHUNK.min(self.data.len() - index * CHUNK))
    }

    fn partition(&self, number: i32) -> Result<usize> {
        let last = self.partitions - 1;
        usize::try_from(number)
            .ok()
            .filter(|&index| index <= last)
            .ok_or_else(|| error!(Arg, "partition is {number}, but the request's partitions are 0 to {last}"))
    }

    fn is_done(&self) -> bool {
        let (engine, ops, done) = (self.process.engine(), self.ops.borrow(), self.done.get());
        self.done.set(done + ops[done..].iter().take_while(|&&op| engine.is_done(op)).count());
        self.done.get() == ops.len()
    }

    /// The bytes that were received, and the first error.
    fn status(&self) -> Status {
        let (engine, ops) = (self.process.engine(), self.ops.borrow());
        let outcomes = || ops.iter().filter_map(|&op| engine.outcome(op));
        let error = outcomes().find_map(|outcome| outcome.error.clone());
        Status { len: outcomes().map(|outcome| outcome.len).sum(), error, ..Status::EMPTY }
    }

    fn release(&self) {
        self.ops.borrow_mut().drain(..).for_each(|op| self.process.engine().abandon(op));
        self.done.set(0);
    }
}

impl Comm {
    /// `role` is the name of the argument `rank`.
    fn channel(
        &self,
        data: Buffer,
        partitions: usize,
        role: &'static str,
        rank: Option<u32>,
        tag: u32,
        sender: u32,
    ) -> Result<Channel> {
        ensure!(partitions > 0, Arg, "partitions is 0, but must be 1 or more");
        let route = |rank| -> Result<_> {
            let (peer, mut pairings) = (self.peer(role, rank)?, self.pairings.borrow_mut());
            let made = pairings.entry((role, rank, tag)).or_default();
            *made += 1;
            let family =
                self.subcontext(Subcontext::Partitioned).derive(u64::from(sender) << 32 | u64::from(tag));
            Ok((peer, family.derive(*made)))
        };
        let (route, (ops, done)) = (rank.map(route).transpose()?, Default::default());
        let _tie = route.map(|(_, context)| self.process.engine().tie(context, self.context));
        Ok(Channel { process: self.process, data, partitions, route, _tie, ops, done })
    }

    /// `MPI_Psend_init`, where `data` is all the partitions. A `dest` of `None` is `MPI_PROC_NULL`.
    pub fn partitioned_send(
        &self,
        data: Buffer,
        partitions: usize,
        dest: Option<u32>,
        tag: u32,
    ) -> Result<PartitionedSend> {
        let channel = self.channel(data, partitions, "dest", dest, tag, self.rank)?;
        Ok(PartitionedSend { channel, readiness: OnceCell::new(), unsent: Cell::new(None) })
    }

    /// `MPI_Precv_init`, where `data` is all the partitions. A `source` of `None` is `MPI_PROC_NULL`.
    pub fn partitioned_receive(
        &self,
        data: Buffer,
        partitions: usize,
        source: Option<u32>,
        tag: u32,
    ) -> Result<PartitionedReceive> {
        let sender = source.unwrap_or_default();
        let channel = self.channel(data, partitions, "source", source, tag, sender)?;
        Ok(PartitionedReceive { channel, sender, tag, sent: Cell::new(None) })
    }
}

/// The sending side.
pub struct PartitionedSend {
    channel: Channel,
    /// Made at the first start.
    readiness: OnceCell<Readiness>,
    /// How many chunks are not complete, while the request is active.
    unsent: Cell<Option<usize>>,
}

impl PartitionedSend {
    /// Fails unless it has a partition with this number.
    pub fn check(&self, partition: i32) -> Result {
        self.channel.partition(partition).map(drop)
    }

    /// What other threads may use without the lock, once the send has been started.
    pub fn readiness(&self) -> Option<&Readiness> {
        self.readiness.get()
    }

    /// `MPI_Pready`
    pub fn mark_ready(&self, partition: i32) -> Result {
        let channel = &self.channel;
        let partition = channel.partition(partition)?;
        let Some((peer, context)) = channel.route else { return Ok(()) };
        let Some(readiness) = self.readiness().filter(|_| self.unsent.get().is_some()) else {
            bail!(Request, "the request is not active; call MPI_Start first")
        };
        let Some(complete) = readiness.mark(partition) else {
            bail!(Arg, "partition {partition} has already been marked ready")
        };
        for chunk in complete {
            // The context tells who sends, which frees that field to show a mismatch of sizes.
            let envelope = Envelope { context, source: channel.chunks().count() as u32, tag: chunk as u32 };
            let sending =
                channel.process.engine().send(peer, envelope, &channel.chunk(chunk), Mode::Standard);
            channel.ops.borrow_mut().extend(sending.op);
            self.unsent.update(|unsent| unsent.map(|count| count - 1));
            channel.process.keep_sending(peer);
            channel.process.wake_threads();
        }
        Ok(())
    }
}

impl Persistent for PartitionedSend {
    fn start(self: Rc<Self>) -> Result<Activity> {
        let channel = &self.channel;
        if channel.route.is_none() {
            return Ok(Activity::Done(None));
        }
        if self.readiness().is_none() {
            require_memory(channel.partitions, size_of::<bool>())?;
        }
        self.readiness.get_or_init(|| Readiness::new(channel.chunks())).start();
        self.unsent.set(Some(channel.chunks().count()));
        Ok(Activity::Task(self.clone()))
    }
}

impl Task for PartitionedSend {
    fn awaited(&self) -> Vec<Awaited> {
        let kind = if self.unsent.get() > Some(0) { NeedKind::Pready } else { NeedKind::Receive };
        self.channel.awaited(kind, None)
    }

    fn is_done(&self) -> bool {
        self.unsent.get() <= Some(0) && self.channel.is_done()
    }

    fn status(&self) -> Status {
        self.channel.status()
    }

    fn finish(&self) -> Status {
        let status = self.status();
        self.unsent.set(None);
        self.channel.release();
        status
    }

    fn abandon(&self) -> Result {
        self.finish();
        Ok(())
    }
}

/// The receiving side.
pub struct PartitionedReceive {
    channel: Channel,
    sender: u32,
    tag: u32,
    /// How many chunks the sender has in this start, once the first has told.
    sent: Cell<Option<usize>>,
}

impl PartitionedReceive {
    /// Whether a partition is there. This makes no progress.
    pub fn has_arrived(&self, partition: i32) -> Result<bool> {
        let chunks = self.channel.chunks().touching(self.channel.partition(partition)?);
        self.reconcile();
        let (ops, engine) = (self.channel.ops.borrow(), self.channel.process.engine());
        ops.get(chunks).unwrap_or_default().iter().try_fold(true, |all, &op| match engine.outcome(op) {
            // Of a chunk that is too long, all that fits has come.
            Some(Outcome { error: Some(error), .. }) if error.class() != Class::Truncate => {
                Err(error.clone())
            }
            outcome => Ok(all && outcome.is_some()),
        })
    }

    fn post(&self, chunk: usize, buffer: Buffer) -> Option<OpId> {
        let (peer, context) = self.channel.route?;
        let pattern = Pattern::new(context, None, Some(chunk as u32));
        Some(self.channel.process.engine().receive(Some(peer), pattern, buffer.into()))
    }

    /// Makes the receives as many as the sends, so that buffers of unequal size cannot cause a hang.
    fn reconcile(&self) {
        let (mut ops, process) = (self.channel.ops.borrow_mut(), self.channel.process);
        let (None, Some(&first)) = (self.sent.get(), ops.first()) else { return };
        let Some(&Outcome { source: source @ 1.., .. }) = process.engine().outcome(first) else { return };
        let (posted, sent) = (ops.len(), source as usize);
        self.sent.set(Some(sent));
        ops.iter().skip(sent).for_each(|&op| process.engine().cancel_receive(op));
        ops.extend((posted..sent).filter_map(|chunk| self.post(chunk, Buffer::EMPTY)));
    }
}

impl Persistent for PartitionedReceive {
    fn start(self: Rc<Self>) -> Result<Activity> {
        let channel = &self.channel;
        if channel.route.is_none() {
            return Ok(Activity::done(Status::PROC_NULL));
        }
        let receives =
            (0..channel.chunks().count()).filter_map(|chunk| self.post(chunk, channel.chunk(chunk)));
        channel.ops.borrow_mut().extend(receives);
        Ok(Activity::Task(self))
    }
}

impl Task for PartitionedReceive {
    fn awaited(&self) -> Vec<Awaited> {
        self.channel.awaited(NeedKind::Partitions, Some(self.tag))
    }

    fn is_done(&self) -> bool {
        self.reconcile();
        self.channel.is_done()
    }

    fn status(&self) -> Status {
        let Status { len, error, .. } = self.channel.status();
        let (sender, capacity) = (self.sender, self.channel.data.len());
        let error = error.map(|error| match error.class() {
            Class::Truncate => {
                error!(Truncate, "rank {sender} sent more than the receive buffer's {capacity} bytes")
            }
            _ => error,
        });
        let (source, tag) = (Field::Value(sender as i32), Field::Value(self.tag as i32));
        Status { source, tag, len, cancelled: false, error }
    }

    fn finish(&self) -> Status {
        let status = self.status();
        self.sent.set(None);
        self.channel.release();
        status
    }

    fn abandon(&self) -> Result {
        self.finish();
        Ok(())
    }
}
