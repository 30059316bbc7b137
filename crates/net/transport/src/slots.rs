//! Memory in which one process publishes bytes for several others of its host.

use crate::Peer;

/// The name of a publication, which its writer and its readers work out without a message. A writer uses none twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// Within a series, readers take a publication without waiting for any later one. So a writer may wait for that.
    pub series: u64,
    /// It is unique even without the series. Numbers in a row have different slots.
    pub number: u64,
}

/// What a writer says of its bytes. The meaning belongs to the engine.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Label {
    /// The length that the writer's call was given.
    pub call_len: u64,
    /// The length of one reader's bytes.
    pub piece_len: u32,
    /// Not 0 if the writer has failed.
    pub failure: u8,
}

/// A publication that has been found. Its bytes are lent until it is released.
#[derive(Clone, Copy)]
pub struct Publication {
    /// As it was published.
    pub label: Label,
    /// The first of `len` readable bytes, which is aligned to 32.
    pub bytes: *const u8,
    /// The length that was claimed.
    pub len: usize,
}

/// What comes of asking for a slot.
pub enum Claim {
    /// This room is the writer's until it publishes, which it must do next.
    Room(*mut u8),
    /// Readers are about to free some. The doorbell rings when they do, and no wait is for ever in a correct program.
    Wait,
    /// There is none, so the bytes must go in frames.
    Refused,
}

/// The slots of one engine of each process, which only that writes. No call waits.
pub trait Slots {
    /// Finds room for a publication of `len` bytes.
    fn claim(&mut self, stamp: Stamp, len: usize) -> Claim;

    /// Whether a reader gets `len` bytes sooner if they are written with streaming stores.
    fn prefers_streaming(&mut self, reader: Peer, len: usize) -> bool;

    /// Shows what has been written in that room, and wakes its readers. Each must release it, unless it is
    /// [reclaimed](crate::Transport::reclaim_slots) by its `context`.
    fn publish(&mut self, stamp: Stamp, context: u64, label: Label, readers: impl Iterator<Item = Peer>);

    /// Whether a peer has made a publication. That is seen before any frame that the peer has sent later.
    fn is_published(&mut self, writer: Peer, stamp: Stamp) -> bool;

    /// A publication for this process, which [has been seen](Self::is_published) and has not been released.
    fn read(&mut self, writer: Peer, stamp: Stamp) -> Publication;

    /// Tells the writer that this process has done with it.
    fn release(&mut self, writer: Peer, stamp: Stamp);

    /// The slots of another engine, which is numbered as a shard, or 0. This engine is their *guest*: it only reads them.
    fn of_engine(&mut self, number: u8) -> &mut Self;

    /// As [`Self::release`], which another thread may be doing meanwhile.
    fn release_as_guest(&mut self, writer: Peer, stamp: Stamp);

    /// Tells all writers that this process may never release some publications, so that none waits for it for long.
    fn abandon(&mut self);
}
