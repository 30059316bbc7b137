//! What a network between hosts must do to carry a job.

use std::io;
use std::os::fd::BorrowedFd;

use crate::{Frames, Header, Limits, Payload, Peer, ProcessId, RemoteWindows, Secret};

/// The most bytes in a fabric's address. An endpoint of libfabric's `ucx` provider can have a name of 1,024.
pub const MAX_ADDRESS: usize = 1280;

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

/// Reliable, ordered frames to and from other processes. Payloads arrive aligned to 16 bytes, and the first
/// [`poll`](Frames::poll) of a round drives the network.
///
/// The ranks of the member's own job are peers from the start, and may send first. A process of another job
/// sends nothing before it has been introduced here.
pub trait Fabric: Frames {
    /// How others find this process, in at most [`MAX_ADDRESS`] bytes.
    fn address(&self) -> &[u8];

    /// The sizes that suit it. A fragment is at least [`SHORT`](crate::SHORT).
    fn limits(&self) -> Limits;

    /// Whether a peer needs no introduction.
    fn knows(&mut self, peer: Peer) -> bool;

    /// Tells where a peer is. No connection need be made before the first send.
    fn introduce(&mut self, peer: Peer, contact: &Contact) -> io::Result<()>;

    /// Does what a first send would, so that the loss of a known peer is noticed. It is called again in case it could not.
    fn connect(&mut self, _peer: Peer) {}

    /// Takes a frame, or returns `false` if it cannot yet, or does not know the peer.
    fn send(&mut self, to: Peer, header: Header, payload: &dyn Payload) -> bool;

    /// Whether each look for frames is a system call.
    fn polls_the_kernel(&self) -> bool {
        true
    }

    /// Its own means to access windows, if it has any.
    fn windows(&mut self) -> Option<&mut dyn RemoteWindows> {
        None
    }

    /// What becomes readable when there is something for [`Frames::poll`] to do. It is always the same one.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;

    /// Tells peers whether this process's end would now be a clean one.
    fn set_finished(&mut self, finished: bool);

    /// Whether all has come that the job's ranks had [flushed](Frames::is_flushed) before they finished.
    fn has_received_all(&mut self) -> bool {
        true
    }

    /// The peers lost since the last call, which comes about ten times a second in a long wait.
    fn take_lost(&mut self) -> Vec<(Peer, Loss)>;

    /// Drops the last trace of a forgotten peer, so that its number can be introduced as another process's.
    /// Returns `false` if it cannot yet.
    fn recycle(&mut self, _peer: Peer) -> bool {
        true
    }
}
