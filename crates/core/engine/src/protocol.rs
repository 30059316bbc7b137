//! The rules by which a message's way follows from its size, its layout and its peer's placement.

use tutti_datatype::Buffer;
use tutti_transport::{Peer, Placement, SHORT, Transport};

use crate::{Engine, Mode, OpId};

/// Whether one end of a message has many others to serve at the same time. The other end should then do the copying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Neither has, as far as is known.
    Even,
    /// The sender has, as in a scatter.
    OneToMany,
    /// The receiver has, as in a gather, and the sender waits in MPI.
    ManyToOne {
        /// Whether there are so many senders that the longer eager messages would keep the receiver busy too.
        is_wide: bool,
    },
}

impl<T: Transport> Engine<T> {
    /// The sender's choice between eager and rendezvous.
    pub(crate) fn is_eager(&mut self, to: Peer, op: OpId) -> bool {
        let ((placement, limits), send) = (self.transport.path(to), self.ops[op].send());
        let len = send.data.len();
        let wants_rendezvous = match send.mode {
            Mode::Failure(_) => true,
            Mode::Control => return true,
            // A shorter one has been copied to the host.
            _ if send.data.is_on_device() => true,
            Mode::Collective(flow) => {
                let prefers_kernel = match placement {
                    // Where ranks take turns, the kernel's one copy costs less than two through a ring.
                    Placement::SharedCore { single_copy_from } => {
                        len > single_copy_from.max(limits.eager / 2)
                    }
                    Placement::OwnCore { .. } => {
                        flow == Flow::ManyToOne { is_wide: true } && len >= limits.eager / 2
                    }
                    Placement::Network | Placement::OwnProcess => false,
                };
                prefers_kernel
                    && send.data.contiguous().is_some()
                    && self.transport.remote_memory(to).is_some()
            }
            _ => false,
        };
        len <= limits.eager && !wants_rendezvous && !self.peer(to).paused
    }

    /// The receiver's choice between the two kinds of rendezvous, if neither buffer has gaps. Else it is streamed.
    pub fn prefers_get(&mut self, from: Peer, len: usize, flow: Flow) -> bool {
        match self.transport.path(from).0 {
            Placement::Network | Placement::OwnProcess => true,
            Placement::SharedCore { single_copy_from } => len >= single_copy_from,
            Placement::OwnCore { single_copy_from, .. } => len >= single_copy_from || flow == Flow::OneToMany,
        }
    }

    /// Whether the receiver first asks the sender to put the bytes.
    pub(crate) fn prefers_put(&mut self, from: Peer, flow: Flow) -> bool {
        matches!((flow, self.transport.path(from).0), (Flow::ManyToOne { .. }, Placement::OwnCore { .. }))
    }
}

/// The most of a message that one frame is to carry. No cut there splits a predefined element.
#[inline]
pub fn fragment(transport: &mut impl Transport, to: Peer, data: &Buffer) -> usize {
    let ((placement, limits), len) = (transport.path(to), data.len());
    let longest = if len <= limits.eager { limits.fragment } else { limits.long_fragment };
    // A receiver with a core of its own starts on the first fragment while the next is written. Packing is slow
    // enough to pay for more of them.
    let wanted = match placement {
        Placement::Network | Placement::OwnProcess | Placement::SharedCore { .. } => return longest,
        Placement::OwnCore { pipeline_depth, .. } if data.contiguous().is_some() => {
            (len / pipeline_depth).max(SHORT)
        }
        Placement::OwnCore { .. } => (len / 16).max(SHORT / 2),
    };
    wanted.next_power_of_two().min(longest)
}
