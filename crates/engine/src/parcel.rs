//! Messages on a simulated network, whose [`Courier`] takes a copy of each and decides when it arrives.
//!
//! Every message is offered, and its receive claims it. Only a send that must wait for that is an operation.

use tutti_datatype::Buffer;
use tutti_transport::courier::{Courier, Label, Parcel, Purpose, Wish};
use tutti_transport::{Frame, Peer, Transport};
use zerocopy::IntoBytes;

use crate::link::Piece;
use crate::op::{Owner, Send, Work};
use crate::wire::{Packet, Remote, Serial};
use crate::{Context, Engine, Envelope, Mode, OpId, Sending};

/// With more receives than this, telling the courier of them at each sleep costs more than it saves.
const MAX_WISHES: usize = 64;

impl<T: Transport> Engine<T> {
    fn courier(&mut self) -> &mut dyn Courier {
        self.transport.courier().expect("the network is simulated")
    }

    #[cold]
    pub(crate) fn send_parcel(&mut self, to: Peer, envelope: Envelope, data: Buffer, mode: Mode) -> Sending {
        let (len, serial, Envelope { context, source, tag }) = (data.len(), self.new_serial(), envelope);
        let is_detached = mode == Mode::Standard && self.courier().detaches(len);
        let offer = Packet::Offer { envelope, serial, data: Remote::Parcel(len) };
        let trailer = offer.trailer();
        let parcel = Parcel {
            serial: serial.0,
            label: Label { context: context.0, source, tag },
            is_expected: context == Context::ORDERS,
            announcement: (offer.header(), trailer.as_bytes()),
            receipt: (!is_detached).then(|| Packet::Taken { serial }.header()),
        };
        self.courier().dispatch(to, parcel, &Piece { buffer: &data, offset: 0, len });
        if is_detached {
            self.counts.eager_messages += 1;
            self.counts.eager_bytes += len as u64;
            return Sending { op: None, to, serial };
        }
        self.counts.offered_messages += 1;
        self.counts.offered_bytes += len as u64;
        let data = Buffer::EMPTY;
        let send = Send { to, envelope, serial, mode, data, offered: 0, cancelling: false, _copy: None };
        let op = self.begin(Work::Send(send), 1);
        self.awaiting.insert(serial, op);
        Sending { op: Some(op), to, serial }
    }

    #[cold]
    pub(crate) fn claim_parcel(&mut self, from: Peer, serial: Serial, receive: OpId) {
        self.courier().claim(from, serial.0, Packet::Parcel { receive }.header());
    }

    #[cold]
    pub(crate) fn on_parcel(&mut self, receive: OpId, frame: &Frame) {
        // SAFETY: the frame's payload is that long.
        unsafe { self.op(receive).receive().sink.write(0, frame.payload, frame.len) };
        self.settle(receive, 1);
    }

    /// Lets virtual time pass until something has happened. Returns `false` on a real network.
    pub(crate) fn sleep_virtually(&mut self) -> bool {
        if self.transport.courier().is_none() {
            return false;
        }
        // Whoever probes must hear of every offer.
        let is_foreseeable = !std::mem::take(&mut self.has_probed) && self.posted.len() <= MAX_WISHES;
        let wishes =
            is_foreseeable.then(|| self.posted.in_order().into_iter().map(|op| self.wish(op)).collect());
        self.courier().sleep(wishes);
        true
    }

    fn wish(&mut self, receive: OpId) -> Wish {
        let op = self.op(receive);
        let (owner, receive) = (op.owner, op.receive());
        let label = receive.pattern.expect("it is posted").label();
        let purpose = match owner {
            Owner::Run(_) => Purpose::Collective,
            _ if label.context == Context::ORDERS.0 => Purpose::Service,
            _ => Purpose::Call,
        };
        Wish { label, from: receive.from.map(|peer| peer.0), purpose }
    }

    /// Whether no transfer is waiting or under way.
    pub fn is_idle(&self) -> bool {
        self.unfinished == 0
    }
}
