//! What a network between hosts must do to carry a job.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use crate::simulated::SimulatedNetwork;
use crate::trust::Secret;
use crate::{Exposure, Frame, Header, Limits, Payload, Peer, ProcessId};

/// The most bytes in a fabric's address.
pub const MAX_ADDRESS: usize = 512;

/// The process that opens a fabric.
#[derive(Clone, Copy)]
pub struct Member {
    /// Its name.
    pub id: ProcessId,
    /// The size of its job.
    pub ranks: u32,
    /// What others must prove that they know.
    pub secret: Secret,
}

/// All that it takes to reach a process.
#[derive(Clone)]
pub struct Contact {
    /// Its name.
    pub id: ProcessId,
    /// Its secret.
    pub secret: Secret,
    /// What [`Fabric::address`] gave there.
    pub address: Vec<u8>,
}

/// Why nothing more will come from a peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// It had finished, and has exited.
    Left,
    /// Its connection has ended though it had not finished.
    Died,
    /// No connection to it could be made, for this reason. It may have left.
    Absent(String),
    /// It may be alive, but the network fails in this way.
    Unreachable(String),
}

/// Reliable, ordered frames to and from other processes. No call waits.
///
/// The ranks of the member's own job are peers from the start, and may send first. A process of another job
/// sends nothing before it has been introduced here.
pub trait Fabric {
    /// How others find this process, in at most [`MAX_ADDRESS`] bytes.
    fn address(&self) -> &[u8];

    /// The sizes that suit it. A fragment is at least [`SHORT`](crate::SHORT).
    fn limits(&self) -> Limits;

    /// Whether a peer needs no introduction.
    fn knows(&mut self, peer: Peer) -> bool;

    /// Tells where a peer is. No connection need be made before the first send.
    fn introduce(&mut self, peer: Peer, contact: &Contact) -> io::Result<()>;

    /// Takes a frame, or returns `false` if it cannot yet, or does not know the peer.
    fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool;

    /// The next peer with a frame waiting. A round starts with `cursor` at 0, and that call drives the network.
    fn poll(&mut self, cursor: &mut usize) -> Option<Peer>;

    /// The oldest frame from a peer, with its payload aligned to 16 bytes. Called again and again, it finds one
    /// that comes, unless that waits for [`Self::divert`].
    fn peek(&mut self, from: Peer) -> Option<Frame>;

    /// Drops the frame that [`Self::peek`] returned. Until then, sends and fetches leave its payload alone.
    fn consume(&mut self, from: Peer);

    /// Lets a peer fetch some bytes, if the fabric can.
    ///
    /// # Safety
    /// They stay readable until [`Self::conceal`].
    unsafe fn expose(&mut self, to: Peer, bytes: *const u8, len: usize) -> Option<Exposure>;

    /// Ends an exposure, which its peer has fetched, will never fetch, or has been forgotten.
    fn conceal(&mut self, exposure: Exposure);

    /// Starts to copy the first `len` bytes, at least one, that a peer has exposed.
    ///
    /// # Safety
    /// `into` has room for them until [`Self::take_fetched`] gives the token, or the peer is forgotten.
    unsafe fn fetch(&mut self, from: Peer, exposure: Exposure, into: *mut u8, len: usize, token: u32);

    /// As [`Transport::glimpse`](crate::Transport::glimpse). [`Self::poll`] counts such a frame as waiting.
    fn glimpse(&mut self, _from: Peer) -> Option<(Header, usize)> {
        None
    }

    /// As [`Transport::divert`](crate::Transport::divert).
    ///
    /// # Safety
    /// As for [`Self::fetch`].
    unsafe fn divert(&mut self, _from: Peer, _to: Option<(*mut u8, u32)>) {
        unreachable!("no frame is glimpsed")
    }

    /// The token of a fetch that [`Self::poll`] or [`Self::peek`] has completed.
    fn take_fetched(&mut self) -> Option<u32>;

    /// What becomes readable when there is something for [`Self::poll`] to do. It is always the same one.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;

    /// Prepares for a sleep on the descriptor, and tells how long that may last at most.
    fn before_sleep(&mut self) -> Duration;

    /// Tells peers whether this process's end would now be a clean one.
    fn set_finished(&mut self, finished: bool);

    /// Whether all that was sent would still arrive if this process exited.
    fn is_flushed(&mut self) -> bool;

    /// Whether all has come that the job's ranks had [flushed](Self::is_flushed) before they finished.
    fn has_heard_all(&mut self) -> bool {
        true
    }

    /// The peers lost since the last call, which comes about ten times a second in a long wait.
    fn take_lost(&mut self) -> Vec<(Peer, Loss)>;

    /// Lets go of a peer for good. Buffers that were lent for its sake are not touched again.
    fn forget(&mut self, peer: Peer);

    /// Drops the last trace of a forgotten peer, so that its number can be introduced as another process's.
    /// Returns `false` if it cannot yet.
    fn recycle(&mut self, _peer: Peer) -> bool {
        true
    }

    /// What more it can do, if it is simulated.
    fn simulated_network(&mut self) -> Option<&mut dyn SimulatedNetwork> {
        None
    }
}
