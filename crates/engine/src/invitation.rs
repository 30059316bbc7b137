//! Messages that would be eager, but are offered because their receiver would like to copy them [directly](crate::direct).
//!
//! Their senders may count on what an eager send promises. So an invitation is taken up only while the receiver waits,
//! and the message then waits neither for its receive nor for its sender's help, unless the kernel refuses the copy.

use tutti_transport::{Peer, Transport};

use crate::race::class_of;
use crate::unexpected::Body;
use crate::wire::{Packet, Remote, Serial};
use crate::{Engine, Envelope, Mode};

/// It holds for one message.
#[derive(Clone, Copy)]
pub struct Invitation {
    class: u32,
    /// Only the very next one, or else a collective's: a message before it might end the receiver's wait.
    serial: Serial,
}

impl<T: Transport> Engine<T> {
    pub(crate) fn on_invite(&mut self, from: Peer, class: u32) {
        let serial = Serial(self.last_serial.0.wrapping_add(1));
        self.link(from).invitation = Some(Invitation { class, serial });
    }

    /// Whether a message with no gaps is to be offered, though it is short enough to be eager.
    pub(crate) fn is_invited(&mut self, to: Peer, serial: Serial, len: usize, mode: Mode) -> bool {
        let holds =
            |it: Invitation| it.class == class_of(len) && (it.serial == serial || mode == Mode::Collective);
        self.may_race(len)
            && self.link(to).invitation.take().is_some_and(holds)
            && self.transport.is_attentive(to)
    }

    pub(crate) fn on_invited_offer(&mut self, from: Peer, envelope: Envelope, serial: Serial, data: Remote) {
        let receive = self.posted.take(&envelope);
        let is_plain = receive.is_some_and(|receive| self.op(receive).receive().sink.address().is_some());
        match (receive, if is_plain { None } else { self.take_whole(from, serial, data) }) {
            (Some(receive), Some(bytes)) => {
                self.matched(from, receive, &envelope, bytes.len()).write(0, &bytes);
                self.settle(receive, 1);
            }
            (Some(receive), None) => self.accept_offer(from, receive, &envelope, serial, data),
            (None, Some(bytes)) => {
                self.keep(from, envelope, serial, Body::Large { synchronous: false, bytes })
            }
            (None, None) => self.keep(from, envelope, serial, Body::Offered(data.into())),
        }
    }

    /// Copies a message aside and lets its sender go on, unless the kernel refuses.
    fn take_whole(&mut self, from: Peer, serial: Serial, data: Remote) -> Option<Box<[u8]>> {
        let Remote::Exposed(len, exposure) = data else { return None };
        let mut bytes = self.spares.take(len);
        bytes.resize(len, 0);
        // SAFETY: the vector has the room.
        unsafe { self.transport.read(from, exposure, 0, bytes.as_mut_ptr(), len) }.then(|| {
            self.counts.direct_bytes += len as u64;
            self.reply(from, Packet::Taken { serial });
            bytes.into()
        })
    }
}
